"""The few lines that magics print. They depend on the run alone, so a notebook's outputs repeat."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from smlab.board import Board
from smlab.views.scene import counted

__all__ = ["clock", "counted", "event_lines", "progress"]

_MOST_EVENTS = 50
_BOOKKEEPING = ("pheromone", "decay")  # payload fields that would crowd out the user's own


def clock(board: Board) -> str:
    return f"t={round(board.now, 6):.15g}"


def progress(board: Board, first: int) -> str:
    """The time, and how much has happened from event `first` on."""
    log = board.runtime.log
    line = f"{clock(board)}: {counted(len(log) - first, 'new event')}"
    if board.on_error == "continue":  # where nothing else would show them
        errors = sum(len(ids) for ids, _ in log.scan(range(first, len(log)), kind=["error"]))
        line += f", with {counted(errors, 'error')} (see board.errors)" if errors else ""
    return line


def event_lines(board: Board, first: int) -> Iterator[str]:
    """The events from `first` on, in columns; only the last few if there are many."""
    ids = range(first, len(board.runtime.log))
    if len(ids) > _MOST_EVENTS:
        yield f"... {counted(len(ids) - _MOST_EVENTS, 'earlier event')}, in board.events()"
    rows = [
        [
            f"#{event['id']}",
            f"t={event['time']:g}",
            event["agent"] or "-",
            event["kind"],
            event["topic"] or "",
            _brief(event["kind"], event["payload"]),
        ]
        for event in board.events(ids=ids[-_MOST_EVENTS:]).to_dict("records")
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _brief(kind: str, payload: object) -> str:
    if kind in ("emit", "claim") and isinstance(payload, dict):
        payload = {key: value for key, value in payload.items() if key not in _BOOKKEEPING}
    return "" if payload is None else textwrap.shorten(repr(payload)[:1000], 90, placeholder=" ...")
