"""Knowing a runner when it polls: the same one again, a restarted one, or a replaced one."""

from asyncpg import Record

from workyard.contracts.errors import ConflictError, ForbiddenError, InvalidError
from workyard.contracts.runners import Poll
from workyard.contracts.values import name_key
from workyard.job_allocator import hosts, machines, transitions
from workyard.job_allocator.accounts import accounts
from workyard.job_allocator.coordination import HOSTS, host_topic, lock_jobs
from workyard.job_allocator.fleet_store import folder_column
from workyard.kit.access import Call
from workyard.kit.changes import Change

_THIS_HOST = "(tenant_id, machine_key, name_key, account_key) = ($1, $2, $3, $4)"
_REMEMBERED_CONNECTIONS = 20


def replaced(poll: Poll) -> ConflictError:
    return ConflictError(
        "runner_replaced",
        f"A newer runner has connected as host {poll.host!r}. "
        "Run one runner for each host, machine and account, or give this one another --host.",
    )


async def check_in(call: Call, machine: str, poll: Poll) -> Record:
    """Note that the runner is alive, and return its row."""
    identity = (call.tenant.id, *(name_key(n or "") for n in (machine, poll.host, poll.account)))
    folder_ids = folder_column(call.caller.folder_ids)
    # Draining is never undone: a poll from before the signal may arrive after one that told of it.
    if host := await call.service.db.fetchrow(
        f"""
        UPDATE host SET
            seen_at = clock_timestamp(), draining = draining OR $7,
            lost_after = coalesce(
                (SELECT lost_after FROM machine
                 WHERE tenant_id = $1 AND folder_id = 0 AND name_key = $2), lost_after)
        WHERE {_THIS_HOST} AND connection = $5 AND folder_ids IS NOT DISTINCT FROM $6 AND NOT lost
        RETURNING *
        """,
        *(*identity, poll.connection, folder_ids, poll.draining),
    ):
        return host
    async with call.service.change() as change:
        await lock_jobs(change, call.tenant.id)
        return await _connect(change, call, identity, machine, poll)


async def _connect(
    change: Change, call: Call, identity: tuple[object, ...], machine_name: str, poll: Poll
) -> Record:
    machine = await machines.visible.find(change.db, call, machine_name)
    account = await _account(change, call, machine, poll.account) if poll.account else None
    old = await change.db.fetchrow(f"SELECT * FROM host WHERE {_THIS_HOST} FOR UPDATE", *identity)
    earlier, draining = [], poll.draining
    if old:
        if poll.connection in old["replaced"]:
            raise replaced(poll)
        await _take_over_jobs(change, call, old, poll)
        earlier = old["replaced"]
        if old["connection"] == poll.connection:
            draining |= old["draining"]
        else:
            earlier = [*earlier, old["connection"]][-_REMEMBERED_CONNECTIONS:]
    [host] = await change.db.fetch(
        """
        INSERT INTO host (tenant_id, machine_key, name_key, account_key, machine, name, account,
                          folder_ids, connection, replaced, draining, lost_after, seen_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, clock_timestamp())
        ON CONFLICT (tenant_id, machine_key, name_key, account_key) DO UPDATE SET
            machine = $5, name = $6, account = $7, folder_ids = $8, connection = $9, replaced = $10,
            draining = $11, lost_after = $12, seen_at = clock_timestamp(), lost = false
        RETURNING *
        """,
        *(*identity, machine["name"], poll.host, account, folder_column(call.caller.folder_ids)),
        *(poll.connection, earlier, draining, machine["lost_after"]),
    )
    if old and old["lost"]:
        await hosts.clear_alert(change, host)
    hosts.tell(change, "host.connected", host)
    change.wake(host_topic(call.tenant.id, host["name_key"]))
    change.wake(HOSTS)
    return host


async def _account(change: Change, call: Call, machine: Record, name: str) -> str:
    account = await accounts.lookup(change.db, call, name)
    if account is None or account["name_key"] not in machine["account_keys"]:
        raise InvalidError(
            "invalid_pair",
            f"Account {name!r} is not valid on machine {machine['name']!r}. "
            "Add it to the machine's accounts, or start the runner without --account.",
        )
    return str(account["name"])


async def _take_over_jobs(change: Change, call: Call, old: Record, poll: Poll) -> None:
    """A new connection keeps the jobs that it lists. The others may have run, so they fault."""
    jobs = await hosts.jobs_of(change.db, old)
    if not all(call.reaches(job["folder_id"]) for job in jobs):
        detail = f"Host {poll.host!r} belongs to a runner whose key is for other folders."
        raise ForbiddenError("folder_forbidden", detail)
    if old["connection"] == poll.connection:
        return
    ids, listed = {job["id"] for job in jobs}, {job.id for job in poll.jobs}
    await change.db.execute(
        "UPDATE job SET connection = $2 WHERE id = ANY ($1)", list(ids & listed), poll.connection
    )
    reason = f"The runner on host {poll.host!r} restarted without it."
    await transitions.give_up(change, sorted(ids - listed), reason)
