import re

import pytest

from workyard.client import Queue, UnavailableError
from workyard.contracts import limits

GOOD = "name,amount\nAda,007\nBob,1.50\nBob,1.50\n"
FLAWED = "name,priority\nAda,high\nBob,urgent\nCy,low\n"


@pytest.fixture(autouse=True)
async def queue(cli):
    await cli.api.put("/queues/q")


async def names(cli):
    return [item["payload"]["name"] for item in await cli.api.all("/queues/q/items")]


async def test_each_row_becomes_an_item_once_also_when_rows_are_equal(cli):
    await cli.ok(f"items import q {cli.write('a.csv', GOOD)}")
    saved_again = cli.write("b.csv", "amount;name\r\n007;Ada\r\n1.50;Bob\r\n1.50;Bob")
    again = await cli.json(f"items import q {saved_again}")

    assert (again["added"], again["already_there"]) == (0, 3)
    assert await names(cli) == ["Ada", "Bob", "Bob"]


async def test_a_new_import_id_adds_the_same_file_again(cli):
    await cli.ok(f"items import q {cli.write('a.csv', GOOD)}")
    assert "Added 3 items" in await cli.ok("items import q a.csv --import-id tuesday")
    assert "Added 0 items" in await cli.ok("items import q a.csv --import-id tuesday")


async def test_an_interrupted_import_can_be_run_again(cli, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ITEMS", 2)
    add_many = Queue.add_many

    def lose_the_reply(queue, items, **options):
        add_many(queue, items, **options, batch_size=2)
        raise UnavailableError("unreachable", "Cannot reach Workyard.")

    monkeypatch.setattr(Queue, "add_many", lose_the_reply)
    await cli.fails(f"items import q {cli.write('a.csv', GOOD)}")
    monkeypatch.undo()

    assert (await cli.json(f"items import q {cli.folder}/a.csv"))["added"] == 1
    assert await names(cli) == ["Ada", "Bob", "Bob"]


@pytest.mark.parametrize(
    ("on_error", "added"), [("reject_all", []), ("stop", ["Ada"]), ("skip", ["Ada", "Cy"])]
)
async def test_a_bad_row_is_named_and_fails_the_command(cli, on_error, added):
    said = await cli.fails(f"items import q {cli.write('a.csv', FLAWED)} --on-error {on_error}")
    assert "Row 3, column 'priority'" in said
    assert await names(cli) == added


@pytest.mark.parametrize(
    ("choice", "expected"), [(0, ["Ada", "Cy", "Bob"]), (1, ["Ada", "Cy", "Ada", "Bob", "Cy"])]
)
async def test_the_user_says_whether_a_similar_file_is_a_correction(cli, choice, expected):
    await cli.fails(f"items import q {cli.write('a.csv', FLAWED)} --on-error skip")
    cli.write("fixed.csv", FLAWED.replace("urgent", "high"))

    question = await cli.fails("items import q fixed.csv")
    assert await names(cli) == ["Ada", "Cy"]
    await cli.ok(f"items import q fixed.csv {re.findall('--import-id .*', question)[choice]}")
    assert await names(cli) == expected


async def test_a_key_column_needs_no_such_choice(cli):
    await cli.ok(f"items import q {cli.write('a.csv', 'no,name\n1,Ada')} --key-column no")
    cli.write("a.csv", "no,name\n1,Eve\n2,Bob")
    said = await cli.fails("items import q a.csv --key-column no --on-error skip")
    assert "Row 2: Key '1' belongs to item" in said
    assert await names(cli) == ["Ada", "Bob"]


async def test_what_the_queue_refuses_is_reported_by_its_row_in_the_file(cli):
    await cli.api.put("/queues/q", unique_reference=True)
    cli.write("a.csv", "Payments\n\nreference,name\nA,Ada\nA,Bob\n")
    assert "Row 5: Reference 'A' is taken" in await cli.fails("items import q a.csv")
    assert await names(cli) == []


async def test_a_dry_run_previews_checks_the_schema_and_adds_nothing(cli):
    await cli.api.put("/queues/q", payload_schema={"properties": {"name": {"maxLength": 5}}})
    (cli.folder / "a.csv").write_text("Reference;name\nA;Zoë\nB;Bartholomew\n", "utf-16")
    said = await cli.fails("items import q a.csv --dry-run")

    for part in ("utf-16", "column 'Reference'", '{"name":"Zoë"}', "Row 3: The payload does not"):
        assert part in said
    assert await names(cli) == []


async def test_a_producer_can_import_without_being_able_to_look(cli):
    producer = await cli.api.with_key("producer")
    for _ in range(2):
        await cli.ok(f"items import q {cli.write('a.csv', GOOD)}", key=producer.key)
    assert await names(cli) == ["Ada", "Bob", "Bob"]


@pytest.mark.parametrize("file", ["out.csv", "out.jsonl"])
async def test_an_export_keeps_every_digit_and_can_be_imported(cli, file):
    await cli.api.put("/queues/copy")
    await cli.ok("""items add q '{"total":1.50,"big":1e400}' --reference =A""")
    await cli.ok(f"items export q {file}")
    await cli.ok(f"items import copy {file}")

    copied = await cli.api.call("GET", "/queues/copy/items")
    assert '{"total":1.50,"big":1e400}' in copied.text
    assert copied.exact["items"][0]["reference"] == "=A"


async def test_a_refused_export_leaves_the_file_alone(cli):
    await cli.fails(f"items export typo {cli.write('out.csv', 'precious')}")
    assert (cli.folder / "out.csv").read_text() == "precious"
