"""Random sequences of everything that can happen to items, checked against a plain model."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.items.queue_api import APPLICATION, BUSINESS, QueueApi
from tests.support.api import unique
from workyard.contracts.items import MOVES

FAR = "2100-01-01T00:00:00Z"
RANK = {"high": 0, "normal": 1, "low": 2}
RESULTS = {"successful": {"status": "successful"}, "business": BUSINESS, "application": APPLICATION}
any_number = st.integers(0, 50)


@dataclass
class Modelled:
    id: int
    priority: str
    deadline: str | None
    deferred: bool = False
    retry_of: int | None = None
    retry_number: int = 0
    claim: str | None = None
    error_type: str | None = None
    review_status: str = "none"
    path: list[str] = field(default_factory=lambda: ["new"])

    @property
    def status(self):
        return self.path[-1]


def machine(yard, run):
    class Items(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.queue = QueueApi(yard, unique("model"))
            self.items: list[Modelled] = []
            run(yard.put(self.queue.path))

        @initialize(retry_abandoned=st.booleans())
        def define(self, retry_abandoned):
            self.retry_abandoned = retry_abandoned
            run(yard.put(self.queue.path, max_retries=2, retry_abandoned=retry_abandoned))

        def pick(self, number, *statuses):
            fitting = [item for item in self.items if item.status in statuses] or self.items
            return fitting[number % len(fitting)]

        def retry(self, item):
            item.path.append("retried")
            new_id = run(yard.get(f"/items/{item.id}"))["chain"][-1]
            number = item.retry_number + 1
            self.items.append(
                Modelled(new_id, item.priority, item.deadline, False, item.id, number)
            )

        def end(self, item, status, may_retry):
            if may_retry and item.retry_number < 2:
                self.retry(item)
            else:
                item.path.append(status)

        @rule(
            priority=st.sampled_from(list(RANK)),
            day=st.none() | st.integers(1, 3),
            deferred=st.booleans(),
        )
        def add(self, priority, day, deferred):
            deadline = day and f"2090-01-0{day}T00:00:00Z"
            fields = {"priority": priority, "deadline": deadline}
            item = run(self.queue.add(defer_until=FAR if deferred and day else None, **fields))
            self.items.append(Modelled(item["id"], priority, deadline, bool(deferred and day)))

        def take(self, limit, **fields):
            ready = [item for item in self.items if item.status == "new" and not item.deferred]
            ready.sort(key=lambda i: (not i.deadline, RANK[i.priority], i.deadline or "", i.id))
            claimed = run(self.queue.claim(limit, **fields))
            assert [each["id"] for each in claimed] == [item.id for item in ready[:limit]]
            for item, each in zip(ready, claimed, strict=False):
                item.claim = each["claim"]
                item.path.append("in_progress")
            return ready[:limit]

        @rule(limit=st.integers(1, 3))
        def claim(self, limit):
            self.take(limit)

        @rule()
        def claim_and_fall_silent(self):
            for item in self.take(1, lease=0.001):
                retried = self.retry_abandoned and item.retry_number < 2
                run(
                    yard.wait_for(f"/items/{item.id}", status="retried" if retried else "abandoned")
                )
                item.claim = None
                self.end(item, "abandoned", self.retry_abandoned)

        def report(self, item, action, body):
            """Return whether the item was held. A spent token is never sent again."""
            claim, item.claim = item.claim or "0.spent", None
            reply = run(yard.call("POST", f"/items/{item.id}/{action}", body | {"claim": claim}))
            assert reply.status == (200 if item.status == "in_progress" else 409)
            return reply.status == 200

        @precondition(lambda self: self.items)
        @rule(number=any_number, kind=st.sampled_from(list(RESULTS)))
        def finish(self, number, kind):
            item = self.pick(number, "in_progress")
            if self.report(item, "result", RESULTS[kind]):
                item.error_type = None if kind == "successful" else kind
                self.end(item, RESULTS[kind]["status"], kind == "application")

        @precondition(lambda self: self.items)
        @rule(number=any_number, deferred=st.booleans())
        def postpone(self, number, deferred):
            item = self.pick(number, "in_progress")
            if self.report(item, "postpone", {"defer_until": FAR if deferred else None}):
                item.deferred = deferred
                item.path.append("new")

        @precondition(lambda self: self.items)
        @rule(number=any_number, verdict=st.sampled_from(["in_review", "verified", "retried"]))
        def review(self, number, verdict):
            item = self.pick(number, "failed", "abandoned")
            run(yard.post("/reviews/status", ids=[item.id], status=verdict))
            if item.status in ("failed", "abandoned") and item.review_status != "verified":
                item.review_status = verdict
                if verdict == "retried":
                    self.retry(item)

        @precondition(lambda self: len(self.items) > 3)
        @rule(number=any_number)
        def delete(self, number):
            item = self.pick(number)
            run(yard.delete(f"/items/{item.id}"))
            if item.status != "deleted":
                item.path.append("deleted")

        def teardown(self):
            names = (
                "id",
                "status",
                "priority",
                "deadline",
                "retry_of",
                "retry_number",
                "review_status",
            )
            stored = [[item[name] for name in names] for item in run(self.queue.items())]
            assert stored == [[getattr(item, name) for name in names] for item in self.items]
            counts = Counter(item.status for item in self.items)
            counts.update(f"{item.error_type}_failures" for item in self.items)
            counts.update(
                "deferred" if i.deferred else "ready" for i in self.items if i.status == "new"
            )
            counts["added"] = len(self.items)
            numbers = [*filter(None, MOVES), "ready", "deferred", "added"]
            numbers += ["business_failures", "application_failures"]
            assert run(self.queue.stats(*numbers)) == tuple(counts[name] for name in numbers)
            for item in self.items:
                moves = [move[1:] for move in run(self.queue.moves({"id": item.id}))]
                expected = list(zip([None, *item.path], item.path, strict=False))
                assert [(old, new) for old, new in moves if old != new] == expected
                assert all(new in MOVES[old] for old, new in expected)

    return Items


async def test_items_behave_as_the_model_does(yard):
    loop = asyncio.get_running_loop()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    seeded = settings(
        max_examples=25,
        stateful_step_count=50,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    await asyncio.to_thread(run_state_machine_as_test, machine(yard, run), settings=seeded)


def test_the_diagram_in_the_docs_shows_exactly_the_allowed_moves():
    page = (Path(__file__).parents[2] / "docs/queues.md").read_text()
    drawn = set(re.findall(r"^\s+(\S+) --> (\w+)", page, re.MULTILINE))
    assert drawn == {(old or "[*]", new) for old, moves in MOVES.items() for new in moves}
