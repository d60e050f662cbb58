import shutil
import sys
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import async_playwright, expect

from tests.browser.support import Tab
from tests.support.deployment import clean_environment
from tests.support.waiting import SECONDS

expect.set_options(timeout=SECONDS * 1000)


@pytest.fixture(scope="session")
async def browser():
    program = shutil.which("chromium")
    assert program, "The browser tests need `chromium` on PATH."
    async with async_playwright() as playwright:
        # No name resolves, so that the browser can reach nothing but this machine.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
        browser = await playwright.chromium.launch(executable_path=program, args=arguments)
        yield browser
        await browser.close()


@pytest.fixture
async def open_tab(browser):
    """Opens the console in a browser profile of its own, signed in with the caller's key."""
    async with AsyncExitStack() as stack:
        tabs = []

        async def open_tab(api, *, signed_in=True, **options):
            usual = {"viewport": {"width": 1440, "height": 900}, "timezone_id": "Europe/Berlin"}
            context = await browser.new_context(**usual | options)
            stack.push_async_callback(context.close)
            tabs.append(tab := Tab(await context.new_page(), api))
            if signed_in:
                await tab.sign_in()
            return tab

        yield open_tab
        assert [*tab.troubles for tab in tabs] == []


@pytest.fixture
async def robots(tenant, shared):
    """An admin of a new tenant whose machine `local` has a runner."""
    await tenant.put("/machines/local", slots={"unattended": 4})
    key = (await tenant.with_key("runner")).key
    environment = clean_environment(url=shared.url, key=key)
    environment["PATH"] = f"{sys.prefix}/bin:{environment['PATH']}"
    runner = await shared.run(["runner", "--machine", "local"], environment).start()
    await tenant.wait_for_list("/machines/local/hosts", 1)
    yield tenant
    await runner.kill()
