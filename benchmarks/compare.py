"""Measure Workyard beside PgQueuer: same servers, alternating runs, medians."""

import argparse
import json
import statistics
import subprocess
import sys

import uvloop

from benchmarks import workyard_side
from benchmarks.workyard_side import Run
from examples.demo import workyard_up


def pgqueuer(variables: dict[str, str], *options: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.pgqueuer_peer", *options]
    url = variables["WORKYARD_DATABASE_URL"]
    return json.loads(subprocess.check_output([*command, "--database-url", url]).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--items", type=int, default=100_000)
    options = parser.parse_args()
    ratios = []
    with workyard_up() as variables:
        for _ in range(options.pairs):
            ours = uvloop.run(workyard_side.bulk(Run(variables, options.items)))
            theirs = pgqueuer(variables, "--items", str(options.items))
            ratios.append(ours["life_cycle_per_s"] / theirs["life_cycle_per_s"])
            print(f"Workyard {ours}\nPgQueuer { ({name: theirs[name] for name in ours}) }")
    print(f"Median ratio: {statistics.median(ratios):.2f}x of {[round(r, 2) for r in ratios]}")


if __name__ == "__main__":
    main()
