"""The fields of an expression, and the lists, ranges and steps that all of them share."""

import re
from copy import replace
from dataclasses import dataclass

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

VALUE = "[0-9]+|[A-Z]{3}"
_TERM = re.compile(rf"(?:\*|(?P<start>{VALUE})(?:-(?P<end>{VALUE}))?)?(?:/(?P<step>[0-9]+))?")


class CronError(ValueError):
    """The text is not a cron expression that can fire."""


@dataclass(frozen=True, slots=True)
class Field:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    hint: str = ""
    wraps: bool = True
    unix: bool = False

    @property
    def size(self) -> int:
        """How many different values there are: Unix has two numbers for Sunday."""
        return len(self.names) or self.high - self.low + 1

    def error(self, part: str, advice: str) -> CronError:
        return CronError(f"The {self.label} field cannot take {part!r}: {advice}.")

    def values(self, text: str) -> tuple[int, ...]:
        """Return, in order, the values of a list such as `1,10-20/5`."""
        terms = text.split(",")
        if not all(terms):
            raise self.error(text, "put a value on each side of every comma")
        return tuple(sorted({value for term in terms for value in self._term_values(term)}))

    def value(self, word: str) -> int:
        """Return the value of a number or a three-letter name."""
        if word.isdecimal() and self.low <= int(word) <= self.high:
            return int(word)
        for value, name in enumerate(self.names, self.low):
            if word == name[:3].upper():
                return value
        raise self._unreadable(word)

    def _term_values(self, term: str) -> list[int]:
        # Quartz stops reading after three letters, so a full name is safe only by itself.
        match = _TERM.fullmatch(term[:3] if term.title() in self.names else term)
        if not match:
            raise self._unreadable(term)

        start, end = self.low, self.low + self.size - 1
        if match["start"]:
            start = self.value(match["start"])
            end = max(start, end) if match["step"] else start
        if match["end"]:
            end = self.value(match["end"])
        if end < start:
            if not self.wraps:
                raise self.error(term, f"put the earlier {self.label} first")
            end += self.size

        step = self._step(term, match["step"]) if match["step"] else 1
        return [self.low + (value - self.low) % self.size for value in range(start, end + 1, step)]

    def _step(self, term: str, digits: str) -> int:
        if term[0].isalpha() and not self.unix:
            raise self.error(term, "Quartz ignores a step after a name, so use numbers or a list")
        # Crontabs often say */60 or */24; Quartz refuses both.
        longest = self.size if self.unix else min(self.size, self.high)
        if not 1 <= int(digits) <= longest:
            raise self.error(term, f"use a step from 1 to {longest}")
        return int(digits)

    def _unreadable(self, part: str) -> CronError:
        allowed = f"{self.low} to {self.high}"
        if self.names:
            allowed += f" or {self.names[0][:3].upper()} to {self.names[-1][:3].upper()}"
        return self.error(part, f"use {allowed}, with * , - or /{self.hint}")


SECOND = Field("second", 0, 59)
MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day-of-month", 1, 31, hint=", or just one of ?, L, L-3, LW, L-3W and 15W")
MONTH = Field("month", 1, 12, MONTH_NAMES)
WEEKDAY = Field(
    "day-of-week", 1, 7, WEEKDAY_NAMES, hint=", or just one of ?, L, 6L and 6#3 (1 is Sunday)"
)
YEAR = Field("year", 1970, 2199, wraps=False)

_QUARTZ_ONLY = "; five fields are Unix cron, and ?, L, W and # need six, with seconds first"
UNIX_MINUTE = replace(MINUTE, unix=True)
UNIX_HOUR = replace(HOUR, unix=True)
UNIX_DAY = replace(DAY, unix=True, hint=_QUARTZ_ONLY)
UNIX_MONTH = replace(MONTH, unix=True)
UNIX_WEEKDAY = replace(WEEKDAY, low=0, unix=True, hint=_QUARTZ_ONLY)
