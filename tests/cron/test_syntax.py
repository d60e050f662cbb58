from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workyard.contracts.zones import zone_named
from workyard.trigger_scheduler.cron import CronError, parse

ZONE = zone_named("UTC")
EVE_OF_2027 = datetime(2027, 1, 1, tzinfo=UTC) - timedelta(seconds=1)  # 1 January is a Friday


def first_fires(text, count):
    fires = [EVE_OF_2027]
    for _ in range(count):
        fires.append(parse(text).next_after(fires[-1], ZONE))
    return fires[1:]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("* * * * * ?", "00:00:00 00:00:01 00:00:02"),
        ("/25 * * * * ?", "00:00:00 00:00:25 00:00:50 00:01:00"),
        ("0 40/15 * * * ?", "00:40:00 00:55:00 01:40:00"),
        ("0 58-1 3 * * ?", "03:00:00 03:01:00 03:58:00 03:59:00"),
        ("0 0 21-5/4 * * ?", "01:00:00 05:00:00 21:00:00"),
        ("5 7,1-2 09 * * *", "09:01:05 09:02:05 09:07:05"),
        ("15 9 * * *", "09:15:00 09:15:00"),
        ("*/60 */24 * * *", "00:00:00 00:00:00"),
        ("@hourly", "00:00:00 01:00:00"),
    ],
)
def test_times_of_day(text, times):
    fires = first_fires(text, len(times.split()))
    assert " ".join(f"{fire:%T}" for fire in fires) == times


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("0 0 0 ? * ?", "27-01-01 27-01-02"),
        ("0 0 0 31 * ?", "27-01-31 27-03-31"),
        ("0 0 0 29 2 ?", "28-02-29 32-02-29"),
        ("0 0 0 29-3/2 * *", "27-01-02 27-01-29 27-01-31 27-02-02 27-03-02"),
        ("0 0 0 L * ?", "27-01-31 27-02-28"),
        ("0 0 0 l-3 * ?", "27-01-28 27-02-25"),
        ("0 0 0 L-30 * ?", "27-01-01 27-03-01"),
        ("0 0 0 LW * ?", "27-01-29 27-02-26 27-03-31"),
        ("0 0 0 L-1W * ?", "27-01-29 27-02-26 27-03-30"),
        ("0 0 0 L-30W * ?", "27-01-01 27-03-01 27-05-03"),
        ("0 0 0 15W 5,8,9 ?", "27-05-14 27-08-16 27-09-15"),
        ("0 0 0 1W 5,8 ?", "27-05-03 27-08-02"),
        ("0 0 0 31W * ?", "27-01-29 27-03-31 27-04-30 27-05-31 27-07-30"),
        ("0 0 0 ? * 1", "27-01-03 27-01-10"),
        ("0 0 0 * * sat-Mon", "27-01-02 27-01-03 27-01-04 27-01-09"),
        ("0 0 0 ? * 6-3/2", "27-01-01 27-01-03 27-01-05 27-01-08"),
        ("0 0 0 ? March Monday", "27-03-01 27-03-08"),
        ("0 0 0 ? * L", "27-01-02 27-01-09"),
        ("0 0 0 ? * 6L", "27-01-29 27-02-26"),
        ("0 0 0 ? * FRIL", "27-01-29 27-02-26"),
        ("0 0 0 ? * 6#3", "27-01-15 27-02-19"),
        ("0 0 0 ? * MON#5", "27-03-29 27-05-31"),
        ("0 0 0 1 NOV-JAN ?", "27-01-01 27-11-01 27-12-01"),
        ("0 0 0 1 1 ? 2030-2040/5", "30-01-01 35-01-01 40-01-01"),
        ("0 0 0 1 1 ? */4", "30-01-01 34-01-01"),
        ("0 0 * * 0", "27-01-03 27-01-10"),
        ("0 0 * * 7", "27-01-03 27-01-10"),
        ("0 0 * * 6-7", "27-01-02 27-01-03 27-01-09"),
        ("0 0 * * 7-1", "27-01-03 27-01-04 27-01-10"),
        ("0 0 * * 0-7", "27-01-01 27-01-02 27-01-03 27-01-04"),
        ("0 0 * * mon-fri/2", "27-01-01 27-01-04 27-01-06"),
        ("0 0 5 * 1", "27-01-04 27-01-05 27-01-11"),
        ("0 0 */10 * 6", "27-01-01 27-01-02 27-01-09 27-01-11"),
        ("0 0 30 2 1", "27-02-01 27-02-08"),
        (" @Daily\n", "27-01-01 27-01-02"),
        ("@weekly", "27-01-03 27-01-10"),
        ("@monthly", "27-01-01 27-02-01"),
        ("@annually", "27-01-01 28-01-01"),
    ],
)
def test_days(text, days):
    fires = first_fires(text, len(days.split()))
    assert " ".join(f"{fire:%y-%m-%d}" for fire in fires) == days


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "5, 6 or 7 fields, but '' has 0"),
        ("0 0 0 * * ? 2030 1", "has 8"),
        pytest.param("9" * 5000 + " * * * *", "at most 1000", id="too long"),
        ("@reboot", "no macro '@reboot': use one of @hourly"),
        ("60 * * * * ?", "second field cannot take '60': use 0 to 59"),
        ("0 ? * * * ?", "minute field cannot take '?'"),
        ("0 0 9-24 * * ?", "hour field cannot take '24': use 0 to 23"),
        ("0 0 9am * * ?", "hour field cannot take '9AM'"),
        ("0 0 \N{ARABIC-INDIC DIGIT FIVE} * * ?", "hour field"),
        ("0 0 1,,2 * * ?", "'1,,2': put a value on each side"),
        ("0 0/0 * * * ?", "'0/0': use a step from 1 to 59"),
        ("0 */60 * * * ?", "step from 1 to 59"),
        ("*/90 * * * *", "step from 1 to 60"),
        ("0 0 0 0 * ?", "day-of-month field cannot take '0': use 1 to 31"),
        ("0 0 0 1,L * ?", "just one of"),
        ("0 0 0 1W,15W * ?", "just one of"),
        ("0 0 0 1-5W * ?", "'1-5W'"),
        ("0 0 0 0W * ?", "use 1 to 31"),
        ("0 0 0 L-31 * ?", "0 to 30 days"),
        ("0 0 0 1 JAM ?", "month field cannot take 'JAM': use 1 to 12 or JAN to DEC"),
        ("0 0 0 1 JAN/2 ?", "ignores a step after a name"),
        ("0 0 0 ? * MON-FRI/2", "ignores a step after a name"),
        ("0 0 0 ? * MONDAY-FRIDAY", "SUN to SAT"),
        ("0 0 0 ? * 0", "1 is Sunday"),
        ("0 0 0 ? * 2,6#3", "just one of"),
        ("0 0 0 ? * 6#6", "1 to 5 after #"),
        ("0 0 0 ? * 6#0", "1 to 5 after #"),
        ("0 0 0 1 * MON", "cannot both restrict"),
        ("0 0 0 1 1 ? 27", "year field cannot take '27': use 1970 to 2199"),
        ("0 0 0 1 1 ? 2031-2029", "earlier year first"),
        ("0 0 12 * ?", "five fields are Unix cron"),
        ("0 0 L * *", "five fields are Unix cron"),
        ("0 0 0 30 2 ?", "never fire: there is no day-of-month '30' in month '2'"),
        ("0 0 31 4,6 *", "never fire"),
        ("0 0 0 31W 2 ?", "never fire"),
        ("0 0 0 L-29 FEB ?", "never fire"),
        ("0 0 0 29 2 ? 2100", "of year '2100'"),
        ("0 0 0 ? 2 2#5 2027", "no day-of-week '2#5'"),
    ],
)
def test_a_refusal_says_what_is_wrong(text, message):
    with pytest.raises(CronError) as refusal:
        parse(text)
    assert message in str(refusal.value)


pieces = st.sampled_from([*"*?/-,#LW0127", "31", "MON", "FEB", "2030"])
odd_fields = st.lists(pieces, min_size=1, max_size=4).map("".join) | st.text(max_size=5)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(size=st.integers(5, 7), place=st.integers(0, 6), odd_field=odd_fields)
def test_any_text_is_either_usable_or_refused(size, place, odd_field):
    text = " ".join(odd_field if index == place else "*" for index in range(size))
    try:
        cron = parse(text)
    except CronError:
        return
    assert cron.next_after(datetime(1969, 1, 1, tzinfo=UTC), ZONE)
    assert cron.describe().endswith(".")
