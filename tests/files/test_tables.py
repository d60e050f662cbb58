from datetime import UTC, datetime

import pytest
from msgspec import Raw

from tests.files.samples import items, opened, outcomes, payloads, refusal
from workyard.contracts.items import NewItem

CLEAN = "Reference,Priority,Deadline,Name,Account\nA-1,High,2027-04-13,Zoé,007\nA-2,1,,Müller,42\n"
CLEAN_ITEMS = [
    NewItem(
        Raw('{"Name":"Zoé","Account":"007"}'.encode()),
        reference="A-1",
        priority="high",
        deadline=datetime(2027, 4, 13, tzinfo=UTC),
    ),
    NewItem(Raw('{"Name":"Müller","Account":"42"}'.encode()), reference="A-2", priority="low"),
]
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Invoices, April\n" + CLEAN.replace(",", ";"),
    "details": "Report,Open invoices\nReference,R-9\n\n" + CLEAN,
    "excel hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "letter case": CLEAN.replace("Reference,Priority", "REFERENCE ,priority").replace("Hi", "HI"),
    "margin": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "joined": CLEAN.replace("A-2", CLEAN.splitlines()[0] + "\nA-2"),
    "markdown": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_items(form):
    assert items(SAVED[form]) == CLEAN_ITEMS


@pytest.mark.parametrize("text", ["007", "1,50", "1" * 30, "1e5", " a ", "'=x", "TRUE", "£", "✅"])
def test_text_stays_as_typed(text):
    assert payloads(f"id;value\n1;{text}\n") == [{"id": "1", "value": text}]


def test_an_accent_far_down_a_windows_file_is_read():
    content = "note,name\n" + f"{'x' * 999},Ann\n" * 100 + "last,Zoé Müller\n"
    assert payloads(content.encode("cp1252"))[-1]["name"] == "Zoé Müller"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("header", ["a", "ab", "abc"])
def test_a_long_file_in_another_script_is_read(encoding, header):
    text = "東京" * 40_000
    assert payloads(f"{header}\n{text}\n".encode(encoding)) == [{header: text}]


def test_another_code_page_must_be_named():
    content = ("Name,City\n" + "Иванов,Москва\n").encode("cp1251")
    assert "--encoding" in refusal(content).detail
    assert payloads(content, encoding="cp1251") == [{"Name": "Иванов", "City": "Москва"}]


def test_rows_are_numbered_as_in_a_spreadsheet_and_fail_alone():
    content = 'sep=,\nTitle\n\nPriority,Note\nHigh,"two\nlines"\n\nurgent,x\nLow,y\n'
    assert outcomes(content) == {4: None, 6: "invalid_priority", 7: None}
    assert dict(opened(content))[6].detail.startswith("Row 6, column 'Priority': 'urgent' is not")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nx,1,50\ny,2\n", {2: "cell_without_column", 3: None}),
        ("a,b,c\nx,1,50,\ny,2,\n", {2: "cell_without_column", 3: None}),
        ("a,b\nx,y,z\n1,2\n", {2: "cell_without_column", 3: None}),
        ("a,b\nx,1\nTotal,1\n", {2: None, 3: "totals_row"}),
        ("a,b\nTotal,1\nx,1\n", {2: None, 3: None}),
        ("a,b\n,kg\nx,1\ny,2\n", {2: "units_row", 3: None, 4: None}),
        ("Order,Shipping\n\nA,Priority\nB,Standard\n", {3: None, 4: None}),
        (f"Reference\n{'x' * 257}\na\0\n", {2: "value_too_long", 3: "invalid_character"}),
        (f"a\n{'x' * 2**20}\nb\n", {2: "payload_too_large", 3: None}),
        ("Reference,payload\nA,{\nB,[1]\n", {2: "invalid_json", 3: None}),
        ("Reference\n", {}),
    ],
    ids=range(11),
)
def test_rows_that_are_not_items_are_reported(content, expected):
    assert outcomes(content) == expected


@pytest.mark.parametrize(
    ("content", "options", "code"),
    [
        ("", {}, "empty_file"),
        (",,\n", {}, "empty_file"),
        ('a,b\n1,"open\n2,x\n', {}, "broken_quotes"),
        ("a,a\n1,2\n", {}, "duplicate_column"),
        ("Priority,priority\n1,2\n", {}, "ambiguous_column"),
        ("1001,20.5\n1002,7\n", {}, "missing_header"),
        (CLEAN, {"key_column": "Acount"}, "unknown_column"),
        (CLEAN, {"encoding": "klingon"}, "unknown_encoding"),
        (CLEAN, {"separator": ";;"}, "invalid_separator"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "wrong_encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "unsupported_format"),
        ("<html><table>", {}, "unsupported_format"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "unsupported_format"),
        (b"PK\x03\x04 cut short", {}, "unreadable_workbook"),
    ],
)
def test_unreadable_files_are_refused_by_cause(content, options, code):
    assert refusal(content, **options).code == code


def test_options_name_columns_and_turn_usual_ones_off():
    [item] = items(
        "Invoice,Priority,Start\nA-1,urgent,2027-01-02\n",
        reference_column="invoice",
        key_column="Invoice",
        priority_column="",
        defer_column="start",
    )
    start = datetime(2027, 1, 2, tzinfo=UTC)
    assert item == NewItem(Raw(b'{"Priority":"urgent"}'), "A-1", key="A-1", defer_until=start)


def test_key_and_payload_are_ordinary_words_in_a_users_table():
    assert payloads("Key,Payload,Truck\nk,1200,T\n") == [
        {"Key": "k", "Payload": "1200", "Truck": "T"}
    ]


def test_a_column_without_a_name_is_called_by_its_letter():
    assert payloads(",name\n0,Ann\n") == [{"Column A": "0", "name": "Ann"}]


def test_a_uipath_export_gives_its_specific_data():
    content = (
        "Id,Status,Reference,Retry No.,Deadline,Deadline (absolute),Specific Data\n"
        '7,Failed,A-1,0,in 2 days,2027-04-13 09:30,"{""DynamicProperties"":{""n"":1.10}}"\n'
    )
    deadline = datetime(2027, 4, 13, 9, 30, tzinfo=UTC)
    assert items(content) == [NewItem(Raw(b'{"n":1.10}'), "A-1", deadline=deadline)]
    layout = opened(content).layout
    assert layout.recognised == {
        "reference": "Reference",
        "deadline": "Deadline (absolute)",
        "payload": "Specific Data",
    }
    assert layout.ignored == ["Id", "Status", "Retry No.", "Deadline"]


def test_a_file_is_read_as_it_is_iterated_and_can_be_read_again():
    file = opened("note\n" + f"{'x' * 999}\n" * 500)
    assert file.fraction_read == 0
    fractions = [file.fraction_read for _ in file]
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < 0.5
    assert file.fraction_read == 1
    assert len(list(file)) == 500
