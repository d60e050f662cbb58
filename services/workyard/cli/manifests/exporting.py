"""Writing what is defined on the server as a manifest."""

import io
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode

from workyard.cli import cells, terminal
from workyard.cli.differences import same
from workyard.cli.manifests.deployed import Deployed
from workyard.cli.manifests.document import TAG, is_text
from workyard.cli.manifests.sections import SECTIONS, Fields, defaults
from workyard.client import Client
from workyard.contracts.directory import Settings
from workyard.contracts.documents import encode
from workyard.contracts.errors import ForbiddenError
from workyard.contracts.models import Model
from workyard.contracts.values import DEFAULT

# Written out, these would undo a later pause or disable, or drop dates that were uploaded since.
_LEFT_TO_OPERATORS = frozendict(paused=False, enabled=True, dates=[])
_LONGEST_LIST_ON_ONE_LINE = 8


def manifest_of(client: Client) -> Fields:
    deployed = Deployed(client, client.link.folder or DEFAULT)
    if deployed.caller["role"] != "admin":
        detail = "Exporting takes the role admin, since no other sees all of a definition."
        raise ForbiddenError("role_forbidden", detail)
    manifest: Fields = {"folder": deployed.folder_as_spelled()}
    whole_tenant = deployed.caller["whole_tenant"]
    if whole_tenant:
        # The default zone is the deployment's, and another deployment may have another.
        zone = {"time_zone": deployed.settings["time_zone"]}
        manifest["settings"] = zone | _essentials(deployed.settings, Settings)
    for section in SECTIONS:
        if (section.in_folder or whole_tenant) and (found := deployed[section.key]):
            manifest[section.key] = {
                found[key]["name"]: _essentials(found[key], section.spec) for key in sorted(found)
            }
    return manifest


def _essentials(current: Fields, spec: type[Model]) -> Fields:
    usual = defaults(spec) | _LEFT_TO_OPERATORS
    names = sorted(spec.model_fields, key=lambda name: not spec.model_fields[name].is_required())
    return {
        name: _tidied(name, current[name])
        for name in names
        if name in current and not (name in usual and same(current[name], usual[name]))
    }


def _tidied(name: str, value: Any) -> Any:
    if name == "target":
        pairs = [_tidied(name, pair) for pair in value.get("pairs", ())]
        return {field: each for field, each in (value | {"pairs": pairs}).items() if each}
    return cells.duration(value) if cells.is_duration(name, value) else value


def as_yaml(manifest: Fields) -> bytes:
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.width = 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.serialize(_node(manifest), text)
    return text.getvalue()


def _node(value: Any) -> Node:
    if isinstance(value, dict):
        pairs = [(_node(name), _node(each)) for name, each in value.items()]
        return MappingNode(f"{TAG}map", pairs, flow_style=False)
    if isinstance(value, list):
        is_flat = not any(isinstance(each, dict | list) for each in value)
        on_one_line = is_flat and len(value) <= _LONGEST_LIST_ON_ONE_LINE
        return SequenceNode(f"{TAG}seq", list(map(_node, value)), flow_style=on_one_line)
    if isinstance(value, str):
        needs_quotes = terminal.plain(value) != value or not is_text(value)
        return ScalarNode(f"{TAG}str", value, style='"' if needs_quotes else None)
    text = encode(value).decode()
    is_float = isinstance(value, float | Decimal) and not text.lstrip("-").isdigit()
    kind = "null" if value is None else "bool" if isinstance(value, bool) else "int"
    return ScalarNode(TAG + ("float" if is_float else kind), text)
