"""Webhooks and their deliveries."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from workyard.contracts.activity import Severity
from workyard.contracts.errors import did_you_mean
from workyard.contracts.events import PUBLIC
from workyard.contracts.jobs import Folders
from workyard.contracts.models import Defined, ListQuery, Model, Text

EVENT_NAMES = tuple(event.__name__ for event in PUBLIC)


def _event_name(name: str) -> str:
    if name not in EVENT_NAMES:
        hint = did_you_mean(name, EVENT_NAMES) or f" There are: {', '.join(EVENT_NAMES)}."
        raise ValueError(f"there is no event {name[:100]!r}.{hint}")
    return name


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a whole URL, such as https://example.com/hook")
    return url


EventName = Annotated[
    str, AfterValidator(_event_name), Field(json_schema_extra={"enum": [*EVENT_NAMES]})
]


class WebhookSettings(Model):
    description: Text = ""
    url: Annotated[Text, Field(max_length=2000), AfterValidator(_web_address)]
    events: list[EventName] = Field([*EVENT_NAMES], min_length=1)
    folders: Folders = None
    min_severity: Severity = Field("info", description="For `AlertRaised`")
    format: Literal["cloudevents", "text"] = Field(
        "cloudevents", description='`text` posts `{"text": "..."}`, as chat tools expect'
    )
    enabled: bool | None = Field(None, description="Left out, it keeps its value")


class WebhookSpec(WebhookSettings):
    secret: (
        Annotated[
            str, Field(pattern=r"^whsec_([A-Za-z0-9+/]{4}){7,30}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}$")
        ]
        | None
    ) = Field(None, description="`whsec_` and base64. Left out, it keeps its value, or is made")


class Webhook(WebhookSettings, Defined):
    enabled: bool


class SavedWebhook(Webhook):
    secret: str | None = Field(description="Shown only when it was made just now")


class Attempt(Model):
    status: int | None = Field(description="The receiver's HTTP status, if it answered")
    error: str | None = Field(description="Null: delivered")


class WebhookDelivery(Model):
    id: int
    event_id: str
    event: str
    state: Literal["pending", "delivered"]
    attempts: int
    created_at: datetime
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    status: int | None = Field(description="Of the last attempt")
    error: str | None


class DeliveryQuery(ListQuery):
    state: Literal["pending", "delivered"] | None = None
