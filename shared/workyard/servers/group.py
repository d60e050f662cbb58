"""Run several servers together."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from threading import Event

from workyard.servers.server import Server


@contextmanager
def running(*servers: Server) -> Iterator[None]:
    """Start the servers in parallel, and stop them in reverse order whatever happens."""
    with ExitStack() as stack:
        for server in servers:
            stack.callback(server.stop)
        cancel = Event()
        with ThreadPoolExecutor(thread_name_prefix="start-server") as pool:
            try:
                for start in as_completed([pool.submit(each.start, cancel) for each in servers]):
                    start.result()
            finally:
                cancel.set()
        yield
