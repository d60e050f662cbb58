"""Finding, reviewing and changing items, and their history."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from workyard.contracts import limits
from workyard.contracts.items import ErrorType, Priority, ReviewStatus, Status
from workyard.contracts.models import Id, ListQuery, Model, Name, Output, Text, Time

_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Ids = Annotated[list[Id], Field(max_length=limits.BATCH_ITEMS)]


class ItemFilter(BaseModel):
    status: Annotated[list[Status], _ONE_OR_MORE] = []
    reference: Text | None = None
    reference_prefix: Text | None = None
    key: Text | None = None
    key_prefix: Text | None = None
    priority: Priority | None = None
    error_type: ErrorType | None = None
    review_status: Annotated[list[ReviewStatus], _ONE_OR_MORE] = []
    reviewer: Name | None = None
    job_id: Id | None = None
    created_since: Time | None = None
    created_until: Time | None = None
    payload: Annotated[list[Annotated[Text, Field(pattern="^[^=]+=")]], _ONE_OR_MORE] = Field(
        [], max_length=10, description="`FIELD=VALUE`, with dots for nested fields"
    )


class ItemQuery(ItemFilter, ListQuery):
    order: Literal["oldest", "newest"] = "oldest"


class BulkFilter(ItemFilter, Model):
    all: bool = Field(False, description="Needed to mean every item")

    @model_validator(mode="after")
    def _narrows(self) -> Self:
        # A variable that happens to be empty must not widen a deletion.
        given = self.model_fields_set - {"all"}
        if empty := sorted(name for name in given if not getattr(self, name)):
            raise ValueError(f"{empty[0]} is empty: give it a value, or leave it out")
        if not (given or self.all):
            raise ValueError('a filter without conditions needs "all": true')
        return self


class BulkAction(Model):
    action: Literal["retry", "delete", "set_priority"]
    ids: Ids | None = None
    filter: BulkFilter | None = None
    priority: Priority | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("give either ids or a filter")
        if (self.action == "set_priority") != (self.priority is not None):
            raise ValueError("priority goes with the action set_priority, which needs it")
        return self


class Refusal(Model):
    id: int
    code: str
    detail: str


class Refusals(Model):
    errors: list[Refusal]


class BulkReply(Refusals):
    changed: int
    refused: int = Field(description="`errors` has the first 1,000")


class ReviewerChoice(Model):
    ids: Ids
    reviewer: Name | None = Field(description="Null removes the reviewer")


class Verdict(Model):
    ids: Ids
    status: Literal["in_review", "verified", "retried"]


class HistoryEntry(Model):
    id: int
    item_id: int
    time: datetime
    user: str
    action: str
    from_status: Status | None
    to_status: Status
    details: Output


class NewComment(Model):
    text: Text = Field(min_length=1, max_length=limits.NOTE_CHARACTERS)


class Comment(NewComment):
    id: int
    item_id: int
    user: str
    created_at: datetime
