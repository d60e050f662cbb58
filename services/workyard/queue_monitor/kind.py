"""Queue triggers, as the code that is shared with time triggers sees them."""

from datetime import timedelta

from asyncpg import Record

from workyard.contracts.events import TriggerFired
from workyard.contracts.triggers import QueueTrigger
from workyard.kit.definitions import Definitions
from workyard.kit.filtering import by_name
from workyard.kit.service import Service
from workyard.queue_monitor import marks
from workyard.queue_monitor.backoff import Backoff, Waits
from workyard.triggers import fires
from workyard.triggers.kind import DUE, SEARCHABLE, Kind, Moment, about

BACKING_OFF = "trigger_backing_off"

BACKOFF = ", ".join(Backoff._fields)


def waits(service: Service) -> Waits:
    return Waits(service.config.first_backoff, service.config.longest_backoff)


def backoff_of(trigger: Record) -> Backoff:
    return Backoff(*(trigger[column] for column in Backoff._fields))


def top_up(moment: Moment, trigger: Record, target: int, at_most: int) -> TriggerFired:
    """job-allocator counts under a lock, so no repeat of this can exceed the target."""
    return fires.event_for(
        trigger,
        kind="queue",
        queue=trigger["queue"],
        scheduled_at=moment.now,
        count=target,
        strategy="per_trigger",
        at_most=at_most,
        expires_at=moment.now + timedelta(seconds=moment.service.config.fire_expiry),
    )


async def _restart(moment: Moment, old: Record | None, new: Record) -> None:
    await moment.db.execute(
        f"""
        WITH forgiven AS (DELETE FROM ended_job WHERE trigger_id = $1)
        UPDATE queue_trigger SET version = version + 1, due_at = CASE WHEN enabled THEN now() END,
                                 traceparent = NULL, ({BACKOFF}) = ($2, $3, $4, $5)
        WHERE id = $1
        """,
        *(new["id"], *Backoff()),
    )
    if old and old["setbacks"]:
        moment.change.clear_alert(about(new), BACKING_OFF)


async def _settled(moment: Moment, settled: list[Record]) -> None:
    for fire in settled:
        [trigger] = await moment.db.fetch(
            f"""
            UPDATE queue_trigger SET version = version + 1,
                added_at_launch = CASE WHEN $2 THEN added ELSE added_at_launch END
            WHERE id = $1 RETURNING updated_at, {BACKOFF}
            """,
            *(fire["trigger_id"], fire["outcome"] == "launched"),
        )
        if fire["outcome"] == "failed" and fire["created_at"] >= trigger["updated_at"]:
            setback = "its last launch failed"
            backoff = waits(moment.service).after_setback(backoff_of(trigger), setback, moment.now)
            await moment.db.execute(
                f"UPDATE queue_trigger SET ({BACKOFF}) = ($2, $3, $4, $5) WHERE id = $1",
                *(fire["trigger_id"], *backoff),
            )
    in_vain = [fire for fire in settled if fire["outcome"] in ("failed", "misfired")]
    if in_vain:
        await marks.mark(moment.change, {fire["trigger_id"]: None for fire in in_vain})
    moment.change.wake(DUE)  # Marks that came while the fire was unanswered have their turn now.


QUEUE = Kind(
    Definitions(
        "queue trigger",
        QueueTrigger,
        switch="enabled",
        searchable={**SEARCHABLE, "queue": by_name("queue_key")},
    ),
    restart=_restart,
    run_now=lambda moment, trigger: top_up(moment, trigger, trigger["max_jobs"], at_most=1),
    settled=_settled,
    alert_codes=(BACKING_OFF,),
)
