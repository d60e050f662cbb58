"""W3C trace context, which follows work from one service to the next."""

import os
import re

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def new_traceparent() -> str:
    digits = os.urandom(24).hex()
    return f"00-{digits[:32]}-{digits[32:]}-00"


def valid_traceparent(header: object) -> str | None:
    return header if isinstance(header, str) and _TRACEPARENT.fullmatch(header) else None


def trace_id(traceparent: str) -> str:
    return traceparent[3:35]
