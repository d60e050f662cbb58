"""Whole tasks, as operators and reviewers do them."""

import csv
import sys
from pathlib import Path

from playwright.async_api import expect

from tests.browser.support import failed_item

INVOICES = "Reference,total\nA-1,10\nA-2,007\nA-3,30\n"
WAITS_FOR_A_FILE = """
import os, sys, time
print("waiting", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
print("went on", flush=True)
time.sleep(600)
"""


async def test_a_time_trigger_made_in_the_console_runs_its_job(robots, open_tab):
    await robots.put("/processes/greet", command=["echo", "good morning"])
    tab = await open_tab(robots)
    await tab.follow("Triggers")
    await tab.sees("Define the process first")
    await tab.follow("New time trigger")
    await tab.fill({"Name": "mornings", "Cron expression": "0 0 25 * * ?"})
    await tab.choose(Process="greet")
    await tab.press("Save")
    await expect(tab.field("Cron expression")).to_have_attribute("aria-invalid", "true")
    await tab.sees("25", "#cron-note")

    await tab.fill({"Cron expression": "0 30 7 ? * MON", "Time zone": "Asia/Tokyo"})
    await tab.sees("Monday", "#preview")
    await expect(tab.page.locator("#preview li")).to_contain_text(["07:30:00 JST"] * 5)
    await tab.fill({"Cron expression": "* * * * * ?"})
    await tab.press("Save")
    await tab.sees("Launched", "#fires")
    await tab.press("Disable")
    await tab.sees("Disabled", "h1")
    await tab.follow("See its jobs")
    await tab.row("Successful").last.get_by_role("link").click()
    await tab.sees("good morning", ".log")


async def test_a_queue_trigger_explains_itself_and_can_be_run_now(robots, open_tab):
    await robots.put("/queues/invoices")
    await robots.put("/processes/book", command=["true"])
    tab = await open_tab(robots)
    await tab.go("/queue-triggers/edit")
    await tab.fill({"Name": "busy", "Items for the first job": "5", "Most jobs at once": "3"})
    await tab.choose(Process="book", Queue="invoices")
    await tab.press("Save")
    await tab.sees("required", "#items_per_job-note")
    await tab.fill({"Items for each further job": "10"})
    await tab.press("Save")
    await tab.sees("Jobs wanted")
    await robots.post("/queues/invoices/items/batch", items=[{}, {}])
    await expect(tab.page.locator(".figures dd").first).to_have_text("2")
    await tab.press("Run now", confirm=True)
    await tab.sees("Launched", "#fires")
    assert len(await robots.all("/jobs", trigger="busy")) == 1


async def test_a_file_is_previewed_and_its_rows_are_added_only_once(yard, open_tab):
    await yard.put("/queues/invoices")
    tab = await open_tab(yard)
    await tab.go("/transactions", queue="invoices")
    await tab.follow("Upload a file")
    await tab.upload("march.csv", INVOICES)
    await expect(tab.row("A-2")).to_contain_text("007")
    assert await yard.all("/items") == []
    await tab.press("Add 3 items")
    await tab.sees("Added 3 items.")

    await tab.upload("march again.csv", INVOICES)
    await tab.press("Add 3 items")
    await tab.sees("Added 0 items. Skipped 3 rows")

    await tab.upload("longer.csv", INVOICES + "A-4,40\nA-5,50,stray\n")
    await tab.sees("1 row cannot be read")
    await tab.press("Add only new and changed rows")
    await tab.sees("Added 1 item. Skipped 3 rows")
    await tab.follow("See the transactions")
    await expect(tab.rows).to_contain_text(["A-4", "A-3", "A-2", "A-1"])
    assert len(await yard.all("/items")) == 4


async def test_a_reviewer_sees_only_their_items_and_corrects_and_retries_one(yard, open_tab):
    await yard.put("/queues/invoices")
    payload = '{"order":"","total":12345678901234567.890,"id":123456789012345678901234567890}'
    for name in ("A-1", "A-2", "A-3"):
        await failed_item(yard, "invoices", f'{{"reference": "{name}", "payload": {payload}}}')
    kim = await open_tab(await yard.with_key("reviewer", user="kim"))
    operator = await open_tab(await yard.with_key("operator"))
    await operator.follow("Transactions")
    await operator.choose(Status="Failed")
    await operator.press("Filter")
    await operator.page.wait_for_url("**/*status=failed*")
    for name in ("A-1", "A-3"):
        await operator.row(name).get_by_role("checkbox").check()
    await operator.field("Reviewer to assign").select_option("kim")
    await operator.press("Assign")
    await operator.sees("Assigned to kim: 2 items.")

    await kim.follow("Review requests")
    await expect(kim.rows).to_have_count(2)
    await expect(kim.rows).to_contain_text(["A-1", "A-3"])
    await kim.follow("A-1")
    await kim.sees("12345678901234567.890")
    await kim.press("Mark in review")
    await kim.sees("In review", "h1")
    await kim.fill({"Your comment": "Purchasing sent the order."})
    await kim.press("Add comment")
    await kim.sees("Purchasing sent the order.", "#comments")
    await kim.follow("Correct")
    await kim.fill(order="PO-7")
    await kim.press("Save and retry")
    await kim.sees("Retried", "h1")
    await kim.sees("Corrected by kim")
    await kim.follow("Attempt 2")
    await kim.sees("New", "h1")
    [retry] = await yard.all("/items", status="new")
    reply = await yard.call("GET", f"/items/{retry['id']}")
    assert payload.replace('""', '"PO-7"') in reply.text

    await kim.follow("Review requests")
    await expect(kim.rows).to_have_count(1)
    await kim.field("Select all on this page").check()
    await kim.press("Verify", confirm=True)
    await kim.sees("Nothing awaits your review")


