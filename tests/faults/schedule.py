"""Which faults a seed injects, and when. The faults of one round overlap."""

import math
from random import Random
from typing import NamedTuple

from tests.faults.cluster import LOST_AFTER
from tests.support.deployment import SERVICES

_MEMBERS = [f"{name}-{number}" for name in (*SERVICES, "runner", "worker") for number in (1, 2)]
# Nothing keeps a connection to the two trigger services.
_PATHS = ["database", "amqp", "database", "amqp", "gateway", "item-state", "job-allocator"]
_LONGEST_FREEZE = LOST_AFTER + 2

TARGETS = frozendict(
    kill=_MEMBERS,
    terminate=_MEMBERS,
    freeze=_MEMBERS,
    crash_postgres=["postgres"],
    crash_broker=["broker"],
    alarm=["broker"],
    cut=_PATHS,
    silence=_PATHS,
    delete_queue=SERVICES[1:],
    duplicate=["events"],
    delay=["deliveries"],
    poison=["messages"],
)
_AGAIN = ("kill", "kill", "kill", "terminate", "freeze", "cut", "cut", "silence")


class Fault(NamedTuple):
    kind: str
    target: str
    after: float = 0  # seconds into its round
    seconds: float = 3  # how long it lasts, for the kinds that last

    def __str__(self):
        return f"{self.kind} {self.target}"


def plan(seed, count, per_round):
    """Return the rounds. Twelve faults are one of each kind."""
    random, kinds = Random(seed), []
    while len(kinds) < count:
        kinds += random.sample(list(TARGETS), len(TARGETS)) + random.sample(_AGAIN, len(_AGAIN))
    rounds = [[] for _ in range(math.ceil(count / per_round))]
    for kind in kinds[:count]:
        target = random.choice(TARGETS[kind])
        seconds = random.uniform(5, _LONGEST_FREEZE) if kind == "freeze" else random.uniform(1, 5)
        free = [faults for faults in rounds if all(fault.target != target for fault in faults)]
        if not free:
            rounds += (free := [[]])
        min(free, key=len).append(Fault(kind, target, random.uniform(0, 3), seconds))
    return rounds
