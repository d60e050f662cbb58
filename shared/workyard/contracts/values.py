"""Names, durations and text, as every part of the API reads them."""

import re
import unicodedata

from workyard.contracts import limits

DEFAULT = "default"  # the tenant and the folder of a new install

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST_DURATION = 36_500 * DAY

_SECONDS_IN = frozendict({"ms": 0.001, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY})
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_DURATION_PART = re.compile(rf"({_NUMBER}) *(ms|[smhdw]) *")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def name_key(name: str) -> str:
    """The form in which names are compared: without regard to case or to how accents are typed."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def check_folder_name(name: str) -> str:
    if not 1 <= len(name) <= limits.NAME_CHARACTERS:
        raise ValueError(f"a name has 1 to {limits.NAME_CHARACTERS} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError("a name cannot hold control characters")
    for part in name.split("/"):
        if part != part.strip() or part in ("", ".", ".."):
            raise ValueError("a name cannot be '.' or '..', or start or end with a space or '/'")
    return name


def check_name(name: str) -> str:
    if "/" in name:
        raise ValueError("only a folder's name may hold '/'")
    return check_folder_name(name)


def seconds(duration: object) -> float:
    """Read a number of seconds, or text such as `90s`, `15m` or `1h30m`."""
    text = duration.strip().lower() if isinstance(duration, str) else ""
    if isinstance(duration, int | float) and not isinstance(duration, bool):
        total = duration
    elif re.fullmatch(_NUMBER, text):
        total = float(text)
    elif 0 < len(text) < 100 and not _DURATION_PART.sub("", text):
        parts = _DURATION_PART.findall(text)
        total = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    else:
        raise ValueError("a duration is seconds, or text such as '90s', '15m', '24h' or '7d'")
    if not 0 <= total <= LONGEST_DURATION:
        raise ValueError("a duration lies between 0 and 100 years")
    return float(total)


def storable(text: str) -> str:
    """Replace and cut what cannot be stored, where losing the whole message would be worse."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text[: limits.NOTE_CHARACTERS])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
