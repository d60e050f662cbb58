"""Keys for rows that have none, so that no row of an import is added twice.

A key is `import-ROW-N@ID`. ROW is a digest of the row's payload and reference, which neither
its position nor a correction elsewhere in the file changes. N counts equal rows, of which each
is an item. ID names the import.
"""

import hashlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Raw, ValidationError, json

from workyard.contracts import limits
from workyard.contracts.documents import encode
from workyard.contracts.items import NewItem

type Batch = list[tuple[int, NewItem]]
"""Items with the numbers of their rows."""

_SAMPLES = 20
_BATCH_BYTES = limits.MESSAGE_BYTES - 2 * limits.DOCUMENT_BYTES
_fields = json.Decoder(dict[str, Raw]).decode


def _digest(item: NewItem) -> bytes:
    try:
        payload: object = sorted(_fields(item.payload).items())  # Columns may be moved.
    except ValidationError:
        payload = item.payload
    return hashlib.blake2s(encode((payload, item.reference)), digest_size=16).digest()


def _short(digest: bytes) -> int:
    return int.from_bytes(digest[:8])


def _prefix(digest: bytes, occurrence: int) -> str:
    return f"import-{digest.hex()}-{occurrence}@"


class RowKeys:
    """Sees each row in a first pass, and gives out keys in a second."""

    def __init__(self) -> None:
        self._content = hashlib.blake2s(digest_size=8)
        # Eight bytes a row. A set of a million digests would take 100 MB.
        self._seen: defaultdict[int, array[int]] = defaultdict(partial(array, "Q"))
        self._first: list[tuple[int, bytes]] = []
        self._lowest: list[tuple[bytes, int]] = []

    def see(self, number: int, item: NewItem) -> None:
        digest = _digest(item)
        self._content.update(
            digest + encode((item.key, item.priority, item.deadline, item.defer_until))
        )
        if item.key:
            return
        self._seen[digest[-1]].append(_short(digest))
        if len(self._first) < _SAMPLES:
            self._first.append((number, digest))
        elif len(self._lowest) < _SAMPLES or digest < self._lowest[-1][0]:
            # The lowest digests are a random sample that is the same at each run.
            self._lowest = sorted([*self._lowest, (digest, number)])[:_SAMPLES]

    @property
    def are_needed(self) -> bool:
        return bool(self._first)

    @property
    def content_id(self) -> str:
        """The same for files that give the same items, however they were saved."""
        return self._content.hexdigest()

    def samples(self) -> list[tuple[int, str]]:
        """Some rows' numbers, each with the start that its key has in any import."""
        rows = [*self._first, *((number, digest) for digest, number in self._lowest)]
        return [(number, _prefix(digest, 1)) for number, digest in rows]

    def batches(self, rows: Iterable[tuple[int, NewItem]], import_id: str) -> Iterator[Batch]:
        """The second pass: the rows with their keys, as many at a time as one request holds."""
        key_of = self._maker(import_id)
        batch: Batch = []
        size = 0
        for number, item in rows:
            item.key = item.key or key_of(item)
            batch.append((number, item))
            size += len(encode(item))
            if len(batch) == limits.BATCH_ITEMS or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _maker(self, import_id: str) -> Callable[[NewItem], str]:
        repeated = {
            short
            for bucket in self._seen.values()
            for short, count in Counter(bucket).items()
            if count > 1
        }
        occurrences: Counter[bytes] = Counter()

        def key_of(item: NewItem) -> str:
            digest = _digest(item)
            if _short(digest) in repeated:
                occurrences[digest] += 1
            return _prefix(digest, occurrences.get(digest, 1)) + import_id

        return key_of
