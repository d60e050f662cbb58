import asyncio

from workyard.kit.outages import patiently


async def test_work_that_is_cancelled_stops_even_if_its_clean_up_meets_an_outage():
    began = asyncio.Event()

    async def attempt():
        if began.is_set():
            return
        began.set()
        try:
            await asyncio.Future()
        finally:
            raise ConnectionResetError

    work = asyncio.create_task(patiently("work", attempt))
    await began.wait()
    work.cancel()
    await asyncio.wait([work])
    assert work.cancelled()
