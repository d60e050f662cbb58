"""A worker that ends each item as its payload says, and writes down what it did and was told.

Usage: worker.py LEDGER_FOLDER QUEUE LEASE [forever]
"""

import json
import os
import sys
from pathlib import Path

from workyard.client import BusinessError, Client, Postpone
from workyard.client.transport import Transport
from workyard.contracts.documents import encode


def main(folder, queue, lease, forever=None):
    # Unbuffered, so that `kill -9` takes back no line.
    ledger = (Path(folder) / f"worker-{os.getpid()}").open("ab", buffering=0)

    def write(*entries):
        ledger.write("".join(f"{json.dumps(entry)}\n" for entry in entries).encode())

    call = Transport.call

    async def call_and_write(transport, method, path, body=None, **options):
        reply = await call(transport, method, path, body, **options)
        if path.endswith("/claim"):
            told = json.loads(reply)
            refused = {error["id"] for error in told["errors"]}
            results = json.loads(encode(body)).get("results", [])
            write(
                *(("claimed", item["id"], item["claim"]) for item in told["items"]),
                *(
                    ("acknowledged", r["id"], r["claim"], r["status"], r.get("output"))
                    for r in results
                    if r["id"] not in refused
                ),
            )
        return reply

    def handle(item):
        write(("ran", item.id, item.claim))
        match item.payload["plan"]:
            case "refuse":
                raise BusinessError("refused")
            case "stumble" if not item.retry_number:
                raise RuntimeError("stumbled")
            case "postpone" if not item.defer_until:
                raise Postpone(0.5)
        return item.payload["serial"]

    Transport.call = call_and_write
    Client().queue(queue).work(
        handle, batch=200, lease=float(lease), forever=bool(forever), max_consecutive_failures=None
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
