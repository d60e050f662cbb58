"""The kinds of definition in a manifest."""

from typing import Any, NamedTuple, get_args

from workyard.contracts.documents import encode, to_python
from workyard.contracts.manifest import Manifest
from workyard.contracts.models import Model

type Fields = dict[str, Any]


class Section(NamedTuple):
    key: str
    kind: str
    in_folder: bool = False
    for_operators: bool = False
    kept: str | None = None
    """The field that keeps its value when a definition omits it."""

    @property
    def collection(self) -> str:
        return self.key.replace("_", "-")

    @property
    def spec(self) -> type[Model]:
        spec: type[Model] = get_args(Manifest.model_fields[self.key].annotation)[1]
        return spec


SECTIONS = (
    Section("calendars", "calendar", for_operators=True, kept="dates"),
    Section("accounts", "account"),
    Section("machines", "machine"),
    Section("webhooks", "webhook", kept="enabled"),
    Section("queues", "queue", in_folder=True, kept="paused"),
    Section("processes", "process", in_folder=True),
    Section("time_triggers", "time trigger", in_folder=True, for_operators=True, kept="enabled"),
    Section("queue_triggers", "queue trigger", in_folder=True, for_operators=True, kept="enabled"),
)
"""Each comes after those that it can name."""

TRIGGERS = tuple(section for section in SECTIONS if section.key.endswith("_triggers"))


def as_sent(value: Any) -> Any:
    """A model, or part of one, in the form in which the API answers."""
    return to_python(encode(value))


def defaults(spec: type[Model]) -> Fields:
    return {
        name: as_sent(field.get_default(call_default_factory=True))
        for name, field in spec.model_fields.items()
        if not field.is_required()
    }
