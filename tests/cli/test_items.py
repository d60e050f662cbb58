import pytest

from tests.support.api import unique


@pytest.fixture(autouse=True)
async def queue(cli):
    await cli.api.put("/queues/q", max_retries=0)


async def failed_item(api, **fields):
    item = await api.post("/queues/q/items", start=True, **fields)
    error = {"type": "business", "reason": "no such order"}
    return (await api.post(f"/items/{item['id']}/result", status="failed", error=error))["id"]


async def test_an_item_can_be_added_found_changed_and_deleted(cli):
    item = await cli.json("items add q - --deadline 4h", input='{"a": {"b": "x"}}')
    await cli.ok("items add q")
    assert [found["id"] for found in await cli.json("items list --where a.b=x")] == [item["id"]]

    await cli.ok(f"items edit {item['id']} --priority high --clear deadline")
    await cli.ok(f"items comment {item['id']} 'Asked the supplier'")
    shown = await cli.ok(f"items show {item['id']}")
    assert "high" in shown
    assert "deadline" not in shown
    assert "Asked the supplier" in shown

    assert "Deleted 1 item" in await cli.fails(f"items delete {item['id']} 999999999")
    assert "deleted" in await cli.ok(f"items history {item['id']}")


async def test_a_list_says_when_it_is_cut_short(cli):
    await cli.api.post("/queues/q/items/batch", items=[{}] * 3)
    assert "more than these 2" in (await cli.run("items list q --limit 2")).stderr
    assert len(await cli.json("items list q --limit 0")) == 3


@pytest.mark.parametrize("choice", ["", "--reference-prefix ''", "--all --status new"])
async def test_a_bulk_action_never_takes_a_whole_queue_by_accident(cli, choice):
    await cli.api.post("/queues/q/items")
    await cli.fails(f"items bulk delete q {choice}")
    assert (await cli.json("queues stats q"))["new"] == 1


async def test_bulk_actions_take_the_items_that_they_suit(cli):
    await failed_item(cli.api)
    await cli.api.post("/queues/q/items")
    assert "Retried 1 item." in await cli.ok("items bulk retry q --all")
    assert "of 2 items." in await cli.ok("items bulk priority q --to low --since 1h")
    assert "Deleted 2 items." in await cli.ok("items bulk delete q --priority low")
    await cli.api.post("/queues/q/items")
    await cli.ok("items bulk delete q --all")
    assert (await cli.json("queues stats q"))["new"] == 0


async def test_a_list_notes_a_result_that_came_too_late(cli):
    await cli.api.post("/queues/q/items")
    [item] = (await cli.api.post("/queues/q/claim", lease=1))["items"]
    await cli.api.wait_for(f"/items/{item['id']}", status="abandoned")
    result = {"claim": item["claim"], "status": "successful"}
    await cli.api.call("POST", f"/items/{item['id']}/result", result)
    assert "late result: successful" in await cli.ok("items list q")


async def test_a_reviewer_works_through_their_list(cli):
    name = unique("ada")
    key = (await cli.api.with_key("reviewer", user=name)).key
    first, second = await failed_item(cli.api), await failed_item(cli.api)
    await cli.ok(f"reviews assign {first} {second} --to {name}")
    assert "business: no such order" in await cli.ok("reviews list", key=key)

    await cli.ok(f"reviews verify {first}", key=key)
    assert f"Refused {first}" in await cli.fails(f"reviews retry {first} {second}", key=key)
    assert await cli.json("reviews list", key=key) == []


async def test_creating_a_queue_never_resets_one_and_deleting_items_takes_force(cli):
    await cli.api.post("/queues/q/items")
    assert "already" in await cli.fails("queues create Q")
    await cli.fails("queues delete q")
    await cli.ok("queues delete q --force")
    assert await cli.json("queues list") == []


async def test_a_dead_letter_can_be_read_and_replayed(own_cli):
    await own_cli.api.publish("late", {"payload": {"a": 1}})
    [letter] = await own_cli.api.wait_for_list("/dead-letters", 1)
    assert "no queue 'late'" in await own_cli.ok("dead-letters list")
    assert await own_cli.ok(f"dead-letters show {letter['id']} --raw") == '{"payload": {"a": 1}}'

    await own_cli.ok("queues create late")
    await own_cli.ok(f"dead-letters replay {letter['id']}")
    assert len(await own_cli.json("items list late")) == 1
