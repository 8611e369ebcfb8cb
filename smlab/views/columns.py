"""Growing columns of numbers: the indexes from which a scene answers for any time without reading the log again."""

from __future__ import annotations

import tempfile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Column = NDArray[Any]
_IN_MEMORY = 1 << 22  # rows; a longer column moves to a temporary file, as a long log does
_BLOCK = 1 << 13


class Table:
    """
    >>> table = Table(time="f8", agent="i4")
    >>> table.append(time=[0.5, 2], agent=7)
    >>> table["agent"].tolist(), table.until(1)
    ([7, 7], 1)
    """

    def __init__(self, **types: str) -> None:
        self._columns: dict[str, Column] = {name: np.empty(0, type) for name, type in types.items()}
        self._filled = 0

    def __len__(self) -> int:
        return self._filled

    def __getitem__(self, name: str) -> Column:
        return self._columns[name][: self._filled]

    def append(self, **values: ArrayLike) -> None:
        """The first column that is given sets the number of rows."""
        needed = self._filled + np.size(next(iter(values.values())))
        for name, column in self._columns.items():
            if needed > len(column):
                self._columns[name] = _allocate(2 * needed, column.dtype)
                self._columns[name][: self._filled] = column[: self._filled]
            self._columns[name][self._filled : needed] = values[name]
        self._filled = needed

    def until(self, t: float) -> int:
        """How many rows there are up to time `t`, in a table with an ascending `time`."""
        return int(np.searchsorted(self["time"], t, "right"))


class Rows:
    """Some of a table's rows. Each column is gathered when it is first wanted."""

    def __init__(self, table: Table, places: Column) -> None:
        self._table, self._places = table, places
        self._gathered: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, name: str) -> Column:
        if name not in self._gathered:
            self._gathered[name] = self._table[name][self._places]
        return self._gathered[name]

    def where(self, keep: Column) -> Rows:
        return self if keep.all() else Rows(self._table, self._places.compress(keep))


class Spans(Table):
    """Rows that last from `start` until just before `end`. A later event may cut one short."""

    def __init__(self, **types: str) -> None:
        super().__init__(start="f8", end="f8", **types)
        self._bounds: dict[int, tuple[float, float]] = {}  # of each full block

    def cut(self, places: Column, times: ArrayLike) -> None:
        self["end"][places] = np.minimum(self["end"][places], times)
        for block in np.unique(places // _BLOCK).tolist():
            self._bounds.pop(block, None)

    def during(self, since: float, until: float) -> Rows:
        """Those that began by `until`, and lasted past `since`."""
        starts, ends, found = self["start"], self["end"], [np.empty(0, np.intp)]
        for block, first in enumerate(range(0, len(self), _BLOCK)):
            earliest, latest = self._bounds.get(block, (-np.inf, np.inf))
            if earliest <= until and latest > since:
                start, end = starts[first : first + _BLOCK], ends[first : first + _BLOCK]
                found.append(first + np.flatnonzero((start <= until) & (end > since) & (end >= start)))
                if len(start) == _BLOCK and block not in self._bounds:
                    self._bounds[block] = start.min(), end.max()
        return Rows(self, np.concatenate(found))


def runs(starts: Column, counts: Column) -> Column:
    """So many numbers from each start.

    >>> runs(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    offsets = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.asarray(offsets + np.arange(len(offsets)))


def _allocate(size: int, type: np.dtype[Any]) -> Column:
    if size <= _IN_MEMORY:
        return np.empty(size, type)
    with tempfile.TemporaryFile(prefix="smlab-") as file:
        return np.asarray(np.memmap(file, type, "w+", shape=size))
