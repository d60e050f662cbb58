"""Where Workyard is: in the environment, or else in what `workyard up` wrote."""

import os
from pathlib import Path

lazy from dotenv import dotenv_values

from workyard.contracts.errors import InvalidError

DATA_DIR = Path(".workyard")
ENV_FILE = "env"


def variable(name: str, url: str | None = None) -> str | None:
    """`WORKYARD_` + name, for the Workyard at `url` or else at `WORKYARD_URL`."""
    if given := os.environ.get(f"WORKYARD_{name}"):
        return given
    written = dotenv_values(DATA_DIR / ENV_FILE, interpolate=False)
    url = url or os.environ.get("WORKYARD_URL")
    # The local key and secret must never be sent to some other deployment.
    is_local = not url or url.rstrip("/") == written.get("WORKYARD_URL")
    return written.get(f"WORKYARD_{name}") if is_local else None


def required(name: str, url: str | None = None) -> str:
    if value := variable(name, url):
        return value.strip()
    if name == "URL" and DATA_DIR.exists():
        detail = f"Workyard is not running in {DATA_DIR}. Start it with `workyard up`."
        raise InvalidError("not_configured", f"{detail} For another one, set WORKYARD_URL.")
    raise InvalidError(
        "not_configured",
        f"WORKYARD_{name} is not set. Set it, or run this in the folder where `workyard up` "
        f"keeps its {DATA_DIR}.",
    )
