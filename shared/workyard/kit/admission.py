"""Refusing at once what could only be served late, or by running out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from workyard.contracts import limits
from workyard.contracts.errors import UnavailableError
from workyard.kit import shares
from workyard.kit.shares import Share

_REQUESTS = 3000  # per tenant; long polls count too
_TENANT_BYTES = 2 * limits.MESSAGE_BYTES + 4 * limits.MIB
_ALL_BYTES = 3 * limits.MESSAGE_BYTES + 8 * limits.MIB
SMALL_BYTES = 4096  # These are bounded by their number.
_LONGEST_WAIT = 2
_KEPT_FOR_OTHERS = 3


@dataclass
class _Load:
    share: Share
    requests: int = 0
    size: int = 0


class Admission:
    def __init__(self, pool_size: int) -> None:
        self._share = max(pool_size - _KEPT_FOR_OTHERS, 2)
        self._loads: dict[int, _Load] = {}
        self._size = 0

    @contextmanager
    def serving(self, tenant_id: int, size: int) -> Iterator[None]:
        """Enter before the body, of `size` bytes, is read."""
        if tenant_id not in self._loads:
            self._loads[tenant_id] = _Load(Share(self._share))
        load, size = self._loads[tenant_id], size if size > SMALL_BYTES else 0
        is_full = load.size + size > _TENANT_BYTES or self._size + size > _ALL_BYTES
        if is_full or load.requests >= _REQUESTS or load.share.longest_wait > _LONGEST_WAIT:
            detail = "Workyard has more requests than it can take. Try again in a second."
            raise UnavailableError("overloaded", detail)
        load.requests += 1
        load.size += size
        self._size += size
        try:
            with shares.current.set(load.share):
                yield
        finally:
            load.requests -= 1
            load.size -= size
            self._size -= size
