from datetime import UTC, datetime

import pytest

from tests.files.samples import items, outcomes, refusal, workbook
from workyard.contracts.zones import zone_named


def column(*cells):
    return "Deadline\n" + "".join(f'"{cell}"\n' for cell in cells)


def deadlines(*cells, **options):
    return [f"{item.deadline:%F %R}" for item in items(column(*cells), **options)]


@pytest.mark.parametrize(
    "cell",
    [
        *("2027-04-13", "2027/4/13", "2027 04 13", "20270413", "13.04.2027", "4/13/2027"),
        *("13 Apr 2027", "13-APR-27", "Tuesday, April 13th, 2027", "2027年4月13日"),
    ],
)
def test_spellings_of_a_day(cell):
    assert deadlines(cell) == ["2027-04-13 00:00"]


@pytest.mark.parametrize(
    ("clock", "utc"),
    [
        (" 9:05", "07:05"),
        (" 12:30 AM +00:00", "00:30"),
        (" 5pm", "15:00"),
        ("T09:05:00.1234567Z", "09:05"),
        (" 09:05:00 +0530", "03:35"),
        (" 09:05 UTC", "09:05"),
    ],
)
def test_a_time_without_an_offset_is_in_the_stated_zone(clock, utc):
    paris = zone_named("Europe/Paris")
    assert deadlines(f"2027-04-13{clock}", time_zone=paris) == [f"2027-04-13 {utc}"]


@pytest.mark.parametrize(
    ("later", "first"), [("13/04/2027", "2027-04-03 00:00"), ("04/13/2027", "2027-03-04 00:00")]
)
def test_a_date_far_down_settles_the_order_of_the_column(later, first):
    found = deadlines("03/04/2027", *["2027-01-01" + " " * 300] * 500, later)
    assert (found[0], found[-1], len(found)) == (first, "2027-04-13 00:00", 502)


def test_a_sheet_is_judged_as_a_whole_too():
    content = workbook(Items=[["Deadline"], ["03/04/2027"], ["13/04/2027"]])
    assert [item.deadline for item in items(content)] == [
        datetime(2027, 4, day, tzinfo=UTC) for day in (3, 13)
    ]


@pytest.mark.parametrize("cells", [["03/04/2027"], ["13/04/2027", "04/13/2027"], ["27/04/03"]])
def test_an_unsettled_order_is_refused_naming_the_option(cells):
    detail = refusal(column(*cells)).detail
    assert detail.startswith(f"Row 2, column 'Deadline': '{cells[0]}'")
    assert "--date-order" in detail


def test_the_stated_order_is_used():
    assert deadlines("03/04/27", date_order="mdy") == ["2027-03-04 00:00"]


@pytest.mark.parametrize(
    "cell", ["soon", "2027-02-30", "46490", "2027-04-13 25:00", "0001-01-01T00:00+05:00", "3/4"]
)
def test_a_bad_date_spoils_only_its_row(cell):
    assert outcomes(column(cell, "2027-04-13")) == {2: "invalid_date", 3: None}
