"""Log lines about items. A batch is one line, and never shows a payload."""

from collections.abc import Collection
from typing import Any

from workyard.kit.changes import About
from workyard.kit.service import Service


def id_ranges(ids: Collection[int]) -> str:
    """As in `7,9-12`."""
    low, high = min(ids), max(ids)
    if high - low + 1 == len(ids):
        return f"{low}-{high}" if high > low else str(low)
    known = set(ids)
    firsts = sorted(each for each in known if each - 1 not in known)
    lasts = sorted(each for each in known if each + 1 not in known)
    return ",".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(firsts, lasts, strict=True))


def tell(service: Service, event: str, about: About, ids: Collection[int], **fields: Any) -> None:
    if ids:
        given = {name: value for name, value in fields.items() if value is not None}
        service.tell(
            event, about, queue=about.subject, count=len(ids), item_ids=id_ranges(ids), **given
        )
