import io
import zipfile

import pytest

from tests.files.samples import refusal, workbook
from workyard.contracts.errors import InvalidError
from workyard.files.dates import read_dates

SHEET = "xl/worksheets/sheet1.xml"
END = b"</sheetData>"


def rewritten(old, new, compression=zipfile.ZIP_DEFLATED, declared_size=None):
    result = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(workbook(Days=[["Date"], ["2027-12-25"]])))
    with source, zipfile.ZipFile(result, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
        target.getinfo(SHEET).file_size = declared_size or target.getinfo(SHEET).file_size
    return result


@pytest.mark.parametrize(
    ("old", "new", "options", "reason"),
    [
        (END, b" " * 3_000_000 + END, {}, "unzips to 2.9 MiB"),
        (END, b" " * 3_000_000 + END, {"declared_size": 999}, "damaged"),
        (END, END, {"compression": zipfile.ZIP_BZIP2}, "compresses"),
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', {}, "DOCTYPE"),
        (END, b'<row r="2000000000"><c><v>1</v></c></row>' + END, {}, "By row 1,048,577"),
    ],
    ids=["large", "larger than declared", "bzip2", "entities", "distant row"],
)
def test_a_small_workbook_cannot_grow_without_bound(old, new, options, reason):
    with pytest.raises(InvalidError, match=reason):
        read_dates(rewritten(old, new, **options), "days.xlsx")


def test_rows_of_empty_cells_count_towards_the_bound(monkeypatch):
    monkeypatch.setattr("workyard.files.options._SMALL_WORKBOOK", 50_000)
    wide = rewritten(END, b'<row><c r="XFD1"><v>1</v></c></row>' * 100 + END)
    with pytest.raises(InvalidError, match="holds more than"):
        read_dates(wide, "days.xlsx")


def test_an_item_file_may_unzip_to_a_hundred_times_its_size():
    assert refusal(rewritten(END, b" " * 3_000_000 + END).getvalue()).code == "workbook_too_large"
