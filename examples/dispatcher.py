"""Loads the invoices of a CSV file into the queue."""

import csv
from pathlib import Path

from workyard.client import Client

client = Client()

with Path(client.job.arguments["file"]).open(newline="", encoding="utf-8") as file:
    # With a key, a row that was loaded by an earlier run is not added again.
    reply = client.queue("invoices").add_many(
        {"payload": row, "key": row["number"], "reference": row["number"]}
        for row in csv.DictReader(file)
    )

print(f"The file's {len(reply.ids)} invoices are in the queue.")
client.job.output = {"invoices": len(reply.ids)}
