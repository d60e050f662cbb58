"""What all requests share: templates, static files, cookies and one pool of connections."""

import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from workyard.client.link import new_request_id
from workyard.client.transport import Transport
from workyard.console import wording
from workyard.console.cookies import SignedCookie
from workyard.contracts.values import HOUR, MINUTE, counted

STATIC = Path(__file__).with_name("static")


class Site:
    def __init__(self, api_url: str, secret: bytes) -> None:
        self.session = SignedCookie("session", secret, 12 * HOUR)
        self.notice = SignedCookie("notice", secret, MINUTE)
        # The person at the page should hear of an outage at once, so nothing is repeated.
        self._transport = Transport(api_url, "", patience=0, reply_seconds=300)
        self._templates = Environment(
            loader=PackageLoader("workyard.console"),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: "" if value is None else value,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {
            "label": wording.label,
            "number": wording.number,
            "counted": counted,
            "duration": wording.duration,
            "rough_duration": wording.rough_duration,
            "moment": wording.moment,
            "short_time": wording.short_time,
            "json_text": wording.json_text,
            "fields_of": wording.fields_of,
            "plain_text": wording.plain_text,
        }
        files = b"".join(file.read_bytes() for file in sorted(STATIC.iterdir()))
        # The address changes with the files, so that no browser keeps an old script.
        static = f"/static/{hashlib.sha256(files).hexdigest()[:10]}"
        self._templates.globals |= {"static": static, "new_request_id": new_request_id}

    def transport_for(self, key: str) -> Transport:
        return self._transport.for_key(key)

    def render(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        return HTMLResponse(self._templates.get_template(f"{template}.html").render(values), status)

    async def aclose(self) -> None:
        await self._transport.close()
