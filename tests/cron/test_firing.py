from datetime import UTC, datetime, time, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workyard.contracts.zones import zone_named
from workyard.trigger_scheduler.cron import parse

PARIS = zone_named("Europe/Paris")
DAWN_OF_TIME = datetime.min.replace(tzinfo=UTC)
END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def walk(cron, after, until, zone):
    fires = []
    while (after := cron.next_after(after, zone)) and after <= until:
        fires.append(after)
    return fires


@pytest.mark.parametrize(
    ("text", "zone", "day", "utc_times"),
    [
        # 02:00 becomes 03:00 at 01:00 UTC.
        ("0 15 2 * * ?", "Europe/Paris", "2028-03-26", "01:15"),
        ("0 15 2-4 * * ?", "Europe/Paris", "2028-03-26", "01:15 02:15"),
        # 03:00 becomes 02:00 at 01:00 UTC.
        ("0 15 2 * * ?", "Europe/Paris", "2028-10-29", "00:15"),
        ("0 15,45 2,3 * * ?", "Europe/Paris", "2028-10-29", "00:15 00:45 02:15 02:45"),
        ("0 15 2-3 * * ?", "Europe/Paris", "2028-10-29", "00:15 01:15 02:15"),
        ("0 15 2 1-31 * ?", "Europe/Paris", "2028-10-29", "00:15"),
        ("15 2 * * *", "Europe/Paris", "2028-10-29", "00:15"),
        ("*/30 2 * * *", "Europe/Paris", "2028-10-29", "00:00 00:30 01:00 01:30"),
        # 02:00 becomes 02:30, so 02:20 fires after 02:35.
        ("0 20,35 2 * * ?", "Australia/Lord_Howe", "2027-10-02", "15:35 15:50"),
        # Samoa had no 30 December 2011.
        ("0 0 9 30 12 ?", "Pacific/Apia", "2011-12-30", "19:00"),
        ("0 0 9 * * ?", "Pacific/Apia", "2011-12-30", "19:00"),
    ],
)
def test_fires_on_the_day_of_a_clock_change(text, zone, day, utc_times):
    window = utc(day) - timedelta(seconds=1), utc(f"{day}T21:00"), zone_named(zone)
    fires = [utc(f"{day}T{clock}") for clock in utc_times.split()]
    assert walk(parse(text), *window) == fires
    assert parse(text).span(*window) == (len(fires), fires[-1])


def test_a_fraction_of_a_second_counts():
    cron, noon, tiny = parse("0 0 12 * * ?"), utc("2027-01-05T11:00"), timedelta(microseconds=1)
    assert cron.next_after(noon - tiny, PARIS) == noon
    assert cron.next_after(noon + tiny, PARIS) == noon + timedelta(days=1)
    assert cron.span(noon - tiny, noon, PARIS) == (1, noon)
    assert cron.span(noon - 2 * tiny, noon - tiny, PARIS) == (0, None)
    assert cron.span(noon + tiny, noon - tiny, PARIS) == (0, None)


def test_a_local_time_in_the_second_pass_is_understood():
    after = datetime(2028, 10, 29, 2, 30, tzinfo=PARIS, fold=1)
    fire = parse("* * * * *").next_after(after, PARIS)
    assert fire.isoformat() == "2028-10-29T01:31:00+00:00"


def test_a_naive_time_is_refused():
    with pytest.raises(TypeError, match="naive"):
        parse("@daily").next_after(datetime.fromisoformat("2027-01-01"), PARIS)


def test_fires_end_with_the_last_year():
    cron = parse("0 0 12 1 1 ? 2028,2029")
    assert cron.next_after(utc("2029-01-01T11:00"), PARIS) is None
    assert cron.span(DAWN_OF_TIME, END_OF_TIME, PARIS) == (2, utc("2029-01-01T11:00"))


