"""Time zones by name, with the same names and rules on every host."""

from functools import cache
from zoneinfo import ZoneInfo
lazy from difflib import get_close_matches
lazy from importlib.resources import files

lazy from tzlocal.windows_tz import win_tz

_LONGEST_NAME = 64


class _PackagedZone(ZoneInfo):
    def __reduce__(self) -> tuple[object, tuple[str]]:
        # A plain ZoneInfo that was read from a file can be neither copied nor pickled.
        return zone_named, (self.key,)


def zone_named(name: str) -> ZoneInfo:
    """Return the zone for an IANA name or a Windows id, in any letter case.

    Its `key` is the IANA name. An unknown name raises ValueError.
    """
    spelling = _spellings().get(name.strip().lower())
    if spelling is None:
        raise ValueError(_unknown_zone_message(name[:_LONGEST_NAME]))
    return _load(spelling if spelling in _iana_names() else win_tz[spelling])


@cache
def _iana_names() -> frozenset[str]:
    # "Factory" is the database's placeholder for a host whose zone was never set.
    return frozenset(files("tzdata").joinpath("zones").read_text().split()) - {"Factory"}


@cache
def _spellings() -> dict[str, str]:
    return {name.lower(): name for name in [*win_tz, *sorted(_iana_names())]}


@cache
def _load(key: str) -> ZoneInfo:
    # ZoneInfo(key) prefers the host's files. Replicas with different rules for a zone
    # would disagree about when a trigger is due.
    with files("tzdata").joinpath("zoneinfo", *key.split("/")).open("rb") as rules:
        return _PackagedZone.from_file(rules, key=key)


def _unknown_zone_message(name: str) -> str:
    cities = {lower.rpartition("/")[2]: spelling for lower, spelling in _spellings().items()}
    known = cities | _spellings()
    near = get_close_matches(name.lower(), known, n=1, cutoff=0.75)
    suggestion = f" Did you mean {known[near[0]]!r}?" if near else ""
    return (
        f"Unknown time zone {name!r}.{suggestion} Use an IANA name such as 'Europe/Paris' "
        "or a Windows id such as 'Tokyo Standard Time'."
    )
