"""W3C trace context, which follows work from one service to the next."""

import os
import re
from collections.abc import Mapping
from typing import Any

lazy from workyard.kit import spans

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_HAS_COLLECTOR = any(
    os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")
)


def new_traceparent() -> str:
    digits = os.urandom(24).hex()
    return f"00-{digits[:32]}-{digits[32:]}-01"


def valid_traceparent(header: object) -> str | None:
    return header if isinstance(header, str) and _TRACEPARENT.fullmatch(header) else None


def trace_id(traceparent: str) -> str:
    return traceparent[3:35]


def record(service: str, event: str, traceparent: str, fields: Mapping[str, Any]) -> None:
    """Send a span for something that has happened, if there is a collector."""
    if _HAS_COLLECTOR:
        spans.record(service, event, traceparent, fields)
