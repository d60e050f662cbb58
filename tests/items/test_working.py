import asyncio
import json
from datetime import datetime

import pytest

from tests.items.queue_api import APPLICATION, BUSINESS, from_now
from tests.support.waiting import until


def references(items):
    return [item["reference"] for item in items]


async def test_deadlines_come_first_then_priority_then_arrival(queue):
    def due(reference, priority, day=None):
        deadline = day and f"2030-12-{day}T00:00:00Z"
        return {"reference": reference, "priority": priority, "deadline": deadline}

    order = [
        *(due("high 26", "high", 26), due("high 27", "high", 27), due("normal 26", "normal", 26)),
        *(due("low 25", "low", 25), due("high", "high"), due("first", "normal")),
    ]
    await queue.add_many([*reversed(order), due("second", "normal")])
    claimed = await queue.claim(2) + await queue.claim(10)
    assert references(claimed) == [*references(order), "second"]


async def test_a_claim_can_filter_by_reference(queue):
    await queue.add_many({"reference": r} for r in ("A-1", "B%1", "B-1", "B-10", "B-2"))
    assert references(await queue.claim(9, reference="B-1")) == ["B-1"]
    assert references(await queue.claim(9, reference={"prefix": "B-"})) == ["B-10", "B-2"]


async def test_a_claimed_item_reads_back_as_it_was_handed_out(queue, yard):
    await queue.add({"a": 1}, key="k")
    await queue.finish(*await queue.claim(), **APPLICATION)
    [item] = await queue.claim()
    assert await yard.get(f"/items/{item['id']}") == item
    viewer = await yard.with_key("viewer")
    assert (await viewer.get(f"/items/{item['id']}"))["claim"] is None


async def test_a_deferred_item_is_handed_out_when_it_falls_due(queue, yard):
    later = await queue.add(defer_until=from_now(hours=1))
    empty = await yard.post(f"{queue.path}/claim")
    assert (empty["items"], empty["next_ready_at"]) == ([], later["defer_until"])
    soon = await queue.add(defer_until=from_now(seconds=0.3))
    [item] = await queue.claim(wait=20)
    assert item["id"] == soon["id"]
    assert datetime.fromisoformat(item["started_at"]) >= datetime.fromisoformat(soon["defer_until"])
    assert await queue.stats("ready", "deferred", "in_progress") == (0, 1, 1)


async def test_each_waiting_claim_gets_one_of_the_items_that_arrive(queue):
    waiting = asyncio.gather(*(queue.claim(wait=20) for _ in range(5)))
    added = await queue.add_many([{}] * 5)
    assert sorted(item["id"] for [item] in await waiting) == added["ids"]


async def test_a_paused_queue_takes_adds_and_hands_out_nothing(queue, new_queue, yard):
    await queue.claim()
    await yard.post(f"{queue.path}/pause")
    await new_queue(description="applied again")
    item = await queue.add()
    assert await queue.claim() == []
    waiting = asyncio.create_task(queue.claim(wait=20))
    await yard.post(f"{queue.path}/resume")
    assert [each["id"] for each in await waiting] == [item["id"]]


async def test_an_application_failure_is_retried_until_no_retries_are_left(new_queue, yard):
    queue = await new_queue(max_retries=2, unique_reference=True)
    sent = {"key": "k", "reference": "r", "priority": "high", "deadline": "2030-01-01T00:00:00Z"}
    await queue.add({"n": 1}, **sent)
    for _ in range(3):
        await queue.finish(*await queue.claim(), **APPLICATION)
    attempts = await queue.items(key="k")
    ids = [attempt["id"] for attempt in attempts]
    assert [(a["status"], a["retry_number"], a["retry_of"]) for a in attempts] == [
        ("retried", 0, None),
        ("retried", 1, ids[0]),
        ("failed", 2, ids[1]),
    ]
    same = sent | {"payload": {"n": 1}, "chain": ids, "final_status": "failed"}
    assert all(same.items() <= attempt.items() for attempt in attempts)
    assert await queue.stats("retried", "failed", "application_failures") == (2, 1, 3)


async def test_a_business_failure_is_never_retried(queue, yard):
    assert (await queue.failed_item())["final_status"] == "failed"
    assert await queue.stats("new", "business_failures") == (0, 1)
    await queue.failed_item()

    async def folded():
        return [a["count"] for a in await yard.all("/alerts", code="items_failed")] == [2]

    await until(folded)


