import asyncio
from decimal import Decimal

import pytest

from tests.items.queue_api import from_now

EXACT = r'{"amount": 12345678901234567.89, "huge": 1e400, "nul": "a\u0000b", "n": 1%s}' % ("0" * 50)


async def test_an_added_item_reads_back_as_it_was_returned(new_queue, yard):
    queue = await new_queue(sla="1h")
    sent = {"payload": {"a": [1]}, "reference": "A-17", "defer_until": "2030-01-01T09:00:00+09:00"}
    reply = await yard.call("POST", f"{queue.path}/items", sent)
    item = reply.json
    assert reply.status == 201
    assert (item["status"], item["priority"], item["review_status"]) == ("new", "normal", "none")
    assert item["defer_until"] == "2030-01-01T00:00:00Z"
    assert await yard.get(f"/items/{item['id']}") == item


async def test_any_valid_payload_comes_back_equal(queue, yard):
    added = await yard.call("POST", f"{queue.path}/items", '{"payload": %s}' % EXACT)
    claimed = await yard.call("POST", f"{queue.path}/claim", {})
    path = f"/items/{added.json['id']}"
    await yard.call("POST", f"{path}/result", '{"status": "successful", "output": %s}' % EXACT)
    read = await yard.call("GET", path)
    assert (added.text.count(EXACT), claimed.text.count(EXACT), read.text.count(EXACT)) == (1, 1, 2)
    assert read.exact["payload"]["amount"] == Decimal("12345678901234567.89")


async def test_a_known_key_returns_its_item_however_the_content_is_spelled(queue, yard):
    path = f"{queue.path}/items"
    first = await yard.call("POST", path, '{"key": "k", "payload": {"a": 1.50, "b": "é"}}')
    again = await yard.call("POST", path, r'{"payload":{"b":"\u00e9","a":1.5},"key":"k"}')
    assert (first.status, again.status, again.json["id"]) == (201, 200, first.json["id"])


@pytest.mark.parametrize("other", [{"payload": {"a": 2}}, {"reference": "r"}, {"priority": "low"}])
async def test_a_known_key_with_other_content_is_refused(queue, yard, other):
    await queue.add({"a": 1}, key="k")
    body = {"payload": {"a": 1}, "key": "k"} | other
    problem = await yard.refused("POST", f"{queue.path}/items", body)
    assert (problem["status"], problem["code"]) == (409, "key_conflict")


async def test_a_repeated_request_has_one_effect_even_at_once(queue):
    singles = await asyncio.gather(*(queue.add({"n": 1}, request_id="one") for _ in range(8)))
    batches = await asyncio.gather(*(queue.add_many([{}, {}], request_id="two") for _ in range(8)))
    assert len({item["id"] for item in singles}) == 1
    assert all(batch == batches[0] for batch in batches)
    assert await queue.stats("new") == (3,)


async def test_a_request_id_belongs_to_its_caller_and_its_content(queue, yard):
    await queue.add({"n": 1}, request_id="same")
    await queue.by(await yard.with_key("producer")).add({"n": 1}, request_id="same")
    body = {"payload": {"n": 2}, "request_id": "same"}
    assert (await yard.refused("POST", f"{queue.path}/items", body))["code"] == "request_id_reused"
    assert await queue.stats("new") == (2,)


async def test_concurrent_adds_stand_or_fail_alone(new_queue, yard):
    queue = await new_queue(unique_reference=True)
    adds = (yard.call("POST", f"{queue.path}/items", {"reference": str(n % 20)}) for n in range(60))
    statuses = [reply.status for reply in await asyncio.gather(*adds)]
    assert (statuses.count(201), statuses.count(409)) == (20, 40)


ROWS = [{"reference": "a"}, {"priority": "urgent"}, {"reference": "c"}, {"reference": "a"}]


@pytest.mark.parametrize(
    ("on_error", "stored", "bad"), [("skip", ["a", "c"], [1, 3]), ("stop", ["a"], [1])]
)
async def test_a_batch_can_skip_or_stop_at_bad_rows(new_queue, on_error, stored, bad):
    queue = await new_queue(unique_reference=True)
    reply = await queue.add_many(ROWS, on_error=on_error)
    assert [error["index"] for error in reply["errors"]] == bad
    assert "urgent" in reply["errors"][0]["detail"]
    items = await queue.items()
    assert ([i["reference"] for i in items], [i["id"] for i in items]) == (stored, reply["ids"])


async def test_by_default_one_bad_row_refuses_the_batch(new_queue, yard):
    queue = await new_queue(unique_reference=True)
    problem = await yard.refused("POST", f"{queue.path}/items/batch", {"items": ROWS})
    codes = [(error["index"], error["code"]) for error in problem["errors"]]
    assert codes == [(1, "invalid_request"), (3, "duplicate_reference")]
    assert (await queue.add(reference="a"))["status"] == "new"
    assert await queue.stats("new") == (1,)


async def test_a_unique_reference_is_required_and_is_freed_by_deletion(new_queue, yard):
    queue = await new_queue(unique_reference=True)
    path = f"{queue.path}/items"
    assert (await yard.refused("POST", path, {}))["code"] == "reference_required"
    first = await queue.add(reference="A-17")
    assert (await yard.refused("POST", path, {"reference": "A-17"}))["status"] == 409
    await yard.delete(f"/items/{first['id']}")
    assert (await queue.add(reference="A-17"))["id"] != first["id"]


