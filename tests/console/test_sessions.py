import asyncio
import copy
import re

import pytest
from starlette.routing import Route

from workyard.console.view import open_view


async def test_every_page_but_signing_in_and_out_needs_a_session(stranger):
    async with open_view(stranger.url, bytes(32)) as routes:
        pages = [r for r in routes if isinstance(r, Route) and not r.path.startswith("/sign-")]
    assert len(pages) > 50
    for page in pages:
        method = "POST" if "POST" in page.methods else "GET"
        reply = await stranger.call(method, page.path.replace("{id:int}", "1"))
        assert reply.headers["Location"].startswith("/sign-in?"), page.path


async def test_the_cookie_is_hidden_from_scripts_and_other_sites(stranger, yard):
    over_tls = {"Origin": "https://workyard.example", "Sec-Fetch-Site": "same-origin"}
    reply = await stranger.call("POST", "/sign-in", {"key": yard.key}, over_tls)
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(reply.headers["Set-Cookie"].split("; "))


async def test_signing_out_ends_the_session(visitor):
    reply = await visitor.get("/")
    assert reply.status == 200
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    await visitor.post("/sign-out")
    assert (await visitor.get("/")).status == 303


async def test_bad_keys_and_the_keys_of_programs_do_not_sign_in(stranger, yard):
    worker = await yard.with_key("worker")
    for key, status in ((worker.key, 403), (yard.key[:-9], 401), ("é\r\nx: y", 401), ("", 401)):
        reply = await stranger.post("/sign-in", {"key": key})
        assert (reply.status, reply.headers.get("Set-Cookie")) == (status, None)
        assert 'aria-invalid="true"' in reply.text


@pytest.mark.parametrize(
    "to", ["https://elsewhere.example/", "//elsewhere.example", "/\\elsewhere.example", "/\t/x"]
)
async def test_signing_in_never_leads_out_of_the_console(stranger, yard, to):
    reply = await stranger.post("/sign-in", {"key": yard.key, "to": to})
    assert re.fullmatch(r"/([a-z].*)?", reply.headers["Location"])


@pytest.mark.parametrize(
    "headers",
    [{}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}],
)
async def test_a_form_from_elsewhere_changes_nothing(visitor, yard, headers):
    await yard.put("/queues/invoices")
    assert (
        await visitor.call("POST", "/queues/pause", None, headers, name="invoices")
    ).status == 403
    assert (await visitor.call("POST", "/sign-in", {"key": yard.key}, headers)).status == 403
    assert not (await yard.get("/queues/invoices"))["paused"]


async def test_the_console_has_only_the_rights_of_the_signed_in_key(stranger, yard):
    await yard.put("/queues/invoices")
    viewer = await yard.with_key("viewer", folders=[yard.folder])
    await stranger.post("/sign-in", {"key": viewer.key})
    await stranger.post("/queues/pause", name="invoices")
    assert 'role="alert"' in (await stranger.get("/queues")).text
    assert not (await yard.get("/queues/invoices"))["paused"]
    assert (await stranger.get("/")).status == 200
    assert (await stranger.get("/audit")).status == 403
    assert (await stranger.get("/queues", folder="default")).status == 403


@pytest.mark.parametrize(("path", "status"), [("/sign-in", 413), ("/transactions/upload", 303)])
async def test_a_stranger_is_answered_before_a_large_form_is_read(shared, path, status):
    reader, writer = await asyncio.open_connection("127.0.0.1", shared.ports["gateway"])
    headers = "Host: here\r\nOrigin: http://here\r\nContent-Length: 50000000"
    writer.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    answer = await reader.readline()
    writer.close()
    assert int(answer.split()[1]) == status


async def test_a_session_works_on_another_replica(visitor, shared):
    replica = await shared.serve("gateway")
    try:
        assert (await copy.replace(visitor, url=replica.url).get("/queues")).status == 200
    finally:
        await replica.stop()


async def test_an_unknown_path_is_not_found(visitor):
    assert (await visitor.get("/no-such-page")).status == 404
