"""Books invoices until the queue is empty."""

import time

from workyard.client import BusinessError, Client, WorkItem


def post_to_ledger(item: WorkItem) -> str:
    """Plays the accounting system: it takes a moment, and is not always there."""
    time.sleep(0.3)
    if item.reference == "INV-1007" and item.retry_number == 0:
        raise TimeoutError("the ledger did not answer")
    return f"DOC-{item.payload['number'].removeprefix('INV-')}"


def book(item: WorkItem) -> dict[str, str]:
    if not item.payload["order"]:
        raise BusinessError("the invoice names no purchase order")
    document = post_to_ledger(item)
    print(f"Booked {item.reference} as {document}.")
    return {"document": document}


Client().queue("invoices").work(book)
