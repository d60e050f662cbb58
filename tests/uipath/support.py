"""UiPath's API as a script reaches it."""

import io
import json
from dataclasses import dataclass, field

from tests.support.api import Api, Reply

YEARLY = "0 0 0 1 1 ? 2099"


@dataclass
class Orchestrator:
    api: Api
    prefix: str = "/org/tenant/orchestrator_"
    headers: dict | None = field(default=None)

    async def call(self, method, path, body=None, **options):
        """`~` and `^` stand for UiPath's namespaces, and `top=1` for `$top=1`."""
        path = path.replace("~", "UiPath.Server.Configuration.OData.").replace(
            "^", "UiPathODataSvc."
        )
        path = path if path.startswith("/") else f"/odata/{path}"
        headers = {"X-UIPATH-FolderPath": self.api.folder} if self.headers is None else self.headers
        if self.api.key:
            headers = {"Authorization": f"Bearer {self.api.key}"} | headers
        data = body if body is None or isinstance(body, str) else json.dumps(body)
        async with self.api.deployment.http.request(
            method,
            f"{self.api.deployment.url}{self.prefix}{path}",
            data=data and io.BytesIO(data.encode()),
            params={f"${name}": value for name, value in options.items()},
            headers=headers,
        ) as reply:
            return Reply(reply.status, reply.headers, await reply.text())

    async def ok(self, method, path, body=None, **options):
        reply = await self.call(method, path, body, **options)
        assert reply.status < 300, f"{method} {path}: {reply.text}"
        return reply.json

    async def refused(self, method, path, body=None, **options):
        """Return the status, the error code and the message."""
        reply = await self.call(method, path, body, **options)
        assert reply.json.keys() == {"message", "errorCode", "traceId"}, reply.text
        return reply.status, reply.json["errorCode"], reply.json["message"]

    async def get(self, path, **options):
        return await self.ok("GET", path, **options)

    async def post(self, path, **fields):
        return await self.ok("POST", path, fields)

    async def column(self, path, name, **options):
        return [row[name] for row in (await self.get(path, **options))["value"]]

    async def add(self, **fields):
        return await self.post("Queues/^AddQueueItem", itemData={"Name": "invoices"} | fields)

    async def start(self, **fields):
        return await self.post(
            "Queues/^StartTransaction", transactionData={"Name": "invoices"} | fields
        )

    async def report(self, item, **result):
        path = f"Queues({item['Id']})/^SetTransactionResult"
        return await self.call("POST", path, {"transactionResult": result})

    async def failed_item(self, kind="BusinessException", **fields):
        item = await self.start(SpecificContent={}, **fields)
        await self.report(
            item, IsSuccessful=False, ProcessingException={"Type": kind, "Reason": "no"}
        )
        return await self.get(f"QueueItems({item['Id']})")
