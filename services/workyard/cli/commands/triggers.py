"""`workyard triggers`, for both kinds."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import typer

from workyard.cli import cells, terminal
from workyard.cli.arguments import LIMIT, Limit, Name, given, time_option
from workyard.cli.session import Column, Row, Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.errors import InvalidError, NotFoundError, did_you_mean, not_found
from workyard.contracts.triggers import OnNonWorkingDay, Outcome
from workyard.contracts.values import counted

app = Noun(
    "triggers list",
    "triggers explain nightly",
    "triggers preview '0 30 8 ? * MON-FRI' --time-zone Europe/Paris",
)

_KINDS = ("time", "queue")
Kind = Literal["time", "queue"] | None


def next_fire(trigger: Row) -> str:
    time = trigger.get("next_fire_at")
    return cells.time_in(trigger["time_zone"], time) if time else ""


def when(trigger: Row) -> str:
    return trigger.get("cron") or f"items in {trigger['queue']}"


def _all(session: Session, kind: Kind, **filters: str | None) -> list[Row]:
    return [
        {"kind": each, **trigger}
        for each in ([kind] if kind else _KINDS)
        for trigger in session.client.entries(f"/{each}-triggers", **filters)
    ]


@dataclass(kw_only=True)
class Which:
    kind: Annotated[Kind, typer.Option(help="Needed only if both kinds have this name.")] = None

    def address(self, session: Session, name: str) -> str:
        found = []
        for kind in [self.kind] if self.kind else _KINDS:
            with suppress(NotFoundError):
                session.get(address := path(f"{kind}-triggers", name))
                found.append(address)
        if len(found) > 1:
            detail = f"{name!r} is a time trigger and a queue trigger. Choose with --kind."
            raise InvalidError("ambiguous_trigger", detail)
        if not found:
            known = [trigger["name"] for trigger in _all(session, self.kind)]
            raise not_found("trigger", name, did_you_mean(name, known))
        return found[0]


@app.verb("list")
def list_triggers(session: Session, kind: Kind = None, process: str | None = None) -> None:
    """List the triggers."""
    columns: list[Column] = ["name", "process", ("when", when), "enabled", "calendar"]
    columns += [("next fire", next_fire), "disabled_reason"]
    session.table(_all(session, kind, process=process), columns, "There are no triggers.")


@app.verb("show")
def show(session: Session, name: Name, which: Which) -> None:
    """Show one trigger."""
    session.show(session.get(which.address(session, name)))


@app.verb("explain")
def explain(session: Session, name: Name, which: Which) -> None:
    """Say why a job is or is not starting now."""
    address = which.address(session, name)
    facts = session.get(f"{address}/explain")
    if not session.as_json:
        terminal.say(facts.pop("reason"))
        terminal.say()
        zone = session.get(address)["time_zone"]
        if fire := facts["last_fire"]:
            facts["last_fire"] = f"{cells.time_in(zone, fire['created_at'])}: {_outcome(fire)}"
        for field in ("next_fire", "next_check"):
            if time := facts.pop(f"{field}_at", None):
                facts[field] = cells.time_in(zone, time)
    session.show(facts)


@app.verb("fires")
def fires(
    session: Session, name: Name, which: Which, outcome: Outcome | None = None, limit: Limit = LIMIT
) -> None:
    """List a trigger's fires and what came of them, newest first."""
    address = f"{which.address(session, name)}/fires"
    columns = ["scheduled_at", "cause", "outcome", "jobs", "reason"]
    session.history(address, columns, "No fire matches.", limit, outcome=outcome)


@app.verb("run")
def run(session: Session, name: Name, which: Which) -> None:
    """Fire a trigger now, whatever its schedule, and even if disabled."""
    fire = session.post_once(f"{which.address(session, name)}/run", {})
    session.done(fire, _outcome(fire))
    if fire["outcome"] in ("failed", "misfired"):
        raise typer.Exit(1)


def _outcome(fire: Row) -> str:
    if fire["outcome"] is None:
        return "Fired, with no answer yet. `workyard triggers fires` will show the outcome."
    jobs = f" {counted(fire['jobs'], 'job')}" if fire["outcome"] == "launched" else ""
    return f"{fire['outcome'].capitalize()}{jobs}. {fire['reason'] or ''}".strip()


@app.verb("enable")
def enable(session: Session, name: Name, which: Which) -> None:
    """Let a trigger fire again. Past times are not made up."""
    trigger = session.client.request("POST", f"{which.address(session, name)}/enable")
    upcoming = f" It fires next on {time}." if (time := next_fire(trigger)) else ""
    session.done(trigger, f"Enabled trigger {trigger['name']!r}.{upcoming}")


@app.verb("disable")
def disable(session: Session, name: Name, which: Which) -> None:
    """Keep a trigger from firing. Its jobs go on."""
    trigger = session.client.request("POST", f"{which.address(session, name)}/disable")
    session.done(trigger, f"Disabled trigger {trigger['name']!r}.")


@app.verb("delete")
def delete(session: Session, name: Name, which: Which) -> None:
    """Delete a trigger and the record of its fires."""
    session.client.request("DELETE", which.address(session, name))
    session.done({"deleted": name}, f"Deleted trigger {name!r}.")


@app.verb("preview", "triggers preview '0 0 18 LW * ?' --calendar BankHoliday --count 12")
def preview(
    session: Session,
    cron: Annotated[str, typer.Argument(metavar="CRON", help="Quartz or Unix cron, in quotes.")],
    time_zone: Annotated[str | None, typer.Option(help="Default: the tenant's.")] = None,
    calendar: str | None = None,
    on_non_working_day: OnNonWorkingDay = "skip",
    after: Annotated[datetime | None, time_option("Default: now.")] = None,
    count: int = 5,
) -> None:
    """Say what a cron expression means, and when it would fire."""
    zone = time_zone or session.get("/settings")["time_zone"]
    question = given(cron=cron, time_zone=zone, calendar=calendar, after=after, count=count)
    question["on_non_working_day"] = on_non_working_day
    answer = session.client.request("POST", "/cron/preview", question)
    session.done(answer, f"{answer['description'].rstrip('.')} ({zone})")
    if not session.as_json:
        for line in [cells.time_in(zone, time) for time in answer["next"]] or ["It never fires."]:
            terminal.say(f"  {line}")
