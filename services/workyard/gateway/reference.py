"""The API's reference page. It is plain HTML, so it needs no script and no network."""

from collections import defaultdict
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from starlette.responses import HTMLResponse

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
_HEADERS = frozendict({"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"})


def _type_of(schema: dict[str, Any]) -> Markup:
    if reference := schema.get("$ref"):
        return Markup('<a href="#{0}">{0}</a>').format(reference.rpartition("/")[2])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" | ").join(map(_type_of, choices))
    if values := schema.get("enum") or (schema.get("const") and [schema["const"]]):
        return Markup(" | ").join(f'"{value}"' for value in values)
    if isinstance(schema.get("items"), dict):
        return Markup("list of {}").format(_type_of(schema["items"]))
    kind = schema.get("format") or schema.get("type", "any JSON")
    return Markup(" | ").join(kind if isinstance(kind, list) else [kind])


def _prose(text: str) -> Markup:
    parts = text.split("`")
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def page(document: dict[str, Any]) -> HTMLResponse:
    sections = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            sections[operation["tags"][0]].append((method.upper(), path, operation))
    html = _templates.get_template("reference.html").render(
        api=document, sections=sections, type_of=_type_of, prose=_prose
    )
    return HTMLResponse(html, headers=_HEADERS)
