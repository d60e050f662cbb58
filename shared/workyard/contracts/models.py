"""What the pydantic models are built from."""

from collections.abc import Generator, Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Raw
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from workyard.contracts import documents, limits, values
from workyard.contracts.errors import WorkyardError, did_you_mean
from workyard.contracts.zones import zone_named


class Model(BaseModel):
    """Refuses unknown fields, so that a typo never passes silently."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_typo(cls, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - cls.model_fields.keys()):
            name = min(map(str, unknown))[: limits.NAME_CHARACTERS]
            raise ValueError(f"unknown field {name!r}.{did_you_mean(name, cls.model_fields)}")
        return data


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Turn pydantic's errors into sentences that name the field and never quote its value."""
    sentences = []
    for error in list(errors)[:10]:
        place = ".".join(str(part) for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        end = "" if message.endswith("?") else "."
        sentences.append(f"{place}: {message}{end}" if place else f"{message}{end}")
    return " ".join(sentences)


def _document(value: Any, what: str) -> Raw:
    document = value if isinstance(value, Raw) else Raw(documents.encode(value))
    try:
        documents.check_document(document, what)
    except WorkyardError as error:
        raise ValueError(error.detail) from None
    return document


def _arguments(value: Any) -> Raw:
    document = _document(value, "arguments")
    if not bytes(document).startswith(b"{"):
        raise ValueError('arguments are a JSON object, such as {"region": "north"}')
    return document


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("this text cannot hold the NUL character")
    return text


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year must lie between 2 and 9998")
    return time.astimezone(UTC)


Id = Annotated[int, Field(ge=1, lt=2**63)]
Text = Annotated[str, AfterValidator(_without_nul)]
Note = Annotated[str, AfterValidator(values.storable)]
RequestId = Annotated[Text, Field(min_length=1, max_length=limits.KEY_CHARACTERS)]
_NAME_SCHEMA = WithJsonSchema(
    {"type": "string", "minLength": 1, "maxLength": limits.NAME_CHARACTERS}
)
Name = Annotated[str, AfterValidator(values.check_name), _NAME_SCHEMA]
FolderName = Annotated[str, AfterValidator(values.check_folder_name), _NAME_SCHEMA]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
TimeZone = Annotated[str, AfterValidator(lambda name: zone_named(name).key)]
Duration = Annotated[
    float,
    BeforeValidator(values.seconds),
    WithJsonSchema(
        {"type": ["number", "string"], "description": "Seconds, or `90s`, `15m`, `24h`"}
    ),
]
Period = Annotated[Duration, Field(gt=0)]
Arguments = Annotated[
    Raw,
    PlainValidator(_arguments),
    WithJsonSchema({"type": "object"}),
    Field(default_factory=lambda: documents.EMPTY_OBJECT),
]
Output = Annotated[
    Raw,
    PlainValidator(lambda value: _document(value, "output")),
    WithJsonSchema({}),
    Field(default_factory=lambda: documents.NULL),
]


class Defined(Model):
    """What every stored definition has besides its own settings."""

    id: int
    name: str
    created_at: datetime
    updated_at: datetime


class InFolder(Defined):
    folder: str


class Page[T](Model):
    items: list[T]
    next: str | None = Field(None, description="Pass it as `cursor` for the next page")
    total: int | None = Field(None, description="How many match. Present only when asked for")

    def __iter__(self) -> Generator[tuple[str, Any]]:
        """What is written as JSON."""
        return (pair for pair in super().__iter__() if pair != ("total", None))


class ListQuery(BaseModel):
    """What every list takes. Each field that a subclass adds is a filter; its owner applies it."""

    limit: int = Field(100, ge=1, le=limits.PAGE_ITEMS)
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None
    where: Annotated[str, Field(max_length=limits.FILTER_CHARACTERS)] | None = Field(
        None,
        description='A condition as JSON: `{"field": NAME, "op": OPERATOR, "value": VALUE}`, '
        '`{"all": [...]}`, `{"any": [...]}` or `{"not": CONDITION}`',
    )
    sort: str | None = Field(None, description="Such as `name,-id`, where `-` means descending")
    offset: int = Field(0, ge=0, le=10**9, description="How many to skip before the first page")
    total: bool = Field(False, description="Also count all that match")

    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(ListQuery.model_fields), exclude_none=True)


NameFilter = Annotated[Text, AfterValidator(values.name_key)] | None

KEPT_WHEN_OMITTED = frozenset({"paused", "enabled", "dates"})
"""What operators change during an incident. A definition that leaves it out does not undo it."""
