"""A running board's fields, graphs and swarms: each write is applied and logged, with a keyframe now and then."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import msgspec

from smlab.board import Board
from smlab.core.payloads import encode
from smlab.space.states import Layer, Payload, State, ticks_by
from smlab.space.watches import Watches

if TYPE_CHECKING:
    from smlab.agent import Agent
    from smlab.space.program import Program

EXTENSION = "space"
_CLOSEST_KEYFRAMES = 500  # ticks
_FEWEST_WRITES = 5_000  # that earn a keyframe by themselves
_WRITE_BYTES = 64


class Saved(msgspec.Struct):
    """What a file holds beside its log."""

    time: float
    states: dict[str, tuple[str, bytes]]  # the kind and snapshot of each, at that time
    times: list[float]  # all that need no swarm's rule


def next_keyframe(tick: int) -> int:
    """Keyframes fall on round numbers, and thin out so that there are 18 for each tenfold of a run's length.

    >>> [next_keyframe(tick) for tick in (0, 500, 10_000, 123_456)]
    [500, 1000, 15000, 150000]
    """
    gap: int = max(_CLOSEST_KEYFRAMES, 10 ** (len(str(tick)) - 1) // 2)
    return (tick // gap + 1) * gap


class Space:
    """Handles reach `write` and `watch` through `board.tell`, so that a cell's calls are journalled."""

    def __init__(self, board: Board) -> None:
        self.states: dict[str, State] = {}
        self.programs: list[Program] = []  # all that have run, for going back in time
        self.hosts: dict[str, Agent] = {}
        self._board, self._runtime = board, board.runtime
        self._watches = Watches(board)
        self._keyframe_at, self._writes_left = math.inf, _FEWEST_WRITES
        self._keyframe_queued = False

    @classmethod
    def of(cls, board: Board) -> Space:
        if EXTENSION not in board.extensions:
            board.extensions[EXTENSION] = cls(board)
        space: Space = board.extensions[EXTENSION]
        return space

    def current(self) -> dict[str, State]:
        """Everything by name, less the swarms that have been removed."""
        for name in [name for name, host in self.hosts.items() if self._board.agents.get(name) is not host]:
            del self.hosts[name]
            self.states.pop(name, None)
        return self.states

    def find(self, name: str) -> State | None:
        return (self.current() if name in self.hosts else self.states).get(name)

    def require_free(self, name: str, kind: str) -> None:
        if (there := self.find(name)) is not None and there.kind != kind:
            raise ValueError(f"the board has a {there.kind} named {name!r} already; give the {kind} another name")

    def create(self, cls: type[State], name: str, snapshot: Payload) -> Any:
        """Add it, in place of any of that name."""
        self.require_free(name, cls.kind)
        blob = self._runtime.codec.freeze(snapshot)
        self.states[name] = state = cls(name, self._runtime.codec.thaw(blob))
        state.logged_as = self._runtime.record(cls.kind, name, blob)
        self._watches.forget(name)
        self._plan_keyframe()
        return state

    def write(self, name: str, kind: str, payload: Payload) -> Any:
        state, runtime = self.states[name], self._runtime
        result = state.apply(kind, payload, runtime.scheduler.now)
        state.logged_as = -1
        self._writes_left -= 1
        event = runtime.record(kind, name, runtime.codec.freeze(payload) if kind == "fill" else encode(payload))
        self.changed([] if kind == "move" else [name], event)
        return result

    def watch(self, name: str, region: str, settings: Payload) -> None:
        layer = self.states[name]
        assert isinstance(layer, Layer)
        self._watches.add(layer, region, **settings)

    def changed(self, names: list[str], event: int) -> None:
        """To be called after each write, and each step of a swarm."""
        if self._watches.regions:
            self._watches.update(names, event)
        if self._runtime.scheduler.now >= self._keyframe_at or self._writes_left <= 0:
            self.queue_keyframe()

    def queue_keyframe(self) -> None:
        """It waits for the end of this instant, so that it shows the board as `at` does."""
        if not self._keyframe_queued:
            self._keyframe_queued = True
            self._runtime.scheduler.when_quiet(self.keyframe)

    def keyframe(self) -> None:
        """Log all of whatever has been written to since it was last logged, and where to find the rest."""
        runtime, states = self._runtime, self.current()
        self._keyframe_queued = False
        for name, state in states.items():
            if state.logged_as < 0:
                state.logged_as = runtime.record("snapshot", name, self._freeze(state))
        runtime.record("keyframe", "", encode({name: [each.kind, each.logged_as] for name, each in states.items()}))
        self._plan_keyframe()

    def _plan_keyframe(self) -> None:
        """At a round time, or sooner if the writes since the last take as much room as it would."""
        states = self.current().values()
        self._writes_left = max(_FEWEST_WRITES, sum(state.nbytes for state in states) // _WRITE_BYTES)
        period = min((state.period for state in states), default=1.0)
        self._keyframe_at = (next_keyframe(ticks_by(self._runtime.scheduler.now, period)) - 1e-6) * period

    def _freeze(self, state: State) -> bytes:
        state.catch_up(self._runtime.scheduler.now)
        return self._runtime.codec.freeze(state.snapshot())

    def __smlab_save__(self) -> bytes:
        """For a file that is opened without trust, and so cannot run a swarm's rule to reach its last moment."""
        states = self.current() if self.programs else {}
        frozen = {name: (state.kind, self._freeze(state)) for name, state in states.items()}
        times = [t for _, rows in self._runtime.log.scan(kind=["keyframe"]) for t in rows["time"].tolist()]
        return encode(Saved(self._board.now, frozen, sorted({*times, self._board.now})))
