"""An agent made of components."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from smlab.board import Board
from smlab.components import roles
from smlab.components.component import Component
from smlab.components.data import (
    Array,
    AwarenessVector,
    Identifier,
    MultiAgentAwarenessVector,
    MultiAgentKnowledgeDatabase,
)
from smlab.components.entities import DynamicalModel, Entity
from smlab.components.environment import Environment
from smlab.components.links import Link, LocalNetwork
from smlab.components.loops import blame
from smlab.core.errors import number, whole

if TYPE_CHECKING:
    from smlab.components.hosting import Host

C = TypeVar("C", bound=Component)
ComponentMaker = Callable[[Identifier], Component]


def _role(role: Any) -> tuple[Any, Any]:
    first = property(lambda agent: agent.component(role), doc=f"The first {role.__name__}.")
    return first, property(lambda agent: agent.components_of(role), doc=f"Every {role.__name__}.")


class Agent:
    """An entity, what it believes and knows, and the components that act on those.

    With a `period`, the components that have no lock step together at that interval, in `async_run` too.
    """

    __class_getitem__ = classmethod(types.GenericAlias)  # type: ignore[var-annotated]

    environment: Environment | None = None  # the one that it was added to
    host: Host | None = None  # on a board, the `smlab.Agent` that runs it
    _looping = False  # whether the components that have a lock are running in their own loops

    perception_system, perception_systems = _role(roles.PerceptionSystem)
    communication_receiver, communication_receivers = _role(roles.CommunicationReceiver)
    risk_estimator, risk_estimators = _role(roles.RiskEstimator)
    uncertainty_estimator, uncertainty_estimators = _role(roles.UncertaintyEstimator)
    controller, controllers = _role(roles.Controller)
    communication_sender, communication_senders = _role(roles.CommunicationSender)

    def __init__(self, ID: Identifier, entity: Entity, *, period: float | None = None) -> None:
        self._ID = whole("ID", ID)
        if not isinstance(entity, Entity):
            raise TypeError(f"entity must be an Entity, not {entity!r}")
        if entity.id != ID:
            raise ValueError(f"agent {ID} cannot have an entity whose id is {entity.id}")
        self._entity = entity
        self.period = None if period is None else number("period", period, positive=True)
        self.awareness_database: MultiAgentAwarenessVector = {}
        self.knowledge_database: MultiAgentKnowledgeDatabase = {}
        self._components: tuple[Component, ...] = ()
        self._is_initialised = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._ID}: {', '.join(type(c).__name__ for c in self._components)}>"

    def __smlab_add__(self, board: Board, n: int | None, name: str | None, attributes: dict[str, Any]) -> object:
        from smlab.components.hosting import host_alone

        return host_alone(board, self, n, name or "agent", attributes)

    @cached_property
    def link(self) -> Link:
        """Its clock, random streams and mail. An environment, a coordinator or a board replaces this one."""
        return LocalNetwork().link(self._ID)

    @property
    def id(self) -> Identifier:
        return self._ID

    @property
    def entity(self) -> Entity:
        return self._entity

    @property
    def model(self) -> DynamicalModel:
        return self._entity.model

    @property
    def is_initialised(self) -> bool:
        return self._is_initialised

    @property
    def components(self) -> tuple[Component, ...]:
        """In the order of a step: by role, and within a role as they were added."""
        return self._components

    @property
    def self_awareness(self) -> AwarenessVector:
        if not self._is_initialised:
            raise self._not_initialised()
        return self.awareness_database[self._ID]

    @property
    def self_knowledge(self) -> Any:
        if not self._is_initialised:
            raise self._not_initialised()
        return self.knowledge_database[self._ID]

    @property
    def self_state(self) -> Array:
        """The state that it last perceived, which may lag the true one."""
        return self.self_awareness.state

    @property
    def neighbours(self) -> dict[Identifier, AwarenessVector]:
        """The others that it saw at its last look. `awareness_database` also remembers those out of sight."""
        database = self.awareness_database
        return {
            each: database[each]
            for eyes in self.perception_systems
            for each in eyes._last_sighted
            if each != self._ID
        }

    def component(self, cls: type[C]) -> C:
        """The first component of this class."""
        for component in self._components:
            if isinstance(component, cls):
                return component
        raise AttributeError(f"{self!r} has no {cls.__name__}")

    def components_of(self, cls: type[C]) -> tuple[C, ...]:
        return tuple(component for component in self._components if isinstance(component, cls))

    def add_components(self, *components: Component | ComponentMaker) -> None:
        """Each is a component, or a class or function that makes one from the agent's id."""
        made = [self._own(each) for each in components]
        known = {id(each) for each in self._components}
        new = list({id(each): each for each in made if id(each) not in known}.values())
        if self._is_initialised:
            self._initialise(new)
        self._arrange((*self._components, *new))

    def remove_components(self, *components: Component) -> None:
        self._arrange(each for each in self._components if each not in components)

    def replace_component(self, old: Component, new: Component | ComponentMaker) -> None:
        """The new one takes the old one's place in the order."""
        if old not in self._components:
            raise ValueError(f"{self!r} does not have {old!r}")
        replacement = self._own(new)
        if self._is_initialised:
            self._initialise([replacement])
        self._arrange(replacement if each is old else each for each in self._components)

    def _arrange(self, components: Iterable[Component]) -> None:
        before, self._components = self._components, tuple(sorted(components, key=attrgetter("step_order")))
        if self.host is not None and self._components != before:
            self.host.rewire()

    def _own(self, given: Component | ComponentMaker) -> Component:
        cls, component = getattr(given, "func", given), given  # a `partial` has its class in `func`
        if isinstance(cls, type) and issubclass(cls, roles.PerceptionSystem):
            component = given(self._ID, self.environment)  # type: ignore[operator, call-arg]
        elif callable(given) and not isinstance(given, Component):
            component = given(self._ID)
        if not isinstance(component, Component):
            raise TypeError(f"add_components takes components or their classes, not {given!r}")
        if "_agent_id" not in vars(component):
            raise TypeError(f"{type(component).__name__}.__init__ must call super().__init__(agent_id)")
        if component.agent_id != self._ID:
            raise ValueError(f"{component!r} cannot be added to agent {self._ID}")
        return component

    def initialise_agent(
        self,
        initial_awareness_database: AwarenessVector | MultiAgentAwarenessVector,
        initial_knowledge_database: MultiAgentKnowledgeDatabase,
    ) -> None:
        """Take one vector or `{id: vector}`, and `{id: dict}`. Both are kept by reference."""
        awareness, knowledge = initial_awareness_database, initial_knowledge_database
        if isinstance(awareness, AwarenessVector):
            awareness = {awareness.id: awareness}
        for name, database, cls in (("awareness", awareness, AwarenessVector), ("knowledge", knowledge, object)):
            if not isinstance(database, Mapping) or not all(isinstance(each, cls) for each in database.values()):
                raise TypeError(f"the {name} database must be a dict from agent id to {name}, not {database!r}")
            if self._ID not in database:
                raise ValueError(f"the {name} database of agent {self._ID} needs an entry under its own id")
        self.awareness_database, self.knowledge_database, self._is_initialised = awareness, knowledge, True
        try:
            self._initialise(self._components)
        except BaseException:
            self._is_initialised = False
            raise

    def _initialise(self, components: Iterable[Component]) -> None:
        for component in components:
            try:
                component.initialise_component(self, self.awareness_database, self.knowledge_database)
            except Exception as error:
                blame(error, component)
                raise

    def step(self) -> None:
        """Run each component once. On a board and in `async_run`, those with a lock are left to their loops."""
        if not self._is_initialised:
            raise self._not_initialised()
        for component in self._components:
            if not (self._looping and component._async_loop_lock):
                try:
                    component.compute_and_update()
                except Exception as error:
                    blame(error, component)
                    raise

    def _not_initialised(self) -> ValueError:
        return ValueError(f"agent {self._ID} is not initialised; call initialise_agent(awareness, knowledge)")
