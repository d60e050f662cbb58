"""Messages that could not be accepted."""

from datetime import datetime

from workyard.contracts.models import Model


class DeadLetter(Model):
    id: int
    created_at: datetime
    routing_key: str
    message_id: str | None
    code: str
    reason: str
    size: int
