"""The event loop and the signals of a command that runs until it is stopped."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any


def run_fast[T](main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def on_signals(*steps: asyncio.Event) -> None:
    """Each SIGINT or SIGTERM sets the next of these events."""
    loop = asyncio.get_running_loop()

    def take_next_step() -> None:
        next((step for step in steps if not step.is_set()), steps[-1]).set()

    # Windows has no `add_signal_handler`.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(take_next_step))
