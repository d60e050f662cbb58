"""`workyard status`."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import typer

from workyard.cli import terminal
from workyard.cli.commands import alerts, machines, queues, triggers
from workyard.cli.session import Column, Row, Session, print_rows
from workyard.cli.verbs import Noun
from workyard.contracts import limits
from workyard.contracts.errors import UnavailableError
from workyard.contracts.values import DEFAULT

app = Noun()

_UNFINISHED = ("pending", "running", "stopping", "terminating")
_MOST_ROWS = 8


def _busiest_queues(session: Session) -> list[Row]:
    return sorted(queues.backlogs(session), key=lambda stats: -stats["new"] - stats["in_progress"])


def _jobs(session: Session) -> list[Row]:
    rows: list[Row] = []
    for state in _UNFINISHED:
        jobs = list(session.client.entries("/jobs", state=state, limit=limits.PAGE_ITEMS))
        reasons = {job["process"]: job["reason"] for job in reversed(jobs)}
        rows += [
            {"process": process, "state": state, "count": count, "reason": reasons[process]}
            | {"at_least": len(jobs) == limits.PAGE_ITEMS}
            for process, count in Counter(job["process"] for job in jobs).items()
        ]
    return rows


def _next_fires(session: Session) -> list[Row]:
    due = [each for each in session.client.entries("/time-triggers") if each["next_fire_at"]]
    return sorted(due, key=lambda trigger: trigger["next_fire_at"])


def _job_count(row: Row) -> str:
    return f"{row['count']}{'+' * row['at_least']}"


def _queue_triggers(session: Session) -> list[Row]:
    return list(session.client.entries("/queue-triggers"))


def _alerts(session: Session) -> list[Row]:
    return list(session.client.entries("/alerts", state="open", folder=None))


class _Part(NamedTuple):
    title: str
    service: str
    read: Callable[[Session], list[Row]]
    command: str
    columns: Sequence[Column]


_JOBS: list[Column] = ["process", "state", ("jobs", _job_count), "reason"]
_FIRES: list[Column] = ["TRIGGER=name", "process", ("next fire", triggers.next_fire)]
_WATCHERS = ["TRIGGER=name", "process", "queue", "enabled", "disabled_reason"]
_PARTS = (
    _Part("Queues", "item-state", _busiest_queues, "queues list", queues.COLUMNS),
    _Part("Unfinished jobs", "job-allocator", _jobs, "jobs list", _JOBS),
    _Part("Hosts", "job-allocator", machines.connected, "machines hosts", machines.HOST_COLUMNS),
    _Part("Next fires", "trigger-scheduler", _next_fires, "triggers list", _FIRES),
    _Part("Queue triggers", "queue-monitor", _queue_triggers, "triggers list", _WATCHERS),
    _Part("Open alerts", "gateway", _alerts, "alerts list", alerts.COLUMNS),
)


@app.verb("status", "status", "status --folder Finance")
def status(session: Session) -> None:
    """Show services, backlogs, jobs, hosts, next fires and open alerts.

    Fails if a service does not answer.
    """
    me, folder = session.get("/me"), session.client.link.folder or DEFAULT
    services = {part.service: "up" for part in _PARTS}
    found: dict[str, Any] = {}
    for part in _PARTS:
        try:
            found[part.title] = part.read(session)
        except UnavailableError:
            found[part.title], services[part.service] = None, "down"
    if session.as_json:
        parts = {title.lower().replace(" ", "_"): rows for title, rows in found.items()}
        session.print_json({"tenant": me["tenant"], "folder": folder, "services": services} | parts)
    else:
        url = session.client.link.transport.url
        terminal.say(f"{url}, tenant {me['tenant']}, folder {folder}")
        _print_services(services)
        if others := len(me["folders"]) - 1:
            terminal.say(f"Other folders: {others:,}. Choose one with --folder.")
        for part in _PARTS:
            _print_part(part, found[part.title])
    if "down" in services.values():
        raise typer.Exit(1)


def _print_services(services: dict[str, str]) -> None:
    for state, colour in (("up", "green"), ("down", "red")):
        if names := [name for name, each in services.items() if each == state]:
            terminal.say(f"{state.capitalize()}: {', '.join(names)}", colour)


def _print_part(part: _Part, rows: list[Row] | None) -> None:
    if not rows:
        terminal.heading(f"{part.title}: {'unknown' if rows is None else 'none'}")
        return
    terminal.heading(part.title)
    print_rows(rows[:_MOST_ROWS], part.columns)
    if len(rows) > _MOST_ROWS:
        terminal.say(f"And {len(rows) - _MOST_ROWS:,} more: workyard {part.command}")
