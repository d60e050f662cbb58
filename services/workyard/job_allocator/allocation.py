"""One look at what a runner should do now."""

from dataclasses import dataclass, field

from asyncpg import Record

from workyard.contracts.runners import Poll
from workyard.job_allocator import connections, fleet_store, matching, reading, transitions
from workyard.job_allocator.coordination import lock_jobs
from workyard.job_allocator.fleet import ANY
from workyard.job_allocator.matching import Candidate, Room
from workyard.kit.access import Call
from workyard.kit.changes import Change
from workyard.kit.database import Connection, columns

# The recursion hops from folder to folder along the lane index, so empty lanes cost nothing,
# and neither does the length of a lane that this runner cannot serve.
HEADS_OF_LANES = """
    WITH RECURSIVE lane AS (
        SELECT *, 0::bigint AS folder_id
        FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::int[])
            AS served (runtime, machine_id, account_id, wanted)
      UNION ALL
        SELECT runtime, machine_id, account_id, wanted, next.folder_id
        FROM lane, LATERAL (
            SELECT folder_id FROM pending
            WHERE tenant_id = $1 AND runtime = lane.runtime AND machine_id = lane.machine_id
              AND account_id = lane.account_id AND folder_id > lane.folder_id
            ORDER BY folder_id LIMIT 1) AS next
    )
    SELECT head.* FROM lane, LATERAL (
        SELECT id, priority, runtime, folder_id, account_id, size FROM pending
        WHERE tenant_id = $1 AND runtime = lane.runtime AND machine_id = lane.machine_id
          AND account_id = lane.account_id AND folder_id = lane.folder_id
          AND (stop_at IS NULL OR stop_at > statement_timestamp())
        ORDER BY priority DESC, id LIMIT lane.wanted) AS head
    WHERE lane.folder_id > 0 AND ($6::bigint[] IS NULL OR lane.folder_id = ANY ($6))
"""


@dataclass
class Turn:
    start: list[int] = field(default_factory=list)
    stop: list[int] = field(default_factory=list)
    kill: list[int] = field(default_factory=list)
    poll_again: bool = False
    room: Room | None = None
    """What it had free, if it may take jobs."""

    @property
    def is_news(self) -> bool:
        return bool(self.start or self.stop or self.kill or self.poll_again)


async def look(call: Call, host_id: int, poll: Poll) -> Turn:
    async with call.service.change() as change:
        await lock_jobs(change, call.tenant.id)
        host = await change.db.fetchrow("SELECT * FROM host WHERE id = $1", host_id)
        if host is None or host["lost"]:
            return Turn(poll_again=True)
        if host["connection"] != poll.connection:
            raise connections.replaced(poll)
        # Also the jobs of the host's other runners, which share its slots and accounts.
        running = await change.db.fetch(
            "SELECT id, state, host_id, machine_key, runtime, account_key FROM job "
            "WHERE host_key = $1 AND tenant_id = $2 AND ended_at IS NULL ORDER BY id",
            *(host["name_key"], call.tenant.id),
        )
        own = {job["id"]: job["state"] for job in running if job["host_id"] == host_id}
        turn = await _catch_up(change.db, own, poll)
        if call.service.config.hold:
            turn.start = []
        elif not (turn.start or turn.poll_again or host["draining"]):
            await _fill(change, host, running, turn)
        return turn


async def _catch_up(db: Connection, own: dict[int, str], poll: Poll) -> Turn:
    """The orders that bring what the runner holds in line with the jobs' states."""
    held = {job.id: job.state for job in poll.jobs}
    # The reply that carried an unlisted job was lost: this connection has never seen it.
    turn = Turn(start=[job_id for job_id in own if job_id not in held])
    if strangers := held.keys() - own.keys():
        reported = await db.fetch(
            "SELECT id FROM job WHERE id = ANY ($1) AND reported AND connection = $2",
            *(list(strangers), poll.connection),
        )
        given_up = strangers - {job["id"] for job in reported}
        own = own | dict.fromkeys(sorted(given_up), "terminating")
        # Until they are dead, they still use a slot and an account.
        turn.poll_again = bool(given_up)
    for job_id, state in own.items():
        if state == "stopping" and held.get(job_id, "running") == "running":
            turn.stop.append(job_id)
        elif state == "terminating" and held.get(job_id) != "terminating":
            turn.kill.append(job_id)
    return turn


async def _fill(change: Change, host: Record, running: list[Record], turn: Turn) -> None:
    machine = await fleet_store.machine(change.db, host["tenant_id"], host["machine_key"])
    if machine is None:
        return
    turn.room = matching.room_of(
        machine,
        only_account=host["account_key"],
        key_folders=fleet_store.folders_of(host),
        busy_runtimes=[job["runtime"] for job in running if job["machine_key"] == machine.key],
        busy_accounts={job["account_key"] for job in running},
    )
    if turn.room is None:
        return
    matches = matching.match(turn.room, await _candidates(change.db, host["tenant_id"], turn.room))
    if matches := matches[: reading.fitting_one_reply(match.job.size for match in matches)]:
        await transitions.start(change, host, matches)
        turn.start = [match.job.id for match in matches]


async def _candidates(db: Connection, tenant_id: int, room: Room) -> list[Candidate]:
    """From each lane that the runner serves, as many jobs as it could take."""
    lanes = []
    for runtime, slots in room.slots.items():
        for machine_id in (ANY, room.machine_id):
            wanted = slots if room.accounts is None else min(slots, len(room.accounts))
            lanes.append((runtime, machine_id, ANY, wanted))
            lanes += [(runtime, machine_id, account.id, 1) for account in room.accounts or ()]
    folders = fleet_store.folder_column(room.folders)
    rows = await db.fetch(HEADS_OF_LANES, tenant_id, *columns(lanes, 4), folders)
    return [Candidate(*row) for row in rows]
