"""Assigning failed and abandoned items to people, and recording what they decide."""

from asyncpg import Record

from workyard.contracts.documents import decode
from workyard.contracts.errors import ConflictError, did_you_mean, not_found
from workyard.contracts.items import REPORTED_SUCCESS, Failure, LateResult, ReviewStatus
from workyard.item_state import review_rules
from workyard.item_state.bulk import Bulk
from workyard.item_state.editing import Edit, Step
from workyard.item_state.review_rules import Review
from workyard.kit.access import Call


def review_of(item: Record) -> Review:
    return Review(*(item[name] for name in Review._fields))


async def known_user(call: Call, name: str) -> str:
    """The user's name as it is spelled in the directory."""
    await call.refresh()
    if user := call.tenant.user_named(name):
        return user
    hint = did_you_mean(name, call.tenant.users) or " Make one with `workyard keys create`."
    raise not_found("user", name, hint)


def as_spelled(call: Call, name: str | None) -> str | None:
    """For a filter, which may also name a user who has been deleted."""
    return name and (call.tenant.user_named(name) or name)


def assigning(call: Call, reviewer: str | None) -> Bulk:
    async def assign(edit: Edit, items: list[Record]) -> None:
        await edit.db.execute(
            "UPDATE outcome SET reviewer = $3 WHERE queue_id = $1 AND id = ANY ($2)",
            *(edit.queue.id, [item["id"] for item in items], reviewer),
        )
        await edit.record("assigned", [_step(item, reviewer=reviewer) for item in items])

    return Bulk(call, lambda item: review_rules.needs_assigning(review_of(item), reviewer), assign)


def _refuse_if_done(item: Record) -> None:
    late = item["late_result"] and decode(item["late_result"], LateResult)
    error = item["error"] and decode(item["error"], Failure)
    if (late and late.status == "successful") or (error and error.details == REPORTED_SUCCESS):
        detail = f"The worker of item {item['id']} reported success. Look at it, and retry by id."
        raise ConflictError("may_be_done", detail)


def judging(call: Call, verdict: ReviewStatus, *, unseen: bool = False) -> Bulk:
    """`unseen`: the items were chosen by a filter, so no one has looked at each."""

    async def judge(edit: Edit, items: list[Record]) -> None:
        await edit.db.execute(
            "UPDATE outcome SET review_status = $3, reviewer = coalesce(reviewer, $4) "
            "WHERE queue_id = $1 AND id = ANY ($2)",
            *(edit.queue.id, [item["id"] for item in items], verdict, edit.user),
        )
        steps = [
            _step(item, review_status=verdict, reviewer=item["reviewer"] or edit.user)
            for item in items
        ]
        await edit.record("reviewed", steps)
        if verdict == "retried":
            await edit.retry(items)

    def is_needed(item: Record) -> bool:
        needed = review_rules.needs_verdict(review_of(item), verdict, call.caller)
        if needed and unseen:
            _refuse_if_done(item)
        return needed

    return Bulk(call, is_needed, judge)


def _step(item: Record, **after: str | None) -> Step:
    return item, item["status"], {"before": {name: item[name] for name in after}, "after": after}
