"""Operators, and the actions that a process chooses between."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from smlab.core.errors import text
from smlab.decisions.container import IOContainer
from smlab.decisions.wording import describe

S = TypeVar("S")
F = TypeVar("F", bound=Callable[..., Any])
Rule = Callable[[Any, IOContainer], Any]


class Operator(ABC, Generic[S]):
    """One thing that a process can do, and when. With the parameter `terminal=True`, doing it ends the process."""

    def __init__(self, name: str, **params: Any) -> None:
        self.name, self.params = text("an operator's name", name), params

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {_caption(self.name, self.params)}>"

    @abstractmethod
    def can_perform(self, state: S, io: IOContainer, /) -> bool:
        """Whether this is a candidate now."""

    @abstractmethod
    def perform(self, state: S, io: IOContainer, /) -> S | None:
        """Change the state in place, or return a new one."""


class Action:
    """A candidate: an operator that applies, or something that an action factory made.

    An agent's copy of an action equals the original, so an evaluator may hold on to what `add_operator` gave.
    """

    __slots__ = ("caption", "name", "original", "params", "perform", "terminal")

    def __init__(self, name: str, perform: Rule, params: Mapping[str, Any]) -> None:
        self.name, self.perform, self.params = name, perform, params
        self.caption = _caption(name, params)
        self.terminal = bool(params.get("terminal"))
        self.original: Action | None = None

    def __call__(self, state: Any, io: IOContainer) -> Any:
        return self.perform(state, io)

    def __repr__(self) -> str:
        return self.caption

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Action) and (self.original or self) is (other.original or other)

    def __hash__(self) -> int:
        return id(self.original or self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Action:
        memo[id(self)] = twin = copy.copy(self)
        twin.original = self.original or self
        twin.perform, twin.params = copy.deepcopy((self.perform, self.params), memo)
        return twin


def create_named_action(name: str, f: Rule, **params: Any) -> Action:
    """An action that performs `f(state, io)`, for an action factory to offer.

    >>> create_named_action("pour", lambda state, io: None, jug=1, _cost=3)
    pour[jug=1]
    """
    return Action(text("an action's name", name), plain("an action", f), params)


def offered(made: object) -> list[Action]:
    """What an action factory gave, as a list."""
    if made is None:
        return []
    if isinstance(made, set | frozenset):  # whose order differs from run to run
        return sorted(map(_as_action, made), key=repr)
    return list(map(_as_action, made)) if isinstance(made, Iterable) else [_as_action(made)]


def _as_action(made: object) -> Action:
    if isinstance(made, Action):
        return made
    if not callable(made):
        raise TypeError(f"an action factory must give actions, from create_named_action; not {describe(made)}")
    return create_named_action(getattr(made, "__name__", type(made).__name__), made)


def plain(what: str, function: F) -> F:
    """Refuse what could not be called, or would do nothing until awaited."""
    if not callable(function):
        raise TypeError(f"{what} must be a function, not {describe(function)}")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{what} must be a plain function, not async: time passes only between cycles")
    return function


def taking(what: str, function: F, *arguments: str) -> F:
    """Also refuse a function that does not take these arguments."""
    try:
        signature = inspect.signature(plain(what, function))
    except ValueError:  # some built-ins have none
        return function
    try:
        signature.bind(*arguments)
    except TypeError:
        raise TypeError(f"{what} must take ({', '.join(arguments)}), not {signature}") from None
    return function


def _caption(name: str, params: Mapping[str, Any]) -> str:
    shown = ", ".join([f"{key}={describe(value)}" for key, value in params.items() if not key.startswith("_")])
    return f"{name}[{shown}]" if shown else name
