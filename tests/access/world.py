"""A tenant with one of everything, and callers of every kind."""

import copy
from dataclasses import dataclass
from typing import get_args

from tests.items.queue_api import QueueApi
from tests.support.api import Api
from workyard.contracts.directory import Role

NAME = "ours"
"""What everything in the world is called."""
PRIVATE = "PRIVATE-TEXT"
"""In everything that belongs to the world's folder."""
CONNECTION = {"connection": "c"}
ROLES = get_args(Role)


@dataclass
class World:
    admin: Api
    ids: dict[str, int]
    """By the first segment of the path."""
    callers: dict[str, Api]


async def build(deployment, receiver_url):
    admin, stranger = await deployment.tenant(), await deployment.tenant()
    about = {"description": PRIVATE}
    for path, body in {
        "folders": {},
        "users": {},
        "accounts": {},
        "calendars": {},
        "machines": {"slots": {"unattended": 9}},
        "webhooks": {"url": receiver_url, "enabled": False},
        "queues": about,
        "processes": {"command": ["true"], **about},
        "time-triggers": {"process": NAME, "cron": "0 0 0 1 1 ? 2099", **about},
        "queue-triggers": {"process": NAME, "queue": NAME, "min_items": 999, **about},
    }.items():
        await admin.put(f"/{path}/{NAME}", **body)
    item = await QueueApi(admin, NAME).failed_item({"text": PRIVATE}, key=NAME)
    await admin.post("/reviews/assign", ids=[item["id"]], reviewer="admin")
    [job] = (await admin.post(f"/processes/{NAME}/jobs", arguments={"text": PRIVATE}))["items"]
    await admin.post(f"/machines/{NAME}/poll", host="h", wait=20, **CONNECTION)
    await admin.publish(PRIVATE, {})
    [letter] = await admin.wait_for_list("/dead-letters", 1)
    [alert] = await admin.wait_for_list("/alerts", 1, code="items_failed")
    key = await admin.post("/keys", user=NAME, role="viewer")
    ids = {"items": item, "jobs": job, "dead-letters": letter, "alerts": alert, "keys": key}

    await admin.put("/folders/elsewhere")
    callers = {role: await admin.with_key(role) for role in ROLES} | {
        "admin": admin,
        "no key": copy.replace(admin, key=""),
        "other tenant": stranger,
        "other folder": await admin.with_key("admin", folders=["elsewhere"]),
    }
    return World(admin, {path: thing["id"] for path, thing in ids.items()}, callers)


async def comment_for(world, api):
    """A new comment's id. Only its author may change it, so that is the caller if it can be."""
    path, body = f"/items/{world.ids['items']}/comments", {"text": PRIVATE}
    own = await api.call("POST", path, body)
    return (own.json if own.status == 201 else await world.admin.post(path, **body))["id"]


async def openapi(deployment):
    async with deployment.http.get(f"{deployment.url}/openapi.json") as reply:
        assert reply.status == 200
        return await reply.json()
