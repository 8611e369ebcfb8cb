"""Fields: named layers of pheromone, food or anything else, on a grid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.errors import number, one_of, text, whole
from smlab.medium.journalling import exclusive
from smlab.space.grid import Grid, Located
from smlab.space.handle import Blueprint, Handle, amount_of, fading, levels_of
from smlab.space.live import EXTENSION
from smlab.space.states import Floats, Layer, Payload
from smlab.space.watches import AGGREGATIONS

MAX_CELLS = 25_000_000  # a keyframe of more would not fit in one event


def add_field(
    board: Board,
    name: str,
    shape: int | tuple[int, int],
    *,
    evaporation: float | None = None,
    half_life: float | None = None,
    diffusion: float = 0.0,
    wrap: bool = False,
    values: ArrayLike = 0.0,
    obstacles: ArrayLike | None = None,
    period: float = 1.0,
) -> Field:
    """Put a field of (width, height) cells on the board, in place of any of that name.

    At the end of each `period`, a cell gives a quarter of `diffusion` of its level to each of its four
    neighbours, and then the share `evaporation` is lost. Nothing enters an obstacle, or crosses an edge unless
    the field wraps. `values` and `obstacles` are arrays indexed [x, y].

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> scent = add_field(board, "scent", (8, 8), evaporation=0.5, diffusion=0.5)
    >>> scent.deposit(3, 3, 16)
    >>> board.run(1)
    >>> scent.sample(3, 3), scent.sample(4, 3), scent.total
    (4.0, 1.0, 8.0)
    """
    sides = tuple(shape) if isinstance(shape, tuple | list) else (shape, shape)
    if len(sides) != 2:
        raise ValueError(f"shape must be (width, height), not {shape!r}")
    size = whole("width", sides[0], 1), whole("height", sides[1], 1)
    if math.prod(size) > MAX_CELLS:
        raise ValueError(
            f"field {name!r} is too large: {size[0]:,} by {size[1]:,} cells take "
            f"{math.prod(size) * 9 / 1e9:,.2f} GB of memory, and the limit is {MAX_CELLS:,} cells"
        )
    walls = False if obstacles is None else np.array(obstacles, bool, order="C")
    if obstacles is not None and np.shape(walls) != size:
        raise ValueError(f"obstacles must be an array of shape {size}, not {np.shape(walls)}")
    snapshot = fading(evaporation, half_life, period)
    snapshot.update(shape=[*size], diffusion=number("diffusion", diffusion, 0, 1), wrap=bool(wrap), walkers={})
    snapshot.update(values=levels_of("values", values, size), obstacles=walls)
    Blueprint(Layer, snapshot).add_to(board, name)
    return Field(board, name)


def field(board: Board, name: str) -> Field:
    """The field of this name, on a running board or on one from `smlab.at`."""
    return Field.on(board, name)


class Field(Handle):
    """Cell (i, j) covers i <= x < i + 1 and j <= y < j + 1. A place beyond a closed edge raises `IndexError`.

    An agent's reads and everybody's writes are logged. A `radius` takes in each cell whose centre is that near
    to the centre of the cell at (x, y).
    """

    _kind = Layer.kind

    def __repr__(self) -> str:
        width, height = self.shape
        return f"<Field {self.name!r} {width}x{height} at t={self.board.now:g}: total {self.total:.6g}>"

    @property
    def shape(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def width(self) -> int:
        return int(self._state().grid.width)

    @property
    def height(self) -> int:
        return int(self._state().grid.height)

    @property
    @exclusive
    def values(self) -> Floats:
        """A read-only copy of every level, indexed [x, y]. To change them, use `fill`."""
        values = self._cells().copy()
        values.flags.writeable = False
        return values

    @property
    @exclusive
    def total(self) -> float:
        return float(self._cells().sum())

    @property
    def obstacles(self) -> NDArray[np.bool_]:
        layer: Layer = self._state()
        return layer.obstacles

    @exclusive
    def sample(self, x: float, y: float) -> float:
        """The level at a place."""
        place = _place(x, y)
        level = self._grid().sample(**place)
        self._note_read({**place, "level": level})
        return level

    @exclusive
    def sense(self, agent: Located, dx: float, dy: float) -> float:
        """The level at an offset from the agent's `x` and `y`; 0 beyond a closed edge."""
        level = self._grid().sense(agent, dx, dy)
        self._note_read({**_place(agent.x + dx, agent.y + dy), "level": level})
        return level

    @exclusive
    def gradient(self, x: float, y: float) -> tuple[float, float]:
        """The slope along x and along y."""
        place = _place(x, y)
        slope = self._grid().gradient(**place)
        self._note_read({**place, "gradient": [*slope]})
        return slope

    @exclusive
    def uphill(self, x: float, y: float) -> tuple[int, int]:
        """The step to the strongest of the eight neighbours, or (0, 0) if none is stronger than here."""
        place = _place(x, y)
        step = self._grid().uphill(**place)
        self._note_read({**place, "uphill": [*step]})
        return step

    @exclusive
    def is_open(self, x: float, y: float) -> bool:
        """Whether the place is neither an obstacle nor beyond a closed edge."""
        return self._grid().is_open(**_place(x, y))

    @exclusive
    def move(self, agent: Located, dx: float, dy: float) -> bool:
        """Add to the agent's `x` and `y`, unless it would land where it is not open. Views then show it there."""
        on_board = isinstance(agent, Agent) and self.board.agents.get(getattr(agent, "name", "")) is agent
        if on_board and not self.board.runtime.inside:
            raise RuntimeError("a replay could not repeat a move from a cell; make it in board.setup or %%setup")
        moved = self._grid().move(agent, dx, dy)
        if moved and on_board:
            self._write("move", {"agent": agent.name, **_place(agent.x, agent.y)})  # type: ignore[attr-defined]
        return moved

    def deposit(self, x: float, y: float, amount: float = 1.0, *, radius: float = 0) -> None:
        """Add `amount` to the cell, or to each within `radius`. What falls on an obstacle is lost."""
        payload = {**_place(x, y), "amount": amount_of(amount)}
        self._write("deposit", {**payload, "radius": number("radius", radius)} if radius else payload)

    def take(self, x: float, y: float, amount: float = 1.0) -> float:
        """Remove up to this much, and give what there was to take."""
        return self._write("take", {**_place(x, y), "amount": number("amount", amount, 0, math.inf)}) or 0.0

    def fill(self, values: ArrayLike) -> None:
        """Set every level, from a number or from an array indexed [x, y]."""
        self._write("fill", {"values": levels_of("values", values, self.shape)})

    def block(self, x: float, y: float, *, radius: float = 0) -> None:
        """Make an obstacle. What the cells held is lost."""
        self._write("block", {**_place(x, y), "radius": number("radius", radius)})

    def unblock(self, x: float, y: float, *, radius: float = 0) -> None:
        """Clear an obstacle."""
        self._write("unblock", {**_place(x, y), "radius": number("radius", radius)})

    def watch(
        self, name: str, x: float, y: float, *, radius: float = 0, aggregation: str = "max", scale: float = 1.0
    ) -> None:
        """Let scents watch a region, as the pheromone of type `name` on the trail that has this field's name.

        Its intensity is the "max", "sum" or "avg" of the region's levels, divided by `scale`, up to 1.
        """
        one_of("aggregation", aggregation, AGGREGATIONS)
        settings = {"radius": number("radius", radius), "scale": number("scale", scale, positive=True)}
        region = {**_place(x, y), **settings, "aggregation": aggregation}
        self.board.tell(EXTENSION, "watch", self.name, text("name", name), region)

    def _grid(self) -> Grid:
        layer: Layer = self._state()
        return layer.catch_up(self.board.now)

    def _cells(self) -> Floats:
        layer: Layer = self._state()
        layer.catch_up(self.board.now)
        return layer.cells


def _place(x: Any, y: Any) -> Payload:
    return {"x": _coordinate("x", x), "y": _coordinate("y", y)}


def _coordinate(name: str, value: Any) -> float:
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    return int(value) if isinstance(value, np.integer) else number(name, value, -math.inf, math.inf)
