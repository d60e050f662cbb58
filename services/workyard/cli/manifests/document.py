"""A YAML file as JSON values, and the line on which each was written."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from workyard.contracts import limits
from workyard.contracts.documents import to_python
from workyard.contracts.errors import InvalidError

type Place = tuple[str | int, ...]
type Problem = tuple[Place, str]

# Only what JSON calls a number is one, so that 007 and 17:00 stay as they were typed.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")
_WORDS = frozendict({"true": True, "false": False, "null": None, "~": None, "": None})
TAG = "tag:yaml.org,2002:"
_MOST_VALUES = 1_000_000
_DEEPEST = limits.DOCUMENT_DEPTH + 4
_MOST_PROBLEMS = 20


def is_text(unquoted: str) -> bool:
    return not (unquoted.lower() in _WORDS or _NUMBER.fullmatch(unquoted))


class Document:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._lines: dict[Place, int] = {(): 1}
        self.typed: dict[Place, str] = {}
        """The spelling of each value that was read as a number or a truth value."""
        root = self._compose()
        self.value: Any = root and self._value(root, ())

    def known_part(self, place: Sequence[str | int]) -> Place:
        """The longest start of `place` that is in the file."""
        starts = (tuple(place[:length]) for length in range(len(place), -1, -1))
        return next(start for start in starts if start in self._lines)

    def refusal(self, problems: Iterable[Problem]) -> InvalidError:
        found = {(self._lines[self.known_part(place)], place, text) for place, text in problems}
        lines = [
            f"{self.file}, line {line}: {'.'.join(map(str, place))}{': ' * bool(place)}{text}"
            for line, place, text in sorted(found, key=lambda each: (each[0], each[2]))
        ]
        if len(lines) > _MOST_PROBLEMS:
            lines[_MOST_PROBLEMS:] = [f"And {len(lines) - _MOST_PROBLEMS:,} more."]
        return InvalidError("invalid_manifest", "\n".join(lines))

    def _refusal_at(self, line: int, text: str) -> InvalidError:
        return InvalidError("invalid_manifest", f"{self.file}, line {line + 1}: {text}")

    def _compose(self) -> Node | None:
        try:
            root: Node | None = YAML(typ="safe", pure=True).compose(self.file.read_bytes())
        except OSError as error:
            detail = f"Cannot read {self.file}: {error.strerror}."
            raise InvalidError("unreadable_file", detail) from None
        except ReaderError as error:
            detail = f"{self.file} is not text at position {error.position}. Save it as UTF-8."
            raise InvalidError("invalid_manifest", detail) from None
        except MarkedYAMLError as error:
            raise self._refusal_at(error.problem_mark.line, _syntax_advice(error)) from None
        except RecursionError:
            raise self._refusal_at(0, "It is nested too deeply.") from None
        return root

    def _value(self, node: Node, place: Place) -> Any:
        line = node.start_mark.line
        self._lines.setdefault(place, line + 1)
        # An alias can hold itself, or multiply a few lines into billions of values.
        if len(place) > _DEEPEST or len(self._lines) > _MOST_VALUES:
            limit = f"{_MOST_VALUES:,} values, nested {limits.DOCUMENT_DEPTH} deep"
            raise self._refusal_at(line, f"A manifest holds at most {limit}.")
        if not str(node.tag).startswith(TAG):
            raise self._refusal_at(line, f"The tag {node.tag} is unknown. Put the value in quotes.")
        if isinstance(node, SequenceNode):
            return [self._value(each, (*place, n)) for n, each in enumerate(node.value)]
        if isinstance(node, MappingNode):
            fields = {}
            for name, (key, value) in self._pairs(node).items():
                self._lines[*place, name] = key.start_mark.line + 1
                fields[name] = self._value(value, (*place, name))
            return fields
        return self._scalar(node, place)

    def _scalar(self, node: Node, place: Place) -> Any:
        text: str = node.value
        if node.tag == f"{TAG}str" or is_text(text):
            return text
        value = _WORDS[text.lower()] if text.lower() in _WORDS else to_python(text.encode())
        if value is not None:
            self.typed[place] = text
        return value

    def _pairs(self, node: MappingNode, depth: int = 0) -> dict[str, tuple[Node, Node]]:
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            line = key.start_mark.line
            if not isinstance(key, ScalarNode):
                raise self._refusal_at(line, "A key is plain text. Put the value in quotes.")
            if key.tag == f"{TAG}merge":
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(other, MappingNode) or depth > 4:
                        raise self._refusal_at(line, "<< takes a map, and goes at most 5 deep.")
                    merged = self._pairs(other, depth + 1) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._refusal_at(line, f"{key.value!r} is already on line {first}.")
            else:
                own[key.value] = key, value
        return merged | own


def _syntax_advice(error: MarkedYAMLError) -> str:
    problem = f"{error.context or ''} {error.problem}"
    if "'\\t'" in problem:
        advice = "Indent with spaces, not tabs."
    elif "double-quoted" in problem:
        advice = "Put text with backslashes, such as a Windows path, in single quotes."
    elif "alias" in problem or "cannot start any token" in problem:
        advice = "Put a value that starts with * or @, such as a cron expression, in quotes."
    elif "single document" in problem:
        advice = "A file holds one manifest."
    else:
        advice = "Check the indentation and the space after each colon. Quote text that holds ': '."
    return f"This is not valid YAML: {error.problem}. {advice}"
