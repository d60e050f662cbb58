"""One service's part of the OpenAPI document."""

import json
import re
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from workyard.contracts.errors import Problem
from workyard.contracts.values import DEFAULT
from workyard.kit import problems
from workyard.kit.routing import Route

_FOLDER = frozendict(
    {"name": "folder", "in": "query", "schema": {"type": "string", "default": DEFAULT}}
)


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, routes=app.routes, separate_input_output_schemas=False
    )
    schemas = document.setdefault("components", {}).setdefault("schemas", {})
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)

    def content(struct: Any, media_type: str = "application/json") -> dict[str, Any]:
        [schema], named = msgspec.json.schema_components(
            [struct], ref_template="#/components/schemas/{name}"
        )
        schemas.update(named)
        return {media_type: {"schema": schema}}

    for route in app.routes:
        if not isinstance(route, Route) or not route.include_in_schema or not route.guard:
            continue
        for operation in (
            document["paths"][route.path_format][m.lower()] for m in route.methods or ()
        ):
            operation["operationId"] = route.name
            roles = ", ".join(route.guard.roles).replace("installer", "the deployment's secret")
            operation["description"] = (
                f"{operation.get('description', '')}\n\nRoles: {roles}.".strip()
            )
            if route.guard.in_folder and "{id}" not in route.path_format:
                operation.setdefault("parameters", []).append(dict(_FOLDER))
            if route.body_struct:
                operation["requestBody"] = {"required": True, "content": content(route.body_struct)}
            responses = operation["responses"]
            responses.pop("422", None)
            if route.reply_struct:
                for response in responses.values():
                    response["content"] = content(route.reply_struct)
            for status, meaning in (("4XX", "Refused"), ("503", "Try again later")):
                responses[status] = {
                    "description": meaning,
                    "content": content(Problem, problems.MEDIA_TYPE),
                }
            unreadable = "Not readable as HTTP, as with a URL of more than 64 KiB"
            responses["400"] = {
                "description": unreadable,
                "content": responses["4XX"]["content"] | {"text/plain": {}},
            }
    # Such names come from generic types, as in Page_Job_ and Item_Raw_.
    text = re.sub(r'(?<=["/])([A-Z][a-z]+)_(\w+)_(?=")', _plain_name, json.dumps(document))
    return dict(json.loads(text))


def _plain_name(match: re.Match[str]) -> str:
    return match[1] if match[2] in ("Raw", "Report") else f"{match[2]}{match[1]}"
