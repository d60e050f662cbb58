"""Leases, deadlines, statistics and retention."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.items.queue_api import APPLICATION, from_now
from tests.support.api import unique
from tests.support.waiting import until
from workyard.contracts.queues import MinuteCounts, QueueSpec
from workyard.item_state.statistics import forecast


async def abandoned(queue, status="abandoned"):
    await queue.add()
    [item] = await queue.claim(lease=0.05)
    await queue.api.wait_for(f"/items/{item['id']}", status=status)
    return item


def test_queue_defaults():
    spec = QueueSpec()
    assert (spec.max_retries, spec.abandon_after, spec.retry_abandoned) == (1, 86_400, False)
    assert (spec.retention, spec.unique_reference) == (None, False)


async def test_a_silent_item_is_abandoned_and_not_retried(new_queue, yard):
    queue = await new_queue(abandon_after=0.1)
    item = await queue.add(start=True)
    await yard.wait_for(f"/items/{item['id']}", status="abandoned", final_status="abandoned")
    await yard.wait_for_list("/alerts", 1, code="items_abandoned")
    assert (await queue.moves(item))[-1] == ("abandoned", "in_progress", "abandoned")


async def test_a_renewed_claim_outlives_one_that_is_not(queue, yard):
    await queue.add_many([{}, {}])
    kept, dropped = await queue.claim(2, lease=1)

    async def one_is_lost():
        assert (await yard.post("/items/renew", claims=[kept["claim"]]))["lost"] == []
        return await queue.stats("abandoned") == (1,)

    await until(one_is_lost)
    claims = [kept["claim"], dropped["claim"], "nonsense"]
    assert (await yard.post("/items/renew", claims=claims))["lost"] == claims[1:]


async def test_a_late_success_is_refused_but_kept_and_deletes_the_retry(new_queue, yard):
    queue = await new_queue(retry_abandoned=True)
    item = await abandoned(queue, "retried")
    result = {"claim": item["claim"], "status": "successful", "output": {"paid": True}}
    for _ in range(2):
        problem = await yard.refused("POST", f"/items/{item['id']}/result", result)
        assert (problem["status"], problem["code"]) == (409, "item_abandoned")
    old, retry = await queue.items()
    assert (old["output"], old["late_result"]["status"]) == (None, "successful")
    assert retry["status"] == "deleted"
    history = await yard.all(f"/items/{item['id']}/history")
    assert [e["details"]["output"] for e in history if e["action"] == "late_result"] == [
        {"paid": True}
    ]
    await yard.wait_for_list("/alerts", 1, code="late_result")


async def test_a_late_success_leaves_a_retry_that_has_started(new_queue, yard):
    queue = await new_queue(retry_abandoned=True)
    item = await abandoned(queue, "retried")
    [retry] = await queue.claim()
    await yard.refused("POST", f"/items/{item['id']}/result", {"status": "successful"})
    [alert] = await yard.wait_for_list("/alerts", 1, code="late_result")
    assert f"item {retry['id']}, had started" in alert["message"]


async def test_an_abandoned_item_can_be_retried_by_review(queue, yard):
    item = await abandoned(queue)
    await yard.post("/reviews/status", ids=[item["id"]], status="retried")
    assert await queue.stats("retried", "new", "abandoned") == (1, 1, 0)


async def test_an_sla_gives_a_deadline_only_to_items_without_one(new_queue):
    queue = await new_queue(sla="2h")
    item, own = await queue.add(), await queue.add(deadline="2030-01-01T00:00:00Z")
    times = [datetime.fromisoformat(item[name]) for name in ("deadline", "created_at")]
    assert (times[0] - times[1], own["deadline"]) == (timedelta(hours=2), "2030-01-01T00:00:00Z")


async def test_risk_and_missed_deadlines_raise_one_alert_per_episode(new_queue, yard):
    queue = await new_queue(sla="1h", sla_risk="10m")
    await queue.add_many(
        [{"deadline": from_now(minutes=45)}] * 2 + [{"deadline": from_now(days=-1)}]
    )
    alerts = await yard.wait_for_list("/alerts", 2)
    assert {(a["code"], a["count"]) for a in alerts} == {
        ("deadline_at_risk", 1),
        ("deadline_missed", 1),
    }
    await queue.finish(*await queue.claim())
    [resolved] = await yard.wait_for_list("/alerts", 1, state="resolved")
    assert resolved["code"] == "deadline_missed"
    assert [alert["count"] for alert in await yard.all("/alerts", state="open")] == [1]


async def test_statistics_describe_the_queue(queue, yard):
    done = await queue.finish(await queue.add(start=True))
    await queue.add(defer_until="2030-01-01T00:00:00Z", deadline="2031-01-01T00:00:00Z")
    await queue.add(defer_until="2001-01-01T00:00:00Z")
    stats = await queue.stats()
    took = datetime.fromisoformat(done["ended_at"]) - datetime.fromisoformat(done["started_at"])
    assert stats["average_seconds"] == pytest.approx(took.total_seconds())
    assert (stats["new"], stats["ready"], stats["deferred"], stats["successful"]) == (2, 1, 1, 1)
    assert 0 < stats["oldest_ready_seconds"] < 86_400
    assert (stats["next_deadline"][:4], stats["next_ready_at"][:4]) == ("2031", "2030")
    assert sum(minute["added"] for minute in stats["per_minute"]) == 3
    assert stats["forecast_done_at"] > done["ended_at"]
    assert [each["queue"] for each in await yard.all("/queue-stats")] == ["invoices"]


async def test_folding_past_minutes_changes_no_total(queue, shared, yard):
    await queue.failed_item()
    await queue.add_many([{}] * 3)
    before, queue_id = (
        await queue.stats("added", "new", "failed"),
        (await yard.get(queue.path))["id"],
    )
    async with shared.sql("item_state") as db:
        age = "UPDATE counter SET minute = minute - interval '5 min' WHERE queue_id = $1"
        await db.execute(age, queue_id)
        folded = "SELECT every(slot = 0) FROM counter WHERE queue_id = $1"
        await until(lambda: db.fetchval(folded, queue_id))
    assert await queue.stats("added", "new", "failed") == before == (4, 3, 1)
    assert sum(minute["added"] for minute in (await queue.stats())["per_minute"]) == 4


def test_the_forecast_follows_the_recent_pace():
    now = datetime(2030, 1, 1, 12, tzinfo=UTC)

    def ended(minutes_ago, count):
        minute = now - timedelta(minutes=minutes_ago)
        return MinuteCounts(minute=minute, added=0, successful=count, failed=0)

    assert forecast(300, [ended(40, 999), ended(10, 60), ended(1, 40)], now) == now + timedelta(
        minutes=30
    )
    assert forecast(300, [ended(40, 999)], now) is forecast(0, [ended(1, 5)], now) is None


async def test_retention_removes_whole_chains_and_none_that_awaits_review(new_queue, yard):
    await yard.put(f"/users/{(kim := unique('kim'))}")
    queue = await new_queue(reviewer=kim, unique_reference=True)
    await queue.finish(
        await queue.add({"n": 1}, key="k", reference="gone", start=True), **APPLICATION
    )
    await queue.finish(*await queue.claim())
    await queue.finish(await queue.add(reference="unfinished", start=True), **APPLICATION)
    await queue.failed_item(reference="in review")
    verified = await queue.failed_item(reference="verified")
    await yard.post("/reviews/status", ids=[verified["id"]], status="verified")
    await new_queue(reviewer=kim, unique_reference=True, retention=0.001)

    async def only_three_are_left():
        return len(items := await queue.items()) == 3 and items

    left = await until(only_three_are_left)
    assert [item["reference"] for item in left] == ["unfinished", "unfinished", "in review"]
    assert await queue.stats("new", "retried", "failed", "successful") == (1, 1, 1, 0)

    path = f"{queue.path}/items"
    again = await yard.call("POST", path, {"payload": {"n": 1}, "key": "k", "reference": "gone"})
    assert (again.status, again.json["final_status"]) == (200, "successful")
    assert (await yard.refused("POST", path, {"key": "k"}))["code"] == "key_conflict"
    assert (await yard.refused("POST", path, {"reference": "gone"}))[
        "code"
    ] == "duplicate_reference"


async def test_a_retry_by_filter_passes_over_work_that_was_reported_done(new_queue, yard):
    queue = await new_queue(output_schema={"type": "object"})
    late, silent = await abandoned(queue), await abandoned(queue)
    await yard.refused(
        "POST", f"/items/{late['id']}/result", {"status": "successful", "output": {}}
    )
    overruled = await queue.finish(await queue.add(start=True), output="not an object")
    path = f"{queue.path}/items/bulk"
    reply = await yard.post(path, action="retry", filter={"status": ["abandoned", "failed"]})
    assert [error["id"] for error in reply["errors"]] == [late["id"], overruled["id"]]
    assert [item["retry_of"] for item in await queue.items(status="new")] == [silent["id"]]
    assert (await yard.post(path, action="retry", ids=[late["id"]]))["changed"] == 1


async def test_retention_keeps_an_abandoned_item_until_it_is_verified(new_queue):
    queue = await new_queue(retention=0.001)
    item = await abandoned(queue)
    await queue.failed_item()
    await queue.api.wait_for(f"{queue.path}/stats", failed=0)
    assert [each["id"] for each in await queue.items()] == [item["id"]]
