import csv
import io
from datetime import UTC, datetime

import pytest
from msgspec import Raw, structs

from tests.files.samples import items, payloads
from workyard.contracts.documents import digest, encode, to_python
from workyard.contracts.items import Failure, Item
from workyard.files.exports import export_csv, export_json_lines

NOW = datetime(2027, 4, 3, 9, 30, 0, 123456, tzinfo=UTC)
FORMULAS = ["=1+1", "+1", "-1", "@a", "\tx", "\rx"]
REFERENCES = [*FORMULAS, "'=x", "'", " a ", 'a;=b,"c"\r\n', "007", "é", None]
PAYLOADS = [b'{\n "n": 12345678901234567.89, "big": 1e400}', b"-5", b'"=x"', b"null", b"[]"]


def item(reference="A-1", payload=b"{}"):
    return Item(
        id=1,
        queue="invoices",
        folder="default",
        status="failed",
        payload=Raw(payload),
        key=reference,
        reference=reference,
        priority="low",
        defer_until=None,
        deadline=NOW,
        created_at=NOW,
        retry_of=None,
        retry_number=0,
        chain=[1],
        final_status="failed",
        output=Raw(b"null"),
        claim="secret-token",
        progress=reference,
        error=Failure("business", "no such customer"),
    )


def essentials(item):
    fields = (item.reference, item.key, item.priority, item.deadline, item.defer_until)
    return digest(item.payload), *fields


@pytest.mark.parametrize(
    ("export", "name"), [(export_csv, "a.csv"), (export_json_lines, "a.jsonl")]
)
@pytest.mark.parametrize("form", [lambda i: i, structs.asdict], ids=["struct", "dict"])
def test_an_export_can_be_imported_again(export, name, form):
    originals = [item(reference, payload) for reference in REFERENCES for payload in PAYLOADS]
    content = b"".join(export(map(form, originals)))
    assert list(map(essentials, items(content, name))) == list(map(essentials, originals))
    assert b"secret-token" not in content


def test_no_cell_starts_like_a_formula():
    content = b"".join(export_csv(item(formula, b"-5") for formula in FORMULAS))
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [row["reference"] for row in rows] == [f"'{formula}" for formula in FORMULAS]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple(FORMULAS))]


def test_pages_of_parsed_items_join_into_one_file():
    page = [to_python(encode(item(payload=b'{"n":1}')))]
    content = b"".join([*export_csv(page), *export_csv(page, header=False)])
    assert payloads(content) == [{"n": 1}, {"n": 1}]


def test_a_column_added_to_an_export_joins_the_payload():
    content = 'id,status,payload,Checked by\n1,new,"{""n"":1}",Ann\n'
    assert payloads(content) == [{"n": 1, "Checked by": "Ann"}]
