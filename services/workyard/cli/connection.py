"""Where the commands find Workyard: in the environment, or in what `workyard up` wrote."""

import os
from pathlib import Path

lazy from dotenv import dotenv_values

from workyard.contracts.errors import InvalidError

DATA_DIR = Path(".workyard")
ENV_FILE = "env"


def _variables() -> dict[str, str]:
    given = {name: value for name, value in os.environ.items() if value}
    written = {n: v for n, v in dotenv_values(DATA_DIR / ENV_FILE, interpolate=False).items() if v}
    # The local key and secret must never be sent to some other deployment.
    if given.get("WORKYARD_URL", written.get("WORKYARD_URL")) != written.get("WORKYARD_URL"):
        return given
    return written | given


def variable(name: str) -> str | None:
    return _variables().get(f"WORKYARD_{name}")


def required(name: str) -> str:
    if value := variable(name):
        return value
    raise InvalidError(
        "not_configured",
        f"WORKYARD_{name} is not set. Set it, or run this in the folder where `workyard up` "
        f"keeps its {DATA_DIR}.",
    )
