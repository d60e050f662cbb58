"""One-time sign-in links, for `workyard up`.

A link holds only a random ticket. Its key stays in the memory of the process that made the link,
which is the process that the link points at.
"""

import secrets
import time

from workyard.contracts.errors import UnauthorizedError
from workyard.contracts.values import HOUR

_tickets: dict[str, tuple[str, float]] = {}


def issue(url: str, key: str) -> str:
    ticket = secrets.token_urlsafe(24)
    _tickets[ticket] = key, time.time() + HOUR
    return f"{url}/sign-in?ticket={ticket}"


def redeem(ticket: str) -> str:
    key, expires = _tickets.pop(ticket, ("", 0))
    if expires < time.time():
        detail = "This link has been used, or is over an hour old. Sign in with a key."
        raise UnauthorizedError("link_used", detail)
    return key
