"""Fields, graphs and swarms at an earlier time: the nearest keyframe, and then each event since."""

from __future__ import annotations

import contextlib
import io
from functools import cached_property

import msgspec

from smlab.board import Board
from smlab.core.errors import ReplayError
from smlab.core.log import Event
from smlab.space.flock import Flock
from smlab.space.live import EXTENSION, Saved, Space
from smlab.space.states import Layer, Network, State

_STATES: dict[str, type[State]] = {cls.kind: cls for cls in (Layer, Network, Flock)}
_WRITES = ("deposit", "take", "fill", "block", "unblock", "move")
_KINDS = (*_STATES, *_WRITES, "tick", "goodbye")
_TIMES_SHOWN = 12


class NotRecorded(LookupError):
    """A file that was opened without trust has no keyframe at this time, and may not run the swarm's rule."""


class Rewind:
    """Rebuilds from a board's log. Going forward from one time to a later one reads only the events between.

    A swarm's steps are too many to log, so its rule is run again, and checked against the logged checksums.
    """

    def __init__(self, board: Board) -> None:
        self.states: dict[str, State] = {}
        self.lost: set[str] = set()  # what a swarm has touched, where its rule is not to be had
        self._board, self._log, self._thaw = board, board.runtime.log, board.runtime.codec.thaw
        self._cursor, self._time, self._torn = 0, 0.0, False
        source: Board | None = board
        while source is not None and source.is_past:
            source = source.origin
        self._source = source

    def to(self, t: float) -> Rewind:
        """Be as the board was after all events up to time `t`."""
        stop = self._log.between(None, t).stop
        if t < self._time or self._torn:
            self.states, self.lost, self._cursor = {}, set(), 0
        self._time, self._torn = t, True
        if t == self._saved.time and self._saved.states:
            self._restore(self._saved.states, stop)
        self._restore_keyframe(stop)
        with contextlib.redirect_stdout(io.StringIO()):  # a rule's prints have been seen once
            for event in self._log.select(range(self._cursor, stop), kind=_KINDS):
                self._apply(event)
        self._cursor, self._torn = stop, False
        return self

    def current(self) -> dict[str, State]:
        return self.states

    def find(self, name: str) -> State | None:
        if name in self.lost:
            raise NotRecorded(self.why_lost(name))
        return self.states.get(name)

    def why_lost(self, name: str) -> str:
        times = [f"{t:g}" for t in self._saved.times]
        shown = times if len(times) <= _TIMES_SHOWN else [*times[:4], "...", *times[-6:]]
        return (
            f"{name!r} at t={self._time:g} depends on a swarm's rule, which runs only in a file loaded with "
            f"trust=True; without that, the file has it at t={', '.join(shown) or 'no time'}"
        )

    @cached_property
    def _saved(self) -> Saved:
        blob = self._board.saved.get(EXTENSION) if self._source is None else None
        return Saved(-1, {}, []) if blob is None else msgspec.msgpack.decode(blob, type=Saved)

    def _restore_keyframe(self, stop: int) -> None:
        if found := [ids[-1] for ids, _ in self._log.scan(range(self._cursor, stop), kind=["keyframe"])]:
            index = self._thaw(self._log[int(found[-1])].blob)
            self._restore(
                {name: (kind, self._log[at].blob) for name, (kind, at) in index.items()}, int(found[-1]) + 1
            )

    def _restore(self, frozen: dict[str, tuple[str, bytes]], cursor: int) -> None:
        self.states = {name: _STATES[kind](name, self._thaw(blob)) for name, (kind, blob) in frozen.items()}
        self.lost, self._cursor = set(), cursor

    def _apply(self, event: Event) -> None:
        name = event.topic
        if event.kind == "goodbye":
            if name == "removed" and isinstance(self.states.get(event.agent), Flock):
                del self.states[event.agent]
                self.lost.discard(event.agent)
        elif event.kind in _STATES:
            self.states[name] = _STATES[event.kind](name, self._thaw(event.blob))
            self.lost.discard(name)
        elif event.kind == "tick":
            self._step(event)
        elif name not in self.lost:
            self.states[name].apply(event.kind, self._thaw(event.blob), event.time)

    def _step(self, event: Event) -> None:
        flock, payload = self.states[event.topic], self._thaw(event.blob)
        assert isinstance(flock, Flock)
        if self._source is None:
            self.lost.update([flock.name, *flock.fields])
            return
        program = Space.of(self._source).programs[flock.program_id]
        flock.bind(program, self.states, event.time, payload.get("params"))
        if flock.step(program, self.states, event.time, live=False).checksum != payload["checksum"]:
            raise ReplayError(
                f"swarm {flock.name!r} did not repeat its step at t={event.time:g}; "
                "its rule must depend only on its agent and its world"
            )


def space_of(board: Board) -> Space | Rewind:
    """What is on a running board, or was on a past one."""
    if not isinstance(board, Board):
        raise TypeError(f"board must be a Board, not {type(board).__name__}")
    if not board.is_past:
        return Space.of(board)
    if EXTENSION not in board.extensions:
        board.extensions[EXTENSION] = Rewind(board).to(board.now)
    past: Rewind = board.extensions[EXTENSION]
    return past
