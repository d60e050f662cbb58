"""The promises. Each rule yields a sentence for every violation. Nothing here does I/O."""

import math
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from tests.faults.cluster import LONGEST_TIMER, MAX_JOBS, SLOTS
from tests.faults.ledger import PLANS
from workyard.contracts.items import MOVES

HEALING_SECONDS = 30 + LONGEST_TIMER
POISON = "poison"  # how the ids of poison messages begin
RULES = []


def rule(function):
    RULES.append(function)
    return function


def check(ledger, stored):
    """Return the violations of each rule that has any."""
    return {each.__name__: found for each in RULES if (found := list(each(ledger, stored)))}


def _chains(stored):
    chains = defaultdict(list)
    for attempt in sorted(stored.attempts, key=lambda attempt: attempt.id):
        chains[attempt.serial].append(attempt)
    return chains


def _repeated(values):
    return [value for value, count in Counter(values).items() if count > 1]


def _most_at_once(spans):
    steps = [*((start, 1), (end or math.inf, -1)) for start, end in spans]
    return max(accumulate(step for _, step in sorted(steps)), default=0)


@rule
def items_exist_once(ledger, stored):
    firsts = [attempt for attempt in stored.attempts if attempt.retry_of is None]
    ids = {first.serial: first.id for first in firsts}
    for serial, item_id in ledger.acknowledged.items():
        if serial not in ids or item_id not in (None, ids[serial]):
            yield f"payload {serial} was acknowledged as item {item_id}, and is not stored so"
    for serial in _repeated(first.serial for first in firsts):
        yield f"payload {serial} was added twice"
    for attempt in stored.attempts:
        if ledger.sent.get(attempt.serial) != attempt.plan:
            yield f"item {attempt.id} has a payload that nobody sent"


@rule
def chains_end_as_planned(_ledger, stored):
    for serial, chain in _chains(stored).items():
        last, wanted = chain[-1], PLANS[chain[0].plan]
        # A late success stands in for the retry that it deletes.
        was_done_late = any(attempt.late_status == "successful" for attempt in chain)
        status = "successful" if last.status == "deleted" and was_done_late else last.status
        if status != wanted or (status == "failed" and last.error_type != "business"):
            yield f"payload {serial} must end {wanted}, but item {last.id} is {last.status}"
        for earlier, later in pairwise(chain):
            if later.retry_of != earlier.id or earlier.status != "retried":
                yield f"item {later.id} is no proper retry of item {earlier.id}"


@rule
def results_are_stored(ledger, stored):
    attempts = {attempt.id: attempt for attempt in stored.attempts}
    for item_id, claim, status, output in ledger.results:
        if not (attempt := attempts.get(item_id)):
            is_stored = False
        elif status == "postponed":
            is_stored = claim in attempt.postponed_claims
        else:
            statuses = ("failed", "retried") if status == "failed" else (status,)
            is_stored = (attempt.claim, attempt.output) == (claim, output) and (
                attempt.status in statuses and not attempt.was_abandoned
            )
        if not is_stored:
            yield f"the acknowledged result {status} of item {item_id} is not stored"


@rule
def extra_runs_were_abandoned(ledger, stored):
    runs = set(ledger.runs)
    for item_id, claim in _repeated(ledger.runs):
        yield f"item {item_id} ran twice under claim {claim}"
    for attempt in stored.attempts:
        has_result = attempt.started_at and attempt.ended_at and not attempt.was_abandoned
        if has_result and (attempt.id, attempt.claim) not in runs:
            yield f"item {attempt.id} has a result, but its handler never ran"
        is_planned = attempt.plan == "stumble" and attempt.retry_of is None
        if attempt.status == "retried" and not (attempt.was_abandoned or is_planned):
            yield f"item {attempt.id} was run again without having been abandoned"


@rule
def one_claim_at_a_time(ledger, stored):
    # All of an item's claims but the last ended in a postponement.
    known = {(a.id, claim) for a in stored.attempts for claim in (a.claim, *a.postponed_claims)}
    for item_id, claim in {*ledger.claims, *ledger.runs} - known:
        yield f"item {item_id} was also held by claim {claim}"
    for item_id, claim in _repeated(ledger.claims):
        yield f"claim {claim} of item {item_id} was handed out twice"
    for chain in _chains(stored).values():
        for earlier, later in pairwise(chain):
            if later.started_at and later.started_at < (earlier.ended_at or math.inf):
                yield f"items {earlier.id} and {later.id} of one chain were held at once"


