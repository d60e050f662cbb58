"""The rendered manifests, and what a kubelet would make of a container."""

import re
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from tests.k8s.tools import run, tool

ROOT = Path(__file__).parents[2]
OVERLAYS = ("dev", "production")


def documents(text):
    return list(YAML(typ="safe").load_all(text))


@cache
def rendered(overlay):
    return documents(run(tool("kustomize"), "build", ROOT / "k8s/overlays" / overlay))


def new_secrets(overlay):
    return documents(run(ROOT / "k8s/secrets.sh", overlay))


def of_kind(overlay, *kinds):
    return {each["metadata"]["name"]: each for each in rendered(overlay) if each["kind"] in kinds}


def expand(text, variables):
    """Kubernetes replaces `$(NAME)` if it knows the name, and `$$` by `$`."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text)


def environment(container, sources, annotations=frozendict()):
    """`sources` has the values of each ConfigMap and Secret, by its name."""
    variables = {}
    for entry in container.get("envFrom", ()):
        variables |= sources[(entry.get("configMapRef") or entry["secretRef"])["name"]]
    for entry in container.get("env", ()):
        match entry:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = sources[name][key]
            case {"valueFrom": {"fieldRef": {"fieldPath": field}}}:
                value = annotations[field.split("'")[1]]
            case _:
                value = expand(entry["value"], variables)
        variables[entry["name"]] = value
    return variables
