"""Measure Workyard beside its peers: same servers, alternating runs, medians."""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

import psutil
import uvloop

from benchmarks import workyard_side
from benchmarks.workyard_side import Figures, Run
from examples.demo import workyard_up


@dataclass(frozen=True)
class Row:
    scenario: Callable[[Run], Coroutine[Any, Any, Figures]]
    items: int
    options: dict[str, Any] = field(default_factory=dict)
    figures: tuple[str, ...] = ("life_cycle_per_s",)
    peer: str = "pgqueuer"

    def ours(self, variables: dict[str, str]) -> Figures:
        return uvloop.run(self.scenario(Run(variables, self.items, **self.options)))

    def theirs(self, variables: dict[str, str]) -> Figures:
        command = [sys.executable, f"benchmarks/{self.peer}_peer.py", f"--items={self.items}"]
        command += ["--database-url", variables["WORKYARD_DATABASE_URL"]]
        if self.peer == "celery":
            command += ["--amqp-url", variables["WORKYARD_AMQP_URL"]]
        else:
            command.append(f"--scenario={self.scenario.__name__}")
            command.append(f"--batch-size={self.options.get('batch_size', 1000)}")
        return json.loads(subprocess.check_output(command).splitlines()[-1])


ROWS = {
    "bulk": Row(workyard_side.bulk, 100_000),
    "keyed": Row(workyard_side.bulk, 100_000, {"keyed": True}),
    "arrays": Row(workyard_side.bulk, 100_000, {"per_message": 1000}),
    "tens": Row(workyard_side.bulk, 50_000, {"batch_size": 10}),
    "single": Row(workyard_side.single, 20_000, figures=("add_per_s",)),
    "messages": Row(workyard_side.bulk, 10_000, {"per_message": 1}, peer="celery"),
    "latency": Row(workyard_side.latency, 500, figures=("p50_ms", "p99_ms")),
    "million": Row(workyard_side.bulk, 1_000_000),
}


def compare(name: str, variables: dict[str, str], pairs: int) -> None:
    row = ROWS[name]
    runs = [(row.ours(variables), row.theirs(variables)) for _ in range(pairs)]
    for figure in row.figures:
        ours, theirs = ([run[side][figure] for run in runs] for side in (0, 1))
        ratios = [
            a / b if figure.endswith("per_s") else b / a for a, b in zip(ours, theirs, strict=True)
        ]
        print(
            f"{name:9}{figure:17}Workyard {statistics.median(ours):>8,}  "
            f"{row.peer} {statistics.median(theirs):>8,}  {statistics.median(ratios):.2f}x "
            f"({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="default: all")
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    with workyard_up() as variables:
        [up] = psutil.Process().children()
        for name in options.rows or ROWS:
            compare(name, variables, options.pairs)
        print(f"All services in one process use {up.memory_info().rss / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
