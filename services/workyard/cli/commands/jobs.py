"""`workyard jobs`."""

from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from workyard.cli import terminal
from workyard.cli.arguments import (
    JSON_HELP,
    LIMIT,
    Id,
    Limit,
    Since,
    given,
    json_text,
    name_argument,
)
from workyard.cli.session import Row, Session
from workyard.cli.verbs import Noun
from workyard.contracts.addresses import path
from workyard.contracts.documents import encode, to_python
from workyard.contracts.jobs import JobState

app = Noun("jobs start book --wait", "jobs list --state faulted", "jobs log 17 --follow")

COLUMNS = ("id", "process", "state", "trigger", "host", "account", "created_at", "reason")

Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end; fail unless successful.")]


@dataclass(kw_only=True)
class Timers:
    stop_after: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Counted from now, such as 30m.")
    ] = None
    kill_after: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Counted from the stop.")
    ] = None


@app.verb("start", """jobs start book --arguments '{"region": "north"}' --wait""")
def start(
    session: Session,
    process: Annotated[str, name_argument("PROCESS")],
    timers: Timers,
    arguments: Annotated[str, typer.Option(metavar="JSON", help=JSON_HELP)] = "{}",
    count: int = 1,
    machine: str | None = None,
    account: str | None = None,
    priority: Annotated[int | None, typer.Option(help="1 to 100. Default: the process's.")] = None,
    wait: Wait = False,
) -> None:
    """Start jobs of a process."""
    body = given(arguments=json_text(arguments), count=count, priority=priority, **vars(timers))
    body["target"] = given(machine=machine, account=account)
    jobs = session.post_once(path("processes", process, "jobs"), body)["items"]
    _follow_up(session, jobs, wait=wait, as_list=True)


@app.verb("list")
def list_jobs(
    session: Session,
    process: str | None = None,
    trigger: str | None = None,
    state: JobState | None = None,
    since: Since = None,
    until: Since = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: Limit = LIMIT,
) -> None:
    """Find jobs."""
    filters = given(process=process, trigger=trigger, state=state, since=since, until=until)
    session.history("/jobs", COLUMNS, "No job matches.", limit, order=order, **filters)


@app.verb("show")
def show(session: Session, id: Id) -> None:
    """Show one job, with its arguments and output."""
    session.show(session.get(path("jobs", id)))


@app.verb("log", json=False)
def log(
    session: Session,
    id: Id,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job ends.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Let escape sequences through.")] = False,
) -> None:
    """Print what a job wrote."""
    client = session.patient_client if follow else session.client
    for text in client.job_log(id, follow=follow):
        shown = text if raw else terminal.plain_log(text)
        typer.echo(shown, nl=False, color=True)


@app.verb("wait")
def wait_for(session: Session, id: Id) -> None:
    """Wait for a job's end, and fail unless it is successful."""
    _say_how_they_end(session, [id], as_list=False)


@app.verb("stop")
def stop(session: Session, id: Id) -> None:
    """Ask a job to stop."""
    job = session.client.request("POST", path("jobs", id, "stop"))
    session.done(job, _state_of(job))


@app.verb("kill")
def kill(session: Session, id: Id) -> None:
    """End a job's processes now. The items that it holds are abandoned."""
    job = session.client.request("POST", path("jobs", id, "kill"))
    session.done(job, _state_of(job))


@app.verb("restart")
def restart(
    session: Session,
    id: Id,
    wait: Wait = False,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it was given up but had succeeded.")
    ] = False,
) -> None:
    """Run a finished job again, as a new job."""
    job = session.post_once(path("jobs", id, "restart"), {"force": force})
    _follow_up(session, [job], wait=wait, as_list=False)


def _state_of(job: Row) -> str:
    return f"Job {job['id']} is {job['state']}. {job['reason'] or ''}".strip()


def _follow_up(session: Session, jobs: list[Row], *, wait: bool, as_list: bool) -> None:
    ids = [job["id"] for job in jobs]
    which = f"job {ids[0]}" if len(ids) == 1 else f"{len(ids):,} jobs, {ids[0]} to {ids[-1]},"
    created = f"Created {which} of process {jobs[0]['process']!r}."
    # Every job waits for a slot in the moment before a connected runner takes it.
    if len(jobs) == 1 and (reason := jobs[0]["reason"]) and "waits for a free" not in reason:
        created += f" {reason}"
    if wait:
        terminal.note(created)
        terminal.note("Ctrl-C ends the wait, and stops no job.")
        _say_how_they_end(session, ids, as_list=as_list)
    else:
        session.done(jobs if as_list else jobs[0], created)


def _say_how_they_end(session: Session, ids: list[int], *, as_list: bool) -> None:
    jobs = []
    for job_id in ids:
        job = to_python(encode(session.patient_client.wait_for_job(job_id)))
        jobs.append(job)
        if not session.as_json:
            terminal.say(_state_of(job))
            if job["output"] is not None:
                terminal.say(f"Its output: {encode(job['output']).decode()}")
            if job["state"] == "faulted" and session.get(path("jobs", job_id, "log"))["text"]:
                terminal.note(f"See what it wrote with: workyard jobs log {job_id}")
    if session.as_json:
        session.print_json(jobs if as_list else jobs[0])
    if any(job["state"] != "successful" for job in jobs):
        raise typer.Exit(1)
