"""The world that component agents share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from smlab.board import Board, current_agent
from smlab.components.data import Array, Identifier, StateObservation, array
from smlab.components.entities import Entity
from smlab.components.links import LocalNetwork, no_such_agent
from smlab.components.locks import AsyncLoopLock, checked_lock

if TYPE_CHECKING:
    from smlab.components.agent import Agent

T = TypeVar("T")


class Environment(ABC):
    """Write `get_entity_state` and `step`; and `_add_entity`, `initialise` and `stop` if you need them.

    `board.add(environment)` runs a copy of it, and of its agents, on the board.
    """

    def __init__(self, async_loop_lock: AsyncLoopLock | None = None) -> None:
        self._async_loop_lock = checked_lock(async_loop_lock)
        self._entities: list[Entity] = []
        self._agent_entities: dict[Identifier, Entity] = {}
        self._agents_by_id: dict[Identifier, Agent] = {}
        self._local_network = LocalNetwork()
        self._sightings: dict[Identifier, tuple[bytes, StateObservation]] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self._agents_by_id):,} agents>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sightings": {}}  # a copy of a read-only array is writeable

    def __smlab_add__(self, board: Board, n: int | None, name: str | None, attributes: dict[str, Any]) -> object:
        from smlab.components.coordinator import AgentCoordinator

        return AgentCoordinator(self).__smlab_add__(board, n, name, attributes)

    @property
    def async_loop_lock(self) -> AsyncLoopLock | None:
        return self._async_loop_lock

    @property
    def entities(self) -> tuple[Entity, ...]:
        """In the order that they were added."""
        return tuple(self._entities)

    @property
    def agent_states(self) -> dict[Identifier, Array]:
        """The true state of each agent."""
        self._refuse_original()
        return {agent_id: self.get_entity_state(entity) for agent_id, entity in self._agent_entities.items()}

    def get_agent_state(self, agent_id: Identifier) -> Array:
        self._refuse_original()
        if agent_id not in self._agent_entities:
            raise no_such_agent(agent_id, self._agent_entities)
        return self.get_entity_state(self._agent_entities[agent_id])

    def observe_agents(self) -> dict[Identifier, StateObservation]:
        """A read-only snapshot of each agent's state. One is made only when a state has changed."""
        sightings, state_of, seen = self._sightings, self.get_entity_state, {}
        for agent_id, entity in self._agent_entities.items():
            state = state_of(entity)
            try:
                content, observation = sightings[agent_id]
                if content == state.tobytes():
                    seen[agent_id] = observation
                    continue
            except (KeyError, AttributeError):  # a newcomer, or no array: both are dealt with below
                pass
            seen[agent_id] = self._shared_sighting(agent_id, state)
            sightings[agent_id] = state.tobytes(), seen[agent_id]
        return seen

    @staticmethod
    def _shared_sighting(agent_id: Identifier, state: Array) -> StateObservation:
        observation = StateObservation(agent_id, array("the result of get_entity_state", state))
        observation.state.setflags(write=False)
        return observation

    def add_agents(self, *agents: Agent | Iterable[Agent]) -> None:
        """Add one agent or many, with their entities."""
        from smlab.components.agent import Agent

        for agent in newcomers(one_or_many(Agent, agents), self._agents_by_id):
            self.add_entities(agent.entity)
            self._agents_by_id[agent.id], agent.environment = agent, self
            agent.link = self._local_network.link(agent.id)

    def add_entities(self, *entities: Entity | Iterable[Entity]) -> None:
        """Add one entity or many. One that is here already is left alone."""
        for entity in one_or_many(Entity, entities):
            if entity.id < 0:
                if not any(entity is each for each in self._entities):
                    self._add_entity(entity)
                    self._entities.append(entity)
            elif entity.id not in self._agent_entities:
                self._add_entity(entity)
                self._entities.append(entity)
                self._agent_entities[entity.id] = entity
            elif self._agent_entities[entity.id] is not entity:
                raise ValueError(f"the environment has another entity with the id {entity.id}")

    def _add_entity(self, entity: Entity) -> None:
        entity.initialise()

    @abstractmethod
    def get_entity_state(self, entity: Entity) -> Array:
        """The entity's true state."""

    def initialise(self) -> None:  # noqa: B027
        """Called once as each run starts."""

    @abstractmethod
    def step(self) -> None:
        """Move everything on by one step."""

    def stop(self) -> None:  # noqa: B027
        """Called once as each run ends, however it ends."""

    def _refuse_original(self) -> None:
        """A component that reached this object by a global name would see a world that never moves."""
        if getattr(getattr(current_agent(), "world", None), "original", None) is self:
            raise RuntimeError(
                f"the board runs a copy of this {type(self).__name__}; in a component, use self.agent.environment"
            )


def one_or_many(cls: type[T], given: Iterable[Any]) -> list[T]:
    """Flatten arguments that are each an instance or a collection of instances."""
    found = [
        each
        for value in given
        for each in (value if isinstance(value, Iterable) and not isinstance(value, str) else (value,))
    ]
    for each in found:
        if not isinstance(each, cls):
            raise TypeError(f"expected smlab.components.{cls.__name__} or a list of them, not {each!r}")
    return found


def newcomers(agents: list[Agent], known: dict[Identifier, Agent]) -> list[Agent]:
    """Those not yet known. Two agents with one id are refused."""
    new: dict[Identifier, Agent] = {}
    for agent in agents:
        if (known.get(agent.id) or new.setdefault(agent.id, agent)) is not agent:
            raise ValueError(f"two agents have the id {agent.id}")
    return list(new.values())