@pytest.mark.parametrize("name", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def test_the_ends_of_the_calendar_do_not_overflow(name):
    cron, zone, days = parse("* * * * * ?"), zone_named(name), timedelta(days=2)
    too_early = datetime.min.replace(tzinfo=timezone(timedelta(hours=23)))
    too_late = datetime.max.replace(tzinfo=timezone(timedelta(hours=-23)))
    assert cron.next_after(too_early, zone) < DAWN_OF_TIME + days
    assert cron.next_after(END_OF_TIME, zone) is None
    assert cron.next_after(too_late, zone) is None
    assert cron.span(END_OF_TIME - days, too_late, zone)[1] > END_OF_TIME - days


def test_a_year_of_seconds_is_counted_without_walking_it():
    after, until = utc("2027-01-01"), utc("2028-01-01")
    assert parse("* * * * * ?").span(after, until, PARIS) == (365 * 86_400, until)


CLOCK_CHANGES = [
    ("Australia/Lord_Howe", "2027-04-03T15:00"),  # back half an hour
    ("Australia/Lord_Howe", "2027-10-02T15:30"),
    ("America/Santiago", "2024-04-07T03:00"),  # back from midnight
    ("America/Santiago", "2024-09-08T04:00"),  # no midnight
    ("Africa/Cairo", "2024-04-25T22:00"),
    ("Africa/Cairo", "2024-10-31T21:00"),  # back into the old month
    ("Asia/Kathmandu", "1985-12-31T18:30"),  # a gap of 15 minutes at New Year
    ("Pacific/Apia", "2011-12-30T10:00"),  # a gap of a whole day
    ("America/Nuuk", "2025-03-30T01:00"),  # the gap ends at midnight
    ("America/St_Johns", "2010-11-07T02:31"),  # back from 00:01 to 23:01
    ("Antarctica/Troll", "2027-10-31T01:00"),  # back two hours
]


def field(size, *likely):
    """Draw a field's text together with its values, so that the scan needs no parser."""
    value = st.sampled_from(likely) | st.integers(0, size - 1)
    lists = st.sets(value, min_size=1, max_size=4).map(lambda s: (",".join(map(str, s)), s))
    steps = st.integers(1, size // 2).map(lambda step: (f"*/{step}", range(0, size, step)))
    return lists | steps


def scan(zone, around, second, minutes, hours, weekdays, both_passes):
    """Try every matching wall-clock time nearby and leave the conversion to zoneinfo."""
    fires = set()
    for day in (around.date() + timedelta(days=n) for n in range(-3, 4)):
        if day.isoweekday() % 7 not in weekdays:
            continue
        for clock in (time(hour, minute, second) for hour in hours for minute in minutes):
            wall = datetime.combine(day, clock, zone)
            first, again = wall.astimezone(UTC), wall.replace(fold=1).astimezone(UTC)
            fires |= {first, again} if both_passes and again > first else {first}
    return sorted(fires)


@pytest.mark.parametrize(("name", "change"), CLOCK_CHANGES)
@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    second=st.sampled_from([0, 1, 59]),
    minute=field(60, 0, 15, 30, 45),
    hour=field(24, 23, 0, 1, 2),
    days_off=st.sets(st.integers(0, 6), max_size=3),
    start=st.integers(-7200, 7200) | st.integers(-90_000, 90_000),
    length=st.integers(0, 7200) | st.integers(7200, 80_000),
)
def test_fires_agree_with_a_scan(name, change, second, minute, hour, days_off, start, length):
    zone, weekdays = zone_named(name), set(range(7)) - days_off
    text = f"{second} {minute[0]} {hour[0]} ? * {','.join(str(day + 1) for day in weekdays)}"
    after = utc(change) + timedelta(seconds=start)
    until = after + timedelta(seconds=length)

    nearby = scan(zone, utc(change), second, minute[1], hour[1], weekdays, "/" in text)
    fires = [fire for fire in nearby if after < fire <= until]

    assert walk(parse(text), after, until, zone) == fires
    assert parse(text).span(after, until, zone) == (len(fires), max(fires, default=None))


@pytest.mark.parametrize(("name", "change"), CLOCK_CHANGES)
def test_the_scanned_moments_are_clock_changes(name, change):
    zone, before = zone_named(name), utc(change) - timedelta(seconds=1)
    assert before.astimezone(zone).utcoffset() != utc(change).astimezone(zone).utcoffset()
