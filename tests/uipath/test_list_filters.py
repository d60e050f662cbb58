"""The filter model of Workyard's own lists, on which UiPath's stand."""

import json

import asyncpg
import pytest

from tests.items.test_plans import scans
from workyard.contracts.filters import read_condition
from workyard.contracts.item_admin import ItemFilter
from workyard.item_state.search import Search
from workyard.item_state.service import PINNED_PLANS
from workyard.kit.listing import Window

LISTS = (
    *("queues", "queue-stats", "items", "items/history", "items/comments", "reviews", "jobs"),
    *("processes", "machines", "accounts", "time-triggers", "queue-triggers", "calendars"),
    *("folders", "users", "keys", "alerts", "audit", "webhooks", "dead-letters"),
)


def where(field, op, value):
    return json.dumps({"field": field, "op": op, "value": value})


async def test_every_field_that_a_list_offers_can_be_asked_about(uipath, yard):
    await uipath.failed_item()
    for name in LISTS:
        refusal = await yard.refused("GET", f"/{name}", sort="?")
        for field in refusal["detail"].partition("It has: ")[2].rstrip(".").split(", "):
            query = {"where": where(field, "ne", None), "sort": f"-{field}", "total": "true"}
            page = await yard.get(f"/{name}", limit=1, **query)
            assert page["total"] >= len(page["items"])


async def test_a_cursor_goes_on_in_the_order_that_was_asked_for(uipath, yard):
    for name in "cadbe":
        await uipath.add(Reference=name)
        await yard.put(f"/processes/_{name}", command=["true"])
    for path, field in (("/items", "reference"), ("/processes", "name")):
        query = {"sort": f"-{field}", "where": where(field, "ne", "book"), "offset": 1, "limit": 3}
        first = await yard.get(path, **query)
        second = await yard.get(path, **query, cursor=first["next"], total="true")
        assert [each[field][-1] for each in first["items"] + second["items"]] == list("dcba")
        assert ("total" in first, second["total"], second["next"]) == (False, 5, None)


async def test_a_filter_cannot_reveal_what_a_role_may_not_see(uipath, yard):
    viewer, producer = await yard.with_key("viewer"), await yard.with_key("producer")
    for path, field in (("/processes", "env"), ("/processes", "spec"), ("/items", "claim")):
        assert (await viewer.refused("GET", path, where=where(field, "eq", "x")))["status"] == 422
    for query in ({"where": where("payload", "contains", "x")}, {"sort": "payload"}):
        refusal = await producer.refused("GET", "/queues/invoices/items", key="k", **query)
        assert refusal["code"] == "role_forbidden"


async def test_a_bad_or_huge_condition_is_refused(uipath, yard):
    for text in (
        "{",
        "[" * 2000,
        '{"not":' * 16 + '{"all":[]}' + "}" * 16,
        json.dumps({"any": [{"all": []}] * 200}),
        where("id", "like", 1),
        where("id", "in", 1),
        where("id", "gt", None),
        where("status", "eq", "new' --"),
        where("key", "eq", "\0"),
    ):
        assert (await yard.refused("GET", "/items", where=text))["code"] == "invalid_filter"


@pytest.mark.parametrize(
    ("simple", "condition", "index"),
    [
        ({"status": ["failed"]}, ("status", "in", ["failed"]), "outcome_by_status"),
        ({"status": ["new"]}, ("status", "eq", "new"), "ready_pkey"),
        ({"key": "k"}, ("key", "eq", "k"), "item_by_key"),
        ({"key_prefix": "k"}, ("key", "starts_with", "k"), "item_by_key"),
        ({"reference": "r"}, ("reference", "eq", "r"), "item_by_reference"),
    ],
)
async def test_items_are_found_through_their_indexes(shared, simple, condition, index):
    class Recorder(list):
        async def fetch(self, statement, *_arguments):
            self.append(statement)
            return []

    statements = Recorder()
    await Search([1], ItemFilter(**simple)).find(statements, Window(100))
    await Search([1], ItemFilter(), read_condition(where(*condition))).find(statements, Window(100))
    session = {"search_path": "item_state", **PINNED_PLANS}
    db = await asyncpg.connect(shared.database_url, server_settings=session, statement_cache_size=0)
    try:
        for statement in statements:
            used = {node.get("Index Name") for node in await scans(db, statement)}
            assert used - {"deferred_pkey"} == {index}
    finally:
        await db.close()
