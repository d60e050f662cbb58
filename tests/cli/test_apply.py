import asyncio

import pytest

from workyard.cli.manifests import apply_file
from workyard.client import Client

SMALL = """\
    queues: {invoices: {}}
    processes: {book: {command: [book]}}
    time_triggers: {nightly: {process: book, cron: 0 0 0 29 2 ?}}
    """
EVERYTHING = """\
    folder: Finance/EU
    settings: {time_zone: Europe/Oslo, misfire_grace: 1m}
    calendars:
      Office: {holidays: NO, dates: [2031-12-24], weekdays_off: [sat, sun]}
    accounts:
      robot:
    machines:
      pool: {slots: {unattended: 2}, accounts: [robot], folders: [Finance/EU]}
    webhooks:
      chat: {url: "https://chat.invalid/hook", events: [TriggerFired], enabled: false}
    queues:
      invoices: {max_retries: 3, sla: 4h, payload_schema: {type: object}}
    processes:
      book:
        command: [python, "${MANIFEST_DIR}/book.py", 5]
        cwd: ${MANIFEST_DIR}
        env: {VERSION: 1.10, PASSWORD: {from_host: ERP_PASSWORD}}
        arguments: {rate: 0.12345678901234567890123, code: 007, text: "12", none: null}
    time_triggers:
      nightly: {process: book, cron: 0 2 * * *, calendar: office, target: {machine: pool}}
    queue_triggers:
      on-invoice: {process: book, queue: invoices, disable_at: 2040-01-01T01:00:00+01:00}
    """


async def test_a_manifest_makes_everything_once(own_cli):
    own_cli.write("all.yaml", EVERYTHING)
    assert "9 created, 1 changed" in await own_cli.ok("apply -f all.yaml")
    assert "already matches" in await own_cli.ok("apply -f all.yaml")

    book = (await own_cli.api.call("GET", "/processes/book", folder="Finance/EU")).exact
    assert book["command"] == ["python", f"{own_cli.folder.resolve()}/book.py", "5"]
    assert (book["cwd"], book["env"]["VERSION"]) == (str(own_cli.folder.resolve()), "1.10")
    assert str(book["arguments"]["rate"]) == "0.12345678901234567890123"


async def test_applying_an_export_changes_nothing_and_writes_no_audit_entry(own_cli):
    api = own_cli.api
    own_cli.write("all.yaml", EVERYTHING)
    await own_cli.ok("apply -f all.yaml")
    texts = [
        "007",
        "1e3",
        "null",
        "",
        " a",
        "a: b #c",
        "x\r\ny",
        "\x1b\x85\u2028",
        "é日本",
        "<<",
        "=",
    ]
    arguments = {text: text for text in texts} | {"numbers": [1.0, 1e300, 10**30, -0.0, True]}
    odd = {"command": texts, "arguments": arguments}
    await api.ok("PUT", "/processes/true", odd, folder="Finance/EU")
    since = (await api.put("/users/before"))["created_at"]

    (own_cli.folder / "out.yaml").write_text(await own_cli.ok("export --folder finance/eu"))
    assert "already matches" in await own_cli.ok("apply -f out.yaml --prune")

    await api.put("/users/after")
    await api.wait_for_list("/audit", 1, name="after")
    assert {entry["kind"] for entry in await api.all("/audit", since=since)} == {"user"}


@pytest.mark.parametrize("exported", [False, True])
async def test_apply_undoes_no_pause_disable_or_upload(own_cli, exported):
    api = own_cli.api
    own_cli.write("m.yaml", SMALL + "calendars: {BankHoliday: {}}")
    await own_cli.ok("apply -f m.yaml")
    if exported:
        own_cli.write("m.yaml", await own_cli.ok("export"))
    await own_cli.ok("queues pause invoices")
    await own_cli.ok("triggers disable nightly")
    await own_cli.ok(f"calendars upload BankHoliday {own_cli.write('d.csv', '2031-05-01')}")
    await api.put("/queues/invoices", max_retries=9)

    assert "max_retries: 9 -> 1" in await own_cli.ok("apply -f m.yaml")

    assert (await api.get("/queues/invoices"))["paused"]
    assert not (await api.get("/time-triggers/nightly"))["enabled"]
    assert (await api.get("/calendars/BankHoliday"))["dates"] == ["2031-05-01"]


async def test_a_change_of_the_tenants_zone_moves_no_trigger_at_the_next_apply(own_cli):
    await own_cli.ok(f"apply -f {own_cli.write('m.yaml', SMALL)}")
    await own_cli.api.patch("/settings", time_zone="Asia/Tokyo")
    assert "already matches" in await own_cli.ok("apply -f m.yaml")


async def test_every_name_is_checked_before_anything_changes(cli):
    text = """\
        queues:
          invoices: {reviewer: nobody}
        processes: {book: {command: [book]}}
        queue_triggers:
          on-invoice:
            process: bok
            queue: invoices
            calendar: BankHoliday
            time_zone: Asia/Tokyo
            target: {machine: nowhere}
        time_triggers:
          once: {process: book, cron: 0 0 0 1 1 ? 2001}
        """
    said = await cli.fails(f"apply -f {cli.write('m.yaml', text)}")

    assert "line 2: queues.invoices.reviewer: There is no user 'nobody'" in said
    assert "line 6: queue_triggers.on-invoice.process: There is no process 'bok'. Did you" in said
    assert "line 8: queue_triggers.on-invoice.calendar: This calendar uses UTC" in said
    assert "line 10: queue_triggers.on-invoice.target.machine" in said
    assert "line 12: time_triggers.once.cron: All of its times have passed" in said
    assert await cli.api.all("/queues") == []


