"""What workers call: claim, result, postpone, progress and renew."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import Response
from msgspec import Raw, Struct
from msgspec.structs import asdict

from workyard.contracts import limits
from workyard.contracts.documents import decode, replace_lone_surrogates
from workyard.contracts.errors import InvalidError, TooLargeError
from workyard.contracts.items import (
    Claim,
    ClaimReply,
    Id,
    Item,
    ItemError,
    Postponement,
    Progress,
    Renewal,
    RenewalReply,
    Report,
    Result,
)
from workyard.contracts.values import seconds, storable
from workyard.item_state import queues, reading, unrecorded
from workyard.item_state.adding import new_nonce
from workyard.item_state.claims import Answer, Session
from workyard.item_state.exchange import Wanted
from workyard.item_state.reports import Errors
from workyard.kit import long_polls
from workyard.kit.access import Call, allow
from workyard.kit.replies import reply
from workyard.kit.routing import api_router, reads_own_body

routes = api_router("Working")

Worker = Annotated[Call, allow("admin", "operator", "worker")]


async def _read[T](call: Call, kind: type[T]) -> T:
    body = await call.request.body() or b"{}"
    try:
        return decode(body, kind)
    except InvalidError:
        # A result is worth more than the exact text of its error.
        return decode(replace_lone_surrogates(body), kind)


class _Named(Struct):
    id: Id


async def _read_claim(call: Call) -> tuple[Claim[Report], Errors]:
    """A result that cannot be read fails alone, as long as it names its item."""
    with suppress(InvalidError):
        return await _read(call, Claim[Report]), []
    claim: Claim[Any] = await _read(call, Claim[Raw])
    rows, claim.results = claim.results, []
    errors: Errors = []
    for row in rows:
        try:
            claim.results.append(decode(row, Report))
        except InvalidError as error:
            errors.append((decode(row, _Named).id, error))
    return claim, errors


def _seconds(value: float | str, field: str) -> float:
    try:
        return seconds(value)
    except ValueError as error:
        raise InvalidError("invalid_request", f"{field}: {error}.") from None


@routes.post("/queues/{name}/claim")
@reads_own_body(Claim[Report], ClaimReply)
async def claim_items(call: Worker, name: str) -> Response:
    """`results` are recorded first, each standing or failing alone. `wait` holds the call open.

    With `limit` 0, no results and the `request_id` of a claim that was given up, this returns
    what that claim took and ends it.
    """
    claim, unreadable = await _read_claim(call)
    wait = _seconds(claim.wait, "wait")
    if wait > limits.WAIT_SECONDS:
        raise TooLargeError("wait_too_long", f"The limit of wait is {limits.WAIT_SECONDS} seconds.")
    lease = None if claim.lease is None else _seconds(claim.lease, "lease")
    if lease == 0:
        raise InvalidError("invalid_request", "lease must be longer than 0.")
    limit = 0 if call.service.config.hold else claim.limit
    wanted = Wanted(limit, lease, new_nonce(), claim.request_id, claim.reference)
    session = Session(call, await queues.recall(call, name), claim.results)
    session.errors += unreadable
    answer = Answer([])
    if claim.limit:
        answer = await _claim_or_wait(call, session, wanted, wait)
    elif claim.request_id and not (claim.results or unreadable):
        answer = await session.close(claim.request_id)
    await session.report()  # They stand even if the caller has gone.
    errors = [ItemError(id_, error.code, error.detail) for id_, error in session.errors]
    return reply(ClaimReply(answer.items, errors, session.lease(wanted), answer.next_ready_at))


async def _claim_or_wait(call: Call, session: Session, wanted: Wanted, wait: float) -> Answer:
    answer, queue = Answer([]), session.queue
    line = "any" if wanted.reference is None else None
    async with long_polls.attempts(call, queue.topic, wait, line=line) as attempts:
        async for _ in attempts:
            answer = await session.claim(wanted)
            # A queue that was made anew under this name rings another bell.
            if answer.items or answer.is_repeat or session.errors or session.queue.id != queue.id:
                break
    return answer


@routes.post("/items/{id:id}/result")
@reads_own_body(Result, Item[Raw])
async def set_result(call: Worker, id: int) -> Response:
    """Repeating an equal result changes nothing."""
    return await _report(call, Report(id=id, **asdict(await _read(call, Result))))


@routes.post("/items/{id:id}/postpone")
@reads_own_body(Postponement, Item[Raw])
async def postpone_item(call: Worker, id: int) -> Response:
    """Makes the item new again, and costs no retry."""
    postponement = await _read(call, Postponement)
    return await _report(call, Report(id=id, status="postponed", **asdict(postponement)))


async def _report(call: Call, report: Report) -> Response:
    session = Session(call, await queues.of_item(call, report.id), [report])
    await session.report()
    for _, error in session.errors:
        raise error
    return reply(await reading.item(call, session.queue, report.id))


@routes.post("/items/{id:id}/progress")
@reads_own_body(Progress, Item[Raw])
async def set_progress(call: Worker, id: int) -> Response:
    """Also renews the claim."""
    progress = await _read(call, Progress)
    queue = await queues.of_item(call, id)
    if not await call.service.db.fetchval(
        """
        WITH before AS (SELECT progress FROM running WHERE id = $1), held AS (
            UPDATE running SET progress = $4, seen_at = clock_timestamp()
            WHERE id = $1 AND coalesce(claim = $2, holder = $3) RETURNING *
        ), noted AS (
            INSERT INTO history (queue_id, item_id, by_user, action,
                                 from_status, to_status, details)
            SELECT queue_id, id, $5, 'progress', 'in_progress', 'in_progress',
                   json_build_object('progress', progress)
            FROM held WHERE progress IS DISTINCT FROM (SELECT progress FROM before)
        )
        SELECT true FROM held
        """,
        *(id, progress.claim, call.caller.id, storable(progress.progress), call.caller.user),
    ):
        raise await unrecorded.not_held(call, queue, id)
    return reply(await reading.item(call, queue, id))


@routes.post("/items/renew")
@reads_own_body(Renewal, RenewalReply)
async def renew_claims(call: Worker) -> Response:
    """A sign of life for each claim."""
    claims = (await _read(call, Renewal)).claims
    numbers = (claim.partition(".")[0] for claim in claims)
    ids = [int(text) for text in numbers if text.isascii() and text.isdigit() and len(text) < 19]
    folder_ids = call.caller.folder_ids
    renewed = await call.service.db.fetch(
        """
        UPDATE running SET seen_at = clock_timestamp() WHERE id = ANY (ARRAY(
            SELECT id FROM running
            WHERE id = ANY ($1) AND (claim IN (SELECT unnest($2::text[]))) IS TRUE
              AND (SELECT tenant_id = $3 AND coalesce(folder_id = ANY ($4), true)
                   FROM queue WHERE queue.id = running.queue_id)
            ORDER BY id FOR UPDATE))
        RETURNING claim
        """,
        *(ids, claims, call.tenant.id, None if folder_ids is None else list(folder_ids)),
    )
    held = {row["claim"] for row in renewed}
    return reply(RenewalReply([claim for claim in claims if claim not in held]))
