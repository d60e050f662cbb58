"""One OpenAPI document from the parts that the services describe."""

import asyncio
from collections.abc import Iterable
from typing import Any

from workyard.contracts.addresses import PATHS
from workyard.contracts.documents import decode
from workyard.kit.peers import Peers

_INTRODUCTION = (
    "Send a key as `Authorization: Bearer KEY`. Times are RFC 3339, and a duration is seconds or "
    "text such as `90s`, `15m` or `24h`. Unknown fields are refused. An error is an RFC 9457 "
    "problem document with a stable `code`."
)


async def whole_api(peers: Peers) -> dict[str, Any]:
    parts = await asyncio.gather(*(peers.read(service, "/openapi.json") for service in PATHS))
    return _merge(decode(part, dict[str, Any]) for part in parts)


def _merge(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    first, *others = parts
    for part in others:
        first["paths"] |= part["paths"]
        known = first["components"]["schemas"]
        for name, schema in part["components"]["schemas"].items():
            if known.setdefault(name, schema) != schema:
                raise ValueError(f"Two services describe {name} differently.")
    first["info"]["description"] = _INTRODUCTION
    first["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    first["security"] = [{"key": []}]
    return first
