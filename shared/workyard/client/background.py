"""The thread that does the I/O of `Client`, and of every worker, whatever the caller blocks on."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

_NAME = "workyard"
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork copies no threads
_starting = threading.RLock()


def loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            new = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=new.run_forever, name=_NAME, daemon=True).start()
        return _loops[os.getpid()]


def start[T](coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, loop())


def run[T](coroutine: Coroutine[Any, Any, T]) -> T:
    future = start(coroutine)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def finish(coroutine: Coroutine[Any, Any, None]) -> None:
    """For finalizers, which the collector may run on the background thread itself."""
    future = start(coroutine)
    if threading.current_thread().name != _NAME:
        future.result()
