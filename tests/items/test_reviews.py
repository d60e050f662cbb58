import asyncio

import pytest

from tests.items.queue_api import APPLICATION, BUSINESS
from tests.support.api import unique


@pytest.fixture
def person(yard):
    async def with_role(role):
        api = await yard.with_key(role, user=(name := unique(role.title())))
        api.name = name
        return api

    return with_role


async def assign(api, item, reviewer):
    reply = await api.post("/reviews/assign", ids=[item["id"]], reviewer=reviewer)
    return [error["code"] for error in reply["errors"]]


async def judge(api, item, status):
    reply = await api.post("/reviews/status", ids=[item["id"]], status=status)
    return [error["code"] for error in reply["errors"]]


async def test_only_failed_and_abandoned_items_are_reviewed(queue, yard, person):
    kim = await person("reviewer")
    failed, running, new = await queue.failed_item(), await queue.add(start=True), await queue.add()
    done = await queue.finish(await queue.add(start=True))
    ids = [item["id"] for item in (failed, running, new, done)]
    reply = await yard.post("/reviews/assign", ids=[*ids, 10**15], reviewer=kim.name.upper())
    assert [error["code"] for error in reply["errors"]] == [
        *["not_reviewable"] * 3,
        "item_not_found",
    ]
    assert await judge(yard, done, "verified") == ["not_reviewable"]
    assert (await yard.get(f"/items/{failed['id']}"))["reviewer"] == kim.name


async def test_a_reviewer_must_be_a_user(queue, yard):
    problem = await yard.refused("POST", "/reviews/assign", {"ids": [], "reviewer": "nobody"})
    assert problem["code"] == "user_not_found"


async def test_each_reviewer_lists_only_their_own_items(new_queue, yard, person):
    kim, ali = await person("reviewer"), await person("reviewer")
    queue = await new_queue(reviewer=kim.name)
    by_default, handed_on = await queue.failed_item(), await queue.failed_item()
    await queue.finish(await queue.add(start=True), **APPLICATION)
    await assign(yard, handed_on, ali.name)
    assert [item["id"] for item in await kim.all("/reviews")] == [by_default["id"]]
    assert [item["id"] for item in await ali.all("/reviews", reviewer=kim.name)] == [
        handed_on["id"]
    ]


async def test_the_reviewer_stays_once_the_review_has_begun(queue, yard, person):
    kim, ali, operator = (
        await person("reviewer"),
        await person("reviewer"),
        await person("operator"),
    )
    item = await queue.failed_item()
    assert await judge(kim, item, "in_review") == ["not_the_reviewer"]
    await assign(yard, item, kim.name)
    assert await judge(ali, item, "in_review") == ["not_the_reviewer"]
    assert await judge(operator, item, "in_review") == ["not_the_reviewer"]
    assert await judge(kim, item, "in_review") == []
    assert await assign(yard, item, ali.name) == await assign(yard, item, None) == ["review_begun"]
    assert await judge(yard, item, "verified") == []
    seen = await yard.get(f"/items/{item['id']}")
    assert (seen["status"], seen["review_status"], seen["reviewer"]) == (
        "failed",
        "verified",
        kim.name,
    )


async def test_an_operator_who_judges_an_unassigned_item_becomes_its_reviewer(queue, yard, person):
    operator, item = await person("operator"), await queue.failed_item()
    await judge(operator, item, "in_review")
    assert (await yard.get(f"/items/{item['id']}"))["reviewer"] == operator.name


async def test_verified_rules_out_any_retry(queue, yard):
    item = await queue.failed_item()
    await judge(yard, item, "verified")
    assert (
        await judge(yard, item, "retried")
        == await judge(yard, item, "in_review")
        == ["review_final"]
    )
    reply = await yard.post(f"{queue.path}/items/bulk", action="retry", filter={"all": True})
    assert (reply["changed"], reply["refused"]) == (0, 1)


async def test_retrying_at_once_makes_exactly_one_new_item(new_queue, yard, person):
    kim = await person("reviewer")
    queue = await new_queue(reviewer=kim.name, unique_reference=True, max_retries=0)
    item = await queue.failed_item({"n": 1}, reference="r", key="k")
    verdicts = await asyncio.gather(*(judge(api, item, "retried") for api in [kim, yard] * 4))
    assert verdicts == [[]] * 8
    old, new = await queue.items()
    assert (old["status"], old["review_status"], old["final_status"]) == (
        "retried",
        "retried",
        "new",
    )
    assert (new["retry_of"], new["retry_number"], new["review_status"]) == (item["id"], 1, "none")
    assert await judge(yard, item, "verified") == ["not_reviewable"]


async def test_a_reviewer_corrects_a_payload_and_the_retry_has_it(new_queue, yard, person):
    kim, ali = await person("reviewer"), await person("reviewer")
    queue = await new_queue(reviewer=kim.name, payload_schema={"required": ["order"]})
    item = await queue.failed_item({"order": ""}, key="k")
    path, fixed = f"/items/{item['id']}", {"payload": {"order": "PO-1"}}
    assert (await ali.refused("PATCH", path, fixed))["code"] == "not_the_reviewer"
    assert (await kim.refused("PATCH", path, {"payload": {}}))["code"] == "payload_invalid"
    await kim.patch(path, **fixed)
    await judge(kim, item, "retried")
    assert [each["payload"] for each in await queue.claim()] == [fixed["payload"]]
    [entry] = [each for each in await yard.all(f"{path}/history") if each["action"] == "corrected"]
    assert (entry["user"], entry["details"]["before"]) == (kim.name, {"payload": {"order": ""}})
    assert (await queue.add({"order": ""}, key="k"))["id"] == item["id"]
    assert (await yard.refused("PATCH", path, fixed))["code"] == "item_not_editable"


