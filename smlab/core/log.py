"""The packed event log: fixed-size rows in one stream, and their payloads in another."""

from __future__ import annotations

import bisect
import hashlib
import io
import struct
import weakref
from collections.abc import Collection, Iterator
from typing import IO, TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROW = struct.Struct("<dIIIiQ")
_COLUMNS = [
    ("time", "<f8"),
    ("kind", "<u4"),
    ("agent", "<u4"),
    ("topic", "<u4"),
    ("cause", "<i4"),
    ("end", "<u8"),
]
_pack = _ROW.pack
_CHUNK = 1 << 18  # rows that a scan holds at once
_PAGE = 1 << 12  # rows that `take` reads at once
_STRIDE = 1 << 20  # bytes between checks of the budget
DEFAULT_MEMORY_BUDGET = 128 << 20


class Event(NamedTuple):
    """One row, with its names looked up. An empty name, or a cause of -1, means none."""

    id: int
    time: float
    kind: str
    agent: str
    topic: str
    cause: int
    blob: bytes


class EventLog:
    """Append-only history at 32 bytes an event. Past `memory_budget` bytes it moves to temporary files."""

    def __init__(self, memory_budget: int = DEFAULT_MEMORY_BUDGET) -> None:
        self.symbols: dict[str, int] = {}  # kinds, agents and topics, numbered as they first appear
        self.names: list[str] = []
        self.spilled = False
        self._count = 0
        self._payload_bytes = 0
        self._budget = memory_budget
        self._max_count = self._max_payload_bytes = 0  # past either, the budget is checked again
        self._rows: IO[bytes] = io.BytesIO()
        self._blobs: IO[bytes] = io.BytesIO()

    def __len__(self) -> int:
        return self._count

    def append(self, time: float, kind: str, agent: str, topic: str, cause: int, blob: bytes) -> int:
        """Add an event and give its id, which is its position."""
        event, end, symbols = self._count, self._payload_bytes, self.symbols
        if event >= self._max_count or end > self._max_payload_bytes:
            self._check_budget()
        if blob:
            self._payload_bytes = end = end + self._blobs.write(blob)
        try:
            row = _pack(time, symbols[kind], symbols[agent], symbols[topic], cause, end)
        except KeyError:
            row = _pack(time, self._number(kind), self._number(agent), self._number(topic), cause, end)
        self._rows.write(row)
        self._count = event + 1
        return event

    def _number(self, name: str) -> int:
        if name not in self.symbols:
            self.symbols[name] = len(self.names)
            self.names.append(name)
        return self.symbols[name]

    def _check_budget(self) -> None:
        room = self._budget - self._payload_bytes - _ROW.size * self._count
        if room <= 0 and not self.spilled:
            self._spill()
        share = _STRIDE if self.spilled else min(_STRIDE, room // 2)
        self._max_count, self._max_payload_bytes = self._count + share // _ROW.size, self._payload_bytes + share

    def _spill(self) -> None:
        import tempfile

        files = []
        for stream in (self._rows, self._blobs):
            assert isinstance(stream, io.BytesIO)
            file = tempfile.TemporaryFile(prefix="smlab-", buffering=1 << 16)  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(stream.getbuffer())
            files.append(file)
        self._rows, self._blobs = files
        self.spilled = True

    def __getitem__(self, event: int) -> Event:
        if not 0 <= event < self._count:
            raise IndexError(f"no event {event}; the ids run from 0 to {self._count - 1}")
        time, kind, agent, topic, cause, end = self._row(event)
        names = self.names
        blob = _read(self._blobs, self._blob_start(event), end)
        return Event(event, time, names[kind], names[agent], names[topic], cause, blob)

    def _row(self, event: int) -> tuple[Any, ...]:
        return _ROW.unpack(_read(self._rows, event * _ROW.size, (event + 1) * _ROW.size))

    def _blob_start(self, event: int) -> int:
        return int(self._row(event - 1)[-1]) if event else 0

    def between(self, since: float | None = None, until: float | None = None) -> range:
        """The ids of the events from time `since` to time `until`, both included."""
        ids = range(self._count)
        start = 0 if since is None else bisect.bisect_left(ids, since, key=lambda event: self._row(event)[0])
        stop = None if until is None else bisect.bisect_right(ids, until, key=lambda event: self._row(event)[0])
        return ids[start:stop]

    def rows(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """A read-only record array: time, kind, agent, topic, cause, end. Names are codes in `symbols`."""
        import numpy as np

        stop = self._count if stop is None else min(stop, self._count)
        return np.frombuffer(_read(self._rows, start * _ROW.size, max(start, stop) * _ROW.size), _COLUMNS)

    def take(self, ids: NDArray[Any]) -> NDArray[Any]:
        """The rows of these events, in any order and however far apart."""
        import numpy as np

        taken = np.empty(len(ids), _COLUMNS)
        pages = ids // _PAGE
        order = np.argsort(pages, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(pages[order])) + 1) if len(ids) else ():
            start = int(pages[places[0]]) * _PAGE
            taken[places] = self.rows(start, start + _PAGE)[ids[places] - start]
        return taken

    def scan(
        self, ids: range | None = None, **wanted: Collection[str]
    ) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Matching ids and their rows, a bounded chunk at a time: `scan(kind=["emit"], topic=["jobs"])`."""
        import numpy as np

        ids = range(self._count) if ids is None else ids
        for start in range(ids.start, ids.stop, _CHUNK):
            rows = self.rows(start, min(start + _CHUNK, ids.stop))
            keep = np.ones(len(rows), bool)
            for column, names in wanted.items():
                keep &= np.isin(rows[column], [self.symbols[name] for name in names if name in self.symbols])
            if keep.any():
                yield start + np.flatnonzero(keep), rows[keep]

    def blobs(self, ids: NDArray[Any]) -> list[bytes]:
        """The frozen payloads of these events, whose ids ascend and lie within one chunk of a scan."""
        first = int(ids[0])
        ends = [self._blob_start(first), *self.rows(first, int(ids[-1]) + 1)["end"].tolist()]
        try:
            seek, read = self._blobs.seek, self._blobs.read
            return [read(ends[index + 1] - seek(ends[index])) for index in (ids - first).tolist()]
        finally:
            self._blobs.seek(0, io.SEEK_END)

    def select(self, ids: range | None = None, **wanted: Collection[str]) -> Iterator[Event]:
        """Matching events, one at a time. Takes what `scan` takes."""
        names = self.names
        for found, rows in self.scan(ids, **wanted):
            for event, row, blob in zip(found.tolist(), rows.tolist(), self.blobs(found), strict=True):
                yield Event(event, row[0], names[row[1]], names[row[2]], names[row[3]], row[4], blob)

    def digest(self) -> str:
        """A hash of every name, row and payload."""
        digest = hashlib.sha256(ascii((self._count, self.names)).encode())
        for stream, size in ((self._rows, self._count * _ROW.size), (self._blobs, self._payload_bytes)):
            for start in range(0, size, 1 << 22):
                digest.update(_read(stream, start, min(start + (1 << 22), size)))
        return digest.hexdigest()


def _read(stream: IO[bytes], start: int, stop: int) -> bytes:
    try:
        stream.seek(start)
        return stream.read(stop - start)
    finally:
        stream.seek(0, io.SEEK_END)
