import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest

from tests.files.samples import items, payloads, refusal, workbook
from workyard.files.number_formats import shown_number, shown_time

AFTERNOON = datetime.fromisoformat("2027-04-03 17:05:09.250")


def edited(content, old, new):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return result.getvalue()


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (7, "000", "007"),
        (7.0, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        (1e20, "0.00E+00", "100000000000000000000"),
        (2.675, "0.00", "2.68"),
        (0.5, "#.##", ".5"),
        (-1234.5, "#,##0.00", "-1,234.50"),
        (-1234, "#,##0_);[Red](#,##0)", "(1,234)"),
        (0, '0;-0;"none"', "none"),
        (0.075, "0.0%", "7.5%"),
        (12.5, r"#,##0.00\ [$€-407]", "12.50 €"),
        (12345678, "000-00-0000", "012-34-5678"),
        (2500000, '0.0,,"M"', "2.5M"),
        (1.5, "# ?/?", "1.5"),
        (42, "@", "42"),
    ],
)
def test_numbers_are_shown_in_their_format(number, number_format, shown):
    assert shown_number(number, number_format) == shown


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (AFTERNOON, "mm-dd-yy", "2027-04-03"),
        (AFTERNOON, "m/d/yy h:mm", "2027-04-03 17:05:09"),
        (AFTERNOON, r"dd\.mm\.yyyy hh:mm;@", "03.04.2027 17:05"),
        (AFTERNOON, "ddd d-mmm-yy", "Sat 3-Apr-27"),
        (AFTERNOON, "mm:ss.00", "05:09.25"),
        (time(0, 30), "h:mm AM/PM", "12:30 AM"),
        (timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
    ],
)
def test_times_are_shown_in_their_format(value, number_format, shown):
    assert shown_time(value, number_format) == shown


def test_a_sheet_and_its_csv_give_the_same_items():
    day = (date(2027, 4, 3), "dd/mm/yyyy")
    header = ["Reference", "Deadline", "Born", "Amount", "Paid", "Note"]
    content = workbook(Items=[["Title"], [], header, [(7, "000"), day, day, (1.5, "0.00"), True]])
    text = f"{','.join(header)}\n007,03/04/2027,03/04/2027,1.50,TRUE,\n"
    assert items(content) == items(text, date_order="dmy")


def test_notes_are_passed_over_but_two_tables_need_a_choice():
    notes, table = [["Read this first"]], [["a", "b"], ["x", "y"]]
    assert payloads(workbook(Notes=notes, Data=table)) == [{"a": "x", "b": "y"}]
    two = workbook(March=table, April=[["c", "d"], ["z", "w"]])
    assert "'March', 'April'. Choose one with --sheet" in refusal(two).detail
    assert payloads(two, sheet="april") == [{"c": "z", "d": "w"}]
    assert refusal(two, sheet="May").code == "unknown_sheet"


def test_a_formula_gives_its_saved_result_and_is_refused_without_one():
    content = workbook(Items=[["a", "b"], ["x", 1], ["y", "=B2+1"]])
    assert refusal(content).detail.startswith("Row 3, column 'B': the formula has no saved result")
    assert payloads(edited(content, b"<v />", b"<v>2</v>"))[1] == {"a": "y", "b": "2"}


def test_a_wrong_recorded_size_loses_no_rows():
    content = edited(workbook(Items=[["a"], ["x"], ["y"]]), b'ref="A1:A3"', b'ref="A1"')
    assert payloads(content) == [{"a": "x"}, {"a": "y"}]
