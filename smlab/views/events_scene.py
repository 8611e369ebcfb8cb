"""The log up to a given time, filtered, a page at a time."""

from __future__ import annotations

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import whole
from smlab.core.log import Event
from smlab.history.wording import sentence
from smlab.views.columns import Table
from smlab.views.scene import Scene, counted

ROWS = 10
_CHUNK = 1 << 16


class Row(msgspec.Struct, array_like=True):
    id: int
    time: float
    kind: str
    agent: str
    topic: str
    text: str  # what the agent did


class EventsFrame(msgspec.Struct):
    time: float
    rows: list[Row]  # latest first
    filter: str
    caption: str
    page: int
    pages: int
    size: int  # of a full page

    def __str__(self) -> str:
        lines = (f"#{row.id}  t={row.time:g}  {row.agent or 'the notebook'} {row.text}" for row in self.rows)
        return "\n  ".join([self.caption, *lines])


class EventsScene(Scene[EventsFrame]):
    """The latest events. Each word of `filter` must be part of an event's kind, agent or topic, in any case.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("jobs", "open"), board.emit("news", "item")
    >>> print(EventsScene(board, "emit job").at())
    1 of 2 events
      #0  t=0  the notebook emitted jobs/open at 1
    """

    def __init__(self, board: Board, filter: str = "", *, rows: int = ROWS) -> None:
        self._rows, self._filter, self._page = whole("rows", rows, 1), "", 0
        super().__init__(board)
        self.adjust(filter)

    def adjust(self, filter: str | None = None, page: int = 0) -> None:
        """Turn to a page, counting from the latest, perhaps under another filter."""
        if not isinstance(filter, str | None):
            raise TypeError(f"filter must be a string, not {type(filter).__name__}")
        self._page = whole("page", page)
        if filter is not None and filter != self._filter:
            self._filter = filter
            self._forget()

    def _forget(self) -> None:
        self._matches, self._searched = Table(id="i4"), 0
        self._words: dict[str, list[bool]] = {word: [] for word in self._filter.casefold().split()}  # in each name?

    def _read(self, ids: range) -> None:
        """The filter may change at any time, so frames do the searching."""

    def _frame(self, t: float) -> EventsFrame:
        stop = self._stop(t)
        caption, total = counted(stop, "event"), stop
        if self._words:
            self._search(stop)
            total = int(np.searchsorted(self._matches["id"], np.int32(stop)))
            caption = f"{total:,} of {caption}"
        pages = max(1, -(-total // self._rows))
        page = min(self._page, pages - 1)
        places = range(total)[::-1][page * self._rows :][: self._rows]
        ids = self._matches["id"][list(places)].tolist() if self._words else places
        rows = [row_of(self.board, self._log[event]) for event in ids]
        return EventsFrame(t, rows, self._filter, caption, page, pages, self._rows)

    def _search(self, stop: int) -> None:
        for word, within in self._words.items():
            within += (word in name.casefold() for name in self._log.names[len(within) :])
        for start in range(self._searched, stop, _CHUNK):
            rows = self._log.rows(start, min(start + _CHUNK, stop))
            keep = np.ones(len(rows), bool)
            for named in map(np.array, self._words.values()):
                keep &= named.take(rows["kind"]) | named.take(rows["agent"]) | named.take(rows["topic"])
            self._matches.append(id=start + np.flatnonzero(keep))
            self._searched = start + len(rows)


def row_of(board: Board, event: Event) -> Row:
    deed = sentence(board, event).removeprefix(f"{event.agent or 'the notebook'} ")
    return Row(event.id, event.time, event.kind, event.agent, event.topic, deed)
