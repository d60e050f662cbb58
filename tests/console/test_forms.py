import asyncio
import re
import subprocess

import aiohttp
import pytest

from tests.support.api import unique
from tests.support.deployment import WORKYARD, clean_environment

PAYLOAD = (
    '{"total":12345678901234567.890,"id":1234567890123456789012345678901,"huge":1e400,'
    '"nul":"a\\u0000b","lines":"a\\r\\nb","padded":" x ","":"","deep":{"n":[0.10]},"order":"?"}'
)


def errors_in(reply):
    return dict(re.findall(r'id="([\w.]+)-note" class="error">([^<]*)', reply.text))


async def test_saving_an_untouched_form_changes_nothing(visitor, yard):
    machine = unique("machine")
    arguments = '"arguments": {"rate": 0.12345678901234567890123}'
    definitions = {
        ("machines", machine): f'{{"slots": {{"x": 2}}, "folders": ["{yard.folder}"]}}',
        ("queues", "q"): '{"paused": true, "unique_reference": true, "retry_delay": 5400.25}',
        ("processes", "p"): f'{{"command": ["a b", "c\\nd"], "env": {{"A": "b"}}, {arguments}}}',
        ("time-triggers", "t"): (
            f'{{"process": "p", "cron": "@daily", "enabled": false, "on_misfire": "skip", '
            f'"cron_details": "not in the form", '
            f'"disable_at": "2040-01-01T10:00:01Z", "target": {{"pairs": [{{}}]}}, {arguments}}}'
        ),
        ("queue-triggers", "t"): '{"process": "p", "queue": "q", "max_wait": "90s"}',
    }
    for (kind, name), body in definitions.items():
        before = await yard.call("PUT", f"/{kind}/{name}", body)
        reply = await visitor.resubmit(f"/{kind}/edit", name=name)
        assert reply.status == 303, errors_in(reply)
        after = await yard.call("GET", f"/{kind}/{name}")
        assert after.exact | {"updated_at": 0} == before.exact | {"updated_at": 0}


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": "INVOICES"},
        {"name": "a/b"},
        {"name": " "},
        {"name": "x" * 101},
        {"max_retries": "51", "sla": "soon"},
        {"sla_risk": "1h"},
        {"reviewer": "nobody"},
        {"payload_schema": "{oops"},
        {"output_schema": '{"type": 7}'},
    ],
)
async def test_an_error_appears_beside_its_field(visitor, yard, wrong):
    await yard.put("/queues/invoices", description="Keep me")
    reply = await visitor.post("/queues/edit", {"name": "orders", "description": "Typed"} | wrong)
    assert errors_in(reply).keys() == wrong.keys()
    assert 'value="Typed"' in reply.text
    assert [queue["description"] for queue in await yard.all("/queues")] == ["Keep me"]


@pytest.fixture
async def item(yard):
    await yard.put("/queues/invoices")
    made = await yard.ok("POST", "/queues/invoices/items", f'{{"payload": {PAYLOAD}}}')
    return f"/items/{made['id']}"


@pytest.mark.parametrize("way", [{}, {"json": "1"}])
async def test_correcting_one_field_leaves_the_others_exactly(visitor, yard, item, way):
    form = await visitor.form(f"{item}/correct", **way)
    corrected = {name: text.replace("?", "PO-7") for name, text in form.items()}
    assert (await visitor.post(f"{item}/correct", corrected, **way)).status == 303
    assert PAYLOAD.replace("?", "PO-7") in (await yard.call("GET", item)).text
    shown = (await visitor.get(item)).text
    assert all(number in shown for number in ("12345678901234567.890", "1e400", "0.10"))


@pytest.mark.parametrize("payload", ["null", "false", "[]", "{}", '"text"', '{"a":null,"b":[]}'])
async def test_any_json_value_can_be_shown_and_corrected(visitor, yard, item, payload):
    await yard.ok("PATCH", item, f'{{"payload": {payload}}}')
    assert (await visitor.get(item)).status == 200
    assert (await visitor.resubmit(f"{item}/correct")).status == 303
    assert f'"payload":{payload}' in (await yard.call("GET", item)).text


