"""A board's private copy of a world, and each agent's place in it, which outlasts crashes."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from smlab.board import Board
from smlab.components.agent import Agent
from smlab.components.component import Component
from smlab.components.data import Identifier
from smlab.core.activities import NO_CAUSE

if TYPE_CHECKING:
    from smlab.components.environment import Environment

T = TypeVar("T")


def copy_for(board: Board, value: T) -> T:
    """A deep copy, so that a run never changes the notebook's own objects."""
    try:
        return copy.deepcopy(value, {id(board): board})
    except TypeError as error:
        raise TypeError(
            f"a board runs a copy, and this {type(value).__name__} cannot be copied: {error}. "
            "Open files, sockets and simulators on first use, or in the environment's initialise()"
        ) from None


class World:
    """The agents that can see and address each other. `original` is the environment that was copied."""

    def __init__(self, board: Board, original: Environment | None, shared: Iterable[object]) -> None:
        self.original = original
        self.seats: dict[Identifier, Seat] = {}
        self.everyone: list[Identifier] = []
        self.ids: dict[str, Identifier] = {}
        self.has_begun, self.first_event = False, len(board.runtime.log)
        self.last_step = NO_CAUSE  # the event of the environment's latest step
        self.kept = {id(each): each for each in (board, *shared)}  # a restart never makes new ones of these

    def seat(self, named: dict[str, Agent], period: float | None, default_period: float) -> None:
        for agent in named.values():
            locks = [component.async_loop_lock for component in agent.components]
            self.kept |= {id(each): each for each in (agent, agent.entity, agent.model, *agent.components, *locks)}
        for name, agent in named.items():
            agent.period = period or agent.period or default_period
            self.seats[agent.id], self.ids[name] = Seat(self, name, agent), agent.id
            self.everyone.append(agent.id)


class Seat:
    """Remembers how an agent began, so that a restart can wipe its mind and leave its body where it is."""

    def __init__(self, world: World, name: str, agent: Agent) -> None:
        self.world, self.name, self.agent = world, name, agent
        self._parts = (agent, *agent.components)
        self._born_with = {type(component).__name__ for component in agent.components}
        self._installed: dict[str, tuple[type[Component], bool]] = {}
        vars(agent).pop("link", None)
        self._beginning = self._copy([vars(part) for part in self._parts])

    def forget(self) -> None:
        for part, state in zip(self._parts, self._copy(self._beginning), strict=True):
            part.__dict__ = state

    def reinstall(self) -> None:
        for cls, add in self._installed.values():
            self.install(cls, add)

    def install(self, cls: type[Component], add: bool) -> None:
        """Replace the agent's own components of the class's name. If it was born with none, `add` decides."""
        agent, name = self.agent, cls.__name__
        namesakes = [each for each in agent.components if type(each).__name__ == name]
        if name in self._born_with:
            for old in namesakes:
                agent.replace_component(old, old._remade_as(cls) if old.step_order == cls.step_order else cls)
        else:
            if add:
                agent.add_components(cls)
            agent.remove_components(*namesakes)
        self._installed[name] = cls, add

    def _copy(self, states: list[dict[str, Any]]) -> list[dict[str, Any]]:
        memo: Any = ChainMap({}, self.world.kept)
        return copy.deepcopy(states, memo)
