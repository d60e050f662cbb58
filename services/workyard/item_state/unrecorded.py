"""Reports that found no item to end: harmless repeats, late results, and mistakes."""

from datetime import UTC, datetime

from asyncpg import Record
from msgspec import Raw

from workyard.contracts.documents import NULL, decode, digest, encode
from workyard.contracts.errors import ConflictError, WorkyardError, not_found
from workyard.contracts.items import REPORTED_SUCCESS, Failure, LateResult, Report
from workyard.item_state import editing
from workyard.item_state.queues import StoredQueue
from workyard.item_state.reports import Errors
from workyard.kit.access import Call


async def explain(call: Call, queue: StoredQueue, reports: list[Report]) -> Errors:
    errors: Errors = []
    for report in reports:
        if error := await _judge(call, queue, report):
            errors.append((report.id, error))
    return errors


async def _judge(call: Call, queue: StoredQueue, report: Report) -> WorkyardError | None:
    item = await _look_up(call, queue, report.id, report.claim)
    if item is None:
        return not_found("item", report.id, f" The queue is {queue.name!r}.")
    if report.status == "postponed":
        if item["postponed"] and _is_same_postponement(report, item["postponed"]):
            return None
    elif item["is_own"] and item["abandoned_because"]:
        await _keep_late_result(call, queue, report)
        detail = (
            f"Item {report.id} was abandoned before this result came. {item['abandoned_because']} "
            "The result is kept in its history."
        )
        return ConflictError("item_abandoned", detail)
    elif item["is_own"] and item["status"] == "deleted" and not item["ended_as"]:
        await _keep_late_result(call, queue, report)
    elif item["is_own"] and item["ended_as"] and _is_same_result(report, item):
        return None
    return _not_held(item)


async def not_held(call: Call, queue: StoredQueue, item_id: int) -> WorkyardError:
    item = await _look_up(call, queue, item_id, None)
    return _not_held(item) if item else not_found("item", item_id)


async def _look_up(
    call: Call, queue: StoredQueue, item_id: int, claim: str | None
) -> Record | None:
    return await call.service.db.fetchrow(
        """
        SELECT id, status, ended_as, output, error, abandoned_because,
               coalesce(claim = $3, holder = $4) AS is_own,
               (SELECT details FROM history
                WHERE queue_id = $1 AND item_id = $2 AND action = 'postponed'
                  AND coalesce(claim = $3, holder = $4)
                ORDER BY id DESC LIMIT 1) AS postponed
        FROM item_view WHERE queue_id = $1 AND id = $2
        """,
        *(queue.id, item_id, claim, call.caller.id),
    )


def _not_held(item: Record) -> ConflictError:
    item_id, status = item["id"], item["status"]
    if status == "in_progress":
        detail = f"Item {item_id} is held by another claim. Send the claim token that you got."
        return ConflictError("claim_mismatch", detail)
    if status == "new":
        return ConflictError("item_not_claimed", f"Item {item_id} is new. Claim it first.")
    return ConflictError("item_final", f"Item {item_id} is {status}, which is final for workers.")


def _is_same_postponement(report: Report, details: Raw) -> bool:
    stored = decode(details, dict[str, datetime | None])
    same_deadline = report.deadline in (None, stored["deadline"])
    return same_deadline and report.defer_until == stored["defer_until"]


def _is_same_result(report: Report, item: Record) -> bool:
    error = decode(item["error"], Failure) if item["error"] else None
    was_overruled = error and error.details == REPORTED_SUCCESS and report.status == "successful"
    output = item["output"] or NULL
    return bool(was_overruled or error == report.error) and (
        output == report.output or digest(output) == digest(report.output)
    )


async def _keep_late_result(call: Call, queue: StoredQueue, report: Report) -> None:
    """The work was done, so someone must hear of it, and it must not be done again."""
    assert report.status != "postponed"
    late = LateResult(report.status, report.error, datetime.now(UTC))
    async with editing.edit(call, queue) as edit:
        item = await edit.lock_one(report.id)
        if item["late_result"]:
            return
        await edit.db.execute(
            "UPDATE outcome SET late_result = $3 WHERE queue_id = $1 AND id = $2",
            *(queue.id, report.id, encode(late)),
        )
        details = {n: getattr(report, n) for n in ("status", "output", "error", "follow_ups")}
        await edit.record("late_result", [(item, item["status"], details)])
        message = f"Item {report.id} of queue {queue.name!r} was reported {report.status} late."
        if report.status == "successful":
            last = await edit.lock_last_attempt(item)
            if last["status"] == "new":
                await edit.delete([last], {"reason": f"Item {report.id} was done after all."})
                message += f" Its retry, item {last['id']}, was deleted."
            elif last["id"] != report.id:
                message += f" Its retry, item {last['id']}, had started: check for double work."
        if report.follow_ups:
            message += " Its follow-ups were not added. They are in its history."
        edit.change.alert(edit.about, "late_result", "error", message)
