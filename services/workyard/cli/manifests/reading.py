"""Reading a manifest, with every check that needs no server."""

import re
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from workyard.cli.manifests.document import Document, Problem
from workyard.cli.manifests.sections import SECTIONS
from workyard.contracts.errors import InvalidError
from workyard.contracts.manifest import Manifest
from workyard.contracts.models import explain
from workyard.contracts.values import name_key
lazy from workyard.item_state.schemas import Schema
lazy from workyard.trigger_scheduler import cron
lazy from workyard.triggers.working_time import check_holidays

OWN_FOLDER = "${MANIFEST_DIR}"

_UNKNOWN_FIELD = re.compile("unknown field '([^']*)'")
_EXPECTED = frozendict(
    missing="This is required.",
    list_type="This must be a list, such as [first, second].",
    dict_type="This must be a map, with lines such as `name: value`.",
    model_type="This must be a map, with lines such as `name: value`.",
    string_type="This must be text. Give it a value in quotes, or remove it.",
)


class Source(NamedTuple):
    manifest: Manifest
    document: Document


def read(file: Path) -> Source:
    document = Document(file)
    if not document.value or not isinstance(document.value, dict):
        raise document.refusal(
            [((), "A manifest has sections such as `queues:`, and this has none.")]
        )
    _fill_blanks(document.value)
    manifest = _validate(document)
    if problems := [*_names_used_twice(manifest), *_refused_by_services(manifest)]:
        raise document.refusal(problems)
    folder = str(file.absolute().parent.resolve())
    for process in manifest.processes.values():
        process.command = [part.replace(OWN_FOLDER, folder) for part in process.command]
        process.cwd = process.cwd and process.cwd.replace(OWN_FOLDER, folder)
    return Source(manifest, document)


def _fill_blanks(sections: dict[str, Any]) -> None:
    """A section or a name with nothing after its colon is an empty one."""
    for key in sections.keys() & {section.key for section in SECTIONS}:
        named = {} if sections[key] is None else sections[key]
        if isinstance(named, dict):
            sections[key] = {name: {} if spec is None else spec for name, spec in named.items()}


def _validate(document: Document) -> Manifest:
    try:
        return Manifest.model_validate(document.value)
    except ValidationError as refusal:
        errors = refusal.errors()
    # Where text is wanted, `8080` and `1.10` are that text.
    places = {document.known_part(each["loc"]) for each in errors if each["type"] == "string_type"}
    if not (mendable := places & document.typed.keys()):
        raise document.refusal(_problem(document, error) for error in errors)
    for place in mendable:
        reduce(getitem, place[:-1], document.value)[place[-1]] = document.typed.pop(place)
    return _validate(document)


def _problem(document: Document, error: Mapping[str, Any]) -> Problem:
    text = _EXPECTED.get(error["type"]) or explain([{**error, "loc": ()}])
    place = document.known_part(error["loc"])
    if unknown := _UNKNOWN_FIELD.match(text):
        place = (*place, unknown[1])
    elif error["type"] == "missing":
        place = (*place, error["loc"][-1])
    return place, text[0].upper() + text[1:]


def _names_used_twice(manifest: Manifest) -> Iterator[Problem]:
    for section in SECTIONS:
        seen: dict[str, str] = {}
        for name in getattr(manifest, section.key):
            if (first := seen.setdefault(name_key(name), name)) != name:
                yield (section.key, name), f"This is the same name as {first!r}: case is ignored."


def _refused_by_services(manifest: Manifest) -> Iterator[Problem]:
    for name, trigger in manifest.time_triggers.items():
        try:
            cron.parse(trigger.cron)
        except cron.CronError as error:
            yield ("time_triggers", name, "cron"), str(error)
    for name, calendar in manifest.calendars.items():
        try:
            if calendar.holidays is not None:
                check_holidays(calendar.holidays)
        except InvalidError as error:
            yield ("calendars", name, "holidays"), error.detail
    for name, queue in manifest.queues.items():
        for field in ("payload_schema", "output_schema"):
            try:
                if schema := getattr(queue, field):
                    Schema(schema, "This")
            except InvalidError as error:
                yield ("queues", name, field), error.detail
