"""A board as it was, rebuilt from its log. No agent code runs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

from smlab.board import Board
from smlab.core import journal
from smlab.core.errors import number
from smlab.core.log import EventLog
from smlab.history import rebuilding
from smlab.history.census import PastAgent, census, promises_of
from smlab.medium.models import InspectResult
from smlab.medium.participant import Names
from smlab.medium.results import AgentState, Promise


def at(board: Board, t: float) -> PastBoard:
    """The board after all events at time `t`, for looking only.

    It has the pheromones, traces, scents, params, tables and digest of a run stopped there. Its agents have a
    name, group, kind and state, but not their variables; `fork` gives those.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("jobs", "open", 1.0, decay=smlab.exponential_decay(half_life=10))
    >>> board.run(100)
    >>> at(board, 20).sniff().pheromones[0].current_intensity
    0.25
    """
    time = moment(board, t)
    return before(board, board.runtime.log.between(until=time).stop, time)


def before(board: Board, event: int, time: float) -> PastBoard:
    """The board at `time`, with only the events that came before this one."""
    past, runtime = (
        PastBoard(board.name, seed=board.seed, clock=board.clock, on_error=board.on_error),
        board.runtime,
    )
    past.origin, past.saved = board.origin if board.is_past else board, board.saved
    past.runtime.codec.find_class = runtime.codec.class_named
    past.restore(runtime.log.prefix(event), runtime.journal.notes, runtime.checkpoints, time)
    return past


def moment(board: Board, time: float, name: str = "the time") -> float:
    """The argument as a time that the run has reached."""
    checked = number(name, time, -float("inf"), float("inf"))
    if not 0 <= checked <= board.now:
        raise ValueError(f"{name} {time!r} is outside the run, which goes from 0 to {board.now!r}")
    return checked


class PastBoard(Board):
    """Whatever would change a board raises `TypeError` here."""

    is_past = True

    def restore(self, log: EventLog, notes: EventLog, checkpoints: EventLog, time: float) -> None:
        runtime = self.runtime
        runtime.log, runtime.journal.notes, runtime.checkpoints = log, notes, checkpoints
        runtime.scheduler.now = time
        for note in notes.select(notes.between(until=time), kind=[journal.PARAMS]):
            self.params.change(runtime.codec.thaw(note.blob))
        rebuilding.rebuild_store(self.medium)

    def __repr__(self) -> str:
        return super().__repr__().replace("<Board", "<Board (read-only)", 1)

    @cached_property
    def _census(self) -> dict[str, PastAgent]:
        return census(self.runtime.log)

    @property
    def agents(self) -> Mapping[str, PastAgent]:
        return MappingProxyType(self._census)

    @property
    def groups(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for agent in self._census.values():
            if agent.group != agent.name:
                groups.setdefault(agent.group, []).append(agent.name)
        return groups

    def states(self) -> dict[str, AgentState]:
        return {name: agent.state for name, agent in self._census.items()}

    def waiting(self) -> dict[str, list[Promise]]:
        """Those that announced `AWAITING_PROMISE`, and their promises that no result had come for."""
        names = [name for name, state in self.states().items() if state is AgentState.AWAITING_PROMISE]
        unmet = {name: [each for each in promises_of(self, name).values() if not each.met(False)] for name in names}
        return {name: promises for name, promises in unmet.items() if promises}

    def inspect(self, include: Names = None) -> InspectResult:
        self.rebuild_scents()
        return super().inspect(include)

    def rebuild_scents(self) -> None:
        """Fill `medium.scents`, which takes a pass over the whole log and so waits until it is wanted."""
        if not self.medium.scents.by_id:
            rebuilding.rebuild_scents(self.medium)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        way = "fork(board) gives one that can go on" if self.origin else "load it with trust=True to go on"
        raise TypeError(f"this board is read-only; {way}")

    add = remove = setup = set_params = run = arun = step = play = tell = _refuse
    emit = evaporate = inscribe = erase = send = measure = crash = network = partition = _refuse
    register_scent = deregister_scent = subscribe = unsubscribe = _refuse
