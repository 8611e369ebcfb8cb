"""Fields and graph trails as plain state, which knows no board. The log's events can rebuild each of them.

Each is made from a `snapshot()`, and changes by `apply(kind, payload, now)` and by the passing of time.
"""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from smlab.space.grid import WALL, Grid

Payload = dict[str, Any]
Floats = NDArray[np.float64]
_BATCH = 1 << 22  # cell updates between chances for an interrupt


def ticks_by(now: float, period: float) -> int:
    """How many periods have ended. Allows for rounding: 0.3 / 0.1 is a shade under 3."""
    return math.floor(now / period * (1 + 1e-12))


def tick_time(tick: int, period: float, origin: float = 0.0) -> float:
    """The time as a user would write it, so that `run(0.3)` takes in the third tick of 0.1.

    >>> tick_time(3, 0.1)
    0.3
    """
    return float(f"{origin + tick * period:.15g}")


def _aligned_zeros(count: int) -> Floats:
    """Starting at a cache line, which makes vector loads twice as fast."""
    block = np.zeros(count + 8)
    return block[-block.ctypes.data // 8 % 8 :][:count]


class State:
    kind: ClassVar[str]
    period: float
    nbytes: int  # roughly, of a snapshot

    def __init__(self, name: str, snapshot: Payload) -> None:
        self.name, self.period = name, snapshot["period"]
        self.logged_as = -1  # the event that holds all of it, until it is written to again

    def catch_up(self, now: float) -> Any:
        """Let time pass."""

    def snapshot(self) -> Payload:
        raise NotImplementedError

    def apply(self, kind: str, payload: Payload, now: float) -> Any:
        raise NotImplementedError


class Layer(State):
    """A field. It spreads only when somebody looks, by the same steps whenever that is."""

    kind = "field"

    def __init__(self, name: str, snapshot: Payload) -> None:
        super().__init__(name, snapshot)
        self.evaporation: float = snapshot["evaporation"]
        self.diffusion: float = snapshot["diffusion"]
        self.wrap: bool = snapshot["wrap"]
        self.ticks: int = snapshot["ticks"]
        self.walkers: dict[str, list[float]] = snapshot["walkers"]  # where each ordinary agent last moved to
        width, height = snapshot["shape"]
        self._store = _aligned_zeros((width + 4) * height)  # as `spread` wants it
        self.cells: Floats = self._store[height : (width + 1) * height].reshape(width, height)
        self.cells[...] = snapshot["values"]
        self.exits = np.zeros(self.cells.shape, np.uint8)
        self.checksum = np.zeros(1)  # of the writes since a swarm last cleared it
        self.nbytes = self.cells.nbytes
        self.fades = bool(self.evaporation or self.diffusion)
        self.set_obstacles(np.zeros(self.cells.shape, bool) | snapshot["obstacles"])

    @property
    def obstacles(self) -> NDArray[np.bool_]:
        walls: NDArray[np.bool_] = self.exits == WALL
        return walls

    def set_obstacles(self, walls: NDArray[np.bool_]) -> None:
        free = np.pad(~walls, 1, "wrap" if self.wrap else "constant").view(np.uint8)
        self.exits[...] = np.where(walls, WALL, free[:-2, 1:-1] + free[2:, 1:-1] + free[1:-1, :-2] + free[1:-1, 2:])
        self.cells[walls] = 0
        self.grid = Grid(self.name, self.cells, self.exits, self.checksum, self.wrap)

    def snapshot(self) -> Payload:
        parts = ("period", "evaporation", "diffusion", "wrap", "ticks", "walkers")
        settings = {name: getattr(self, name) for name in parts}
        walls = self.grid._walled and self.obstacles
        return {**settings, "shape": [*self.cells.shape], "values": self.cells, "obstacles": walls}

    def catch_up(self, now: float) -> Grid:
        due = ticks_by(now, self.period)
        while self.fades and self.ticks < due and (self.ticks + 1 == due or self.cells.any()):
            from smlab.space.kernels import spread

            batch = min(due - self.ticks, _BATCH // self.cells.size + 1)
            self.ticks += batch  # first, for an interrupt is raised as the compiled call returns
            spread(self._store, self.exits, 1 - self.evaporation, self.diffusion, self.wrap, batch)
        self.ticks = due
        return self.grid

    def disc(self, x: float, y: float, radius: float) -> tuple[NDArray[np.intp], ...]:
        """The cells within `radius` of the one that holds the place, as indexes."""
        centre = divmod(self.grid._cell(x, y), self.grid.height)
        gaps = [np.abs(np.arange(size) - middle) for size, middle in zip(self.cells.shape, centre, strict=True)]
        if self.wrap:
            gaps = [np.minimum(gap, len(gap) - gap) for gap in gaps]
        xs, ys = (np.flatnonzero(gap <= radius) for gap in gaps)
        across, along = np.nonzero(np.hypot(gaps[0][xs, None], gaps[1][ys]) <= radius)
        return xs[across], ys[along]

    def apply(self, kind: str, payload: Payload, now: float) -> Any:
        grid = self.catch_up(now)
        if kind == "take":
            return grid.take(payload["x"], payload["y"], payload["amount"])
        if kind == "deposit" and "radius" not in payload:
            return grid.deposit(payload["x"], payload["y"], payload["amount"])
        if kind == "move":
            self.walkers[payload["agent"]] = [payload["x"], payload["y"]]
        elif kind == "fill":
            self.cells[...] = np.where(self.obstacles, 0, payload["values"])
        elif kind == "deposit":
            cells = self.disc(payload["x"], payload["y"], payload["radius"])
            self.cells[cells] += np.where(self.exits[cells] == WALL, 0, payload["amount"])
        else:
            walls = self.obstacles
            walls[self.disc(payload["x"], payload["y"], payload["radius"])] = kind == "block"
            self.set_obstacles(walls)
        return None


class Network(State):
    """Trails on a graph. Each edge holds its level as of its last deposit, so time costs nothing."""

    kind = "graph"

    def __init__(self, name: str, snapshot: Payload) -> None:
        super().__init__(name, snapshot)
        self.evaporation: float = snapshot["evaporation"]
        self.directed: bool = snapshot["directed"]
        self.nodes: list[Any] = snapshot["nodes"]
        self.ends: NDArray[np.int32] = snapshot["ends"]  # a row for each edge: two indexes into `nodes`
        self.keys: list[Any] | None = snapshot["keys"]  # in a multigraph
        self.lengths: Floats = snapshot["lengths"]
        self.positions: Floats | None = snapshot["positions"]
        self.held: Floats = np.zeros(len(self.ends)) + snapshot["held"]
        self.ticks: NDArray[np.int64] = np.zeros(len(self.ends), np.int64) + snapshot["ticks"]
        self.nbytes = 4 * self.held.nbytes
        self._exits: dict[Any, dict[tuple[Any, ...], int]] | None = None

    def snapshot(self) -> Payload:
        parts = (
            "period",
            "evaporation",
            "directed",
            "nodes",
            "ends",
            "keys",
            "lengths",
            "positions",
            "held",
            "ticks",
        )
        return {name: getattr(self, name) for name in parts}

    def edges(self) -> list[tuple[Any, ...]]:
        """Each as networkx names it: (u, v), or (u, v, key) in a multigraph."""
        pairs = [(self.nodes[u], self.nodes[v]) for u, v in self.ends.tolist()]
        return pairs if self.keys is None else [(*pair, key) for pair, key in zip(pairs, self.keys, strict=True)]

    @property
    def exits(self) -> dict[Any, dict[tuple[Any, ...], int]]:
        """For each node, the edges that leave it, named from that end, and their indexes."""
        if self._exits is None:
            exits: dict[Any, dict[tuple[Any, ...], int]] = {node: {} for node in self.nodes}
            for index, (u, v, *key) in enumerate(self.edges()):
                exits[u][u, v, *key] = index
                if not self.directed:
                    exits[v][v, u, *key] = index
            self._exits = exits
        return self._exits

    def level(self, index: int, now: float) -> float:
        age = ticks_by(now, self.period) - self.ticks.item(index)
        return float(self.held.item(index) * (1 - self.evaporation) ** age)

    def levels(self, now: float) -> Floats:
        if not self.evaporation:
            return self.held.copy()
        ages, where = np.unique(ticks_by(now, self.period) - self.ticks, return_inverse=True)
        kept: Floats = np.array([(1 - self.evaporation) ** age for age in ages.tolist()])  # as `level` rounds
        return self.held * kept[where]

    def apply(self, kind: str, payload: Payload, now: float) -> None:
        if kind == "fill":
            self.held[:], self.ticks[:] = payload["values"], ticks_by(now, self.period)
            return
        for index in payload["edges"]:
            self.held[index] = self.level(index, now) + payload["amount"]
            self.ticks[index] = ticks_by(now, self.period)
