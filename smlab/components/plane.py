"""A ready two-dimensional world, and perception of limited range in it."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from smlab.components.agent import Agent, ComponentMaker
from smlab.components.component import Component
from smlab.components.data import Array, AwarenessVector, Identifier, StateObservation
from smlab.components.entities import Entity
from smlab.components.environment import Environment
from smlab.components.links import no_such_agent
from smlab.components.locks import AsyncLoopLock, TimeIntervalAsyncLoopLock
from smlab.components.planar import PlanarModel, SingleIntegrator
from smlab.components.roles import PerceptionSystem
from smlab.core.errors import number

Sightings = dict[Identifier, StateObservation]
Grid = dict[tuple[float, float], list[tuple[float, float, Identifier]]]


class Plane(Environment):
    """Moves each body every `time_step` seconds. With a `size`, walls keep them from (0, 0) to (width, height).

    >>> import smlab
    >>> from smlab.components import Controller, TimeSeries
    >>> class East(Controller):
    ...     def _compute(self):
    ...         return np.array([2.0, 0.0]), TimeSeries()
    >>> plane = Plane(time_step=0.5)
    >>> _ = plane.spawn((0, 1), East)
    >>> board = smlab.Board(seed=1)
    >>> world = board.add(plane, name="robot")
    >>> board.run(3)
    >>> list(board.agents), world.environment.agent_states
    (['robot-0', 'robot-world'], {0: array([6., 1.])})
    """

    def __init__(self, time_step: float = 0.1, *, size: Sequence[float] | None = None) -> None:
        self._time_step = number("time_step", time_step, positive=True)
        super().__init__(TimeIntervalAsyncLoopLock(time_step))
        if size is not None and np.shape(size) != (2,):
            raise TypeError(f"size must be (width, height), not {size!r}")
        self._size = None if size is None else tuple(number("each of size", each, positive=True) for each in size)
        self._next_id = 0
        self._view: Sightings | None = None  # this and the grids last until something moves
        self._grids: dict[float, Grid] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_view": None, "_grids": {}}

    @property
    def time_step(self) -> float:
        return self._time_step

    @property
    def size(self) -> tuple[float, ...] | None:
        return self._size

    def spawn(
        self,
        state: Iterable[float],
        *components: Component | ComponentMaker,
        model: Callable[[Identifier], PlanarModel] = SingleIntegrator,
        sight: float = math.inf,
        knowledge: Mapping[str, Any] | None = None,
    ) -> Agent:
        """Add an initialised agent with the next id, at (x, y) or a whole state, and a copy of `knowledge`.

        It sees as far as `sight`, unless it is given a perception system. Components are as `add_components` takes.
        """
        agent_id, sight = self._next_id, number("sight", sight, 0, math.inf)
        if knowledge is not None and not isinstance(knowledge, Mapping):
            raise TypeError(f"knowledge must be a dict, not {knowledge!r}")
        if not callable(model):
            raise TypeError(f"model must be a class such as Unicycle, or a function of the id, not {model!r}")
        agent = Agent(agent_id, Entity(agent_id, model(agent_id)), period=self._time_step)
        agent.environment, agent.link = self, self._local_network.link(agent_id)
        self._put(_model_of(agent.entity), state)
        agent.add_components(*components)
        if not agent.perception_systems:
            agent.add_components(RangePerception(agent_id, self, radius=sight))
        awareness = AwarenessVector(agent_id, self.get_entity_state(agent.entity))
        agent.initialise_agent(awareness, {agent_id: copy.deepcopy(dict(knowledge or {}))})
        self.add_agents(agent)
        return agent

    def place(self, agent_id: Identifier, state: Iterable[float]) -> None:
        """Put an agent at (x, y), or in a whole state."""
        if agent_id not in self._agent_entities:
            raise no_such_agent(agent_id, self._agent_entities)
        self._put(_model_of(self._agent_entities[agent_id]), state)

    def get_entity_state(self, entity: Entity) -> Array:
        return np.array(_model_of(entity)._state, float)

    def step(self) -> None:
        self._moved()
        for entity in self._entities:
            entity.step()
            if self._size is not None:
                model = _model_of(entity)
                model._state = self._inside(model._state)

    def observe_agents(self) -> Sightings:
        return self._everyone().copy()

    def observe_within(self, agent_id: Identifier, radius: float) -> Sightings:
        """The agent itself and those at most `radius` from it. The cost grows with their number alone."""
        everyone = self._everyone()
        if agent_id not in everyone:
            raise no_such_agent(agent_id, everyone)
        if radius == math.inf:
            return everyone.copy()
        if radius == 0:
            return {agent_id: everyone[agent_id]}
        side = 2.0 ** math.ceil(math.log2(radius))  # so that agents with like radii share a grid
        grid, (x, y, *_) = self._grids.get(side) or self._grid(side), everyone[agent_id].state.tolist()
        column, row, hypot = x // side, y // side, math.hypot
        near = [
            other
            for i in (column - 1, column, column + 1)
            for j in (row - 1, row, row + 1)
            for other_x, other_y, other in grid.get((i, j), ())
            if hypot(other_x - x, other_y - y) <= radius
        ]
        near.sort()
        return {other: everyone[other] for other in near}

    def _everyone(self) -> Sightings:
        if self._view is None:
            self._view = {
                each: self._shared_sighting(each, self.get_entity_state(e))
                for each, e in self._agent_entities.items()
            }
        return self._view

    def _grid(self, side: float) -> Grid:
        grid: Grid = defaultdict(list)
        for agent_id, observation in self._everyone().items():
            x, y, *_ = observation.state.tolist()
            grid[x // side, y // side].append((x, y, agent_id))
        self._grids[side] = grid
        return grid

    def _add_entity(self, entity: Entity) -> None:
        _model_of(entity)._time_step = self._time_step
        self._next_id = max(self._next_id, entity.id + 1)
        self._moved()
        super()._add_entity(entity)

    def _put(self, model: PlanarModel, state: Iterable[float]) -> None:
        given = list(state) if isinstance(state, Iterable) else []
        if len(given) not in (2, len(model.states)):
            raise ValueError(f"the state of a {type(model).__name__} is ({', '.join(model.states)}), not {state!r}")
        values = [number(name, value, -1e300, 1e300) for name, value in zip(model.states, given, strict=False)]
        if self._inside(values) != values:
            raise ValueError(f"({values[0]:g}, {values[1]:g}) is outside a plane of size {self._size}")
        model._state = [*values, *model._state[len(values) :]]
        self._moved()

    def _inside(self, state: Sequence[float]) -> Sequence[float]:
        if self._size is None:
            return state
        (x, y, *rest), (width, height) = state, self._size
        return [min(max(x, 0.0), width), min(max(y, 0.0), height), *rest]

    def _moved(self) -> None:
        self._view, self._grids = None, {}


def _model_of(entity: Entity) -> PlanarModel:
    if not isinstance(entity.model, PlanarModel):
        raise TypeError(f"a Plane's entities need a PlanarModel, such as Unicycle, not {entity.model!r}")
    return entity.model


class RangePerception(PerceptionSystem):
    """Sees itself, and the agents of a `Plane` within `radius`. With a radius of 0, only itself."""

    _env: Plane

    def __init__(
        self,
        agent_id: Identifier,
        environment: Plane,
        async_loop_lock: AsyncLoopLock | None = None,
        *,
        radius: float,
    ) -> None:
        super().__init__(agent_id, environment, async_loop_lock)
        if not isinstance(environment, Plane):
            raise TypeError(f"RangePerception needs a Plane, not {environment!r}")
        self.radius = number("radius", radius, 0, math.inf)

    def _compute(self) -> Sightings:
        return self._env.observe_within(self._agent_id, self.radius)
