"""The building block of a component agent."""

from __future__ import annotations

import inspect
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from smlab.components.data import Identifier, MultiAgentAwarenessVector, MultiAgentKnowledgeDatabase
from smlab.components.locks import AsyncLoopLock, TimeIntervalAsyncLoopLock, checked_lock
from smlab.core.errors import number, whole

if TYPE_CHECKING:
    from smlab.components.agent import Agent

Callback = Callable[..., object]


class _Borrowed:
    """A member of one of the agent's own: its `link` or its `host`. A component may assign over it."""

    def __init__(self, lender: str) -> None:
        self._lender = lender

    def __set_name__(self, cls: type, name: str) -> None:
        self._name = name

    def __get__(self, component: Component | None, cls: type | None = None) -> Any:
        if component is None:
            return self
        if component._agent is None or (lender := getattr(component._agent, self._lender)) is None:
            needs = "initialise_agent" if component._agent is None else "board.add"
            raise AttributeError(
                f"{type(component).__name__} has no {self._name!r} until {needs} has had its agent"
            )
        return getattr(lender, self._name)


def _event(event: str) -> tuple[Callable[[Component, Callback], None], Callable[[Component, Callback], None]]:
    def add(self: Component, callback: Callback) -> None:
        """Call this at each such event, after the callbacks that were added before it."""
        if not callable(callback) or inspect.iscoroutinefunction(callback):
            raise TypeError(f"add_on_{event} takes a plain function, not {callback!r}")
        if callback not in (callbacks := self._event_callbacks.get(event, ())):
            self._event_callbacks = {**self._event_callbacks, event: (*callbacks, callback)}

    def remove(self: Component, callback: Callback) -> None:
        """Stop calling it."""
        kept = tuple(each for each in self._event_callbacks.get(event, ()) if each != callback)
        self._event_callbacks = {**self._event_callbacks, event: kept}

    return add, remove