async def test_retries_are_spaced_out(new_queue, yard):
    queue = await new_queue(max_retries=2, retry_delay="10s", retry_backoff=3)
    await queue.add()
    delays = []
    for _ in range(2):
        failed = await queue.finish(*await queue.claim(), **APPLICATION)
        retry = await yard.get(f"/items/{failed['chain'][-1]}")
        times = map(datetime.fromisoformat, (retry["defer_until"], failed["ended_at"]))
        delays.append((next(times) - next(times)).total_seconds())
        await yard.patch(f"/items/{retry['id']}", defer_until=None)
    assert delays == [10, 30]


async def test_one_call_records_results_and_gets_the_retry_that_they_make(queue):
    await queue.add()
    [item] = await queue.claim()
    [retry] = await queue.claim(results=[{"id": item["id"], "claim": item["claim"]} | APPLICATION])
    assert retry["retry_of"] == item["id"]


async def test_each_result_in_a_batch_stands_or_fails_alone(queue, yard):
    await queue.add_many([{}] * 4)
    good, wrong, incomplete, twice = await queue.claim(4)
    results = [
        {"id": good["id"], "claim": good["claim"], "status": "successful"},
        {"id": wrong["id"], "claim": good["claim"], "status": "successful"},
        {"id": incomplete["id"], "status": "failed"},
        {"id": twice["id"], "status": "successful", "output": 1},
        {"id": twice["id"], "status": "successful", "output": 2},
        {"id": 10**15, "status": "successful"},
        {"id": 10**16, "status": "failed", "error": {"type": "system"}},
    ]
    reply = await yard.post(f"{queue.path}/claim", limit=0, results=results)
    assert {error["id"]: error["code"] for error in reply["errors"]} == {
        wrong["id"]: "claim_mismatch",
        incomplete["id"]: "invalid_request",
        twice["id"]: "item_final",
        10**15: "item_not_found",
        10**16: "invalid_request",
    }
    assert await queue.stats("successful", "in_progress") == (2, 2)


@pytest.mark.parametrize("result", [{"status": "successful", "output": [1]}, BUSINESS, APPLICATION])
async def test_a_final_item_accepts_only_a_repeat_of_its_result(queue, yard, result):
    item = await queue.add(start=True)
    first = await queue.finish(item, **result)
    assert await queue.finish(item, **result) == first
    for action, body in [
        ("result", {"status": "successful", "output": [2]}),
        ("postpone", {}),
        ("progress", {"progress": "late"}),
    ]:
        path = f"/items/{item['id']}/{action}"
        problem = await yard.refused("POST", path, body | {"claim": item["claim"]})
        assert (problem["status"], problem["code"]) == (409, "item_final")
    assert await yard.get(f"/items/{item['id']}") == first


async def test_without_a_token_only_the_key_that_claimed_is_accepted(queue, yard):
    worker, other = await yard.with_key("worker"), await yard.with_key("worker")
    await queue.add_many([{}, {}])
    first, second = await queue.by(worker).claim(2)
    path, success = f"/items/{first['id']}/result", {"status": "successful"}
    assert (await other.refused("POST", path, success))["code"] == "claim_mismatch"
    assert (await worker.post(path, **success))["status"] == "successful"
    assert (await queue.by(other).finish(second))["status"] == "successful"


async def test_postponing_costs_no_retry_and_can_be_repeated(queue, yard):
    await queue.add()
    [item] = await queue.claim()
    path = f"/items/{item['id']}/postpone"
    assert (await yard.post(path, claim=item["claim"]))["status"] == "new"
    [again] = await queue.claim()
    assert (await yard.post(path, claim=item["claim"]))["status"] == "in_progress"
    times = {"defer_until": "2030-01-01T00:00:00Z", "deadline": "2030-02-01T00:00:00Z"}
    for _ in range(2):
        postponed = await yard.post(path, claim=again["claim"], **times)
    assert (times | {"status": "new", "retry_number": 0}).items() <= postponed.items()
    round_trip = [("claimed", "new", "in_progress"), ("postponed", "in_progress", "new")]
    assert await queue.moves(item) == [("added", None, "new"), *round_trip * 2]


