import pytest

from workyard.trigger_scheduler.cron import parse


@pytest.mark.parametrize(
    ("time_fields", "words"),
    [
        ("* * *", "Every second"),
        ("0/15 * *", "Every 15 seconds"),
        ("0 * *", "Every minute"),
        ("30 * *", "At second 30 of every minute"),
        ("0 0 *", "At minute 0 of every hour"),
        ("0 */25 *", "At minutes 0, 25 and 50 of every hour"),
        ("0 2/5 *", "At minutes 2 to 57 in steps of 5 of every hour"),
        ("0 */10 9-17", "Every 10 minutes from 09:00 to 17:50"),
        ("0 * 9", "Every minute from 09:00 to 09:59"),
        ("0 */30 22-2", "Every 30 minutes during hours 0 to 2, 22 and 23"),
        ("0 30 9-17", "At minute 30 of every hour from 09:30 to 17:30"),
        ("0 10-20 9", "At minutes 10 to 20 of hour 9"),
        ("* 5 *", "Every second during minute 5 of every hour"),
        ("5 0,30 8,20", "At 08:00:05, 08:30:05, 20:00:05 and 20:30:05"),
    ],
)
def test_times(time_fields, words):
    assert parse(f"{time_fields} * * ?").describe() == f"{words}, every day."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0 9 ? * 2-6", "on Monday to Friday"),
        ("0 9 * * 2-6", "on Tuesday to Saturday"),
        ("0 9 1,15 * 7", "on days 1 and 15 of the month and also on Sunday"),
        ("0 9 1-31 * 1", "every day"),
        ("0 0 9 L * ?", "on the last day of the month"),
        ("0 0 9 L-1 * ?", "on the day before the last day of the month"),
        ("0 0 9 LW * ?", "on the last weekday of the month"),
        ("0 0 9 15W * ?", "on the weekday nearest day 15 of the month"),
        (
            "0 0 9 L-3W * ?",
            "on the weekday nearest the day 3 days before the last day of the month",
        ),
        (
            "0 0 9 31W * ?",
            "on the weekday nearest day 31 of the month "
            "(or on Friday the 30th if that ends the month)",
        ),
        ("0 0 9 ? * 6L", "on the last Friday of the month"),
        ("0 0 9 ? * 1#2", "on the second Sunday of the month"),
        ("0 0 9 * 1/6 ? 2028-2030", "every day, in January and July, in 2028 to 2030"),
    ],
)
def test_dates(text, words):
    assert parse(text).describe() == f"At 09:00, {words}."
