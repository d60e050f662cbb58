"""Adding the items that follow from successful results, in the results' transaction."""

from collections import defaultdict

from workyard.contracts import limits
from workyard.contracts.errors import WorkyardError
from workyard.contracts.items import NewItem, Report
from workyard.contracts.values import name_key
from workyard.item_state import adding, messages
from workyard.item_state.adding import QueueAddress, Stored
from workyard.item_state.exchange import Exchange
from workyard.item_state.planning import Addition
from workyard.item_state.reports import overruled
from workyard.kit.database import Connection
from workyard.kit.service import Service


class _SomeWereRefused(Exception):
    """Undoes a round, since a result's follow-ups to different queues stand or fall together."""


async def add(service: Service, db: Connection, exchange: Exchange) -> list[Stored]:
    """A result whose follow-ups are refused becomes a failure among the exchange's reports."""
    held = await _lock_held(db, exchange)
    refused: dict[int, str] = {}
    while True:
        standing = [report for report in held if report.id not in refused]
        try:
            async with db.transaction():
                stored = await _add_round(service, db, exchange, standing, refused)
            break
        except _SomeWereRefused:
            continue
    exchange.reports = [
        overruled(report, f"A follow-up was refused. {refused[report.id]}")
        if report.id in refused
        else report
        for report in exchange.reports
    ]
    return stored


async def _lock_held(db: Connection, exchange: Exchange) -> list[Report]:
    """Only the results that will be recorded may add anything."""
    queue, caller = exchange.queue, exchange.caller
    await db.execute(
        "SELECT FROM enter_queue($1, $2, $3, NULL)", queue.id, queue.version, caller.job_id
    )
    rows = await db.fetch(
        "SELECT id, claim, holder FROM running WHERE id = ANY ($1) AND queue_id = $2 "
        "ORDER BY id FOR UPDATE",
        [report.id for report in exchange.reports],
        queue.id,
    )
    rights = {(row["id"], row["claim"]) for row in rows}
    rights |= {(row["id"], None) for row in rows if row["holder"] == caller.id}
    return [
        each for each in exchange.reports if each.follow_ups and (each.id, each.claim) in rights
    ]


async def _add_round(
    service: Service,
    db: Connection,
    exchange: Exchange,
    reports: list[Report],
    refused: dict[int, str],
) -> list[Stored]:
    by_queue: dict[str, dict[int, list[NewItem]]] = defaultdict(lambda: defaultdict(list))
    for report in reports:
        for item in report.follow_ups:
            by_queue[name_key(item.queue)][report.id].append(item)
    before, stored = len(refused), []
    for name, rows_by_item in sorted(by_queue.items()):
        additions = {
            item_id: Addition(rows, exchange.caller, traceparent=exchange.traceparent)
            for item_id, rows in rows_by_item.items()
        }
        address = QueueAddress(exchange.queue.tenant_id, exchange.queue.folder_id, name)
        try:
            stored.append(await adding.store(service, db, address, list(additions.values())))
        except WorkyardError as error:
            refused |= dict.fromkeys(additions, error.detail)
            continue
        for item_id, addition in additions.items():
            if refusal := stored[-1].results[addition].refusal:
                refused[item_id] = refusal.detail
    if len(refused) > before:
        raise _SomeWereRefused
    return stored


def check_count(reports: list[Report]) -> None:
    if sum(len(report.follow_ups) for report in reports) > limits.BATCH_ITEMS:
        raise messages.too_many()
