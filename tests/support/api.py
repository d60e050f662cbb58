"""The HTTP API and the broker as a user reaches them, without the Python client."""

import asyncio
import copy
import io
import itertools
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import aio_pika

from tests.support.waiting import SECONDS, until

_numbers = itertools.count(1)


def unique(word):
    return f"{word}-{next(_numbers)}"


@dataclass
class Reply:
    status: int
    headers: Any
    text: str

    @property
    def json(self):
        return json.loads(self.text) if self.text else None

    @property
    def exact(self):
        return json.loads(self.text, parse_float=Decimal)


@dataclass
class Api:
    deployment: Any
    key: str
    tenant: str
    folder: str = "default"
    url: str | None = None
    tenant_id: int | None = None

    async def call(self, method, path, body=None, headers=None, **params):
        """`body` is sent as JSON, unless it is text or bytes already."""
        if self.folder != "default":
            params.setdefault("folder", self.folder)
        authorization = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        data = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        async with self.deployment.http.request(
            method,
            f"{self.url or self.deployment.url}/api/v1{path}",
            # aiohttp warns about a large body unless it is a stream.
            data=data and io.BytesIO(data.encode() if isinstance(data, str) else data),
            params={name: value for name, value in params.items() if value is not None},
            headers=authorization | (headers or {}),
        ) as reply:
            return Reply(reply.status, reply.headers, await reply.text())

    async def ok(self, method, path, body=None, **params):
        reply = await self.call(method, path, body, **params)
        assert reply.status < 300, f"{method} {path}: {reply.text}"
        return reply.json

    async def refused(self, method, path, body=None, **params):
        """Return the problem document."""
        reply = await self.call(method, path, body, **params)
        assert 400 <= reply.status < 500, f"{method} {path}: {reply.status} {reply.text}"
        return reply.json

    async def get(self, path, **params):
        return await self.ok("GET", path, **params)

    async def put(self, path, **fields):
        return await self.ok("PUT", path, fields)

    async def post(self, path, **fields):
        return await self.ok("POST", path, fields)

    async def patch(self, path, **fields):
        return await self.ok("PATCH", path, fields)

    async def delete(self, path, **params):
        return await self.ok("DELETE", path, **params)

    async def all(self, path, **filters):
        """Every page of a list."""
        found, cursor = [], None
        while True:
            page = await self.get(path, limit=1000, cursor=cursor, **filters)
            found += page["items"]
            if not (cursor := page["next"]):
                return found

    async def wait_for(self, path, **fields):
        """Wait until the object has these values, and return it."""
        seen = {}

        async def matches():
            seen.update(await self.get(path))
            return fields.items() <= seen.items()

        try:
            await until(matches)
        except AssertionError as error:
            raise AssertionError(f"{path} never had {fields}: {seen}") from error
        return seen

    async def wait_for_list(self, path, count, **filters):
        """Wait until the list has at least `count` entries, and return it."""

        async def enough():
            found = await self.all(path, **filters)
            return found if len(found) >= count else None

        return await until(enough)

    async def with_key(self, role, *, user=None, **fields):
        made = await self.post("/keys", user=user or unique(role), role=role, **fields)
        return copy.replace(self, key=made["key"])

    async def new_folder(self, name=None):
        name = name or unique("folder")
        await self.put(f"/folders/{name}")
        return copy.replace(self, folder=name)

    def at(self, process):
        """The same caller, talking to one replica directly."""
        return copy.replace(self, url=process.url)

    @asynccontextmanager
    async def channel(self):
        async with await aio_pika.connect(self.deployment.amqp_url) as connection:
            yield await connection.channel()

    async def publish(self, queue, *bodies, **properties):
        """Publish messages as a producer does."""
        async with self.channel() as channel:
            exchange = await channel.get_exchange(f"workyard.items.{self.tenant}")
            for body in bodies:
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                message = aio_pika.Message(data, delivery_mode=2, **properties)
                await exchange.publish(message, f"{self.folder}/{queue}")

    @asynccontextmanager
    async def events(self, *names):
        """Subscribe. Each `await heard()` gives the next such CloudEvent of this folder."""
        async with self.channel() as channel:
            queue = await channel.declare_queue(exclusive=True)
            await queue.bind(f"workyard.events.{self.tenant}", "#")
            arrived = asyncio.Queue()

            async def receive(message):
                event = json.loads(message.body)
                folder = event["subject"].rpartition("/")[0] or self.folder
                if folder == self.folder and event["type"] in (names or [event["type"]]):
                    arrived.put_nowait(event | {"routing_key": message.routing_key})

            await queue.consume(receive, no_ack=True)
            yield lambda: asyncio.wait_for(arrived.get(), SECONDS)
