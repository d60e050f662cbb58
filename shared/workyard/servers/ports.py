"""Ports on the loopback interface."""

import random
import socket

from workyard.servers.errors import ServerError

LOOPBACK = "127.0.0.1"

# Below the range that systems give to outgoing connections, any of which could
# otherwise take the port while its server is starting or stopped.
_PORTS = range(20_000, 32_768)
_shuffled = random.SystemRandom().sample(_PORTS, len(_PORTS))


def free_port() -> int:
    """Return a free port that this process has not been given before."""
    while _shuffled:
        if is_free(port := _shuffled.pop()):
            return port
    raise ServerError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free on {LOOPBACK}.")


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        # The servers set this too: connections that are still closing don't block them.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
        return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
