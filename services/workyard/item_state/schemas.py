"""A queue's JSON Schemas."""

from typing import Any

import jsonschema_rs
from msgspec import Raw

from workyard.contracts.documents import to_python
from workyard.contracts.errors import InvalidError

_LONGEST_MESSAGE = 300


class Schema:
    def __init__(self, schema: dict[str, Any], field: str) -> None:
        try:
            # Masked, because reasons are shown in places where payloads must not be.
            self._validator = jsonschema_rs.validator_for(
                schema, offline=True, validate_formats=True, mask="the value"
            )
        except ValueError as error:
            reason = str(error).partition("\n")[0][:_LONGEST_MESSAGE]
            detail = f"{field} is not a JSON Schema that stands by itself: {reason}"
            raise InvalidError("invalid_schema", detail) from None

    def complaint(self, document: Raw) -> str | None:
        try:
            self._validator.validate(to_python(document))
        except jsonschema_rs.ValidationError as error:
            place = ".".join(map(str, error.instance_path))
            return (f"{place}: {error.message}" if place else error.message)[:_LONGEST_MESSAGE]
        except ArithmeticError, ValueError:
            return "it holds a number that is too large to check"
        return None
