"""What each agent was doing, in a lane of its own, up to a given time."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import number, texts, whole
from smlab.views import palette
from smlab.views.cast import FATES, STATES, Cast
from smlab.views.columns import Column, Rows
from smlab.views.scene import Scene, counted, round_up, time_axis

LANES = 24  # on a page
_EVENTS_EACH = 45  # that the window holds for each agent, unless it is given
_MAX_EVENTS = 200_000  # that are looked through for marks
_SLOTS = 120  # across a lane; each shows one bar and one mark of each sort at most
_SORTS = {
    "emit": ("emit", "inscribe"),
    "message": ("message",),
    "result": ("result",),
    "trigger": ("trigger",),
    "decision": ("decision",),
    "fault": ("fault", "error"),
    "other": ("log", "external", "control", "sniff", "read", "receive", "promise", "measure"),
}
_FATE_WORDS = {"held": "claim", "complete": "claim", "release": "released", "lapse": "lapsed"}


class Bar(msgspec.Struct, array_like=True, gc=False):
    lane: int
    start: float
    end: float
    sort: str  # a state; or claim, released or lapsed
    event: int
    topic: str


class Mark(msgspec.Struct, array_like=True, gc=False):
    lane: int  # -1 for a fault of the whole network
    time: float
    sort: str
    event: int
    text: str


class TimelineFrame(msgspec.Struct):
    time: float
    start: float  # of the time axis
    end: float
    lanes: list[str]
    statuses: list[Bar]
    claims: list[Bar]
    marks: list[Mark]
    colours: dict[str, str]  # of the sorts of bar on show
    symbols: dict[str, tuple[str, str]]  # the shape and colour of each sort of mark on show
    caption: str
    page: int
    pages: int

    def __str__(self) -> str:
        states = {bar.lane: bar.sort for bar in self.statuses}
        claims = np.bincount([bar.lane for bar in self.claims], minlength=len(self.lanes)).tolist()
        lines = [
            f"{name}: {states[lane]}" + (f", {counted(claims[lane], 'claim')}" if claims[lane] else "")
            for lane, name in enumerate(self.lanes)
        ]
        return "\n  ".join([self.caption, *lines])


class TimelineScene(Scene[TimelineFrame]):
    """The last `window` seconds of these agents or groups, `lanes` at a time.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(smlab.Agent, name="cook")
    >>> board.crash("cook", at=2)
    >>> board.run(5)
    >>> print(TimelineScene(board).at())
    1 agent
      cook: crashed
    """

    def __init__(
        self,
        board: Board,
        agents: str | Iterable[str] | None = None,
        *,
        window: float | None = None,
        lanes: int = LANES,
    ) -> None:
        self._agents, self._lanes, self._page = texts("agents", agents), whole("lanes", lanes, 1), 0
        self.window = None if window is None else number("window", window, positive=True)
        self._sought: str | None = None
        super().__init__(board)

    def adjust(self, page: int = 0, agent: str | None = None) -> None:
        """Turn to a page of lanes, or to the one that has this agent."""
        self._page, self._sought = self._page if agent else whole("page", page), agent

    def span(self, t: float) -> float:
        """Short enough to tell an agent's actions apart."""
        room, events = min(_EVENTS_EACH * max(4, len(self._cast.groups)), _MAX_EVENTS // 2), self._stop(t)
        return self.window or round_up(t * room / events if events > room and t else max(t, 10))

    def _forget(self) -> None:
        self._cast = Cast(self._log)

    def _read(self, ids: range) -> None:
        self._cast.read(ids)

    def _frame(self, t: float) -> TimelineFrame:
        names, span = self._log.names, self.span(t)
        start, end = time_axis(t, span)
        statuses = self._cast.statuses.during(start, t)
        everyone = self._chosen(statuses)
        if (sought := self._log.symbols.get(self._sought or "")) in everyone:
            self._page = everyone.index(sought) // self._lanes
        pages, self._sought = max(1, -(-len(everyone) // self._lanes)), None
        page = min(self._page, pages - 1)
        agents = everyone[page * self._lanes :][: self._lanes]
        lanes = np.full(len(names), -1)
        lanes[agents] = range(len(agents))
        claims, slot = self._cast.claims.during(start, t), span / _SLOTS
        statuses, claims = (rows.where(lanes[rows["agent"]] >= 0) for rows in (statuses, claims))
        fates = np.where(claims["end"] > t, 0, claims["fate"])
        status_bars = _bars(statuses, lanes, statuses["state"], STATES, None, (start, t, slot))
        words = [_FATE_WORDS[fate] for fate in FATES]
        claim_bars = _bars(claims, lanes, fates, words, names, (start, t, slot))
        marks, complete = self._marks(lanes, start, t, slot)
        caption = counted(len(everyone), "agent")
        if pages > 1:
            caption = f"{page * self._lanes + 1:,} to {page * self._lanes + len(agents):,} of {caption}"
        sorts, marked = {bar.sort for bar in (*status_bars, *claim_bars)}, {mark.sort for mark in marks}
        return TimelineFrame(
            *(t, start, end, [names[agent] for agent in agents], status_bars, claim_bars, marks),
            {sort: colour for sort, colour in (palette.STATES | palette.CLAIMS).items() if sort in sorts},
            {sort: symbol for sort, symbol in palette.MARKS.items() if sort in marked},
            *(caption + ("" if complete else " (only the latest events are marked)"), page, pages),
        )

    def _chosen(self, statuses: Rows) -> list[int]:
        """Those in the window, each group together, in the order that they came."""
        seen, groups = set(statuses["agent"].tolist()), self._cast.groups
        wanted = {self._log.symbols.get(name) for name in self._agents}
        members: dict[int, list[int]] = {}
        for agent, group in groups.items():
            if agent in seen and (not wanted or agent in wanted or group in wanted):
                members.setdefault(group, []).append(agent)
        return [agent for each in members.values() for agent in each]

    def _marks(self, lanes: Column, start: float, t: float, slot: float) -> tuple[list[Mark], bool]:
        log, names, words = self._log, self._log.names, list(_SORTS)
        window = range(log.between(start).start, self._stop(t))
        ids = window[-_MAX_EVENTS:]
        rows, sorts = log.rows(ids.start, ids.stop), np.full(len(names), -1)
        for place, kinds in enumerate(_SORTS.values()):
            sorts[[log.symbols[kind] for kind in kinds if kind in log.symbols]] = place
        network = (rows["kind"] == log.symbols.get("fault", -1)) & (rows["agent"] == log.symbols.get("", -1))
        found = np.flatnonzero((lanes[rows["agent"]] >= 0) | network)
        found = found[sorts[rows["kind"][found]] >= 0]
        lane, sort = lanes[rows["agent"][found]], sorts[rows["kind"][found]]
        cells = (np.floor(rows["time"][found] / slot) - start // slot) * len(words) + sort
        found = np.sort(found[np.unique(cells * (self._lanes + 1) + lane + 1, return_index=True)[1]])
        return [
            Mark(int(lanes[agent]), time, words[sorts[kind]], ids.start + place, f"{names[kind]} {names[topic]}")
            for place, (time, kind, agent, topic, _, _) in zip(found.tolist(), rows[found].tolist(), strict=True)
        ], len(ids) == len(window)


def _bars(
    rows: Rows,
    lanes: Column,
    sorts: Column,
    words: list[str],
    names: list[str] | None,
    window: tuple[float, float, float],
) -> list[Bar]:
    """Bars of one sort that start in one slot of a lane are drawn as one."""
    start, t, slot = window
    lane, starts = lanes[rows["agent"]], np.maximum(rows["start"], start)
    cells = ((np.floor(starts / slot) - start // slot) * len(words) + sorts) * (lanes.max(initial=0) + 1) + lane
    _, firsts, merged = np.unique(cells, return_index=True, return_inverse=True)
    ends = np.zeros(len(firsts))
    np.maximum.at(ends, merged, np.minimum(rows["end"], t))
    firsts, ends = np.sort(firsts), ends[np.argsort(firsts)]
    topics = [names[trail] for trail in rows["trail"][firsts].tolist()] if names else [""] * len(firsts)
    named = [words[sort] for sort in sorts[firsts].tolist()]
    columns = lane[firsts].tolist(), starts[firsts].tolist(), ends.tolist(), named, rows["event"][firsts].tolist()
    return list(map(Bar, *columns, topics))
