from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tests.support.api import Api

APPLICATION = {"status": "failed", "error": {"type": "application", "reason": "timeout"}}
BUSINESS = {"status": "failed", "error": {"type": "business", "reason": "no such order"}}


def from_now(**period):
    return (datetime.now(UTC) + timedelta(**period)).isoformat().replace("+00:00", "Z")


@dataclass
class QueueApi:
    api: Api
    name: str

    @property
    def path(self):
        return f"/queues/{self.name}"

    def by(self, api):
        return QueueApi(api, self.name)

    async def add(self, payload=None, **fields):
        return await self.api.post(f"{self.path}/items", payload=payload or {}, **fields)

    async def add_many(self, items, **fields):
        return await self.api.post(f"{self.path}/items/batch", items=list(items), **fields)

    async def claim(self, limit=1, **fields):
        return (await self.api.post(f"{self.path}/claim", limit=limit, **fields))["items"]

    async def finish(self, item, status="successful", **fields):
        path = f"/items/{item['id']}/result"
        return await self.api.post(path, claim=item["claim"], status=status, **fields)

    async def failed_item(self, payload=None, **fields):
        return await self.finish(await self.add(payload, start=True, **fields), **BUSINESS)

    async def items(self, **filters):
        return await self.api.all(f"{self.path}/items", **filters)

    async def stats(self, *names):
        stats = await self.api.get(f"{self.path}/stats")
        return tuple(stats[name] for name in names) if names else stats

    async def moves(self, item):
        history = await self.api.all(f"/items/{item['id']}/history")
        return [(entry["action"], entry["from_status"], entry["to_status"]) for entry in history]
