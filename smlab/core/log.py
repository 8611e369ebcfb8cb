"""The packed event log: fixed-size rows in one stream, and their payloads in another."""

from __future__ import annotations

import bisect
import copy
import hashlib
import io
import struct
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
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
_PAGE = 1 << 12  # rows that `pick` reads at once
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


class Chunk(NamedTuple):
    """A run of events as stored, with the names that first appear in it and the event at which each does."""

    first: int
    names: list[tuple[str, int]]
    rows: bytes
    payloads: bytes


class EventLog:
    """Append-only history at 32 bytes an event. Past `memory_budget` bytes it moves to temporary files."""

    def __init__(self, memory_budget: int = DEFAULT_MEMORY_BUDGET) -> None:
        self.symbols: dict[str, int] = {}  # kinds, agents and topics, numbered as they first appear
        self.names: list[str] = []
        self.spilled = False
        self.lock = threading.RLock()  # reads move the streams' positions; a board's appends hold it already
        self._births: list[int] = []  # the event at which each name first appeared
        self._whole: EventLog | None = None  # keeps a prefix's files open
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
            self._births.append(self._count)
        return self.symbols[name]

    def _check_budget(self) -> None:
        if self._whole is not None:
            raise RuntimeError("the past cannot be written to")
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
        blob = self._read(self._blobs, self._blob_start(event), end)
        return Event(event, time, names[kind], names[agent], names[topic], cause, blob)

    def _row(self, event: int) -> tuple[Any, ...]:
        return _ROW.unpack(self._read(self._rows, event * _ROW.size, (event + 1) * _ROW.size))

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
        return np.frombuffer(self._read(self._rows, start * _ROW.size, max(start, stop) * _ROW.size), _COLUMNS)

    def take(self, ids: NDArray[Any]) -> NDArray[Any]:
        """The rows of these events, in any order and however far apart."""
        import numpy as np

        order = np.argsort(ids)
        taken = np.empty(len(ids), _COLUMNS)
        taken[order] = np.concatenate([taken[:0], *(rows for _, rows in self.pick(ids[order]))])
        return taken

    def scan(
        self, ids: range | None = None, **wanted: Collection[str]
    ) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Matching ids and their rows, a bounded chunk at a time: `scan(kind=["emit"], topic=["jobs"])`."""
        import numpy as np

        ids = range(self._count) if ids is None else ids
        codes = {
            column: [self.symbols[each] for each in names if each in self.symbols]
            for column, names in wanted.items()
        }
        for start in range(ids.start, ids.stop, _CHUNK) if all(codes.values()) else ():
            rows = self.rows(start, min(start + _CHUNK, ids.stop))
            keep = np.ones(len(rows), bool)
            for column, some in codes.items():
                keep &= np.isin(rows[column], some)
            if keep.any():
                yield start + np.flatnonzero(keep), rows.compress(keep)

    def blobs(self, ids: NDArray[Any]) -> list[bytes]:
        """The frozen payloads of these events, whose ids ascend and lie within one chunk of a scan."""
        first = int(ids[0])
        ends = self.rows(first, int(ids[-1]) + 1)["end"]
        starts = [self._blob_start(first), *ends[ids[1:] - first - 1].tolist()]
        with self.lock:
            try:
                seek, read = self._blobs.seek, self._blobs.read
                return [
                    read(end - seek(start)) for start, end in zip(starts, ends[ids - first].tolist(), strict=True)
                ]
            finally:
                self._blobs.seek(0, io.SEEK_END)

    def pick(self, ids: Sequence[int] | NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Like `scan`, for these ids, which ascend."""
        import numpy as np

        wanted = np.array(ids, np.int64)
        for part in np.split(wanted, np.flatnonzero(np.diff(wanted // _PAGE)) + 1) if len(wanted) else ():
            yield part, self.rows(int(part[0]), int(part[-1]) + 1)[part - part[0]]

    def events(self, parts: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Iterator[Event]:
        """What `scan` or `pick` found, one event at a time."""
        names = self.names
        for found, rows in parts:
            for event, row, blob in zip(found.tolist(), rows.tolist(), self.blobs(found), strict=True):
                yield Event(event, row[0], names[row[1]], names[row[2]], names[row[3]], row[4], blob)

    def select(self, ids: range | None = None, **wanted: Collection[str]) -> Iterator[Event]:
        """Matching events. Takes what `scan` takes."""
        return self.events(self.scan(ids, **wanted))

    def prefix(self, count: int) -> EventLog:
        """The first `count` events, for reading only. Nothing is copied but the names."""
        view = copy.copy(self)
        known = bisect.bisect_left(self._births, count)
        view.names, view._births = self.names[:known], self._births[:known]
        view.symbols = dict(zip(view.names, range(known), strict=True))
        view._count, view._payload_bytes, view._whole = count, self._blob_start(count), self
        view._max_count = 0  # so that an append meets the refusal in `_check_budget`
        return view

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[Chunk]:
        """The events as stored, a few megabytes at a time."""
        stop = self._count if stop is None else stop
        while start < stop:
            end, offset = min(start + _CHUNK, stop), self._blob_start(start)
            while end > start + 1 and self._blob_start(end) - offset > 32 * _CHUNK:
                end = (start + end) // 2
            yield self.chunk(start, end)
            start = end

    def chunk(self, start: int, stop: int) -> Chunk:
        born = slice(bisect.bisect_left(self._births, start), bisect.bisect_left(self._births, stop))
        rows = self._read(self._rows, start * _ROW.size, stop * _ROW.size)
        payloads = self._read(self._blobs, self._blob_start(start), self._blob_start(stop))
        return Chunk(start, list(zip(self.names[born], self._births[born], strict=True)), rows, payloads)

    def extend(self, chunk: Chunk) -> None:
        """Add the next chunk from a file, or raise `ValueError` if it could not be one."""
        import numpy as np

        rows = np.frombuffer(chunk.rows, _COLUMNS)
        self._births += [birth for _, birth in chunk.names]
        self.symbols.update((name, code) for code, (name, _) in enumerate(chunk.names, len(self.names)))
        self.names += [name for name, _ in chunk.names]
        ends, causes, size = rows["end"], rows["cause"], self._payload_bytes + len(chunk.payloads)
        if not (
            chunk.first == self._count
            and len(rows)
            and max(rows[column].max() for column in ("kind", "agent", "topic")) < len(self.names)
            and np.isfinite(rows["time"]).all()
            and ((causes >= -1) & (causes < np.arange(self._count, self._count + len(rows)))).all()
            and self._payload_bytes <= ends[0] <= ends[-1] == size
            and (ends[1:] >= ends[:-1]).all()
        ):
            raise ValueError(f"the rows from number {self._count} do not fit together")
        self._check_budget()
        self._rows.write(chunk.rows)
        self._blobs.write(chunk.payloads)
        self._count, self._payload_bytes = self._count + len(rows), size

    def first_difference(self, other: EventLog, start: int, stop: int) -> int | None:
        """The first id in this range at which two logs differ, given that they agree before it."""
        shared = min(stop, len(self), len(other))
        for chunk in self.chunks(start, shared):
            low, high = chunk.first, chunk.first + len(chunk.rows) // _ROW.size
            if chunk != other.chunk(low, high):
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (
                        (middle, high) if self.chunk(low, middle) == other.chunk(low, middle) else (low, middle)
                    )
                return low
        return shared if shared < stop else None

    def digest(self) -> str:
        """A hash of every name, row and payload."""
        digest = hashlib.sha256(ascii((self._count, self.names)).encode())
        for stream, size in ((self._rows, self._count * _ROW.size), (self._blobs, self._payload_bytes)):
            for start in range(0, size, 1 << 22):
                digest.update(self._read(stream, start, min(start + (1 << 22), size)))
        return digest.hexdigest()

    def _read(self, stream: IO[bytes], start: int, stop: int) -> bytes:
        with self.lock:
            try:
                stream.seek(start)
                return stream.read(stop - start)
            finally:
                stream.seek(0, io.SEEK_END)
