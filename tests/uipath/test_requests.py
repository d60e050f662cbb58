import base64
import json

import pytest
from aiohttp import web

from tests.support.api import unique
from tests.uipath.support import Orchestrator
from workyard.servers import free_port
from workyard.uipath import visit
from workyard.uipath.view import open_view


async def test_every_prefix_and_folder_header_reaches_the_folder(default_tenant):
    yard = await default_tenant.new_folder(unique("Büro/東京"))
    await yard.put("/queues/here")
    path = "/api/FoldersNavigation/GetFoldersForCurrentUser?searchText=東京&take=5"
    [folder] = (await Orchestrator(default_tenant).get(path))["PageItems"]
    assert folder["FullyQualifiedName"] == yard.folder
    encoded = base64.b64encode(yard.folder.encode("utf-16-le")).decode()
    for prefix, headers in {
        "": {"X-UIPATH-OrganizationUnitId": str(folder["Id"])},
        "/a/b": {"X-UIPATH-FolderKey": folder["Key"].upper()},
        "/api/odata/orchestrator_": {"X-UIPATH-FolderPath-Encoded": encoded},
    }.items():
        assert await Orchestrator(yard, prefix, headers).column("QueueDefinitions", "Name") == [
            "here"
        ]
    for headers in (
        {"X-UIPATH-OrganizationUnitId": "0"},
        {"X-UIPATH-FolderPath-Encoded": "?"},
        {"X-UIPATH-FolderPath": "default", "X-UIPATH-FolderKey": folder["Key"]},
    ):
        assert (await Orchestrator(yard, "", headers).refused("GET", "Jobs"))[:2] == (400, 1100)


@pytest.mark.parametrize("path", ["/identity_", "/identity", "/org/identity_"])
async def test_the_token_endpoint_takes_a_key_as_its_secret(shared, yard, path):
    async def ask(secret):
        form = {"grant_type": "client_credentials", "client_id": "any", "client_secret": secret}
        async with shared.http.post(f"{shared.url}{path}/connect/token", data=form) as reply:
            return await reply.json()

    assert (await ask(yard.key))["access_token"] == yard.key
    for wrong in ("", "wrong", "line\nbreak"):
        assert (await ask(wrong))["error"] == "invalid_client"


async def test_what_is_not_served_is_named(uipath):
    assert (await uipath.refused("GET", "Assets"))[:2] == (404, 1002)
    assert "POST /odata/Releases" in (await uipath.refused("POST", "Releases", {}))[2]
    for body in ("{", "[]", '{"itemData": 1}', '{"itemData": {"Name": "a/b"}}'):
        assert (await uipath.refused("POST", "Queues/^AddQueueItem", body))[:2] == (400, 1000)
    assert (await uipath.refused("POST", "Queues/^AddQueueItem", " " * (2**24 + 1)))[0] == 413


@pytest.fixture
async def add_through_lossy_link(shared, uipath, yard):
    """Adds an item through a facade whose next `lost` replies from the API go missing."""
    to_lose = 0

    async def forward(request):
        nonlocal to_lose
        headers, body = {"Authorization": request.headers["Authorization"]}, await request.read()
        url = shared.url + request.raw_path
        async with shared.http.request(request.method, url, data=body, headers=headers) as reply:
            answer = web.Response(status=reply.status, body=await reply.read())
        if request.method == "POST" and (to_lose := to_lose - 1) >= 0:
            return web.Response(status=502)
        return answer

    async def add(lost):
        nonlocal to_lose
        to_lose, sent = lost, []
        headers = {"authorization": f"Bearer {yard.key}", "x-uipath-folderpath": yard.folder}
        scope = {
            "type": "http",
            "method": "POST",
            "path": "/odata/Queues/UiPathODataSvc.AddQueueItem",
        }
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]

        async def receive():
            return {"type": "http.request", "body": b'{"itemData": {"Name": "invoices"}}'}

        async def send(message):
            sent.append(message)

        await facade.handle(scope | facade.matches(scope)[1], receive, send)
        return sent[0]["status"], json.loads(sent[1]["body"])

    runner, port = web.ServerRunner(web.Server(forward)), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    async with open_view(f"http://127.0.0.1:{port}", b"") as [facade]:
        yield add
    await runner.cleanup()


async def test_a_lost_reply_inside_workyard_doubles_nothing(add_through_lossy_link, uipath):
    status, item = await add_through_lossy_link(lost=2)
    assert (status, await uipath.column("QueueItems", "Id")) == (201, [item["Id"]])


async def test_an_unknown_effect_is_not_an_answer_that_clients_repeat(
    add_through_lossy_link, monkeypatch
):
    monkeypatch.setattr(visit, "_ANSWER_WITHIN_SECONDS", 0.5)
    status, error = await add_through_lossy_link(lost=10**6)
    assert status == 500
    assert "may or may not" in error["message"]
