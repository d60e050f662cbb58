"""One attempt to deliver one event to one webhook."""

import errno
import socket
from datetime import UTC, datetime
from typing import Any

import aiohttp
from msgspec import Raw
from standardwebhooks import Webhook as Signature

from workyard.activity import destinations
from workyard.contracts.documents import encode, to_python
from workyard.contracts.events import CloudEvent
from workyard.contracts.webhooks import Attempt, WebhookSettings
from workyard.kit.config import Config

_TEXT_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\N{ZERO WIDTH SPACE}"}
)
_FIELDS_IN_TEXT = ("outcome", "state", "reason", "code")


def body_for(event: CloudEvent[Raw], webhook: WebhookSettings) -> bytes:
    if webhook.format == "cloudevents":
        return encode(event)
    data = to_python(event.data)
    facts = [str(data[field]) for field in _FIELDS_IN_TEXT if data.get(field)]
    facts += [f"{len(data['items'])} item(s)"] if "items" in data else []
    text = f"{event.type} {event.subject}: {', '.join(facts)}".removesuffix(": ")
    if "message" in data:
        text = f"Workyard {data['severity']}, {event.subject}: {data['message']}"
    # A queue's name must not become a link or a mention of everyone.
    return encode({"text": text.translate(_TEXT_ESCAPES)})


def open_session(config: Config) -> aiohttp.ClientSession:
    def checked_socket(info: Any) -> socket.socket:
        # Checked here, after the lookup: a name can change its address at any time.
        family, kind, protocol, _, (address, *_) = info
        if not destinations.may_reach(address, config.webhook_allowed_networks):
            raise OSError(errno.EACCES, destinations.refusal(address))
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=checked_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=config.webhook_timeout),
        headers={"Content-Type": "application/json", "User-Agent": "Workyard"},
    )


async def post(
    session: aiohttp.ClientSession, url: str, secret: str, event_id: str, body: bytes
) -> Attempt:
    """No error quotes the URL, whose path is often a secret."""
    now = datetime.now(UTC)
    headers = {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signature(secret).sign(event_id, now, body.decode()),
    }
    try:
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as reply:
            status = reply.status
    except TimeoutError:
        return Attempt(status=None, error="The receiver did not answer in time.")
    except (aiohttp.ClientError, ValueError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        return Attempt(status=None, error=f"The receiver cannot be reached: {cause}")
    if 200 <= status < 300:
        return Attempt(status=status, error=None)
    note = " Redirects are not followed." if 300 <= status < 400 else ""
    return Attempt(status=status, error=f"The receiver answered {status}.{note}")