async def test_a_repeated_claim_returns_what_it_still_holds(queue):
    await queue.add_many([{}] * 10)
    replies = await asyncio.gather(*(queue.claim(3, request_id="c") for _ in range(6)))
    assert all(reply == replies[0] for reply in replies)
    done, *held = replies[0]
    await queue.finish(done)
    assert await queue.claim(3, request_id="c") == held
    assert await queue.stats("in_progress") == (2,)


async def test_a_claim_that_was_closed_takes_nothing_later(queue):
    assert await queue.claim(0, request_id="given up") == []
    await queue.add()
    assert await queue.claim(request_id="given up") == []
    assert await queue.stats("ready") == (1,)


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_claim_and_a_page_stay_within_the_size_of_a_reply(queue, yard):
    for _ in range(2):
        await queue.add_many([{"payload": "x" * 10**6}] * 9)
    for method, path, body in [("POST", "claim", {"limit": 18}), ("GET", "items", None)]:
        reply = await yard.call(method, f"{queue.path}/{path}", body)
        assert 10**7 < len(reply.text) < 16 * 2**20
    assert len(await queue.items()) == 18


async def test_text_that_cannot_be_stored_does_not_lose_the_result(queue, yard):
    item = await queue.add(start=True)
    await yard.post(f"/items/{item['id']}/progress", progress="a\0b")
    error = {"type": "business", "reason": "bad \udce9\0 😀", "details": "x" * 50_000}
    ended = await queue.finish(item, "failed", error=error)
    assert (ended["progress"], ended["error"]["reason"]) == ("a\ufffdb", "bad \ufffd\ufffd 😀")


async def test_a_bad_output_is_a_business_failure_that_keeps_the_output(new_queue):
    queue = await new_queue(output_schema={"required": ["document"]})
    item = await queue.add(start=True)
    for _ in range(2):
        ended = await queue.finish(item, output={"doc": 1})
    assert (ended["status"], ended["error"]["type"]) == ("failed", "business")
    assert (ended["output"], '"document"' in ended["error"]["reason"]) == ({"doc": 1}, True)


async def test_follow_ups_are_added_once_with_their_result(queue, new_queue):
    payments = await new_queue("payments")
    item = await queue.add(start=True)
    for _ in range(2):
        await queue.finish(item, follow_ups=[{"queue": "Payments", "payload": {"pay": 5}}])
    assert [each["payload"] for each in await payments.items()] == [{"pay": 5}]


@pytest.mark.parametrize("refusing", ["strict", "unknown"])
async def test_a_refused_follow_up_fails_its_item_and_adds_none(queue, new_queue, yard, refusing):
    payments, _ = await new_queue("payments"), await new_queue("strict", unique_reference=True)
    bad, good = await queue.add(start=True), await queue.add(start=True)
    results = [
        {"id": item["id"], "status": "successful", "output": 1, "follow_ups": follow_ups}
        for item, follow_ups in [
            (bad, [{"queue": "payments", "reference": "bad"}, {"queue": refusing}]),
            (good, [{"queue": "payments", "reference": "good"}]),
        ]
    ]
    for _ in range(2):
        assert (await yard.post(f"{queue.path}/claim", limit=0, results=results))["errors"] == []
    failed = await yard.get(f"/items/{bad['id']}")
    assert (failed["status"], failed["output"]) == ("failed", 1)
    assert refusing in failed["error"]["reason"]
    assert references(await payments.items()) == ["good"]


async def test_events_tell_the_story_without_payloads(queue, yard):
    async with yard.events("ItemAdded", "ItemStarted", "ItemFinished") as heard:
        item = await queue.add({"iban": "secret"}, key="k", reference="r")
        await queue.finish(*await queue.claim(), **APPLICATION)
        events = [await heard() for _ in range(4)]
    assert "secret" not in json.dumps(events)
    [finished] = [event for event in events if event["type"] == "ItemFinished"]
    assert finished["routing_key"] == f"ItemFinished.{yard.folder}/invoices"
    assert finished["data"]["items"] == [
        {"id": item["id"], "key": "k", "reference": "r", "status": "retried"}
        | {"error_type": "application", "will_retry": True}
    ]
    assert sorted(e["type"] for e in events) == [*["ItemAdded"] * 2, "ItemFinished", "ItemStarted"]
