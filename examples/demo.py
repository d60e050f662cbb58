"""Runs the invoice example on a Workyard of its own, and says what happened."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dotenv import dotenv_values
from rich.console import Console
from rich.table import Table

from workyard.client import Client
from workyard.servers import free_port

EXAMPLES = Path(__file__).parent
INVOICES = 15
ACTIVE = ("pending", "running", "stopping", "terminating")
# A Workyard that the shell points at is someone's real one, and must be left alone.
ENVIRONMENT = {name: v for name, v in os.environ.items() if not name.startswith("WORKYARD_")}

console = Console(markup=False, highlight=False, width=100)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.1)


@contextmanager
def workyard_up(*arguments: str | Path) -> Iterator[dict[str, str]]:
    """Yield the variables that point at a new Workyard, and remove it afterwards."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="workyard-demo-") as folder:
        env_file, log_file = Path(folder, "data", "env"), Path(folder, "log")
        command = [sys.executable, "-m", "workyard.cli", "up", "--data-dir", env_file.parent]
        with log_file.open("w") as log:
            up = subprocess.Popen(
                [*command, "--port", str(free_port()), *arguments],
                env=ENVIRONMENT,
                stdout=log,
                start_new_session=True,
            )
        try:
            wait_until(lambda: env_file.exists() or up.poll() is not None, "the start", 900)
            if up.poll() is not None:
                sys.exit(f"{log_file.read_text()}Workyard did not start.")
            yield dotenv_values(env_file)
        finally:
            up.terminate()
            up.wait()


def is_done(client: Client) -> bool:
    stats = client.queue("invoices").stats()
    idle = not any(job["state"] in ACTIVE for job in client.entries("/jobs"))
    return stats.successful + stats.failed == INVOICES and idle


def show(title: str, columns: str, rows: list[tuple[object, ...]]) -> None:
    table = Table(*columns.split(", "), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    console.print(f"\n{title}", style="bold")
    console.print(table)


def report(client: Client) -> None:
    fires = sorted(
        (fire["scheduled_at"][11:19], name, fire["outcome"], fire["jobs"])
        for kind, name in (("time", "check-the-inbox"), ("queue", "on-invoices"))
        for fire in client.entries(f"/{kind}-triggers/{name}/fires")
        if fire["outcome"]
    )
    show("Fires", "at (UTC), trigger, outcome, jobs", fires)

    items = list(client.queue("invoices").items())
    jobs = [
        (job["id"], job["process"], job["state"], sum(i.job_id == job["id"] for i in items))
        for job in client.entries("/jobs")
    ]
    show("Jobs", "id, process, state, items", jobs)

    statuses = [item.status for item in items]
    show("Items", "status, count", [(s, statuses.count(s)) for s in sorted(set(statuses))])
    troubles = [
        (item.reference, item.error.type, item.error.reason, item.final_status)
        for item in items
        if item.error
    ]
    show("What went wrong", "invoice, failure, reason, in the end", troubles)


def main() -> None:
    with workyard_up("-f", EXAMPLES / "workyard.yaml") as variables:
        client = Client(variables["WORKYARD_URL"], variables["WORKYARD_KEY"], folder="default")
        print("Waiting for the time trigger to run the dispatcher.", flush=True)
        wait_until(lambda: client.queue("invoices").stats().added, "the dispatcher")
        client.request("POST", "/time-triggers/check-the-inbox/disable")
        producer = [sys.executable, EXAMPLES / "producer.py"]
        subprocess.run(producer, env=ENVIRONMENT | variables, check=True)
        print("Waiting for the performers that the queue trigger starts.", flush=True)
        wait_until(lambda: is_done(client), "the performers")
        report(client)
    print(
        "\nEverything has stopped. To keep a Workyard running, with its data in .workyard:\n\n"
        "    .venv/bin/workyard up -f examples/workyard.yaml"
    )


if __name__ == "__main__":
    main()
