"""Every page, with the invoice example's data. Set SCREENSHOTS to a folder to keep pictures."""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest
from axe_playwright_python.async_playwright import Axe

from tests.browser.support import Tab
from tests.support.deployment import WORKYARD, clean_environment

EXAMPLES = Path(__file__).parents[2] / "examples"
LOOKS = {
    "desktop-light": (1440, 900, "light"),
    "desktop-dark": (1440, 900, "dark"),
    "phone-light": (390, 844, "light"),
    "phone-dark": (390, 844, "dark"),
}
PLAIN_PAGES = (
    *("", "queues", "transactions", "reviews", "time-triggers", "queue-triggers", "jobs"),
    *("jobs/start", "processes", "machines", "accounts", "calendars", "alerts", "dead-letters"),
    *("audit", "users", "keys", "keys/new", "folders", "settings", "queue-triggers/edit"),
    *("items/999999", "sign-in"),
)


async def run_the_example(api):
    await asyncio.to_thread(
        subprocess.run,
        [*WORKYARD, "apply", "-f", EXAMPLES / "workyard.yaml"],
        env=clean_environment(url=api.deployment.url, key=api.key),
        check=True,
    )
    await api.put("/time-triggers/check-the-inbox", process="load-invoices", cron="0 7 * * 1-5")
    await api.post("/time-triggers/check-the-inbox/run")
    await api.wait_for("/queues/invoices/stats", successful=11, failed=1)
    [failed] = await api.all("/items", status="failed")
    await api.post("/reviews/assign", ids=[failed["id"]], reviewer="admin")
    await api.post(f"/items/{failed['id']}/comments", text="Asked purchasing for the order.")
    await api.put("/accounts/finance-bot", os_user="finance")
    await api.put(
        "/calendars/BankHoliday", dates=["2027-12-24"], holidays="DE", weekdays_off=["sun"]
    )
    await api.publish("invoice", {"reference": "INV-1013"})
    await api.wait_for_list("/dead-letters", 1)
    return failed


async def each_page(tab: Tab, item):
    """Shows each page in turn, and yields a name for it."""
    for path in (*PLAIN_PAGES, f"items/{item['id']}", f"items/{item['id']}/correct"):
        await tab.go(f"/{path}")
        yield path or "overview"
    for path, name in (
        ("queues/edit", "invoices"),
        ("processes/edit", "book-invoices"),
        ("machines/edit", "local"),
        ("calendars/edit", "BankHoliday"),
        ("calendars/show", "BankHoliday"),
        ("time-triggers/show", "check-the-inbox"),
        ("queue-triggers/show", "on-invoices"),
    ):
        assert (await tab.go(f"/{path}", name=name)).ok
        yield path
    await tab.go("/time-triggers/edit", name="check-the-inbox")
    await tab.sees("07:00", "#preview")
    yield "time-triggers/edit"
    await tab.go(f"/jobs/{item['job_id']}")
    await tab.sees("Booked", ".log")
    yield "job"
    await tab.go("/transactions/upload", queue="invoices")
    await tab.upload("invoices.csv", (EXAMPLES / "invoices.csv").read_text())
    await tab.sees("Preview of 12 items")
    yield "upload"
    await tab.go("/transactions", queue="invoices")
    await tab.field(f"Select item {item['id']}").check()
    yield "selection"
    await tab.press("Delete")
    yield "confirmation"


@pytest.mark.timeout(600)
async def test_every_page_is_accessible_and_fits_in_every_look(robots, open_tab):
    item = await run_the_example(robots)
    tab, axe, faults = await open_tab(robots), Axe(), []
    async for name in each_page(tab, item):
        for look, (width, height, scheme) in LOOKS.items():
            await tab.page.set_viewport_size({"width": width, "height": height})
            await tab.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                file = Path(folder, look, f"{name.replace('/', '-')}.png")
                await tab.page.screenshot(path=file)
            if await tab.page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append(f"{name}, {look}: wider than the screen")
            # Between them, these two have both layouts and both sets of colours.
            if look in ("desktop-light", "phone-dark"):
                found = (await axe.run(tab.page)).response["violations"]
                faults += [f"{name}, {look}: {f['id']} in {f['nodes'][0]['html']}" for f in found]
    assert not faults, "\n".join(faults)
