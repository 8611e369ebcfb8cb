"""The travelling salesman, by Ant System (Dorigo, Maniezzo and Colorni) or MAX-MIN (Stützle and Hoos)."""

from __future__ import annotations

import importlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.errors import number, one_of, whole
from smlab.space.distances import Cities
from smlab.space.graphs import GraphTrails, plain
from smlab.space.handle import Blueprint
from smlab.space.states import Floats, Network

_CHANCE_OF_BEST = 0.05  # that a converged MAX-MIN ant builds the best tour; it sets the lowest trail
_BEST_EVERY = 10  # iterations, of which MAX-MIN gives one to the best tour so far
_FAINTEST = 1e-100  # of the strongest possible; an unused trail stops here, far from slow subnormal numbers


@dataclass(frozen=True, eq=False)
class Solution:
    """`tour` has each city once, and `length` includes the way back.

    `route` is the closed walk along real edges, `history` the best length after each iteration, and `trails` the
    final pheromone from each city to each other.
    """

    tour: list[Any]
    length: float
    route: list[Any] = field(repr=False)
    history: Floats = field(repr=False)
    trails: Floats = field(repr=False)


def ant_system(distances: Any, *, board: Board | None = None, name: str = "tours", **options: Any) -> Solution:
    """A short round trip through a matrix of distances, or a weighted networkx graph.

    The options are those of `AntSystem`. With a `board`, it is added there and run to its end.

    >>> square = [[0, 1, 9, 1], [1, 0, 1, 9], [9, 1, 0, 1], [1, 9, 1, 0]]
    >>> ant_system(square, ants=4, iterations=10, seed=1).length
    4.0
    """
    system = AntSystem(distances, **options)
    if board is None:
        search = _Search(system, np.random.default_rng(system.seed))
        for _ in range(system.iterations):
            search.iterate()
        return search.solution()
    colony: Colony = board.add(system, name=name)
    board.run(system.iterations)
    return colony.solution


class AntSystem:
    """A checked problem and its settings. On a board it makes an iteration each second, with trails to watch.

    An ant picks its next city in proportion to trail^alpha / distance^beta. After each iteration the share
    `evaporation` of each trail is lost. Then in `variant="as"` each ant adds 1 / length to its tour; in "mmas"
    only the best does, and trails stay within bounds. There are as many `ants` as cities unless you say otherwise.
    On a board, with no `seed`, it draws from the agent's stream. `positions` are only for views.
    """

    __smlab_name__ = "tours"

    def __init__(
        self,
        distances: Any,
        *,
        variant: str = "as",
        ants: int | None = None,
        iterations: int = 200,
        alpha: float = 1,
        beta: float = 2,
        evaporation: float = 0.5,
        seed: int | None = None,
        weight: str = "weight",
        positions: ArrayLike | None = None,
    ) -> None:
        one_of("variant", variant, ("as", "mmas"))
        self.variant, self.iterations = variant, whole("iterations", iterations, 1)
        self.alpha, self.beta = number("alpha", alpha), number("beta", beta)
        self.evaporation = number("evaporation", evaporation, 0, 1)
        if variant == "mmas" and not self.evaporation:
            raise ValueError("evaporation must be above 0 for MAX-MIN, whose bounds depend on it; 0.02 is usual")
        self.seed = None if seed is None else whole("seed", seed)
        self.cities = Cities(distances, weight)
        size = len(self.cities.names)
        self.ants = size if ants is None else whole("ants", ants, 1)
        self.positions = None if positions is None else np.array(positions, np.float64)
        if self.positions is not None and not (
            self.positions.shape == (size, 2) and np.isfinite(self.positions).all()
        ):
            raise ValueError(f"positions must be a finite (x, y) for each of the {size} cities")

    def __smlab_agent__(self) -> Colony:
        importlib.import_module("smlab.space.tour_kernels")  # compiles now, rather than in mid-run
        return Colony(self)