class Component(ABC):
    """Write `_compute()`, which gives a value, and `_update(value)`, which stores it in the agent.

    With an `async_loop_lock`, or its class's `loop_interval`, it loops by itself on a board and in `async_run`.
    `now`, `rng` and `np_rng` work anywhere. `emit`, `sniff`, `post_result` and the like need a board.

    >>> from smlab.components import Agent, AwarenessVector, Entity
    >>> import numpy as np
    >>> class Counter(Component):
    ...     def _compute(self):
    ...         return self.agent.self_knowledge["count"] + 1
    ...     def _update(self, value):
    ...         self.agent.self_knowledge["count"] = value
    >>> agent = Agent(0, Entity(0))
    >>> agent.add_components(Counter(0))
    >>> agent.initialise_agent(AwarenessVector(0, np.zeros(2)), {0: {"count": 0}})
    >>> agent.step()
    >>> agent.self_knowledge
    {'count': 1}
    """

    step_order: ClassVar[int] = 50  # its place in a step: after the estimators, before the controllers
    loop_interval: ClassVar[float | None] = None
    _made_with: tuple[tuple[Any, ...], dict[str, Any]]
    _agent: Agent = None  # type: ignore[assignment]  # until it is initialised
    _event_callbacks: Mapping[str, tuple[Callback, ...]] = {}

    __class_getitem__ = classmethod(types.GenericAlias)  # type: ignore[var-annotated]

    now, rng, np_rng = (_Borrowed("link") for _ in range(3))
    emit, sniff, claim, inscribe, read, choose, params = (_Borrowed("host") for _ in range(7))
    post_result, post_partial_result, post_no_result, measure, log, external = (_Borrowed("host") for _ in range(6))

    add_on_initialised, remove_on_initialised = _event("initialised")  # (agent, awareness, knowledge)
    add_on_computing, remove_on_computing = _event("computing")  # (agent)
    add_on_computed, remove_on_computed = _event("computed")  # (agent, value)
    add_on_updating, remove_on_updating = _event("updating")  # (agent, value)
    add_on_updated, remove_on_updated = _event("updated")  # (agent)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        component = super().__new__(cls)
        component._made_with = args, kwargs
        return component

    def __init__(self, agent_id: Identifier, async_loop_lock: AsyncLoopLock | None = None) -> None:
        self._agent_id = whole("agent_id", agent_id)
        if async_loop_lock is None and self.loop_interval is not None:
            async_loop_lock = TimeIntervalAsyncLoopLock(number("loop_interval", self.loop_interval, positive=True))
        self._async_loop_lock = checked_lock(async_loop_lock)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for hook in ("_compute", "_update"):
            if inspect.iscoroutinefunction(vars(cls).get(hook)):
                raise TypeError(f"{cls.__name__}.{hook} cannot be async; name it _async{hook}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of agent {vars(self).get('_agent_id', '?')}>"

    @property
    def agent_id(self) -> Identifier:
        return self._agent_id

    @property
    def async_loop_lock(self) -> AsyncLoopLock | None:
        return self._async_loop_lock

    @property
    def is_initialised(self) -> bool:
        return self._agent is not None

    @property
    def agent(self) -> Agent:
        if self._agent is None:
            raise RuntimeError(f"{self!r} is not initialised; add it to its agent, and call initialise_agent")
        return self._agent

    def initialise_component(
        self,
        agent: Agent,
        initial_awareness_database: MultiAgentAwarenessVector,
        initial_knowledge_database: MultiAgentKnowledgeDatabase,
    ) -> None:
        """Called by `initialise_agent`. An override must call this one."""
        self._agent = agent
        self._announce("initialised", initial_awareness_database, initial_knowledge_database)

    @abstractmethod
    def _compute(self) -> Any:
        """Work out a value from what the agent believes and knows."""

    @abstractmethod
    def _update(self, value: Any) -> None:
        """Store the value in the agent."""

    async def _async_compute(self, *args: Any, **kwargs: Any) -> Any:
        return self._compute(*args, **kwargs)

    async def _async_update(self, value: Any) -> None:
        self._update(value)

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        if self._event_callbacks or self._agent is None:
            self._announce("computing")
        value = self._compute(*args, **kwargs)
        if self._event_callbacks:
            self._announce("computed", value)
        return value

    def update(self, value: Any) -> None:
        if self._event_callbacks or self._agent is None:
            self._announce("updating", value)
        self._update(value)
        if self._event_callbacks:
            self._announce("updated")
        self._log_pass()

    def compute_and_update(self, *args: Any, **kwargs: Any) -> Any:
        """One pass. Gives the value."""
        value = self.compute(*args, **kwargs)
        self.update(value)
        return value

    async def async_compute(self, *args: Any, **kwargs: Any) -> Any:
        self._announce("computing")
        value = await self._async_compute(*args, **kwargs)
        self._announce("computed", value)
        return value

    async def async_update(self, value: Any) -> None:
        self._announce("updating", value)
        await self._async_update(value)
        self._announce("updated")
        self._log_pass()

    async def async_compute_and_update(self, *args: Any, **kwargs: Any) -> Any:
        value = await self.async_compute(*args, **kwargs)
        await self.async_update(value)
        return value

    async def next_loop(self) -> None:
        """Wait for this component's lock."""
        if self._async_loop_lock is None:
            raise RuntimeError(f"{self!r} has no async_loop_lock to wait for")
        await self._async_loop_lock.next_loop()

    def _remade_as(self, cls: type[Component]) -> Component:
        """A new version of itself, from the arguments that it was made with."""
        args, kwargs = self._made_with
        return cls(*args, **kwargs)

    def _announce(self, event: str, *values: object) -> None:
        agent = self.agent
        for callback in self._event_callbacks.get(event, ()):
            callback(agent, *values)

    def _log_pass(self) -> None:  # noqa: B027
        """Put what this pass did in the board's log, if its role has something to show."""