async def test_a_correction_does_not_overwrite_one_made_meanwhile(visitor, yard, item):
    form = await visitor.form(f"{item}/correct")
    await yard.patch(item, payload={"order": "theirs"})
    assert (await visitor.post(f"{item}/correct", form)).status == 409
    assert (await yard.get(item))["payload"] == {"order": "theirs"}


async def test_a_start_form_sent_twice_starts_one_job(visitor, yard):
    await yard.put("/processes/p", command=["true"])
    await yard.put(f"/machines/{unique('machine')}", folders=[yard.folder])
    form = await visitor.form("/jobs/start", process="p")
    for _ in range(2):
        assert (await visitor.post("/jobs/start", form)).status == 303
    assert len(await yard.all("/jobs")) == 1


async def test_only_changed_settings_are_saved(stranger, tenant):
    await stranger.post("/sign-in", {"key": tenant.key})
    before = await tenant.get("/settings")
    await stranger.resubmit("/settings", {"misfire_grace": "1m"}, folder="default")
    assert await tenant.get("/settings") == before | {"misfire_grace": 60}


async def upload(visitor, content, **fields):
    form = aiohttp.FormData({"queue": "invoices"} | fields)
    form.add_field("file", content.encode(), filename="rows.csv")
    return (await visitor.post("/transactions/upload", form)).text


def offered_id(preview):
    return re.search(r'name="import_id" value="(\w+)"', preview)[1]


async def test_a_file_imported_from_the_command_line_is_not_added_again(visitor, yard, tmp_path):
    await yard.put("/queues/invoices")
    (file := tmp_path / "rows.csv").write_text(rows := "a,b\n1,2\n1,2\n3,4\n")
    environment = clean_environment(url=visitor.url, key=yard.key, folder=yard.folder)
    command = [*WORKYARD, "items", "import", "invoices", file]
    await asyncio.to_thread(subprocess.run, command, env=environment, check=True)
    outcome = await upload(visitor, rows, import_id=offered_id(await upload(visitor, rows)))
    assert "Skipped 3 rows" in outcome
    assert len(await yard.all("/items")) == 3


async def test_only_the_previewed_file_is_added_and_a_refused_row_holds_it_back(visitor, yard):
    await yard.put("/queues/invoices", unique_reference=True)
    rows = "Reference,total\nA-1,1\nA-1,2\nA-2,3\n"
    import_id = offered_id(await upload(visitor, rows))
    assert "Preview" in await upload(visitor, rows + "A-3,4\n", import_id=import_id)
    assert "Row 3:" in await upload(visitor, rows, import_id=import_id)
    assert await yard.all("/items") == []
    assert "Added 2 items" in await upload(visitor, rows, import_id=import_id, skip_bad_rows="yes")


async def test_an_export_has_every_page_and_one_header(visitor, yard):
    await yard.put("/queues/invoices")
    await yard.post("/queues/invoices/items/batch", items=[{}] * 1001)
    assert len((await visitor.get("/transactions/export")).text.splitlines()) == 1002
    assert (
        len((await visitor.get("/transactions/export", format="jsonl")).text.splitlines()) == 1001
    )


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/transactions", {"payload": "no sign"}),
        ("/transactions", {"created_since": "then", "cursor": "x"}),
        ("/transactions/export", {"queue": "missing"}),
        ("/calendars/show", {"name": "BankHoliday", "year": "0001"}),
        ("/calendars/show", {"name": "BankHoliday", "year": "9999"}),
        ("/calendars/show", {}),
        ("/time-triggers/show", {}),
        (f"/items/{10**30}", {}),
    ],
)
async def test_a_bad_address_gets_a_page_that_says_so(visitor, path, query):
    reply = await visitor.get(path, **query)
    assert reply.status in (404, 422)
    assert 'role="alert"' in reply.text