class Colony(Agent):
    """Keeps graph trails under its own name, measures "best" and "mean", and posts the tour as its result."""

    def __init__(self, system: AntSystem) -> None:
        self._system = system
        self._search: _Search | None = None

    @property
    def solution(self) -> Solution:
        """The best so far."""
        if self._search is None or not self._search.history:
            raise RuntimeError("the ants have built no tour yet; run the board for a second or more")
        return self._search.solution()

    async def run(self) -> None:
        system, cities = self._system, self._system.cities
        self._search = search = _Search(
            system, self.np_rng if system.seed is None else np.random.default_rng(system.seed)
        )
        pairs = ~np.eye(len(cities.names), dtype=bool)
        edges = np.nonzero(np.triu(pairs) if cities.symmetric else pairs)
        trails = self._add_trails(edges, levels := search.levels()[edges])
        for _ in range(system.iterations):
            await self.sleep(1)
            if ((found := trails.values) != levels).any():  # somebody else has laid pheromone
                search.set_levels(edges, found)
            mean = search.iterate()
            trails.fill(levels := search.levels()[edges])
            self.measure("best", search.history[-1])
            self.measure("mean", mean)
        self.post_result("tour", "Tour", {"tour": search.best.tolist(), "length": search.history[-1]})

    def _add_trails(self, edges: tuple[Any, ...], levels: Floats) -> GraphTrails:
        cities = self._system.cities
        snapshot = {
            "period": 1.0,
            "evaporation": 0.0,  # the search evaporates them itself
            "directed": not cities.symmetric,
            "nodes": [*map(plain, cities.names)],
            "ends": np.column_stack(edges).astype(np.int32),
            "keys": None,
            "lengths": cities.matrix[edges],
            "positions": self._system.positions,
            "held": levels,
        }
        Blueprint(Network, snapshot).add_to(self.board, self.name)
        return GraphTrails(self.board, self.name)


class _Search:
    """Lengths are in units of a greedy tour, so that no scale of distances overflows a power."""

    def __init__(self, system: AntSystem, rng: np.random.Generator) -> None:
        from smlab.space import tour_kernels

        self.history: list[float] = []
        self._system, self._rng, self._kernels = system, rng, tour_kernels
        self._distances = distances = system.cities.matrix
        size = len(distances)
        self._tours, self._lengths = np.empty((system.ants, size), np.int64), np.empty(system.ants)
        self.best = np.arange(size)
        nearest = distances[distances > 0].min(initial=math.inf) if distances.any() else 1.0
        self._nearness = (nearest / np.maximum(distances, nearest / 2)) ** min(system.beta, 500)
        # With no appeal anywhere, an ant goes to the nearest city.
        tour_kernels.build_tours(
            np.zeros_like(distances), distances, np.zeros((1, size)), self._tours[:1], self._lengths
        )
        self._unit, self._shortest = self._lengths[0] or 1.0, nearest
        first = system.ants if system.variant == "as" else 1 / system.evaporation
        self._trails = np.full((size, size), float(first))
        self._appeal = np.empty((size, size))

    def iterate(self) -> float:
        """Let each ant build a tour, and update the trails. Gives the tours' mean length."""
        system, trails, tours, lengths = self._system, self._trails, self._tours, self._lengths
        pull = trails if system.alpha == 1 else (trails / trails.max()) ** system.alpha
        np.multiply(pull, self._nearness, out=self._appeal)
        self._kernels.build_tours(self._appeal, self._distances, self._rng.random(tours.shape), tours, lengths)
        winner = int(lengths.argmin())
        if not self.history or lengths[winner] < self.history[-1]:
            self.best = tours[winner].copy()
        self.history.append(min([float(lengths[winner]), *self.history[-1:]]))
        trails *= 1 - system.evaporation
        if system.variant == "as":
            self._reinforce(tours, lengths)
            np.maximum(trails, _FAINTEST, out=trails)
        else:
            overall = len(self.history) % _BEST_EVERY == 0
            tour, length = (self.best, self.history[-1]) if overall else (tours[winner], lengths[winner])
            self._reinforce(tour[None], np.array([length]))
            np.clip(trails, *self._bounds(), out=trails)
        return float(lengths.mean())

    def levels(self) -> Floats:
        levels: Floats = self._trails / self._unit
        np.fill_diagonal(levels, 0)
        return levels

    def set_levels(self, edges: tuple[Any, ...], levels: Floats) -> None:
        self._trails[edges] = np.maximum(levels * self._unit, _FAINTEST)
        if self._system.cities.symmetric:
            self._trails[edges[::-1]] = self._trails[edges]

    def solution(self) -> Solution:
        cities, tour = self._system.cities, np.roll(self.best, -int(self.best.argmin())).tolist()
        names = [[cities.names[index] for index in each] for each in (tour, cities.route(tour))]
        return Solution(names[0], self.history[-1], names[1], np.array(self.history), self.levels())

    def _reinforce(self, tours: Any, lengths: Floats) -> None:
        amounts = self._unit / np.maximum(lengths, self._shortest)
        self._kernels.reinforce(self._trails, tours, amounts, self._system.cities.symmetric)

    def _bounds(self) -> tuple[float, float]:
        size = len(self._trails)
        highest = self._unit / max(self.history[-1], self._shortest) / self._system.evaporation
        each_step = _CHANCE_OF_BEST ** (1 / size)
        return min(highest, highest * (1 - each_step) / (max(size / 2 - 1, 1) * each_step)), highest
