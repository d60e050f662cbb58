import asyncio
import inspect

SECONDS = 30


async def until(condition, seconds=SECONDS):
    """Return the condition's first true value. The time limit only bounds a failure."""
    deadline = asyncio.get_running_loop().time() + seconds
    pause = 0.01
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert asyncio.get_running_loop().time() < deadline, f"Still {value!r} after {seconds} s"
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.2)
