"""Another system publishes invoices. It needs the broker's address, and nothing of Workyard."""

import asyncio
import json
import os

import aio_pika

INVOICES = [
    {"number": "INV-2001", "supplier": "Meridian Freight", "order": "PO-601", "total": "980.00"},
    {"number": "INV-2002", "supplier": "Meridian Freight", "order": "PO-602", "total": "1210.00"},
    {"number": "INV-2003", "supplier": "Oakfield Printing", "order": "PO-603", "total": "149.99"},
]


async def main() -> None:
    async with await aio_pika.connect(os.environ["WORKYARD_AMQP_URL"]) as connection:
        channel = await connection.channel()
        exchange = await channel.get_exchange("workyard.items.default")
        for invoice in INVOICES:
            message = aio_pika.Message(
                json.dumps({"payload": invoice, "reference": invoice["number"]}).encode(),
                message_id=invoice["number"],  # Publishing it again adds nothing.
                delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
            )
            await exchange.publish(message, routing_key="invoices")
    print(f"Published {len(INVOICES)} invoices to RabbitMQ.")


if __name__ == "__main__":
    asyncio.run(main())
