"""What fields, graph trails and swarms share: they are names on a board, which holds their state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from smlab.board import Board
from smlab.core.errors import number, text, unknown
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.space.grid import MAX_AMOUNT
from smlab.space.live import EXTENSION, Space
from smlab.space.past import space_of
from smlab.space.states import Floats, Payload, State, ticks_by


class Handle:
    """A copy, or a replay's unpickling, finds the same name on the board that it belongs to."""

    _kind: ClassVar[str]

    def __init__(self, board: Board, name: str) -> None:
        self.board, self.name = board, name

    @property
    def _runtime(self) -> Runtime:
        return self.board.runtime

    @classmethod
    def on(cls, board: Board, name: str) -> Self:
        handle = cls(board, text("name", name))
        handle._state()
        return handle

    def _state(self) -> Any:
        space = space_of(self.board)
        state = space.find(self.name)
        if state is None or state.kind != self._kind:
            others = [name for name, each in space.current().items() if each.kind == self._kind]
            raise KeyError(unknown(self._kind, self.name, others))
        return state

    def _write(self, kind: str, payload: Payload) -> Any:
        return self.board.tell(EXTENSION, "write", self.name, kind, payload)

    def _note_read(self, payload: Payload) -> None:
        """An agent's read is logged. A cell's is only a look."""
        runtime = self._runtime
        actor = runtime.scheduler.current.actor
        if actor.name and not actor.dead:
            runtime.perceive("sample", self.name, encode(payload))


class Blueprint:
    """Puts a field or a graph on a board through `board.add`, which journals it."""

    def __init__(self, cls: type[State], snapshot: Payload) -> None:
        self._cls, self._snapshot = cls, snapshot

    def __smlab_add__(self, board: Board, n: object, name: str, attributes: object) -> None:
        ticks = ticks_by(board.now, self._snapshot["period"])
        Space.of(board).create(self._cls, name, {**self._snapshot, "ticks": ticks})

    def add_to(self, board: Board, name: str) -> None:
        if isinstance(space := space_of(board), Space):
            space.require_free(text("name", name), self._cls.kind)  # before the journal has it
        board.add(self, name=name)


def fading(evaporation: float | None, half_life: float | None, period: float) -> Payload:
    """The checked `period`, and the share that evaporates in each."""
    period = number("period", period, positive=True)
    if half_life is None:
        return {
            "period": period,
            "evaporation": number("evaporation", 0 if evaporation is None else evaporation, 0, 1),
        }
    if evaporation is not None:
        raise TypeError("give either evaporation or half_life, not both")
    return {"period": period, "evaporation": 1 - 0.5 ** (period / number("half_life", half_life, positive=True))}


def amount_of(value: float, name: str = "amount") -> float:
    return number(name, value, 0, MAX_AMOUNT)


def levels_of(
    name: str, values: Any, shape: tuple[int, ...], where: Callable[[Any], object] = tuple
) -> float | Floats:
    """One level for everywhere, or an array of them. `where` words an index, for an error."""
    if np.ndim(values) == 0:
        return amount_of(values, name)
    levels = np.array(values, np.float64, order="C")
    if levels.shape != shape:
        raise ValueError(f"{name} must be a number or an array of shape {shape}, not {levels.shape}")
    if not (fine := (levels >= 0) & (levels <= MAX_AMOUNT)).all():
        index = np.argwhere(~fine)[0].tolist()
        raise ValueError(f"{name} must be finite and not negative, but has {levels[*index]} at {where(index)}")
    return levels