async def test_a_job_says_why_it_waits_and_its_log_is_followed_live(robots, open_tab, tmp_path):
    signal = tmp_path / "go"
    command = [sys.executable, "-c", WAITS_FOR_A_FILE, str(signal)]
    await robots.put("/processes/slow", command=command, runtime="special")
    await robots.put("/machines/spare", slots={"special": 1})
    tab = await open_tab(robots)
    await tab.follow("Processes")
    await tab.follow("Start")
    await tab.press("Start")
    await tab.sees("Pending", "h1")
    [job] = await robots.all("/jobs")
    await tab.sees(job["reason"], "#reason")

    await robots.put("/machines/local", slots={"special": 1})
    await tab.sees("Running", "h1")
    await expect(tab.page.locator(".log")).to_have_text("waiting")
    signal.touch()
    await expect(tab.page.locator(".log")).to_have_text("waiting went on")
    await tab.press("Kill", confirm=True)
    await tab.sees("Stopped", "h1")
    await tab.press("Restart", confirm=True)
    await tab.sees("Restart of")
    await tab.sees("went on", ".log")
    await tab.press("Stop")
    await tab.sees("Stopped", "h1")


async def test_all_matching_items_are_exported_and_deleted_across_pages(yard, open_tab):
    await yard.put("/queues/invoices")
    items = [{"reference": f"{kind}-{n}"} for kind in ("old", "new") for n in range(60)]
    await yard.post("/queues/invoices/items/batch", items=items)
    tab = await open_tab(yard)
    await tab.go("/transactions", queue="invoices", reference_prefix="old")
    await tab.follow("Next page")
    await expect(tab.rows).to_have_count(10)
    async with tab.page.expect_download() as download:
        await tab.follow("Export CSV")
    lines = Path(await (await download.value).path()).read_text("utf-8-sig").splitlines()
    assert [row["reference"] for row in csv.DictReader(lines)] == [f"old-{n}" for n in range(60)]

    await tab.field("Select all on this page").check()
    await tab.field("All that match, on every page").check()
    await tab.press("Delete")
    await tab.sees("Delete all matching items?", "dialog")
    await tab.press("Cancel")
    assert (await yard.get("/queues/invoices/stats"))["deleted"] == 0
    await tab.press("Delete", tab.page.locator("#bulk"), confirm=True)
    await tab.sees("Deleted: 60 items.")
    assert {item["reference"][:3] for item in await yard.all("/items", status="new")} == {"new"}


async def test_a_calendar_takes_clicks_arrow_keys_and_a_file(tenant, open_tab):
    await tenant.put("/calendars/Office", dates=["2031-03-03"], holidays="FR", time_zone="UTC")
    tab = await open_tab(tenant)
    await tab.go("/calendars/show", name="Office", year=2031)
    await expect(tab.page.locator(".off [value='2031-07-14']")).to_have_count(1)
    await expect(tab.page.locator(".off [value='2031-07-15']")).to_have_count(0)
    await tab.field("Monday 3 March").uncheck()
    for key in ("ArrowDown", "ArrowRight", "Space"):
        await tab.page.keyboard.press(key)
    await tenant.ok("POST", "/calendars/Office/upload", "2031-05-05")
    await tab.press("Save dates")
    await tab.sees("Added 1 date and removed 1.")
    await tab.upload("days.csv", "ExcludedDate\n2031-12-24\n")
    await tab.press("Upload")
    await expect(tab.field("Wednesday 24 December")).to_be_checked()
    calendar = await tenant.get("/calendars/Office")
    assert calendar["dates"] == ["2031-03-11", "2031-05-05", "2031-12-24"]
    assert calendar["holidays"] == "FR"


async def test_a_dead_letter_is_replayed_once_its_queue_exists(tenant, open_tab):
    await tenant.publish("orders", {"reference": "O-1"})
    tab = await open_tab(tenant)
    await tab.follow("Dead letters")
    await tab.press("Replay")
    await expect(tab.page.get_by_role("alert")).to_contain_text("orders")
    await tab.follow("Queues")
    await tab.follow("New queue")
    await tab.fill(Name="orders")
    await tab.press("Save")
    await tab.sees("Saved queue")
    await tab.follow("Dead letters")
    await tab.press("Replay")
    await tab.sees("No dead letters")
    assert [item["reference"] for item in await tenant.all("/items")] == ["O-1"]


async def test_a_key_made_in_the_console_signs_in_until_it_is_revoked(tenant, open_tab):
    admin = await open_tab(tenant)
    await admin.go("/keys/new")
    await admin.fill(User="lee")
    await admin.choose(Role="Viewer")
    await admin.press("Create")
    lee = await open_tab(tenant, signed_in=False)
    await lee.go("/jobs")
    await lee.fill(Key=await admin.page.locator(".secret").inner_text())
    await lee.press("Sign in")
    await lee.sees("No job has run here yet")
    await admin.follow("Done")
    await admin.press("Revoke", admin.row("lee"), confirm=True)
    await lee.sees("Sign in to Workyard")
