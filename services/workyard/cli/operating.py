"""The commands that run Workyard itself."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from workyard.client.environment import DATA_DIR
lazy from workyard.cli import running, serving
lazy from workyard.cli.up import up as run_everything
lazy from workyard.runner.kubernetes.cluster import Options

app = typer.Typer()

DEFAULT_PORT = 8640


class ServiceName(StrEnum):
    ITEM_STATE = "item-state"
    TRIGGER_SCHEDULER = "trigger-scheduler"
    QUEUE_MONITOR = "queue-monitor"
    JOB_ALLOCATOR = "job-allocator"
    GATEWAY = "gateway"
    ALL = "all"


@app.command()
def up(
    data_dir: Annotated[Path, typer.Option(help="Where data and keys are kept.")] = DATA_DIR,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"Default: {DEFAULT_PORT}, if it is free.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="A manifest to apply.")] = None,
) -> None:
    """Run all of Workyard, with a runner, on this computer.

    Starts private PostgreSQL and RabbitMQ servers, unless WORKYARD_DATABASE_URL and
    WORKYARD_AMQP_URL are set. Example: workyard up -f examples/workyard.yaml
    """
    run_everything(data_dir, port, DEFAULT_PORT, file)


@app.command()
def serve(
    services: Annotated[list[ServiceName], typer.Argument(help="What to run in this process.")],
    port: Annotated[int, typer.Option(min=1, max=65535)] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="0.0.0.0 listens on every interface.")] = "127.0.0.1",
) -> None:
    """Run services against your own PostgreSQL and RabbitMQ.

    Needs WORKYARD_DATABASE_URL, WORKYARD_AMQP_URL and WORKYARD_SECRET.
    """
    serving.serve(services, host, port)


@app.command()
def migrate(
    services: Annotated[list[ServiceName] | None, typer.Argument(help="Default: all.")] = None,
) -> None:
    """Bring the database schemas up to date."""
    serving.migrate(services or [ServiceName.ALL])


@app.command()
def runner(
    machine: Annotated[str, typer.Option(help="The machine that this host connects to.")],
    account: Annotated[str | None, typer.Option(help="Take only this account's jobs.")] = None,
    host: Annotated[
        str | None, typer.Option(help="Default: this computer's name, or the namespace.")
    ] = None,
    kubernetes: Annotated[
        bool, typer.Option("--kubernetes", help="Run each job as a Kubernetes Job.")
    ] = False,
    namespace: Annotated[str, typer.Option(help="Where those Jobs run.")] = "workyard-jobs",
    image: Annotated[
        str | None, typer.Option(envvar="WORKYARD_IMAGE", help="Workyard's own, for those Jobs.")
    ] = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Default: the pod's service account."),
    ] = None,
    start_timeout: Annotated[
        int, typer.Option(min=1, help="Seconds after which a Job that has not started faults.")
    ] = 900,
) -> None:
    """Run jobs on this host, or on Kubernetes.

    Needs WORKYARD_URL, and a key with the role runner in WORKYARD_KEY. The first SIGTERM or
    Ctrl-C lets running jobs finish, and the second kills them. With --kubernetes it leaves at
    once, and the next runner picks its Jobs up.
    """
    cluster = None
    if kubernetes:
        if not image:
            raise typer.BadParameter("--kubernetes needs Workyard's image.", param_hint="--image")
        cluster = Options(namespace, image, kubeconfig, start_timeout)
    running.run(machine, host, account, cluster)
