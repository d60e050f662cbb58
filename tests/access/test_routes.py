import re

from tests.access.walker import read_table, walk
from tests.access.world import CONNECTION, NAME, PRIVATE, comment_for, openapi

# Admin, Operator, Reviewer, Viewer, Producer, Worker, ruNner; then what an admin of another tenant
# and an admin of another folder get. Another tenant's call on a name is about its own thing.
# Deletions are in an order in which each can succeed.
TABLE = read_table("""
GET    /time-triggers                  AORV    200 403
GET    /time-triggers/{name}           AORV    404 403
PUT    /time-triggers/{name}           AO      200 403
DELETE /time-triggers/{name}           AO      404 403
POST   /time-triggers/{name}/enable    AO      404 403
POST   /time-triggers/{name}/disable   AO      404 403
POST   /time-triggers/{name}/run       AO      404 403
GET    /time-triggers/{name}/fires     AORV    404 403
GET    /time-triggers/{name}/explain   AORV    404 403
GET    /queue-triggers                 AORV    200 403
GET    /queue-triggers/{name}          AORV    404 403
PUT    /queue-triggers/{name}          AO      200 403
DELETE /queue-triggers/{name}          AO      404 403
POST   /queue-triggers/{name}/enable   AO      404 403
POST   /queue-triggers/{name}/disable  AO      404 403
POST   /queue-triggers/{name}/run      AO      404 403
GET    /queue-triggers/{name}/fires    AORV    404 403
GET    /queue-triggers/{name}/explain  AORV    404 403
POST   /cron/preview                   AORV    200 200
GET    /calendars                      AORV    200 200
GET    /calendars/{name}               AORV    404 200
PUT    /calendars/{name}               AO      200 403
DELETE /calendars/{name}               AO      404 403
POST   /calendars/{name}/upload        AO      404 403

GET    /items                          AORV    200 403
GET    /items/{id}                     AORV    404 404
PATCH  /items/{id}                     AOR     404 404
DELETE /items/{id}                     AO      404 404
GET    /items/{id}/history             AORV    404 404
GET    /items/{id}/comments            AORV    404 404
POST   /items/{id}/comments            AOR     404 404
GET    /items/history                  AORV    200 403
GET    /items/comments                 AORV    200 403
GET    /items/comments/{id}            AORV    404 404
PUT    /items/comments/{id}            AOR     404 404
DELETE /items/comments/{id}            AOR     404 404
POST   /items/{id}/result              AOW     404 404
POST   /items/{id}/postpone            AOW     404 404
POST   /items/{id}/progress            AOW     404 404
POST   /items/renew                    AOW     200 200
GET    /reviews                        AORV    200 200
POST   /reviews/assign                 AO      200 200
POST   /reviews/status                 AOR     200 200
GET    /queues                         AORV    200 403
GET    /queue-stats                    AORV    200 403
GET    /queues/{name}                  AORV    404 403
PUT    /queues/{name}                  A       200 403
DELETE /queues/{name}                  A       404 403
POST   /queues/{name}/pause            AO      404 403
POST   /queues/{name}/resume           AO      404 403
GET    /queues/{name}/stats            AORV    404 403
GET    /queues/{name}/items            AORVP   404 403
POST   /queues/{name}/items            AOPW    404 403
POST   /queues/{name}/items/batch      AOPW    404 403
POST   /queues/{name}/items/bulk       AO      404 403
POST   /queues/{name}/claim            AOW     404 403
GET    /dead-letters                   AO      200 403
GET    /dead-letters/{id}/body         AO      404 403
POST   /dead-letters/{id}/replay       AO      404 403
DELETE /dead-letters/{id}              AO      404 403

GET    /jobs                           AORV    200 403
GET    /jobs/{id}                      AORV    404 404
GET    /jobs/{id}/log                  AORV    404 404
POST   /jobs/{id}/log                  AN      404 404
PUT    /jobs/{id}/output               -       403 403
POST   /jobs/{id}/stop                 AO      404 404
POST   /jobs/{id}/kill                 AO      404 404
POST   /jobs/{id}/finish               AN      404 404
POST   /jobs/{id}/restart              AO      404 404
GET    /processes                      AORV    200 403
GET    /processes/{name}               AORV    404 403
PUT    /processes/{name}               A       200 403
DELETE /processes/{name}               A       404 403
POST   /processes/{name}/jobs          AO      404 403
GET    /machines                       AORV    200 200
GET    /machines/{name}                AORV    404 200
PUT    /machines/{name}                A       200 403
DELETE /machines/{name}                A       404 403
GET    /machines/{name}/hosts          AORV    404 200
POST   /machines/{machine}/poll        AN      404 200
GET    /accounts                       AORV    200 200
GET    /accounts/{name}                AORV    404 200
PUT    /accounts/{name}                A       200 403
DELETE /accounts/{name}                A       404 403

GET    /me                             AORVPWN 200 200
GET    /tenants                        -       403 403
PUT    /tenants/{name}                 -       403 403
GET    /folders                        AORV    200 200
GET    /folders/{name}                 AORV    404 403
PUT    /folders/{name}                 A       200 403
DELETE /folders/{name}                 A       404 403
GET    /settings                       AORV    200 200
PUT    /settings                       A       200 403
PATCH  /settings                       A       200 403
GET    /keys                           A       200 403
POST   /keys                           A       201 403
GET    /keys/{id}                      A       404 403
PATCH  /keys/{id}                      A       404 403
DELETE /keys/{id}                      A       404 403
GET    /users                          AORV    200 200
GET    /users/{name}                   AORV    404 200
PUT    /users/{name}                   A       200 403
DELETE /users/{name}                   A       404 403
GET    /alerts                         AORV    200 200
GET    /alerts/{id}                    AORV    404 404
POST   /alerts/{id}/resolve            AO      404 404
GET    /audit                          A       200 200
GET    /webhooks                       A       200 403
GET    /webhooks/{name}                A       404 403
PUT    /webhooks/{name}                A       200 403
DELETE /webhooks/{name}                A       404 403
POST   /webhooks/{name}/test           A       404 403
GET    /webhooks/{name}/deliveries     A       404 403
""")


