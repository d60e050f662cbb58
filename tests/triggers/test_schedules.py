from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workyard.contracts.calendars import WEEKDAYS, CalendarSpec
from workyard.contracts.zones import zone_named
from workyard.trigger_scheduler.cron import parse
from workyard.trigger_scheduler.schedule import JUST, Schedule
from workyard.trigger_scheduler.turns import Missed, Position, take_turn
from workyard.triggers.streaks import Streak
from workyard.triggers.working_time import ONE_DAY, WorkingTime

GRACE = timedelta(seconds=10)
OFFICE = frozendict(weekdays_off=["sat", "sun"], working_hours=["08:00-18:00"])


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def calendar(zone="UTC", **fields):
    return WorkingTime.of("office", CalendarSpec(**fields), zone_named(zone))


@pytest.mark.parametrize(
    ("fields", "moment", "opens", "until"),
    [
        (OFFICE, "2027-03-05 17:59:59", "2027-03-05 17:59:59", "2027-03-05 18:00"),
        (OFFICE, "2027-03-05 18:00", "2027-03-08 08:00", "2027-03-08 18:00"),
        ({"weekdays_off": ["sun"]}, "2027-03-01", "2027-03-01", "2027-03-07"),
        (
            {"working_hours": ["22:00-06:00"]},
            "2027-03-01 12:00",
            "2027-03-01 22:00",
            "2027-03-02 06:00",
        ),
        (
            {"working_hours": ["9:00-12:00", "11:00-24:00"]},
            "2027-03-01",
            "2027-03-01 09:00",
            "2027-03-02",
        ),
        ({"holidays": "DE-BY"}, "2027-01-06 12:00", "2027-01-07", "2027-02-07"),
        ({"holidays": "de"}, "2027-03-20", "2027-03-20", "2027-03-26"),
        (
            {"zone": "Asia/Tokyo", "dates": ["2027-03-02"]},
            "2027-03-01 15:00",
            "2027-03-02 15:00",
            "2027-04-02 15:00",
        ),
        # Midnight does not exist on this day in Santiago.
        (
            {"zone": "America/Santiago", "weekdays_off": ["sat"]},
            "2027-09-04 12:00",
            "2027-09-05 04:00",
            "2027-09-11 03:00",
        ),
    ],
)
def test_working_time_opens_and_closes(fields, moment, opens, until):
    working_time = calendar(**fields)
    assert working_time.opens_at(utc(moment)) == utc(opens)
    assert working_time.open_until(utc(moment)) == utc(until)


def walk(schedule, after, until):
    ticks = []
    while (after := schedule.next_after(after)) and after <= until:
        ticks.append(after)
    return ticks


CLOCK_CHANGES = [
    ("Australia/Lord_Howe", date(2027, 10, 3)),
    ("America/Santiago", date(2027, 4, 4)),
    ("America/Santiago", date(2027, 9, 5)),
    ("Africa/Cairo", date(2027, 4, 30)),
    ("Asia/Kathmandu", date(2027, 6, 1)),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    place=st.sampled_from(CLOCK_CHANGES),
    days=st.sets(st.integers(1, 28), min_size=1, max_size=12),
    hours=st.sets(st.integers(0, 23), min_size=1, max_size=3),
    weekdays_off=st.sets(st.sampled_from(WEEKDAYS), max_size=4),
    listed=st.sets(st.integers(-9, 9), max_size=6),
    window=st.sampled_from([(0, 24), (8, 18), (20, 24)]),
    policy=st.sampled_from(["skip", "next", "previous"]),
    start=st.integers(-240, 0),
)
def test_a_schedule_agrees_with_a_scan_of_every_day(
    place, days, hours, weekdays_off, listed, window, policy, start
):
    zone, middle = zone_named(place[0]), place[1]
    dates = {middle + offset * ONE_DAY for offset in listed}
    expected = set()
    for day in (middle + offset * ONE_DAY for offset in range(-60, 60)):
        if day.day not in days:
            continue
        while is_off := day in dates or WEEKDAYS[day.weekday()] in weekdays_off:
            if policy == "skip":
                break
            day += ONE_DAY if policy == "next" else -ONE_DAY
        if not is_off:
            times = (time(hour, 15) for hour in hours if window[0] <= hour < window[1])
            expected |= {datetime.combine(day, each, zone).astimezone(UTC) for each in times}

    working_time = calendar(
        zone.key,
        dates=[*dates],
        weekdays_off=[*weekdays_off],
        working_hours=["{}:00-{}:00".format(*window)],
    )
    cron = parse(f"0 15 {','.join(map(str, hours))} {','.join(map(str, days))} * ?")
    after = datetime.combine(middle, time(), UTC) + timedelta(hours=start)
    until = after + 20 * ONE_DAY
    schedule = Schedule(cron, working_time, policy, ends_at=until + JUST)
    ticks = sorted(tick for tick in expected if after < tick <= until)
    assert walk(schedule, after, until) == ticks
    assert schedule.span(after + JUST, until) == (len(ticks), max(ticks, default=None))


