"""A conversation: a facilitator, and the thinkers that it guides."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from smlab.core.errors import text
from smlab.thought.errors import ThoughtError, unknown_among
from smlab.thought.facilitators import BUILT_IN, SETTING_CHECKS, parallel
from smlab.thought.panel import Panel
from smlab.thought.thinkers import Speaker, accepts, as_speaker, name_of
from smlab.thought.turn import Scope

Facilitator = Callable[..., Any]


class Conversation(Speaker):
    """`facilitator` is the name of a built-in one, or your own `async def facilitate(panel, wisdom)`.

    `settings` are its keyword arguments. A thinker may itself be a conversation or a process.

    >>> Conversation("answer-until-valid", [dict], validation_repair_cycle_limit=5)
    <Conversation 'answer-until-valid': dict>
    """

    def __init__(
        self, facilitator: str | Facilitator, thinkers: Iterable[Any], *, name: str | None = None, **settings: Any
    ) -> None:
        if isinstance(facilitator, str):
            if facilitator not in BUILT_IN:
                raise ValueError(unknown_among("facilitator", facilitator, BUILT_IN))
            facilitator = BUILT_IN[facilitator]
        self.facilitator, self.settings = facilitator, settings
        self.name = text("name", name_of(facilitator).replace("_", "-") if name is None else name)
        self.thinkers = speakers("thinkers", thinkers)
        if facilitator is parallel and len(self.thinkers) < 2:
            raise ValueError("a parallel conversation needs two or more thinkers, since the last is its reducer")
        for key, value in settings.items():
            if not takes_setting(facilitator, key):
                raise TypeError(unknown_among("setting", key, list(inspect.signature(facilitator).parameters)[2:]))
            check_setting(facilitator, key, value)
        if not callable(facilitator) or not accepts(inspect.signature(facilitator), None, None, **settings):
            raise TypeError(f"facilitator {name_of(facilitator)!r} must take (panel, wisdom) and these settings")

    def __repr__(self) -> str:
        return f"<Conversation {self.name!r}: {', '.join(each.name for each in self.thinkers)}>"

    async def speak(self, scope: Scope, wisdom: Any) -> Any:
        __tracebackhide__ = True
        panel = Panel(self.thinkers, dataclasses.replace(scope, conversation=self.name))
        answer = self.facilitator(panel, copy.deepcopy(wisdom), **self.settings)
        if inspect.isawaitable(answer):
            answer = await answer
        if inspect.iscoroutine(answer):
            answer.close()
            raise ThoughtError(f"the facilitator of {self.name!r} must await what it returns", wisdom=wisdom)
        if answer is None:
            raise ThoughtError(f"the facilitator of {self.name!r} returned no wisdom", wisdom=wisdom)
        return answer


def speakers(what: str, given: Iterable[Any]) -> tuple[Speaker, ...]:
    """The argument as one or more speakers, in an order that is the same in every process."""
    if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
        raise TypeError(f"{what} must be a list, not a {type(given).__name__}")
    if not (found := tuple(map(as_speaker, given))):
        raise ValueError(f"{what} must not be empty")
    return found


def takes_setting(facilitator: Facilitator, key: str) -> bool:
    rest = list(inspect.signature(facilitator).parameters.values())[2:]
    return any(each.name == key or each.kind is each.VAR_KEYWORD for each in rest)


def check_setting(facilitator: Facilitator, key: str, value: object, written: str | None = None) -> None:
    """Refuse a bad value for a built-in facilitator. The message spells the key as it was `written`."""
    if facilitator in BUILT_IN.values() and key in SETTING_CHECKS:
        SETTING_CHECKS[key](written or key, value)
