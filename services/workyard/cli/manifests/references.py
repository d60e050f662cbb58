"""Checking what a manifest refers to, against itself and against the server."""

from collections.abc import Iterator
from datetime import UTC, datetime

from workyard.cli.manifests.deployed import Deployed
from workyard.cli.manifests.document import Place, Problem
from workyard.cli.manifests.sections import SECTIONS
from workyard.contracts.errors import did_you_mean
from workyard.contracts.manifest import Manifest
from workyard.contracts.triggers import QueueTriggerSpec, TriggerSpec
from workyard.contracts.values import name_key
from workyard.contracts.zones import zone_named
lazy from workyard.trigger_scheduler import cron

_SECTION_OF = frozendict({section.kind: section for section in SECTIONS})
_WAYS_OUT = frozendict(
    folder="Make it with `workyard folders create`.", user="Make it with `workyard users create`."
)


def problems(manifest: Manifest, deployed: Deployed, *, prune: bool) -> Iterator[Problem]:
    """The manifest's triggers have been given their time zones."""
    known: dict[str, dict[str, str]] = {}
    for place, kind, name in _references(manifest):
        if name is None:
            continue
        if kind not in known:
            names = _names(manifest, deployed, kind, prune=prune)
            known[kind] = {name_key(each): each for each in names}
        if name_key(name) not in known[kind]:
            way_out = _WAYS_OUT.get(kind) or f"Add it under `{_SECTION_OF[kind].key}`."
            advice = did_you_mean(name, known[kind].values()) or f" {way_out}"
            pruned = prune and kind in _SECTION_OF and _SECTION_OF[kind].in_folder
            yield place, f"There is no {kind} {name!r}{' in the manifest' * pruned}.{advice}"
    yield from _zone_mismatches(manifest, deployed)
    yield from _schedules_in_the_past(manifest, deployed)


def tenant_zone(manifest: Manifest, deployed: Deployed) -> str:
    if manifest.settings and "time_zone" in manifest.settings.model_fields_set:
        return manifest.settings.time_zone
    return str(deployed.settings["time_zone"])


def triggers(manifest: Manifest) -> Iterator[tuple[tuple[str, str], TriggerSpec]]:
    for key in ("time_triggers", "queue_triggers"):
        for name, trigger in getattr(manifest, key).items():
            yield (key, name), trigger


def _references(manifest: Manifest) -> Iterator[tuple[Place, str, str | None]]:
    for key in ("accounts", "machines", "webhooks"):
        for name, member in getattr(manifest, key).items():
            for n, folder in enumerate(member.folders or ()):
                yield (key, name, "folders", n), "folder", folder
    for name, machine in manifest.machines.items():
        for n, account in enumerate(machine.accounts):
            yield ("machines", name, "accounts", n), "account", account
    for name, queue in manifest.queues.items():
        yield ("queues", name, "reviewer"), "user", queue.reviewer
    for place, trigger in triggers(manifest):
        yield (*place, "process"), "process", trigger.process
        yield (*place, "calendar"), "calendar", trigger.calendar
        if isinstance(trigger, QueueTriggerSpec):
            yield (*place, "queue"), "queue", trigger.queue
        for kind in ("account", "machine"):
            yield (*place, "target", kind), kind, getattr(trigger.target, kind)
            for n, pair in enumerate(trigger.target.pairs):
                yield (*place, "target", "pairs", n, kind), kind, getattr(pair, kind)


def _names(manifest: Manifest, deployed: Deployed, kind: str, *, prune: bool) -> list[str]:
    section = _SECTION_OF.get(kind)
    if section is None:
        own = [deployed.folder] if kind == "folder" else []
        return own + [each["name"] for each in deployed[f"{kind}s"].values()]
    staying = {} if prune and section.in_folder else deployed[section.key]
    return [*getattr(manifest, section.key), *(each["name"] for each in staying.values())]


def _zone_mismatches(manifest: Manifest, deployed: Deployed) -> Iterator[Problem]:
    zones = {key: calendar["time_zone"] for key, calendar in deployed["calendars"].items()}
    zones |= {name_key(name): each.time_zone for name, each in manifest.calendars.items()}
    for place, trigger in triggers(manifest):
        if trigger.calendar and name_key(trigger.calendar) in zones:
            zone = zones[name_key(trigger.calendar)] or tenant_zone(manifest, deployed)
            if zone != trigger.time_zone:
                facts = f"This calendar uses {zone}, and the trigger uses {trigger.time_zone}."
                yield (*place, "calendar"), f"{facts} Give the trigger `time_zone: {zone}`."


def _schedules_in_the_past(manifest: Manifest, deployed: Deployed) -> Iterator[Problem]:
    for name, trigger in manifest.time_triggers.items():
        assert trigger.time_zone
        is_new = deployed["time_triggers"].get(name_key(name), {}).get("cron") != trigger.cron
        zone = zone_named(trigger.time_zone)
        if is_new and not cron.parse(trigger.cron).next_after(datetime.now(UTC), zone):
            yield ("time_triggers", name, "cron"), "All of its times have passed."
