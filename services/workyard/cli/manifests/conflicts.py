"""Finding what the server would refuse halfway through a manifest, or at a trigger's launch."""

from collections.abc import Iterator

from workyard.cli.manifests import references
from workyard.cli.manifests.deployed import Deployed
from workyard.cli.manifests.document import Place, Problem
from workyard.cli.manifests.sections import TRIGGERS, Fields, as_sent
from workyard.contracts.manifest import Manifest
from workyard.contracts.values import name_key


def problems(manifest: Manifest, deployed: Deployed, *, prune: bool) -> Iterator[Problem]:
    for place, calendar, zone, advice in _moving_calendars(manifest, deployed):
        if user := next(_users(manifest, deployed, calendar, prune=prune), None):
            yield (
                place,
                f"Calendar {calendar!r} cannot move to {zone} while {user} uses it. {advice}",
            )
    yield from _targets_without_slots(manifest, deployed)


def _moving_calendars(
    manifest: Manifest, deployed: Deployed
) -> Iterator[tuple[Place, str, str, str]]:
    """Settings are saved first, so a calendar follows the tenant before it gets its own zone."""
    default = references.tenant_zone(manifest, deployed)
    if default != deployed.settings["time_zone"]:
        advice = f"First apply it with `time_zone: {deployed.settings['time_zone']}`."
        for calendar in deployed["calendars"].values():
            if calendar["time_zone"] is None:
                yield ("settings", "time_zone"), calendar["name"], default, advice
    for name, wanted in manifest.calendars.items():
        stored, zone = deployed["calendars"].get(name_key(name)), wanted.time_zone or default
        if stored and (stored["time_zone"] or default) != zone:
            advice = f"Make a calendar for {zone} under a new name, and move each trigger to it."
            yield ("calendars", name, "time_zone"), name, zone, advice


def _users(manifest: Manifest, deployed: Deployed, calendar: str, *, prune: bool) -> Iterator[str]:
    for folder_key, folder in deployed["folders"].items():
        is_pruned = prune and folder_key == name_key(deployed.folder)
        for section in TRIGGERS:
            staying = {name_key(name) for name in getattr(manifest, section.key)}
            for trigger in deployed.client.entries(
                f"/{section.collection}", folder=folder["name"], calendar=calendar
            ):
                if not is_pruned or name_key(trigger["name"]) in staying:
                    yield f"the {section.kind} {trigger['name']!r} in folder {folder['name']!r}"


def _targets_without_slots(manifest: Manifest, deployed: Deployed) -> Iterator[Problem]:
    for place, trigger in references.triggers(manifest):
        targets: dict[Place, str | None] = {("target", "machine"): trigger.target.machine}
        for n, pair in enumerate(trigger.target.pairs):
            targets["target", "pairs", n, "machine"] = pair.machine
        for within, name in targets.items():
            machine = name and _as_applied(manifest, deployed, "machines", name)
            process = machine and _as_applied(manifest, deployed, "processes", trigger.process)
            if machine and process and not machine["slots"].get(process["runtime"]):
                facts = f"This machine has no {process['runtime']} slots, which the process needs."
                yield (*place, *within), f"{facts} Give it some, or choose another machine."


def _as_applied(manifest: Manifest, deployed: Deployed, key: str, name: str) -> Fields | None:
    for own_name, spec in getattr(manifest, key).items():
        if name_key(own_name) == name_key(name):
            return dict(as_sent(spec))
    return deployed[key].get(name_key(name))
