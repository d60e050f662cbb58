"""Machines and accounts, and which jobs they could run. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from workyard.contracts.errors import InvalidError, did_you_mean
from workyard.contracts.values import name_key

type FolderIds = frozenset[int] | None
"""None: every folder."""

ANY = 0


def serves(folders: FolderIds, folder_id: int) -> bool:
    return folders is None or folder_id in folders


def common(first: FolderIds, second: FolderIds) -> FolderIds:
    if first is None or second is None:
        return second if first is None else first
    return first & second


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    key: str
    folders: FolderIds


@dataclass(frozen=True)
class Account(Member):
    os_user: str | None = None


@dataclass(frozen=True)
class Machine(Member):
    slots: Mapping[str, int]
    accounts: tuple[Account, ...] | None
    """None: slots alone limit it. Empty: its accounts were deleted, and it runs nothing."""


class Need(NamedTuple):
    """What a job asks of whoever runs it."""

    folder_id: int
    runtime: str
    machine: str | None = None
    account: str | None = None


class Place(NamedTuple):
    """A valid target."""

    machine_id: int = ANY
    machine: str | None = None
    account_id: int = ANY
    account: str | None = None


class Listener(NamedTuple):
    """A connected runner that takes jobs."""

    machine_key: str
    account_key: str
    folders: FolderIds


def usable_accounts(machine: Machine, need: Need) -> list[str]:
    """The keys of the accounts as which it could run the job. An empty key is no account."""
    if not serves(machine.folders, need.folder_id) or not machine.slots.get(need.runtime):
        return []
    if machine.accounts is None:
        return [] if need.account else [""]
    keys = [each.key for each in machine.accounts if serves(each.folders, need.folder_id)]
    return [key for key in keys if key == name_key(need.account)] if need.account else keys


def _named[T: Member](kind: str, members: Mapping[str, T], name: str, folder_id: int) -> T:
    member = members.get(name_key(name))
    if member and serves(member.folders, folder_id):
        return member
    known = [each.name for each in members.values() if serves(each.folders, folder_id)]
    hint = did_you_mean(name, known) or " Define it, or add this folder to its folders."
    raise InvalidError(f"unknown_{kind}", f"This folder has no {kind} {name!r}.{hint}")


@dataclass(frozen=True)
class Fleet:
    """A tenant's machines and accounts, by the keys of their names."""

    machines: Mapping[str, Machine]
    accounts: Mapping[str, Account]

    def place(self, need: Need) -> Place:
        """Refuse a target that cannot run the job. A job without one may wait for a machine."""
        place = Place()
        if need.account:
            account = _named("account", self.accounts, need.account, need.folder_id)
            place = place._replace(account_id=account.id, account=account.name)
        if need.machine:
            machine = _named("machine", self.machines, need.machine, need.folder_id)
            _check_machine(machine, need)
            place = place._replace(machine_id=machine.id, machine=machine.name)
        elif need.account and not self._able(need):
            raise InvalidError(
                "invalid_pair",
                f"Account {need.account!r} is valid on no machine of this folder that has "
                f"{need.runtime} slots. Add it to the accounts of one.",
            )
        return place

    def _able(self, need: Need) -> dict[str, list[str]]:
        """The machines that could run the job, each with its usable accounts."""
        wanted = need.machine and name_key(need.machine)
        return {
            key: accounts
            for key, machine in self.machines.items()
            if wanted in (None, key) and (accounts := usable_accounts(machine, need))
        }

    def waiting_for(self, need: Need, listeners: Iterable[Listener]) -> str:
        if not (able := self._able(need)):
            return f"It waits for a machine that can run {need.runtime} jobs of this folder."
        where = f" of machine {need.machine!r}" if need.machine else ""
        who = f" for account {need.account!r}" if need.account else ""
        if any(
            serves(each.folders, need.folder_id) and each.account_key in ("", *accounts)
            for each in listeners
            if (accounts := able.get(each.machine_key))
        ):
            return f"It waits for a free {need.runtime} slot{where}{who}."
        return f"It waits for a runner{where}{who} to connect."


def _check_machine(machine: Machine, need: Need) -> None:
    if not machine.slots.get(need.runtime):
        raise InvalidError(
            "machine_without_slots",
            f"Machine {machine.name!r} has no {need.runtime} slots, which the process needs. "
            "Give it some, or choose another machine.",
        )
    if not usable_accounts(machine, need):
        missing = f"Account {need.account!r} is not" if need.account else "No account here is"
        raise InvalidError(
            "invalid_pair",
            f"{missing} valid on machine {machine.name!r}. "
            "Change the machine's accounts, or choose another target.",
        )
