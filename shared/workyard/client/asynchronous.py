"""The client for asyncio. `Client` runs this one on a background thread."""

import os
from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal, Self

from msgspec import Raw

from workyard.client import environment
from workyard.client.current_job import CurrentJob, current_job
from workyard.client.handlers import with_instants
from workyard.client.link import Link, item_from, new_request_id
from workyard.client.queues import AsyncQueue
from workyard.client.transport import Transport
from workyard.contracts.addresses import path
from workyard.contracts.documents import decode, decode_fields, to_python
from workyard.contracts.items import Item, ItemError
lazy from workyard.contracts.jobs import Job, JobLog

_LONG_POLL = 20


class AsyncClient:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        folder: str | None = None,
        patience: float = 60,
    ) -> None:
        """What is left out comes from `WORKYARD_URL`, `WORKYARD_KEY` and `WORKYARD_FOLDER`.

        A call waits out an outage for `patience` seconds. `work` waits for as long as it takes.
        """
        transport = Transport(
            url or environment.required("URL"),
            key or environment.required("KEY", url),
            patience=patience,
            traceparent=os.environ.get("TRACEPARENT"),
        )
        self.link = Link(transport, folder or os.environ.get("WORKYARD_FOLDER"))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.link.transport.close()

    @property
    def job(self) -> CurrentJob:
        """The job that this program is running as."""
        return current_job()

    def queue(self, name: str | None = None) -> AsyncQueue:
        """Without a name: the queue whose trigger started this job."""
        return AsyncQueue(self.link, name or environment.required("QUEUE"))

    async def request(self, /, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """Any call of the HTTP API. Only GET and PUT are repeated after an outage."""
        patience = None if method in ("GET", "PUT") else 0
        reply = await self.link.call(method, path, body, patience=patience, **params)
        return to_python(reply) if reply else None

    async def entries(self, /, path: str, **filters: Any) -> AsyncIterator[Any]:
        """Every entry of one of the API's lists, such as `/alerts`."""
        async for entry in self.link.entries(path, **filters):
            yield to_python(entry)

    async def get_item(self, id: int) -> Item[Any]:
        return item_from(await self.link.call("GET", path("items", id)))

    async def change_item(self, /, id: int, **fields: Any) -> Item[Any]:
        """Set `payload`, `priority`, `defer_until` or `deadline`."""
        return item_from(await self.link.call("PATCH", path("items", id), with_instants(fields)))

    async def delete_item(self, id: int) -> Item[Any]:
        return item_from(await self.link.call("DELETE", path("items", id)))

    async def history(self, id: int) -> list[dict[str, Any]]:
        return [entry async for entry in self.entries(path("items", id, "history"))]

    async def comment(self, id: int, text: str) -> None:
        await self.request("POST", path("items", id, "comments"), {"text": text})

    async def reviews(self, /, **filters: Any) -> AsyncIterator[Item[Any]]:
        """The items that are assigned to this key's user."""
        async for entry in self.link.entries("/reviews", **filters):
            yield item_from(entry)

    async def assign(self, ids: Sequence[int], reviewer: str | None) -> list[ItemError]:
        """Return the refusals. Each item stands or fails alone."""
        return await self._review("assign", {"ids": ids, "reviewer": reviewer})

    async def review(
        self, ids: Sequence[int], status: Literal["in_review", "verified", "retried"]
    ) -> list[ItemError]:
        """Return the refusals. Each item stands or fails alone."""
        return await self._review("status", {"ids": ids, "status": status})

    async def _review(self, action: str, body: Any) -> list[ItemError]:
        reply = await self.link.call("POST", path("reviews", action), body)
        return decode(reply, dict[str, list[ItemError]])["errors"]

    async def start_jobs(self, /, process: str, count: int = 1, **options: Any) -> list[Job]:
        """The options are those of the API, such as `arguments`, `target` and `priority`."""
        body = {"count": count, "request_id": new_request_id(), **options}
        reply = await self.link.call("POST", path("processes", process, "jobs"), body)
        return [_job(job) for job in decode(decode(reply, dict[str, Raw])["items"], list[Raw])]

    async def start_job(self, /, process: str, arguments: Any = None, **options: Any) -> Job:
        return (await self.start_jobs(process, arguments=arguments or {}, **options))[0]

    async def get_job(self, id: int) -> Job:
        return _job(await self.link.call("GET", path("jobs", id)))

    async def wait_for_job(self, job: Job | int) -> Job:
        """Return the job when it has ended, in whatever state."""
        address = path("jobs", job if isinstance(job, int) else job.id)
        while True:
            job = _job(await self.link.call("GET", address, wait=_LONG_POLL, hold_open=_LONG_POLL))
            if job.ended_at:
                return job

    async def stop_job(self, id: int, *, kill: bool = False) -> Job:
        return _job(await self.link.call("POST", path("jobs", id, "kill" if kill else "stop")))

    async def job_log(self, id: int, *, follow: bool = False) -> AsyncIterator[str]:
        """The job's output, in pieces. With `follow`, until the job ends."""
        offset, wait = 0, _LONG_POLL if follow else 0
        while True:
            address = path("jobs", id, "log")
            reply = await self.link.call("GET", address, offset=offset, wait=wait, hold_open=wait)
            log = JobLog.model_validate_json(reply)
            if log.text:
                yield log.text
            if log.complete or not (follow or log.text):
                return
            offset = log.next


def _job(reply: bytes | Raw) -> Job:
    fields = decode_fields(bytes(reply))
    job = Job.model_validate({name: fields[name] for name in fields.keys() & Job.model_fields})
    return job.model_copy(
        update={name: to_python(fields[name]) for name in ("arguments", "output")}
    )