@rule
def histories_follow_the_table(_ledger, stored):
    for attempt in stored.attempts:
        status, is_sound = None, True
        for before, after in attempt.moves:
            is_sound &= before == status and (after == before or after in MOVES[before])
            status = after
        if not is_sound or status != attempt.status:
            yield f"item {attempt.id} is {attempt.status} after {attempt.moves}"


@rule
def ticks_fire_once(_ledger, stored):
    fired = [fire.tick for fire in stored.fires if fire.tick and not fire.missed]
    for tick in _repeated(fired):
        yield f"instant {tick} fired twice"
    unexplained = set(stored.ticks) - set(fired)
    for fire in stored.fires:
        if fire.missed:
            covered = {tick for tick in unexplained if fire.tick <= tick <= fire.last_missed}
            unexplained -= covered
            if len(covered) != fire.missed:
                yield f"misfire {fire.id} counts {fire.missed} ticks, not {len(covered)}"
    for tick in unexplained:
        yield f"instant {tick} neither fired nor is recorded as misfired"


@rule
def fires_match_their_jobs(_ledger, stored):
    made = Counter(job.fire_id for job in stored.jobs)
    for fire in stored.fires:
        if (jobs := made.pop(fire.id, 0)) != fire.jobs or not fire.outcome:
            yield f"fire {fire.id} is {fire.outcome} with {fire.jobs} jobs, and made {jobs}"
    for fire_id in made:
        yield f"fire {fire_id} made jobs, and is not recorded"


@rule
def jobs_start_once(ledger, stored):
    for job_id in _repeated(ledger.job_starts):
        yield f"job {job_id} was started twice"
    ran = set(ledger.job_starts)
    for job_id in ran - {job.id for job in stored.jobs if job.started_at}:
        yield f"job {job_id} ran, and is not recorded as started"
    for job in stored.jobs:
        if not job.ended_at or (job.state == "successful" and job.id not in ran):
            yield f"job {job.id} is {job.state}, and did not run to its end"


@rule
def limits_hold(_ledger, stored):
    spans = [(job.created_at, job.ended_at) for job in stored.jobs if job.trigger == "backlog"]
    if (most := _most_at_once(spans)) > MAX_JOBS:
        yield f"the queue trigger had {most} jobs at once"
    for host in {job.host for job in stored.jobs if job.host}:
        spans = [(job.started_at, job.ended_at) for job in stored.jobs if job.host == host]
        if (most := _most_at_once(spans)) > SLOTS:
            yield f"{host} ran {most} jobs at once"


@rule
def statistics_equal_a_recount(_ledger, stored):
    for queue, numbers in stored.statistics.items():
        own = [attempt for attempt in stored.attempts if attempt.queue == queue]
        recount = Counter(attempt.status for attempt in own)
        recount.update(f"{attempt.error_type}_failures" for attempt in own)
        recount["added"] = len(own)
        for name in (*filter(None, MOVES), "added", "business_failures", "application_failures"):
            if numbers[name] != recount[name]:
                yield f"{queue} shows {numbers[name]} {name}, and has {recount[name]}"


@rule
def outboxes_are_empty(_ledger, stored):
    for service, rows in stored.outboxes.items():
        if rows:
            yield f"{service} has {rows} events in its outbox"


@rule
def every_event_was_heard(ledger, stored):
    attempts, jobs = stored.attempts, stored.jobs
    for event, ids in {
        "ItemAdded": {attempt.id for attempt in attempts},
        "ItemStarted": {attempt.id for attempt in attempts if attempt.started_at},
        "ItemFinished": {a.id for a in attempts if a.started_at and a.ended_at},
        "TriggerFired": {job.fire_id for job in jobs},
        "FireSettled": {job.fire_id for job in jobs},
        "JobCreated": {job.id for job in jobs},
        "JobStarted": {job.id for job in jobs if job.started_at},
        "JobFinished": {job.id for job in jobs if job.ended_at},
    }.items():
        for missing in ids - ledger.heard[event]:
            yield f"the subscriber never heard {event} of {missing}"


@rule
def only_poison_is_a_dead_letter(ledger, stored):
    for message_id in ledger.poison - stored.dead_letters:
        yield f"message {message_id} was not kept as a dead letter"
    for message_id in stored.dead_letters:
        if not str(message_id).startswith(POISON):
            yield f"the sound message {message_id} became a dead letter"


@rule
def every_fault_happened(ledger, _stored):
    for kind in ledger.planned_faults - set(+ledger.faults):
        yield f"no fault of the kind {kind} happened"


@rule
def everything_healed(ledger, _stored):
    yield from ledger.crashes
    for after, seconds, stalled in ledger.healing:
        if stalled or seconds > HEALING_SECONDS:
            yield f"{seconds:.0f} s after {after}, these had not resumed: {stalled}"