def bodies(world, receiver_url):
    ids = [world.ids["items"]]
    return {
        "PUT /time-triggers/{name}": {"process": NAME, "cron": "0 0 0 1 1 ? 2099"},
        "PUT /queue-triggers/{name}": {"process": NAME, "queue": NAME, "min_items": 999},
        "POST /cron/preview": {"cron": "@daily"},
        "POST /calendars/{name}/upload": "ExcludedDate\n2030-01-01\n",
        "PATCH /items/{id}": {"payload": 1},
        "POST /items/{id}/comments": {"text": "t"},
        "PUT /items/comments/{id}": {"text": "t"},
        "POST /items/{id}/result": {"status": "successful"},
        "POST /items/{id}/progress": {"progress": "p"},
        "POST /items/renew": {"claims": []},
        "POST /reviews/assign": {"ids": ids, "reviewer": None},
        "POST /reviews/status": {"ids": ids, "status": "in_review"},
        "POST /queues/{name}/items/batch": {"items": []},
        "POST /queues/{name}/items/bulk": {"action": "delete", "ids": []},
        "POST /jobs/{id}/log": {"offset": 0, "text": "t", **CONNECTION},
        "POST /jobs/{id}/finish": {"state": "successful", **CONNECTION},
        "PUT /processes/{name}": {"command": ["true"]},
        "POST /machines/{machine}/poll": {"host": "another", "connection": "another"},
        "POST /keys": {"user": "another", "role": "viewer"},
        "PATCH /keys/{id}": {"expires_at": "2099-01-01T00:00:00Z"},
        "PUT /webhooks/{name}": {"url": receiver_url, "enabled": False},
    }


QUERIES = {
    "/queues/{name}/items": {"key": NAME},
    "/calendars/{name}/upload": {"filename": "d.csv"},
}


async def test_the_table_has_every_route_of_the_api(shared):
    paths = (await openapi(shared))["paths"]
    described = {(m.upper(), p.removeprefix("/api/v1")) for p in paths for m in paths[p]}
    assert described == {(row.method, row.path) for row in TABLE}


async def test_every_caller_gets_the_answer_in_the_table(world, receiver_url):
    valid = bodies(world, receiver_url)

    async def send(api, row):
        path = row.path.replace("{id}", str(world.ids.get(row.path.split("/")[1])))
        if row.path == "/items/comments/{id}":
            path = f"/items/comments/{await comment_for(world, api)}"
        body = valid.get(
            f"{row.method} {row.path}", None if row.method in ("GET", "DELETE") else {}
        )
        query = QUERIES.get(row.path, {}) if row.method == "GET" or "upload" in path else {}
        if "replay" in path and api is world.admin:
            await api.put(f"/queues/{PRIVATE}")
            await api.publish("no such queue", {})
        reply = await api.call(row.method, re.sub("{.*}", NAME, path), body, **query)
        if "replay" in path and api is world.admin:
            world.ids["dead-letters"] = (await api.wait_for_list("/dead-letters", 1))[0]["id"]
        return reply

    wrong = await walk(world, TABLE, send)
    assert not wrong, "\n".join(wrong)


async def test_ids_in_a_body_are_not_found_from_outside(world):
    held = await world.admin.post(f"/queues/{NAME}/items", start=True)
    result = {"id": held["id"], "claim": held["claim"], "status": "successful"}
    for outsider in (world.callers["other tenant"], world.callers["other folder"]):
        outsider.folder = (await outsider.get("/me"))["folders"][0]
        await outsider.put(f"/queues/{NAME}")
        ids = [world.ids["items"]]
        for path, body in {
            "/reviews/assign": {"ids": ids, "reviewer": None},
            "/reviews/status": {"ids": ids, "status": "retried"},
            f"/queues/{NAME}/items/bulk": {"action": "delete", "ids": ids},
            f"/queues/{NAME}/claim": {"limit": 0, "results": [result]},
        }.items():
            [error] = (await outsider.post(path, **body))["errors"]
            assert error["code"] == "item_not_found"
        assert (await outsider.post("/items/renew", claims=[held["claim"]]))["lost"]


async def test_internal_reads_take_no_users_key(shared, yard):
    url = f"{shared.url}/internal/tenancy/directory"
    async with shared.http.get(url, headers={"Authorization": f"Bearer {yard.key}"}) as reply:
        assert reply.status == 403


async def test_the_reference_page_needs_nothing_from_outside(shared):
    async with shared.http.get(f"{shared.url}/docs") as reply:
        page = await reply.text()
    assert all(f"<code>/api/v1{row.path}</code>" in page for row in TABLE)
    targets = set(re.findall(r'(?:href|src)="([^"]*)"', page)) - {"openapi.json"}
    assert targets <= {f"#{name}" for name in re.findall(r'id="([^"]*)"', page)}
