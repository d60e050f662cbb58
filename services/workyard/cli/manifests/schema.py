"""The JSON Schema of a manifest, with which editors complete and check one."""

import json
from typing import Any, override

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from workyard.contracts.manifest import Manifest


class _AsPeopleWrite(GenerateJsonSchema):
    @override
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    @override
    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        if isinstance(value := described.get("additionalProperties"), dict) and "$ref" in value:
            # A name with nothing after its colon has the default settings.
            described["additionalProperties"] = {"anyOf": [value, {"type": "null"}]}
        return described


def as_text() -> str:
    schema = Manifest.model_json_schema(schema_generator=_AsPeopleWrite)
    return json.dumps({"$schema": _AsPeopleWrite.schema_dialect} | schema, indent=2) + "\n"