async def test_references_from_before_they_were_unique_count_too(queue, new_queue, yard):
    await queue.add(reference="A-17")
    await new_queue(unique_reference=True)
    problem = await yard.refused("POST", f"{queue.path}/items", {"reference": "A-17"})
    assert problem["code"] == "duplicate_reference"


async def test_a_payload_must_fit_the_schema(new_queue, yard):
    schema = {"required": ["total"], "properties": {"total": {"type": "number"}}}
    queue = await new_queue(payload_schema=schema)
    problem = await yard.refused("POST", f"{queue.path}/items", {"payload": {"total": "secret"}})
    assert problem["code"] == "payload_invalid"
    assert 'total: the value is not of type "number"' in problem["detail"]
    await yard.ok("POST", f"{queue.path}/items", '{"payload": {"total": 1e400}}')


@pytest.mark.parametrize("schema", [{"$ref": "other.json"}, {"type": "strin"}])
async def test_a_schema_must_stand_by_itself(yard, schema):
    problem = await yard.refused("PUT", "/queues/q", {"payload_schema": schema})
    assert problem["code"] == "invalid_schema"


async def test_an_item_added_with_start_is_held_by_its_sender(queue):
    item = await queue.add(start=True)
    assert await queue.claim() == []
    assert (await queue.finish(item))["status"] == "successful"
    assert await queue.moves(item) == [
        ("added", None, "in_progress"),
        ("finished", "in_progress", "successful"),
    ]


def nested(depth):
    return '{"payload": %s}' % ("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("path", "body", "code", "names"),
    [
        ("", {"payload": "x" * 2**20}, "payload_too_large", "1 MiB"),
        ("", nested(65), "payload_too_deep", "64"),
        ("", nested(2_000_000), "body_too_deep", "64"),
        ("", {"reference": "r" * 257}, "invalid_request", "256"),
        ("", {"key": "k" * 257}, "invalid_request", "256"),
        ("", {"deadline": "2030-01-01T00:00:00"}, "invalid_request", "timezone"),
        ("", {"deadline": "0001-01-01T00:00:00+09:00"}, "invalid_request", "year"),
        ("", {"paylod": {}}, "invalid_request", "paylod"),
        ("", '{"payload": NaN}', "invalid_json", "JSON"),
        ("", b'{"payload": "\xe9"}', "invalid_json", "UTF-8"),
        ("/batch", {"items": [{}] * 20_001}, "batch_too_large", "20,000"),
        ("/batch", {"items": [{"payload": "x" * 10**6}] * 17}, "request_too_large", "16 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_bad_input_is_refused_by_name(queue, yard, path, body, code, names):
    problem = await yard.refused("POST", f"{queue.path}/items{path}", body)
    assert (problem["code"], names in problem["detail"]) == (code, True)
    assert await queue.stats("added") == (0,)


async def test_input_at_the_limits_is_accepted(queue, yard):
    await yard.ok("POST", f"{queue.path}/items", nested(64))
    await queue.add(key="鍵" * 256, reference="𝔯" * 256, deadline=from_now(days=1))
    assert len((await queue.add_many([{}] * 20_000))["ids"]) == 20_000


async def test_an_unknown_queue_gets_the_nearest_name(queue, yard):
    problem = await yard.refused("POST", "/queues/invoice/items", {})
    assert (problem["code"], "'invoices'" in problem["detail"]) == ("queue_not_found", True)


async def test_a_queue_must_fit_in_a_routing_key(yard):
    assert (await yard.refused("PUT", "/queues/" + "請" * 90, {}))["code"] == "name_too_long"


async def test_a_producer_reads_only_how_its_own_item_went(queue, yard):
    producer = await yard.with_key("producer")
    await queue.by(producer).add({"iban": "secret"}, key="k")
    await queue.finish(*await queue.claim(), output={"booked": True})
    [seen] = await queue.by(producer).items(key="k")
    assert (seen["status"], seen["output"], seen["payload"]) == (
        "successful",
        {"booked": True},
        None,
    )
    for filters in ({}, {"key": "k", "payload": "iban=secret"}):
        assert (await producer.refused("GET", f"{queue.path}/items", **filters))["status"] == 403


async def test_only_the_request_that_started_an_item_gets_its_claim(queue, yard):
    first = await queue.add(key="k", start=True, request_id="first")
    reordered = {"request_id": "first", "start": True, "key": "k", "payload": {}}
    assert (await yard.post(f"{queue.path}/items", **reordered))["claim"] == first["claim"]
    assert (await queue.add(key="k", start=True, request_id="second"))["claim"] is None


async def test_keys_and_references_hold_any_text(new_queue):
    queue = await new_queue(unique_reference=True)
    for texts in (["NULL", "a,b", "{x}", " é "], ['"', "\\", "\n\x1e", "\\u0041", "null"]):
        rows = [{"key": text, "reference": text, "payload": text} for text in texts]
        first = await queue.add_many(rows)
        assert await queue.add_many(rows) == first
        claimed = await queue.claim(9)
        assert [{name: item[name] for name in rows[0]} for item in claimed] == rows
