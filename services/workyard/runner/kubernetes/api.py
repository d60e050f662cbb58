"""Calls to the Kubernetes API, within one namespace. Each waits out an outage."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import structlog
from kubernetes_asyncio import client, config

from workyard.contracts.errors import InvalidError
from workyard.runner.execution import JobError

log = structlog.get_logger()

type Object = dict[str, Any]

RETRY_SECONDS = 1
BROKEN_OFF = (aiohttp.ClientError, TimeoutError)
_REPLY = aiohttp.ClientTimeout(total=30)
_STREAM = aiohttp.ClientTimeout(sock_connect=10, sock_read=300)


class RefusedError(JobError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Kubernetes refused: {message}")
        self.status = status


class Api:
    def __init__(self, connection: client.ApiClient, namespace: str) -> None:
        self._connection = connection
        self._namespace = namespace
        self._in_outage = False

    async def call(self, method: str, path: str, body: Object | None = None, **query: Any) -> Any:
        """`path` starts with the kind, as in `pods/NAME`. What does not exist gives None."""
        while True:
            try:
                async with self._request(method, path, body, query, _REPLY) as reply:
                    found = await reply.json()
            except RefusedError as error:
                if error.status == 404 and method != "POST":
                    return None
                if error.status != 429 and error.status < 500:
                    raise
                await self._pause(str(error))
            except BROKEN_OFF as error:
                await self._pause(str(error) or "no reply in time")
            else:
                if self._in_outage:
                    self._in_outage = False
                    log.info("kubernetes.outage_ended")
                return found

    async def create(self, kind: str, body: Object) -> Any:
        try:
            return await self.call("POST", kind, body)
        except RefusedError as error:
            if error.status != 409:
                raise
        # Names are random, so this was our own attempt, whose reply was lost.
        return (
            await self.call("GET", f"{kind}/{body['metadata']['name']}") if kind == "jobs" else {}
        )

    @asynccontextmanager
    async def stream(self, path: str, **query: Any) -> AsyncIterator[aiohttp.StreamReader]:
        async with self._request("GET", path, None, query, _STREAM) as reply:
            yield reply.content

    async def _pause(self, cause: str) -> None:
        if not self._in_outage:
            self._in_outage = True
            log.warning("kubernetes.outage_started", cause=cause)
        await asyncio.sleep(RETRY_SECONDS)

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        body: Object | None,
        query: Object,
        limit: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        group = "apis/batch/v1" if path.startswith("jobs") else "api/v1"
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply: aiohttp.ClientResponse = await self._connection.call_api(
            f"/{group}/namespaces/{self._namespace}/{path}",
            method,
            query_params=list(query.items()),
            header_params={"Content-Type": media_type},
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=limit,
        )
        async with reply:
            if reply.status >= 300:
                text = await reply.text()
                is_status = reply.content_type == "application/json"
                raise RefusedError(reply.status, json.loads(text)["message"] if is_status else text)
            yield reply


@asynccontextmanager
async def connect(kubeconfig: Path | None, namespace: str) -> AsyncIterator[Api]:
    settings = client.Configuration()
    settings.connection_pool_maxsize = 0  # No limit: each job keeps two streams open.
    # Certificates are still verified. Python would also refuse the CAs of older clusters.
    settings.disable_strict_ssl_verification = True
    try:
        if kubeconfig:
            await config.load_kube_config(str(kubeconfig), client_configuration=settings)
        else:
            config.load_incluster_config(settings)
    except config.ConfigException as error:
        detail = f"Cannot find the cluster: {error} Run in a pod, or give a --kubeconfig."
        raise InvalidError("cluster_not_found", detail) from None
    async with client.ApiClient(settings) as connection:
        yield Api(connection, namespace)
