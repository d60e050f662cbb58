"""The JSON Schema of the public events. Run it to write `schemas/events.schema.json`."""

from typing import Any

import msgspec

from workyard.contracts.events import PUBLIC, CloudEvent


def schema() -> dict[str, Any]:
    data, definitions = msgspec.json.schema_components(PUBLIC)
    del definitions["TriggerFired"]["properties"]["options"]
    [envelope] = msgspec.json.schema_components([CloudEvent[Any]])[1].values()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **envelope,
        "title": "Workyard event",
        "oneOf": [
            {"properties": {"type": {"const": event.__name__}, "data": reference}}
            for event, reference in zip(PUBLIC, data, strict=True)
        ],
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(schema())).decode())
