"""Calendars, which say when triggers may fire."""

import re
from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from workyard.contracts.models import Defined, Model, Text, TimeZone
from workyard.contracts.values import DAY, HOUR, MINUTE

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

MOST_DATES = 20_000
_YEARS = range(1900, 2200)
_CLOCK = r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])"
_WINDOW = re.compile(rf"{_CLOCK} *- *{_CLOCK}")


def window_seconds(window: str) -> tuple[int, int]:
    """Read `08:00-18:00` as seconds since midnight. An end before the start is the next day's."""
    if match := _WINDOW.fullmatch(window):
        start_hour, start_minute, end_hour, end_minute = map(int, match.groups())
        start = start_hour * HOUR + start_minute * MINUTE
        end = end_hour * HOUR + end_minute * MINUTE
        if start not in (end, DAY):
            return start, end
    raise ValueError("working hours have a start and a different end, such as '08:00-18:00'")


def _window(window: str) -> str:
    window_seconds(window)
    return window


def _weekday(name: object) -> Weekday:
    for weekday in WEEKDAYS:
        if isinstance(name, str) and name.lower() in (weekday, weekday[:3]):
            return weekday
    raise ValueError("a weekday is a name, such as 'saturday' or 'sat'")


def _some_left(days_off: list[Weekday]) -> list[Weekday]:
    if set(days_off) == set(WEEKDAYS):
        raise ValueError("at least one day of the week must be a working day")
    return sorted(set(days_off), key=WEEKDAYS.index)


def _not_a_number(day: object) -> object:
    if isinstance(day, int | float) or (isinstance(day, str) and day.isdigit()):
        raise ValueError("a date is written like '2027-12-25'")
    return day


def in_order(dates: list[date]) -> list[date]:
    days = sorted(set(dates))
    if len(days) > MOST_DATES:
        raise ValueError(f"a calendar holds at most {MOST_DATES:,} dates")
    if stray := [day for day in days if day.year not in _YEARS]:
        raise ValueError(f"{stray[0]} does not lie in the years {_YEARS[0]} to {_YEARS[-1]}")
    return days


Dates = Annotated[list[Annotated[date, BeforeValidator(_not_a_number)]], AfterValidator(in_order)]


class CalendarSpec(Model):
    description: Text = ""
    time_zone: TimeZone | None = Field(None, description="Left out, it follows the tenant's")
    dates: Dates | None = Field(None, description="Non-working. Left out, they keep their value")
    weekdays_off: Annotated[
        list[Annotated[Weekday, BeforeValidator(_weekday)]], AfterValidator(_some_left)
    ] = []
    holidays: Annotated[Text, AfterValidator(str.upper)] | None = Field(
        None, description="A country or a region, such as `FR` or `DE-BY`"
    )
    working_hours: list[Annotated[str, AfterValidator(_window)]] = Field(
        [], max_length=24, description="Such as `08:00-18:00`. Empty: all day"
    )


class Calendar(CalendarSpec, Defined):
    dates: Dates


class UploadQuery(BaseModel):
    filename: Text = Field("", max_length=1000, description="The name of the file")
    replace: bool = Field(False, description="Drop the dates that the file does not hold")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="For dates like 03/04/2027")
    date_column: Text | None = None
    sheet: Text | None = None
    encoding: Text | None = None
    separator: Text | None = None
    horizon: date | None = Field(None, description="The last day on which an event repeats")


class CalendarUpload(Model):
    added: list[date]
    removed: list[date]
    calendar: Calendar
