"""Carrying out a plan, and saying what it does."""

from collections import Counter

from workyard.cli import terminal
from workyard.cli.differences import Difference
from workyard.cli.manifests.planning import SETTINGS, Plan, Step
from workyard.cli.manifests.sections import Fields
from workyard.client import Client
from workyard.contracts.addresses import path
from workyard.contracts.errors import UnavailableError, WorkyardError
from workyard.contracts.values import counted

_LOOKS = frozendict(
    create=("+", "green", "created"),
    change=("~", "yellow", "changed"),
    delete=("-", "red", "deleted"),
    keep=("!", "yellow", "kept"),
)


def carry_out(client: Client, plan: Plan, *, dry_run: bool = False, quiet: bool = False) -> None:
    made = 0
    for step in plan.steps:
        if step.writes and not dry_run:
            try:
                _send(client, plan.folder, step)
            except WorkyardError as error:
                if error.code != "queue_not_empty":
                    raise _stopped_at(step, made, error) from None
                step.action = "keep"  # An item arrived since the plan was made.
            made += step.action not in ("keep", "unchanged")
        if not quiet and step.action != "unchanged":
            _print(step)
    if not quiet:
        terminal.say(_summary(plan, dry_run=dry_run))


def report(plan: Plan, *, dry_run: bool) -> Fields:
    steps = [
        {"action": step.action, "kind": step.section.kind, "name": step.name}
        | {"differences": dict(step.differences)}
        for step in plan.steps
    ]
    return {"folder": plan.folder, "dry_run": dry_run, "steps": steps}


def _send(client: Client, folder: str, step: Step) -> None:
    if step.section is SETTINGS:
        client.request("PATCH", "/settings", step.body, folder=None)
        return
    method = "DELETE" if step.action == "delete" else "PUT"
    address = path(step.section.collection, step.name)
    place = folder if step.section.in_folder else None
    saved = client.request(method, address, step.body, folder=place)
    if step.action == "unchanged" and saved["updated_at"] != step.updated_at:
        step.action, step.differences = "change", [Difference("secret", "changed")]


def _stopped_at(step: Step, made: int, error: WorkyardError) -> WorkyardError:
    state = "Nothing was changed."
    if made:
        when = (
            "Once Workyard is back," if isinstance(error, UnavailableError) else "Mend this, then"
        )
        state = f"It stopped after {counted(made, 'change')}. {when} apply again to make the rest."
    detail = f"Cannot {step.action} {step.title}. {error.detail}\n{state}"
    return type(error)(error.code, detail)


def _print(step: Step) -> None:
    sign, colour, _ = _LOOKS[step.action]
    why = " stays, because it holds items" if step.action == "keep" else ""
    terminal.say(f"{sign} {step.title}{why}", colour)
    for difference in step.differences:
        terminal.say(f"    {difference.field}: {difference.change}")


def _summary(plan: Plan, *, dry_run: bool) -> str:
    counts: Counter[str] = Counter(step.action for step in plan.steps)
    parts = [
        f"{counts[action]:,} {f'to {action}' if dry_run else done}"
        for action, (_, _, done) in _LOOKS.items()
        if counts[action]
    ]
    if not parts:
        return f"Folder {plan.folder!r} already matches the manifest."
    if counts["unchanged"]:
        parts.append(f"{counts['unchanged']:,} unchanged")
    ending = " This was a dry run: nothing was changed." if dry_run else ""
    return f"Folder {plan.folder!r}: {', '.join(parts)}.{ending}"