async def test_a_deleted_item_stays_visible_and_is_never_handed_out(queue, yard):
    new, running = await queue.add(), await queue.add(start=True)
    for item in (new, running, running):
        assert (await yard.delete(f"/items/{item['id']}"))["status"] == "deleted"
    assert await queue.claim() == []
    problem = await yard.refused("POST", f"/items/{running['id']}/result", BUSINESS)
    assert problem["code"] == "item_final"
    assert await queue.stats("deleted", "new", "in_progress") == (2, 0, 0)


async def test_items_are_retried_deleted_and_reprioritised_by_filter(queue, yard):
    async def bulk(action, **fields):
        return (await yard.post(f"{queue.path}/items/bulk", action=action, **fields))["changed"]

    await queue.add_many({"payload": {"to": {"city": c}}} for c in ["Oslo", "Lima", "Pune"] * 700)
    assert await bulk("delete", filter={"payload": "to.city=Oslo"}) == 700
    assert await bulk("set_priority", priority="high", filter={"payload": "to.city=Pune"}) == 700
    claimed = await queue.claim(700)
    assert {item["payload"]["to"]["city"] for item in claimed} == {"Pune"}
    await queue.claim(0, results=[{"id": item["id"]} | BUSINESS for item in claimed])
    assert await bulk("retry", filter={"status": "failed"}) == 700
    assert await queue.stats("new", "retried", "deleted") == (1400, 700, 700)


async def test_search_is_not_upset_by_any_payload(queue):
    payloads = [{"a": "x\0y"}, {"a": "\\u0000"}, [1], "text", {"a": 7, "b": "\0"}, {"a": "k=v"}]
    await queue.add_many({"payload": payload} for payload in payloads)
    for condition, index in [("a=7", 4), ("a=\\u0000", 1), ("a=k=v", 5), ("0=1", 2)]:
        assert [i["payload"] for i in await queue.items(payload=condition)] == [payloads[index]]


async def test_lists_filter_and_page_in_both_directions(queue, new_queue, yard):
    other = await new_queue("other")
    items = [
        await queue.add(reference="A-1"),
        await other.failed_item(reference="A-2"),
        await queue.add(start=True, priority="high"),
        await queue.failed_item(reference="B-1"),
    ]
    ids = [item["id"] for item in items]
    for filters, found in [
        ({}, [0, 1, 2, 3]),
        ({"order": "newest"}, [3, 2, 1, 0]),
        ({"status": ["new", "failed"]}, [0, 1, 3]),
        ({"status": "in_progress", "priority": "high"}, [2]),
        ({"error_type": "business", "reference_prefix": "A-"}, [1]),
        ({"reference": "B-1", "status": "new"}, []),
        ({"review_status": "none", "created_since": items[2]["created_at"]}, [2, 3]),
    ]:
        seen, cursor = [], None
        while not seen or cursor:
            page = await yard.get("/items", limit=1, cursor=cursor, **filters)
            seen, cursor = [*seen, [item["id"] for item in page["items"]]], page["next"]
        assert [*page for page in seen] == [ids[index] for index in found], filters


async def test_users_can_comment(queue, person):
    kim, item = await person("reviewer"), await queue.add()
    await kim.post(f"/items/{item['id']}/comments", text="Asked the supplier.")
    [comment] = await kim.all(f"/items/{item['id']}/comments")
    assert (comment["user"], comment["text"]) == (kim.name, "Asked the supplier.")


async def test_deleting_a_queue_that_holds_items_needs_force(queue, new_queue, yard):
    item = await queue.add(key="k", start=True)
    assert (await yard.refused("DELETE", queue.path))["code"] == "queue_not_empty"
    await yard.delete(queue.path, force="true")
    assert (await yard.refused("GET", f"/items/{item['id']}"))["status"] == 404
    await new_queue()
    again = await queue.add({"other": "content"}, key="k")
    assert [each["id"] for each in await queue.claim()] == [again["id"]]


@pytest.mark.parametrize(
    "wanted", [{}, {"reference": None}, {"reference_prefix": ""}, {"status": []}]
)
async def test_an_empty_filter_never_means_the_whole_queue(queue, yard, wanted):
    await queue.add()
    await yard.refused("POST", f"{queue.path}/items/bulk", {"action": "delete", "filter": wanted})
    assert await queue.stats("new") == (1,)


async def test_a_result_for_an_item_that_was_deleted_meanwhile_is_kept(queue, yard):
    item = await queue.add(start=True, key="k")
    await yard.delete(f"/items/{item['id']}")
    result = {"status": "successful", "follow_ups": [{"queue": "payments", "payload": 5}]}
    await yard.refused("POST", f"/items/{item['id']}/result", result)
    *_, entry = await yard.all(f"/items/{item['id']}/history")
    assert (entry["action"], entry["details"]["follow_ups"][0]["payload"]) == ("late_result", 5)
    [seen] = await queue.by(await yard.with_key("producer")).items(key="k")
    assert seen["late_result"]["status"] == "successful"
    await yard.wait_for_list("/alerts", 1, code="late_result")


async def test_a_queues_reviewer_cannot_be_deleted(new_queue, yard, person):
    kim = await person("reviewer")
    await new_queue(reviewer=kim.name)
    assert (await yard.refused("DELETE", f"/users/{kim.name}"))["code"] == "user_in_use"
