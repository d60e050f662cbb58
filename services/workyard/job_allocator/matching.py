"""Which pending jobs a runner takes, and as which accounts. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workyard.job_allocator.fleet import ANY, Account, FolderIds, Machine, common, serves


class Room(NamedTuple):
    """What a runner has free. Runners with equal rooms can take the same jobs."""

    machine_id: int
    slots: frozendict[str, int]
    accounts: tuple[Account, ...] | None
    folders: FolderIds


class Candidate(NamedTuple):
    id: int
    priority: int
    runtime: str
    folder_id: int
    account_id: int
    size: int


class Match(NamedTuple):
    job: Candidate
    account: Account | None


def room_of(
    machine: Machine,
    *,
    only_account: str,
    key_folders: FolderIds,
    busy_runtimes: Iterable[str],
    busy_accounts: set[str],
) -> Room | None:
    """None if the runner can take nothing."""
    slots = Counter(machine.slots) - Counter(busy_runtimes)
    accounts = None
    if machine.accounts is not None or only_account:
        accounts = tuple(
            account
            for account in machine.accounts or ()
            if account.key not in busy_accounts and only_account in ("", account.key)
        )
    if not slots or accounts == ():
        return None
    return Room(machine.id, frozendict(slots), accounts, common(machine.folders, key_folders))


def match(room: Room, candidates: Iterable[Candidate]) -> list[Match]:
    """By priority, then age. A job that does not fit is passed over, and blocks nothing."""
    waiting = sorted(candidates, key=lambda job: (-job.priority, job.id))
    slots = Counter(room.slots)
    free = list(room.accounts or ())
    matches = []
    for position, job in enumerate(waiting):
        if not slots[job.runtime]:
            continue
        account = None
        if room.accounts is not None:
            if not (usable := [each for each in free if _can_run(each, job)]):
                continue
            account = _least_demanded(usable, waiting[position + 1 :])
            free.remove(account)
        slots[job.runtime] -= 1
        matches.append(Match(job, account))
    return matches


def _can_run(account: Account, job: Candidate) -> bool:
    return job.account_id in (ANY, account.id) and serves(account.folders, job.folder_id)


def _least_demanded(accounts: Sequence[Account], later: Sequence[Candidate]) -> Account:
    """Leave free the accounts that later jobs ask for by name, or need for their folders."""
    named = Counter(job.account_id for job in later)
    folders = Counter(job.folder_id for job in later if job.account_id == ANY)

    def demand(account: Account) -> tuple[int, int]:
        served = (jobs for folder, jobs in folders.items() if serves(account.folders, folder))
        return named[account.id], sum(served)

    return min(accounts, key=demand)
