"""Working out what applying a manifest would change. Nothing here changes anything."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from workyard.cli.differences import Difference, differences
from workyard.cli.manifests import conflicts, references
from workyard.cli.manifests.deployed import Deployed
from workyard.cli.manifests.reading import Source
from workyard.cli.manifests.sections import SECTIONS, TRIGGERS, Fields, Section, as_sent
from workyard.client import Client
from workyard.contracts.errors import ForbiddenError
from workyard.contracts.manifest import Manifest
from workyard.contracts.values import DEFAULT, name_key

type Action = Literal["create", "change", "delete", "keep", "unchanged"]

SETTINGS = Section("settings", "settings")
FOLDERS = Section("folders", "folder")


@dataclass
class Step:
    action: Action
    section: Section
    name: str
    body: Fields | None = None
    differences: list[Difference] = field(default_factory=list)
    updated_at: str | None = None

    @property
    def title(self) -> str:
        return f"{self.section.kind} {self.name}".strip()

    @property
    def writes(self) -> bool:
        # A webhook's secret is never shown, so only saving it tells whether it differs.
        return self.action not in ("keep", "unchanged") or bool((self.body or {}).get("secret"))


@dataclass
class Plan:
    folder: str
    steps: list[Step]


def plan(client: Client, source: Source, folder: str | None = None, *, prune: bool = False) -> Plan:
    manifest = source.manifest
    if folder and manifest.folder and name_key(folder) != name_key(manifest.folder):
        advice = f"This is not {folder!r}. Leave out either this line or --folder."
        raise source.document.refusal([(("folder",), advice)])
    deployed = Deployed(client, manifest.folder or folder or client.link.folder or DEFAULT)
    if not manifest.folder:  # Only a manifest can ask for a new folder, so that a typo makes none.
        deployed.folder = deployed.folder_as_spelled()
    _complete(manifest, deployed)
    if problems := [
        *references.problems(manifest, deployed, prune=prune),
        *conflicts.problems(manifest, deployed, prune=prune),
    ]:
        raise source.document.refusal(problems)
    steps = [*_surroundings(manifest, deployed), *_definitions(manifest, deployed)]
    if prune:
        steps += _leftovers(manifest, deployed)
        # A renamed trigger must not fire under both names.
        steps.sort(key=lambda step: not (step.action == "delete" and step.section in TRIGGERS))
    _check_rights(steps, deployed.caller)
    return Plan(deployed.folder, steps)


def _complete(manifest: Manifest, deployed: Deployed) -> None:
    """Fill in what the server would, so that it does not show as a difference."""
    for (key, name), trigger in references.triggers(manifest):
        stored = deployed[key].get(name_key(name), {}).get("time_zone")
        trigger.time_zone = (
            trigger.time_zone or stored or references.tenant_zone(manifest, deployed)
        )
        if trigger.disable_at and trigger.disable_at <= datetime.now(UTC):
            trigger.enabled = False
    for queue in manifest.queues.values():
        if queue.reviewer and (user := deployed["users"].get(name_key(queue.reviewer))):
            queue.reviewer = user["name"]


def _surroundings(manifest: Manifest, deployed: Deployed) -> Iterator[Step]:
    if manifest.settings:
        given = manifest.settings.model_dump(exclude_unset=True)
        yield _step(SETTINGS, "", deployed.settings, given)
    if not deployed.has_folder:
        yield Step("create", FOLDERS, deployed.folder, {})


def _definitions(manifest: Manifest, deployed: Deployed) -> Iterator[Step]:
    for section in SECTIONS:
        for name, spec in getattr(manifest, section.key).items():
            body = as_sent(spec)
            if section.kept and body[section.kept] is None:
                del body[section.kept]
            yield _step(section, name, deployed[section.key].get(name_key(name)), body)


def _step(section: Section, name: str, current: Fields | None, body: Fields) -> Step:
    if current is None:
        return Step("create", section, name, body)
    wanted = {each: value for each, value in body.items() if each != "secret"}
    found = list(differences({each: current.get(each) for each in wanted}, wanted))
    action: Action = "change" if found else "unchanged"
    return Step(action, section, name, body, found, current.get("updated_at"))


def _leftovers(manifest: Manifest, deployed: Deployed) -> Iterator[Step]:
    for section in reversed([each for each in SECTIONS if each.in_folder]):
        wanted = {name_key(name) for name in getattr(manifest, section.key)}
        for key, current in deployed[section.key].items():
            if key not in wanted:
                holds_items = section.key == "queues" and deployed.holds_items(current["name"])
                yield Step("keep" if holds_items else "delete", section, current["name"])


def _check_rights(steps: list[Step], caller: Fields) -> None:
    """A key that may make only some of the changes makes none."""
    for step in (each for each in steps if each.writes):
        roles = ("admin", "operator") if step.section.for_operators else ("admin",)
        if caller["role"] not in roles:
            needed = f"the role {' or '.join(roles)}"
        elif not (step.section.in_folder or caller["whole_tenant"]):
            needed = "all folders"
        else:
            continue
        detail = f"To {step.action} {step.title} takes a key for {needed}. Nothing was changed."
        raise ForbiddenError("role_forbidden", detail)
