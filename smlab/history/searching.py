"""Finding events near one place in a long log, without reading all of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from smlab.board import Board
from smlab.core.errors import text, unknown
from smlab.core.log import Event, EventLog

_FIRST_WINDOW, _WIDEST_WINDOW = 1 << 9, 1 << 18
_PAGE = 1 << 12


def outwards(log: EventLog, start: int, step: int, **wanted: Collection[str]) -> Iterator[Event]:
    """Matching events from id `start` on (`step` 1), or those before it, latest first (`step` -1)."""
    window = _FIRST_WINDOW
    while start < len(log) if step > 0 else start > 0:
        stop = min(max(start + step * window, 0), len(log))
        for ids, _ in log.scan(range(min(start, stop), max(start, stop)), **wanted):
            yield from map(log.__getitem__, ids[::step].tolist())
        start, window = stop, min(4 * window, _WIDEST_WINDOW)


def nearest(log: EventLog, time: float, **wanted: Collection[str]) -> Event | None:
    """The matching event closest in time: the last at or before `time`, unless a later one is closer."""
    split = log.between(until=time).stop
    found = (next(outwards(log, split, step, **wanted), None) for step in (-1, 1))
    return min(filter(None, found), key=lambda event: abs(event.time - time), default=None)


def causes(log: EventLog, event: int) -> list[int]:
    """The ids of the event's cause, that one's cause and so on, latest first."""
    chain: list[int] = []
    event = log[event].cause
    while event >= 0:
        first = max(0, event - _PAGE)
        column = log.rows(first, event + 1)["cause"].copy().data
        while event >= first:
            chain.append(event)
            event = column[event - first]
    return chain


def known_agent(board: Board, name: str) -> str:
    """The name, if an agent has ever had it."""
    log = board.runtime.log
    if text("agent", name) in log.symbols and any(True for _ in log.scan(agent=[name])):
        return name
    if members := board.groups.get(name):
        raise KeyError(f"{name!r} is a group; name one of its agents, such as {members[0]!r}")
    raise KeyError(unknown("agent", name, board.agents))
