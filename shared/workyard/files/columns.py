"""Which columns hold an item's own fields, and which its payload."""

from dataclasses import dataclass
from typing import Literal

from workyard.contracts.errors import InvalidError
from workyard.files.exports import COLUMNS as EXPORTED_COLUMNS
from workyard.files.grid import folded, position_of, unknown_column
from workyard.files.options import ItemOptions
from workyard.files.records import Names
from workyard.files.refusals import listed

type Role = Literal["reference", "key", "priority", "deadline", "defer"]

# Folded, best first: UiPath's export can have "in 2 days" beside the absolute time.
_USUAL_NAMES: frozendict[Role, tuple[str, ...]] = frozendict(
    {
        "reference": ("reference",),
        "key": ("key",),
        "priority": ("priority",),
        "deadline": ("deadlineabsolute", "deadline"),
        "defer": ("postponeabsolute", "postpone", "deferuntil"),
    }
)
UIPATH_PAYLOAD = "specificdata"
_UIPATH_TIMES = ("created", "started", "ended", "deadline", "postpone")
_BOOKKEEPING = frozenset(
    {
        *map(folded, EXPORTED_COLUMNS),
        *("exception", "exceptionreason", "robot", "reviewername", "retryno", "revision"),
        *("transactionexecutiontime", "outputdata", "analytics", "analyticsdata"),
        *(time + suffix for time in _UIPATH_TIMES for suffix in ("", "absolute")),
    }
)


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    roles: dict[Role, int]
    document: int | None
    """The column that holds a whole payload as JSON."""
    payload: list[int]
    ignored: list[int]
    is_own_export: bool


def known_names(options: ItemOptions) -> set[str]:
    stated = (folded(name) for name in _stated_names(options).values() if name)
    return {UIPATH_PAYLOAD, "payload", *stated, *(*names for names in _USUAL_NAMES.values())}


def check_stated_columns(names: Names, options: ItemOptions) -> None:
    for role, wanted in _stated_names(options).items():
        if wanted and position_of(wanted, names) is None:
            raise unknown_column(wanted, names, f"--{role}-column")


def assign_columns(names: Names, options: ItemOptions) -> Columns:
    keys = [folded(name) for name in names]
    is_own_export = {"id", "status", "payload"} <= set(keys)
    is_export = is_own_export or UIPATH_PAYLOAD in keys
    roles = _roles(names, keys, options)
    rest = [position for position in range(len(names)) if position not in roles.values()]

    # In a user's own table, `Payload` and `Key` are ordinary words.
    document = next((p for p in rest if keys[p] in (UIPATH_PAYLOAD, "payload")), None)
    if not is_export and rest != [document]:
        document = None
    if document is None and options.key_column is None:
        roles.pop("key", None)

    others = [p for p in range(len(names)) if p != document and p not in roles.values()]
    ignored = [p for p in others if is_export and keys[p] in _BOOKKEEPING]
    return Columns(roles, document, [p for p in others if p not in ignored], ignored, is_own_export)


def _stated_names(options: ItemOptions) -> dict[Role, str | None]:
    return {role: getattr(options, f"{role}_column") for role in _USUAL_NAMES}


def _roles(names: Names, keys: list[str], options: ItemOptions) -> dict[Role, int]:
    roles: dict[Role, int] = {}
    for role, wanted in _stated_names(options).items():
        if wanted is None:
            usual = next((key for key in _USUAL_NAMES[role] if key in keys), None)
            matches = [name for name, key in zip(names, keys, strict=True) if key == usual]
            if len(matches) > 1:
                detail = f"The {role} could be {listed(matches)}. Choose with --{role}-column."
                raise InvalidError("ambiguous_column", detail)
            wanted = next(iter(matches), "")
        if wanted and (position := position_of(wanted, names)) is not None:
            roles[role] = position
    return roles
