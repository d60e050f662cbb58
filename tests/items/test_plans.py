"""One bad plan makes claims several times slower, and no other test would notice."""

import json

import asyncpg
import pytest

from workyard.item_state import adding, exchange
from workyard.item_state.service import PINNED_PLANS

BIG = {"item", "ready", "deferred", "running", "outcome", "request", "taken_reference"}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes(child)


async def scans(db, statement):
    await db.execute(f"DEALLOCATE ALL; PREPARE tested AS {statement}")
    count = await db.fetchval(
        "SELECT cardinality(parameter_types) FROM pg_prepared_statements WHERE name = 'tested'"
    )
    [plan] = json.loads(
        await db.fetchval(f"EXPLAIN (FORMAT JSON) EXECUTE tested ({', '.join(['NULL'] * count)})")
    )
    return [
        n for n in nodes(plan["Plan"]) if n.get("Relation Name") in BIG and "Scan" in n["Node Type"]
    ]


@pytest.mark.parametrize("statistics", ["", "VACUUM ready, running", "ANALYZE"])
async def test_adds_and_claims_reach_rows_only_by_their_keys(queue, shared, statistics):
    await queue.add_many({"key": str(n), "reference": str(n)} for n in range(2000))
    session = {"search_path": "item_state", **PINNED_PLANS}
    db = await asyncpg.connect(shared.database_url, server_settings=session, statement_cache_size=0)
    try:
        await db.execute(statistics or "SELECT")
        claim, add = await scans(db, exchange.STATEMENT), await scans(db, adding.PREPARE)
    finally:
        await db.close()

    def reached_by(node):
        return node.get("Index Name"), node.get("Index Cond", node.get("TID Cond", ""))

    [head] = [node for node in claim if node.get("Index Name") == "claim_order"]
    for node in claim + add:
        index, condition = reached_by(node)
        keys = ("ctid", " id ", "(id ", "first_id", "key", "reference", "request_id")
        assert node is head or any(key in condition for key in keys), (index, condition)
