"""The long fault run: python -m tests.faults --seeds 1 2 3 4 5"""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from tests.faults import schedule
from tests.faults.run import run
from tests.support.deployment import Deployment
from workyard.servers import Postgres, RabbitMQ, running

_FAULTS_PER_ROUND = 8
_SHOWN_VIOLATIONS = 5


def say(line):
    print(time.strftime("%H:%M:%S"), line, flush=True)


def figures(ledger, stored):
    return Counter(
        {
            "faults": ledger.faults.total(),
            "acknowledged items": len(ledger.acknowledged),
            "handler runs": len(ledger.runs),
            "abandoned attempts": sum(attempt.was_abandoned for attempt in stored.attempts),
            "late results": sum(bool(attempt.late_status) for attempt in stored.attempts),
            "ticks": len(stored.ticks),
            "misfired ticks": sum(fire.missed or 0 for fire in stored.fires),
            "jobs": len(stored.jobs),
            **ledger.faults,
        }
    )


async def run_seeds(servers, folder, options):
    """Return the seeds that failed."""
    failed, total, healing = [], Counter(), []
    for seed in options.seeds:
        (logs := folder / f"seed-{seed}").mkdir()
        rounds = schedule.plan(seed, options.faults, _FAULTS_PER_ROUND)
        async with Deployment(*servers, logs) as deployment:
            report = await run(deployment, rounds, seed=seed, items=options.items, say=say)
        for rule, violations in report.violations.items():
            say(f"{rule}: {len(violations)} violations, such as {violations[:_SHOWN_VIOLATIONS]}")
        counts = figures(report.ledger, report.stored)
        say(f"Seed {seed} {'FAILED' if report.violations else 'passed'}: {dict(counts)}")
        total.update(counts)
        healing += [seconds for _, seconds, _ in report.ledger.healing]
        failed += [seed] * bool(report.violations)
    say(f"In all: {dict(total)}. The slowest healing took {max(healing):.1f} s.")
    return failed


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--faults", type=int, default=40, help="for each seed")
    parser.add_argument("--items", type=int, default=100_000, help="for each seed, at least")
    parser.add_argument("--oldest-servers", action="store_true")
    options = parser.parse_args()
    for library in ("aiormq", "aio_pika"):  # They report every connection that a fault ends.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    folder = Path(tempfile.mkdtemp(prefix="workyard-faults-"))
    say(f"Logs and data are in {folder}, and stay there if a seed fails.")
    servers = [
        kind(folder / kind.__name__, oldest=options.oldest_servers) for kind in (Postgres, RabbitMQ)
    ]
    with running(*servers):
        failed = asyncio.run(
            run_seeds(servers, folder, options), loop_factory=uvloop.new_event_loop
        )
    if failed:
        sys.exit(f"These seeds failed: {failed}")
    shutil.rmtree(folder)


main()
