"""Recent requests of all replicas, so that any of them can say why one went where it did.

A replica sends a tenant's records as one compressed batch, which the coordinator keeps as it came
and hands back unopened. So the coordinator does no work for each request.
"""

import asyncio
import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
import pyarrow as pa
from msgspec import Struct

from veroic.text.chat import Json

MAX_BYTES = 64 << 20
MAX_RECORDS = 20
"""Of one look-up."""
MAX_UNSENT = 4096
"""A replica's records of one tenant, while the coordinator is away."""
_BATCH_OVERHEAD_BYTES = 256
_BATCHES_AT_A_TIME = 64


class Record(Struct, array_like=True, gc=False):
    """One request. It holds no prompt and no answer."""

    id: str | None
    request_id: str
    time: float
    status: int
    seconds: float = 0.0
    error: Json | None = None
    report: Json = {}
    """The reply's `veroic` object."""
    steps: list[tuple[str, float, float, bool, Json | None]] = []
    """Each one's name, start, seconds, whether it was cut short, and its error."""
    worth: float | None = None
    prices: tuple[float, float] | None = None
    """Of a call, and of money."""
    estimate: float = 0.0
    is_background: bool = False


class Batch(NamedTuple):
    tenant: str
    time: float
    """Of its latest request."""
    ids: str
    """Each between line breaks."""
    packed: bytes
    num_unpacked_bytes: int

    @classmethod
    def of(cls, tenant: str, records: Sequence[Record]) -> "Batch":
        ids = "\n".join([f"{each.id or ''}\n{each.request_id}" for each in records])
        plain = msgspec.msgpack.encode(records)
        packed = pa.compress(plain, "zstd", asbytes=True)
        return cls(tenant, max(each.time for each in records), f"\n{ids}\n", packed, len(plain))

    def records(self) -> list[Record]:
        plain = pa.decompress(self.packed, self.num_unpacked_bytes, "zstd", asbytes=True)
        return msgspec.msgpack.decode(plain, type=list[Record])

    @property
    def num_bytes(self) -> int:
        return len(self.ids) + len(self.packed) + _BATCH_OVERHEAD_BYTES


class TrailStore:
    """When it is full, the tenant that holds the most loses its oldest records."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._batches: defaultdict[str, deque[Batch]] = defaultdict(deque)
        self._sizes: Counter[str] = Counter()
        self._searching = asyncio.Lock()
        self.num_bytes = 0

    def add(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            self._batches[batch.tenant].append(batch)
            self._count(batch.tenant, batch.num_bytes)
        if self.num_bytes > self._max_bytes:
            self._trim()

    async def find(self, tenant: str | None, id: str | None) -> list[Batch]:
        """The latest batches that hold `id`, or any, of one tenant or of all."""
        found: list[Batch] = []
        for name in list(self._batches) if tenant is None else self._batches.keys() & {tenant}:
            if id is None:
                found += islice(reversed(self._batches[name]), MAX_RECORDS)
            else:
                found += await self._search(name, f"\n{id}\n")
        return heapq.nlargest(MAX_RECORDS, found, key=lambda batch: batch.time)

    async def _search(self, tenant: str, line: str) -> list[Batch]:
        """One search at a time, in short turns, so that reservations do not wait."""
        found: list[Batch] = []
        async with self._searching:
            batches = iter(list(self._batches[tenant]))
            while some := list(islice(batches, _BATCHES_AT_A_TIME)):
                found += [batch for batch in some if line in batch.ids]
                await asyncio.sleep(0)
        return found

    def _trim(self) -> None:
        """A little below the bound, so that tenants are seldom ranked."""
        largest = [(-size, tenant) for tenant, size in self._sizes.items() if size]
        heapq.heapify(largest)
        while self.num_bytes > 0.999 * self._max_bytes:
            tenant = largest[0][1]
            self._count(tenant, -self._batches[tenant].popleft().num_bytes)
            heapq.heapreplace(largest, (-self._sizes[tenant], tenant))

    def _count(self, tenant: str, num_bytes: int) -> None:
        self._sizes[tenant] += num_bytes
        self.num_bytes += num_bytes