@pytest.mark.parametrize("policy", ["skip", "next", "previous"])
@pytest.mark.parametrize("after", ["0002-01-01", "9998-12-31"])
def test_the_ends_of_time_break_nothing(policy, after):
    schedule = Schedule(parse("0 9 * * *"), calendar("Pacific/Kiritimati", **OFFICE), policy)
    assert len(walk(schedule, utc(after), utc("0002-02-01" if after < "1" else "9999-12-31"))) > 9


def turn(position, now, unanswered=0, catches_up=True, cron="0 * * * * ?", **fields):
    return take_turn(
        Schedule(parse(cron), calendar(**fields)),
        Position(*map(utc, position)),
        utc(now),
        GRACE,
        catches_up=catches_up,
        unanswered=unanswered,
    )


def test_every_tick_within_the_grace_fires():
    taken = turn(["2027-03-01 09:00:00"], "2027-03-01 09:00:09", cron="*/4 * * * * ?")
    assert [tick.second for tick in taken.ticks] == [0, 4, 8]
    assert (taken.missed, taken.catch_up_for, taken.due_at.second) == (None, None, 12)


@pytest.mark.parametrize("catches_up", [True, False])
def test_older_ticks_are_missed_together_and_made_up_at_most_once(catches_up):
    taken = turn(["2027-03-01 09:00"], "2027-03-01 10:00:05", catches_up=catches_up)
    assert taken.missed == Missed(utc("2027-03-01 09:00"), utc("2027-03-01 09:59"), 60)
    assert taken.ticks == (utc("2027-03-01 10:00"),)
    assert taken.catch_up_for == (taken.missed.last if catches_up else None)
    assert taken.position.catch_up_for is None


def test_a_catch_up_waits_for_working_time():
    friday = turn(["2027-03-05 17:00"], "2027-03-06 12:00", cron="0 17 * * *", **OFFICE)
    assert (friday.missed.ticks, friday.catch_up_for) == (1, None)
    assert friday.position.catch_up_for == utc("2027-03-05 17:00")
    owed = ["2027-03-08 17:00", None, "2027-03-05 17:00"]
    assert turn(owed, "2027-03-06 17:00", **OFFICE).due_at == utc("2027-03-08 08:00")
    assert turn(owed, "2027-03-08 08:00", **OFFICE).catch_up_for == utc("2027-03-05 17:00")


def test_nothing_is_made_up_after_disable_at():
    schedule = Schedule(parse("0 * * * * ?"), calendar(), ends_at=utc("2027-03-01 09:30"))
    position, now = Position(utc("2027-03-01 09:00")), utc("2027-03-01 10:00")
    taken = take_turn(schedule, position, now, GRACE, catches_up=True, unanswered=0)
    assert (taken.missed.ticks, taken.catch_up_for, taken.due_at) == (30, None, None)


def test_a_catch_up_waits_for_unanswered_fires():
    taken = turn(["2027-03-01 09:00"], "2027-03-01 09:01:01", unanswered=1)
    assert (len(taken.ticks), taken.catch_up_for) == (1, None)
    assert taken.position.catch_up_for == utc("2027-03-01 09:00")


def test_fires_do_not_pile_up_behind_unanswered_ones():
    held = turn(["2027-03-01 09:00"], "2027-03-01 09:00:01", unanswered=3)
    assert (held.ticks, held.missed, held.due_at) == ((), None, utc("2027-03-01 09:00:10"))
    assert turn(["2027-03-01 09:00"], "2027-03-01 09:00:10", unanswered=3).missed.ticks == 1


def test_a_stretch_without_work_is_noted_once():
    last = turn(["2027-03-05 17:59"], "2027-03-05 17:59", **OFFICE)
    assert last.due_at == utc("2027-03-05 18:00")
    noted = turn(["2027-03-08 08:00", "2027-03-05 18:00"], "2027-03-05 18:00", **OFFICE)
    assert (noted.ruled_out, noted.due_at) == (last.due_at, utc("2027-03-08 08:00"))


@pytest.mark.parametrize(
    ("outcomes", "hours_since_a_launch", "disabled"),
    [
        (["failed"] * 9, None, False),
        (["failed"] * 10, None, True),
        (["failed"] * 99, 23, False),
        (["failed"] * 10, 24, True),
        (["failed"] * 9 + ["skipped", "failed"], None, False),
        (["failed"] * 9 + ["misfired", "failed"], None, True),
        (["launched"] + ["failed"] * 10, None, False),
    ],
)
def test_ten_failures_in_a_row_disable_only_after_a_day_without_a_launch(
    outcomes, hours_since_a_launch, disabled
):
    now = utc("2027-03-01")
    streak = Streak(0, hours_since_a_launch and now - timedelta(hours=hours_since_a_launch))
    for outcome in outcomes:
        streak = streak.after(outcome, now)
    assert streak.is_hopeless(10, 86_400, now) == disabled
