"""What holds on every page: text stays text, the keyboard is enough, and pages stay fresh."""

import asyncio
import copy
import re
import signal

from playwright.async_api import expect

from tests.browser.support import failed_item
from tests.support.api import Api
from tests.support.waiting import until
from workyard.contracts.addresses import path
from workyard.contracts.documents import encode
from workyard.servers import free_port

NAME = "\"'><img src=x class=mine onerror=alert(1)>{{7*7}}%s&amp;#?"
TEXT = f"</textarea></title></script>{NAME}<b class=mine>"


async def test_markup_in_any_name_payload_or_log_line_stays_text(robots, open_tab):
    await robots.put(path("folders", NAME), description=TEXT)
    api = copy.replace(await robots.with_key("admin", user=NAME, description=TEXT), folder=NAME)
    await api.put(path("queues", NAME), description=TEXT, reviewer=NAME)
    await api.put(path("accounts", NAME), os_user=TEXT)
    await api.put(path("machines", NAME), accounts=[NAME], folders=[NAME])
    await api.put(path("calendars", NAME), description=TEXT)
    await api.put(path("processes", NAME), command=["echo", TEXT], arguments={TEXT: TEXT})
    shared = {"process": NAME, "calendar": NAME, "description": TEXT}
    await api.put(path("time-triggers", NAME), cron="0 0 1 1 *", **shared)
    await api.put(path("queue-triggers", NAME), queue=NAME, min_items=99, **shared)
    await api.post(path("time-triggers", NAME, "run"))
    [job] = await api.wait_for_list("/jobs", 1)
    body = encode({"reference": TEXT, "key": TEXT, "payload": {TEXT: TEXT, "list": [TEXT]}})
    item = await failed_item(api, path(NAME)[1:], body.decode(), reason=TEXT)
    await api.post(f"/items/{item}/comments", text=TEXT)
    await api.publish(NAME, b"not JSON", message_id=TEXT)
    for listed in ("/dead-letters", "/alerts", "/audit"):
        await api.wait_for_list(listed, 1)
    tab = await open_tab(api)

    async def check(text=NAME):
        main = tab.page.locator("main")
        typed = await main.locator("input, textarea").evaluate_all("all => all.map(e => e.value)")
        assert any(text in each for each in (await main.text_content(), *typed)), tab.page.url
        assert await tab.page.locator(".mine").count() == 0, tab.page.url

    kinds = ("queues", "time-triggers", "queue-triggers", "processes", "machines", "accounts")
    kinds += ("calendars", "users", "folders")
    lists = ("", "transactions", "reviews", "jobs", "jobs/start", "alerts", "dead-letters", "audit")
    for address in (*kinds, *lists, "keys", f"items/{item}", f"items/{item}/correct"):
        assert (await tab.go(f"/{address}")).ok
        await check()
    for kind in ("time-triggers", "queue-triggers", "calendars"):
        assert (await tab.go(f"/{kind}/show", name=NAME)).ok
        await check()
    for kind in kinds:
        await tab.go(f"/{kind}/edit", name=NAME)
        await check()
        await tab.press("Save")
        await tab.sees(f"“{NAME}”", ".notice.good")
    await tab.go(f"/jobs/{job['id']}")
    await tab.sees(TEXT, ".log")
    await check(TEXT)
    await tab.go("/time-triggers")
    await tab.press("Run now")
    await tab.sees(NAME, "dialog")
    await check()
    await tab.go("/transactions/upload", queue=NAME)
    await tab.upload(f"{NAME}.jsonl", encode({"reference": TEXT, TEXT: TEXT}).decode())
    await tab.sees(TEXT, "#preview")
    await check(TEXT)
    await tab.go("/transactions", reference_prefix=TEXT, queue=NAME)
    await api.post(path("queues", NAME, "items"), reference=f"{TEXT} live")
    await tab.sees(f"{TEXT} live")
    await check(TEXT)
    assert (await tab.go("/queues/edit", name=f"no {NAME}"[:20])).status == 404
    await check(NAME[3:15])


async def test_a_failure_is_retried_with_the_keyboard_alone(yard, open_tab):
    await yard.put("/queues/invoices")
    item = await failed_item(yard, "invoices", '{"reference": "A-1"}')
    tab = await open_tab(yard, signed_in=False)
    keyboard = tab.page.keyboard

    async def reach(name, key):
        described = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
        for _ in range(60):
            await keyboard.press("Tab")
            if await tab.page.evaluate(described) == name:
                return await keyboard.press(key)
        raise AssertionError(f"Tab never reached {name}")

    await tab.go("/")
    await expect(tab.field("Key")).to_be_focused()
    await keyboard.insert_text(yard.key)
    await keyboard.press("Enter")
    await tab.page.wait_for_url("**/?folder=*")
    await reach("Transactions", "Enter")
    await tab.page.wait_for_url("**/transactions?*")
    await reach("Skip to the content", "Enter")
    await reach(f"Select item {item}", "Space")
    await reach("Retry", "Enter")
    await reach("Retry", "Enter")
    await tab.sees("Retried: 1 item.")


async def test_a_refresh_keeps_the_focus_in_its_row_and_times_are_the_viewers(yard, open_tab):
    await yard.put("/queues/invoices")
    first = await yard.post(
        "/queues/invoices/items", reference="A-1", deadline="2031-01-01T00:00:00Z"
    )
    tab = await open_tab(yard, timezone_id="Asia/Kolkata")
    await tab.follow("Transactions")
    link = tab.page.get_by_role("link", name="A-1")
    await link.focus()
    await yard.post("/queues/invoices/items", reference="A-2")
    await expect(tab.rows).to_contain_text(["A-2", "A-1"])
    await expect(link).to_be_focused()
    await tab.go(f"/items/{first['id']}")
    await tab.sees("1 Jan 2031, 05:30:00")


async def test_the_link_from_workyard_up_works_once_and_a_stop_shows(
    deployment, open_tab, tmp_path
):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    environment = deployment.environment()
    arguments = ["up", "--data-dir", str(tmp_path / "data"), "--port", str(port)]
    up = await deployment.run(arguments, environment, url).start()
    printed = await until(lambda: re.search(r"http\S+ticket=(\S+)", up.log_file.read_text()))
    link, ticket = printed.group(0, 1)
    holder = Api(deployment, ticket, "default", url=url)
    assert (await holder.call("GET", "/me")).status == 401

    first, second = await asyncio.gather(*(open_tab(holder, signed_in=False) for _ in range(2)))
    await first.page.goto(link)
    await first.sees("Overview", "h1")
    assert "session" not in await first.page.evaluate("document.cookie")
    await second.page.goto(link)
    await second.sees("This link has been used")

    await up.stop(signal.SIGTERM)
    await expect(first.page.get_by_text("may be out of date")).to_be_visible()