async def test_a_dry_run_shows_the_differences_but_no_variable_and_changes_nothing(cli):
    await cli.api.put("/processes/book", command=["book"], env={"A": "old"}, arguments={"on": 1})
    text = "processes: {book: {command: [book], env: {A: new}, arguments: {on: true}}}"
    report = await cli.json(f"apply --dry-run -f {cli.write('m.yaml', text)}")

    assert report["steps"][0]["differences"] == {"env.A": "changed", "arguments.on": "1 -> true"}
    assert (await cli.api.get("/processes/book"))["env"] == {"A": "old"}


async def test_prune_keeps_queues_with_items_and_other_folders(cli):
    other = await cli.api.new_folder()
    await other.put("/queues/invoices")
    await cli.ok(f"apply -f {cli.write('m.yaml', SMALL)}")
    await cli.api.put("/queues/busy")
    await cli.api.post("/queues/busy/items")

    said = await cli.ok(f"apply --prune -f {cli.write('m.yaml', 'queues: {kept: }')}")

    assert "queue busy stays" in said
    assert [queue["name"] for queue in await cli.api.all("/queues")] == ["busy", "kept"]
    assert await cli.api.all("/processes") == await cli.api.all("/time-triggers") == []
    assert await other.get("/queues/invoices")


async def test_prune_deletes_a_renamed_trigger_before_it_makes_the_new_one(cli):
    await cli.ok(f"apply -f {cli.write('m.yaml', SMALL)}")
    said = await cli.ok(f"apply --prune -f {cli.write('m.yaml', SMALL.replace('nightly', 'new'))}")
    assert said.splitlines()[:2] == ["- time trigger nightly", "+ time trigger new"]


@pytest.mark.parametrize(
    "move", ["calendars: {BankHoliday: {time_zone: Japan}}", "settings: {time_zone: Japan}"]
)
async def test_a_dry_run_refuses_to_move_a_calendar_that_is_in_use(own_cli, move):
    await own_cli.ok(
        f"apply -f {own_cli.write('m.yaml', SMALL.replace('?', '?, calendar: BankHoliday'))}"
    )
    moved = SMALL.replace("?", "?, calendar: BankHoliday, time_zone: Japan") + move
    said = await own_cli.fails(f"apply --dry-run -f {own_cli.write('m.yaml', moved)}")
    assert "while the time trigger 'nightly' in folder 'default' uses it" in said

    await own_cli.ok(f"apply --prune -f {own_cli.write('m.yaml', moved.replace('nightly', 'new'))}")


async def test_a_dry_run_refuses_a_target_without_slots_for_the_process(cli):
    text = SMALL.replace("?", "?, target: {machine: scan}") + "machines: {scan: {slots: {ocr: 1}}}"
    said = await cli.fails(f"apply --dry-run -f {cli.write('m.yaml', text)}")
    assert "nightly.target.machine: This machine has no unattended slots" in said


async def test_prune_refuses_to_delete_what_the_manifest_needs(cli):
    await cli.ok(f"apply -f {cli.write('m.yaml', SMALL)}")
    cli.write("m.yaml", SMALL.splitlines()[2])
    assert "no process 'book' in the manifest" in await cli.fails("apply --prune -f m.yaml")


async def test_a_key_that_may_make_only_some_changes_makes_none(own_cli):
    operator = await own_cli.api.with_key("operator")
    own_cli.write("m.yaml", "calendars: {new: }\nqueues: {new: }")
    assert "role admin" in await own_cli.fails("apply -f m.yaml", key=operator.key)
    assert "role admin" in await own_cli.fails("export", key=operator.key)
    await own_cli.api.refused("GET", "/calendars/new")


async def test_only_a_manifest_can_ask_for_a_new_folder(cli):
    assert "no folder" in await cli.fails(f"apply -f {cli.write('m.yaml', SMALL)} --folder typo")
    assert "line 1" in await cli.fails(f"apply -f {cli.write('m.yaml', 'folder: a')} --folder b")


async def test_a_changed_webhook_secret_is_saved_and_never_shown(own_cli):
    for letter, expected in (
        ("A", "1 created"),
        ("A", "already matches"),
        ("B", "secret: changed"),
    ):
        hook = f"{{url: 'https://chat.invalid/', enabled: false, secret: whsec_{letter * 32}}}"
        said = await own_cli.ok(
            f"apply -f {own_cli.write('m.yaml', f'webhooks: {{chat: {hook}}}')}"
        )
        assert expected in said
        assert "whsec" not in said


async def test_a_program_can_apply_a_file(cli):
    def apply():
        with Client(cli.api.deployment.url, cli.api.key, folder=cli.api.folder) as client:
            apply_file(client, cli.folder / cli.write("m.yaml", SMALL))

    await asyncio.to_thread(apply)
    assert await cli.api.get("/time-triggers/nightly")
