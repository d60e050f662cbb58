import asyncio

import pytest

from workyard.contracts import limits
from workyard.runner.job_log import JobLog


async def stored(*writes):
    log = JobLog()
    for data in writes:
        log.write(data)
    log.close()
    return "".join([chunk async for chunk in log.chunks()])


@pytest.mark.parametrize(
    ("writes", "text"),
    [
        ([], ""),
        ([b"caf\xc3", b"\xa9"], "café"),
        ([b"a\xffb\0c"], "a\ufffdb\ufffdc"),
        ([b"cut off \xc3"], "cut off \ufffd"),
    ],
)
async def test_any_bytes_become_storable_text(writes, text):
    assert await stored(*writes) == text


async def test_a_log_just_under_the_bound_is_whole():
    text = "€" * (limits.JOB_LOG_BYTES // 3 - 100)
    assert await stored(text.encode()) == text


@pytest.mark.parametrize("filler", [b"x", "€".encode(), b"\xff"])
async def test_a_long_log_loses_its_middle(filler):
    text = await stored(b"first", *[filler * 65_536] * 80, b"last")

    assert text.startswith("first")
    assert text.endswith("last")
    assert text.count("cut from its middle") == 1
    assert limits.JOB_LOG_BYTES - 100 < len(text.encode()) <= limits.JOB_LOG_BYTES


async def test_writes_that_follow_a_chunk_closely_are_sent_together():
    log = JobLog()
    chunks = log.chunks()
    log.write(b"a")
    assert await anext(chunks) == "a"

    second = asyncio.ensure_future(anext(chunks))
    for data in (b"b", b"c", b"d"):
        log.write(data)
        await asyncio.sleep(0)
    log.close()

    assert await second == "bcd"
    assert [chunk async for chunk in chunks] == []
