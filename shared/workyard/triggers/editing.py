"""Making, changing and disabling triggers."""

from typing import Any

from asyncpg import Record

from workyard.contracts.documents import decode_fields, encode
from workyard.contracts.events import TriggerRetargeted
from workyard.contracts.jobs import JobOptions
from workyard.contracts.triggers import TriggerSpec
from workyard.contracts.values import name_key
from workyard.kit.access import Call
from workyard.kit.changes import Change
from workyard.triggers import calendars
from workyard.triggers.kind import DEADLINES, DUE, Kind, Moment, about

LAUNCH_FAILED = "launch_failed"
DISABLED = "trigger_disabled"
_ITSELF = "workyard"


async def with_zone[Spec: TriggerSpec](kind: Kind, call: Call, name: str, spec: Spec) -> Spec:
    """The zone becomes part of the definition, so that a change of the tenant's moves no fire."""
    await call.refresh()
    if spec.time_zone:
        return spec
    old = await kind.definitions.lookup(call.service.db, call, name)
    zone = old["time_zone"] if old else call.tenant.settings.time_zone
    return spec.model_copy(update={"time_zone": zone})


def _copies(spec: TriggerSpec) -> dict[str, Any]:
    options = encode({name: getattr(spec, name) for name in JobOptions.model_fields})
    pairs = [spec.target, *spec.target.pairs]
    return {
        "process": spec.process,
        "options": options,
        "options_bytes": len(options),
        "time_zone": spec.time_zone,
        "stop_outside_working_time": spec.stop_outside_working_time,
        "disable_at": spec.disable_at,
        "disable_after_faulted_jobs": spec.disable_after_faulted_jobs,
        "process_key": name_key(spec.process),
        "calendar_key": spec.calendar and name_key(spec.calendar),
        "machine_keys": list({name_key(pair.machine) for pair in pairs if pair.machine}),
        "account_keys": list({name_key(pair.account) for pair in pairs if pair.account}),
    }


async def save(
    kind: Kind, change: Change, call: Call, name: str, spec: TriggerSpec, **columns: Any
) -> Record:
    old = await kind.definitions.hold(change, call, name)
    moment = await Moment.of(call.service, change)
    if spec.disable_at and spec.disable_at <= moment.now:
        spec = spec.model_copy(update={"enabled": False})
    row, changed = await kind.definitions.save(change, call, name, spec, **_copies(spec), **columns)
    if old and changed and _aim(old) != _aim(row):
        announce_target(moment, row)
    return await start_afresh(kind, moment, old, row) if changed else row


def _aim(trigger: Record) -> tuple[str, list[tuple[str | None, str | None]]]:
    target = JobOptions.model_validate(decode_fields(trigger["options"])).target
    return trigger["process"], [(pair.machine, pair.account) for pair in target.pairs or [target]]


def announce_target(moment: Moment, trigger: Record) -> None:
    """Jobs that wait for a former target would count against the trigger for ever."""
    moment.change.emit(about(trigger), TriggerRetargeted(trigger["id"], moment.now, *_aim(trigger)))


async def start_afresh(kind: Kind, moment: Moment, old: Record | None, new: Record) -> Record:
    """Whoever changes a trigger may have mended it, so its past failures no longer count."""
    await kind.restart(moment, old, new)
    if old and new["enabled"]:
        if old["failed_launches"]:
            moment.change.clear_alert(about(new), LAUNCH_FAILED, kind.name)
        if old["disabled_reason"]:
            moment.change.clear_alert(about(new), DISABLED, kind.name)
    working_until = None
    if new["stop_outside_working_time"]:
        working_time = (await calendars.of_triggers(moment.db, [new]))(new)
        working_until = working_time and working_time.open_until(moment.now)
    [row] = await moment.db.fetch(
        f"""
        WITH forgiven AS (DELETE FROM faulted_job WHERE trigger_id = $1)
        UPDATE {kind.table} SET
            failed_launches = CASE WHEN enabled THEN 0 ELSE failed_launches END,
            disabled_reason = CASE WHEN NOT enabled THEN disabled_reason END,
            working_until = CASE WHEN working_until <= $3 THEN working_until ELSE $2 END
        WHERE id = $1 RETURNING *
        """,
        *(new["id"], working_until, moment.now),
    )
    moment.change.wake(DUE)
    if working_until or new["disable_at"]:
        moment.change.wake(DEADLINES)
    return row


async def disable_itself(
    kind: Kind, moment: Moment, trigger_id: int, reason: str, *, alert: bool = True
) -> None:
    """The caller holds the trigger's row."""
    [old] = await moment.db.fetch(f"SELECT * FROM {kind.table} WHERE id = $1", trigger_id)
    if not old["enabled"]:
        return
    [new] = await moment.db.fetch(
        f"UPDATE {kind.table} SET enabled = false, disabled_reason = $2, updated_at = $3 "
        "WHERE id = $1 RETURNING *",
        *(trigger_id, reason, moment.now),
    )
    await kind.restart(moment, old, new)
    change, subject = moment.change, about(new)
    after = {"enabled": False, "disabled_reason": reason}
    change.audit(subject, _ITSELF, kind.name, {"enabled": True}, after, "disabled")
    change.log("trigger.disabled", subject, trigger=new["name"], reason=reason)
    if alert:
        message = f"The {kind.name} {new['name']!r} has disabled itself. {reason}"
        message += " Mend the cause, then enable it."
        change.alert(subject, DISABLED, "error", message, kind.name)
