from datetime import date

import pytest

from tests.files.samples import as_file, workbook
from workyard.contracts.errors import InvalidError
from workyard.contracts.zones import zone_named
from workyard.files.dates import read_dates
from workyard.files.options import DateOptions


def days(content, **options):
    return sorted(map(str, read_dates(as_file(content), "upload", DateOptions(**options))))


def calendar(*events):
    lines = [line for event in events for line in f"BEGIN:VEVENT UID:u {event} END:VEVENT".split()]
    return "\r\n".join(["BEGIN:VCALENDAR", *lines, "END:VCALENDAR", ""])


LISTS = {
    "uipath": "ExcludedDate\r\n2027-05-01\r\n2027/12/25\r\n",
    "bare": "01/05/2027\n\n25/12/2027\n",
    "one line": "2027-05-01, 2027-12-25",
    "in words": "May 1, 2027\nDecember 25, 2027\n",
    "named": "Holidays 2027\nFête;Jour\nTravail;01.05.2027\nNoël;25.12.2027\n".encode("cp1252"),
    "no header": "Holidays\n\n2027-05-01,Labour Day\n2027-12-25,Christmas\n",
    "details": "Exported,2027-01-05\n\nDate,Name\n2027-05-01,Labour Day\n2027-12-25,Christmas\n",
    "xlsx": workbook(Notes=[["Hello"]], Days=[[date(2027, 5, 1)], [date(2027, 12, 25)]]),
    "loose ical": calendar("DTSTART:20270501", "DTSTART:20271225").replace("\r\n", " \r"),
}


@pytest.mark.parametrize("form", LISTS)
def test_every_form_of_list_gives_the_same_dates(form):
    assert days(LISTS[form]) == ["2027-05-01", "2027-12-25"]


def test_a_timestamp_is_a_day_in_the_calendars_zone_unless_it_is_midnight():
    content = "2027-05-01T00:00:00Z\n2027-12-26T02:00:00Z\n"
    assert days(content, time_zone=zone_named("America/New_York")) == ["2027-05-01", "2027-12-25"]


def test_the_date_column_can_be_named():
    assert days("Day,Observed\n2027-12-25,2027-12-27\n", date_column="observed") == ["2027-12-27"]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["DTSTART;VALUE=DATE:20270301 DTEND;VALUE=DATE:20270304"], [1, 2, 3]),
        (["DTSTART;VALUE=DATE:20270301 DTEND;VALUE=DATE:20270301"], [1]),
        (["DTSTART;VALUE=DATE:20270301 DURATION:P2D"], [1, 2]),
        (["DTSTART:20270301T160000Z DTEND:20270301T170000Z"], [2]),
        (["DTSTART:20270301T000000 DTEND:20270302T000000"], [1]),
        (["DTSTART;TZID=Europe/Paris:20270301T090000 DURATION:PT9H"], [1, 2]),
        (["DTSTART:20270301", "DTSTART:20270302 STATUS:CANCELLED"], [1]),
        (["DTSTART:20270301 RRULE:FREQ=WEEKLY"], [1, 8, 15, 22]),
        (["DTSTART:20270301T090000Z RRULE:FREQ=WEEKLY;UNTIL=20270308"], [1, 8]),
        (["DTSTART:20270301 RRULE:FREQ=DAILY;COUNT=3 EXDATE:20270302 RDATE:20270309"], [1, 3, 9]),
        (
            [
                "DTSTART:20270301 RRULE:FREQ=WEEKLY;COUNT=3",
                "DTSTART:20270310 RECURRENCE-ID:20270308",
                "DTSTART:20270315 RECURRENCE-ID:20270315 STATUS:CANCELLED",
            ],
            [1, 10],
        ),
    ],
)
def test_events_give_the_days_that_they_touch(events, expected):
    found = days(calendar(*events), time_zone=zone_named("Asia/Tokyo"), horizon=date(2027, 3, 22))
    assert found == [f"2027-03-{day:02}" for day in expected]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("ExcludedDate\n", "no dates"),
        ("2027-13-45\n2027-12-25\n", "Row 1, column 'A': '2027-13-45' is not a date"),
        ("Date,Name\n,Easter\n2027-12-25,Christmas\n", "Row 2, column 'Date'"),
        ("03/04/2027\n", "--date-order"),
        ("From,To\n2027-12-24,2027-12-31\n", "--date-column"),
        ('[{"date":"2027-12-25"}]', "This is JSON"),
        (calendar("DTSTART:20270301").removesuffix("END:VCALENDAR\r\n"), "incomplete"),
        (calendar("DTSTART;VALUE=DATE,:20270301"), "not valid iCalendar"),
        (calendar("SUMMARY:Easter"), "Event 'Easter'"),
        (calendar("DTSTART:20270231"), "20270231"),
        (calendar("DTSTART:20270302 DTEND:20270301"), "ends before it starts"),
        (calendar("DTSTART;TZID=Nowhere:20270301T090000"), "'Nowhere' is unknown"),
        (calendar("DTSTART:20270301 RRULE:FREQ=SECONDLY"), "FREQ"),
        (calendar("DTSTART:20270301 DTEND:90000101"), "100,000 days"),
    ],
)
def test_a_doubtful_file_is_refused_by_cause(content, words):
    with pytest.raises(InvalidError) as raised:
        days(content)
    assert words in raised.value.detail
