"""Thinkers: functions from wisdom to wisdom."""

from __future__ import annotations

import abc
import asyncio
import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from smlab.core.errors import number, text
from smlab.core.runtime import label
from smlab.thought.errors import ThinkerError
from smlab.thought.keys import redact, showable
from smlab.thought.models import as_model
from smlab.thought.posts import post_turn
from smlab.thought.prompts import Prompts, as_library
from smlab.thought.turn import Response, Scope, Turn


class Speaker(abc.ABC):
    """What can take a turn: a thinker, or a whole conversation or process in a thinker's place."""

    name: str

    @abc.abstractmethod
    async def speak(self, scope: Scope, wisdom: Any) -> Any:
        """The wisdom that replaces `wisdom`, which is left as it was."""


class Thinker(Speaker):
    """A function `(wisdom)` or `(wisdom, turn)`, plain or async, with its own name, model and settings.

    It gets a private copy of the wisdom, and what it returns replaces the wisdom. A class is built anew for
    each turn, with `thinker_spec` and `smarty_pants` if it asks for them, and its `execute_request` or
    `__call__` is the function. `timeout` bounds the turn's waits, in seconds of whichever clock it runs on.
    `spec` and `config` are its entry in an INI configuration, and the whole of that.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        *,
        model: object = None,
        settings: Mapping[str, Any] | None = None,
        prompts: Prompts | None = None,
        timeout: float | None = None,
        spec: Mapping[str, Any] | None = None,
        config: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"a thinker is a function of the wisdom, not {function!r}")
        self.function = function
        self.name = text("name", name_of(function) if name is None else name)
        self.model, self.prompts = as_model(model), as_library(prompts)
        self.settings = dict(settings or {})
        self.timeout = None if timeout is None else number("timeout", timeout, positive=True)
        self.spec, self.config = {"selfName": self.name, **(spec or {})}, config or {}
        self._way = None if _is_thinker_class(function) else self._way_to_call(function)

    def __repr__(self) -> str:
        return f"<Thinker {self.name!r}>"

    async def speak(self, scope: Scope, wisdom: Any) -> Any:
        __tracebackhide__ = True
        turn, clock = Turn(self, scope, wisdom), asyncio.timeout(self.timeout)
        turn.log.note("turn", scope.place())
        try:
            turn.latest_wisdom = copy.deepcopy(wisdom)
            async with clock:
                answer = await self._think(turn)
            post_turn(scope, self.name, wisdom, answer)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and asyncio.current_task().cancelling():  # type: ignore[union-attr]
                raise  # any other cancellation is the thinker's own, and would end an agent as if all were well
            late = f"it took more than {self.timeout} s" if clock.expired() else None
            problem = late or f"{type(error).__name__}: {label(error)}".removesuffix(": ")
            turn.log.note("failed", problem)
            message = redact(f"thinker {self.name!r} failed in {scope.place()}: {problem}")
            failure, cause = ThinkerError(message, thinker=self.name, wisdom=wisdom), showable(error)
            raise failure.with_traceback(None if cause is None else cause.__traceback__) from cause
        turn.log.note("wisdom", answer)
        scope.remember(self.name, Response(answer))
        return answer

    async def _think(self, turn: Turn) -> Any:
        __tracebackhide__ = True
        function = self.function if self._way else self._build(turn)
        way, wisdom = self._way or self._way_to_call(function), turn.latest_wisdom
        try:
            if way == "keyword":
                answer = function(wisdom, turn=turn)
            else:
                answer = function(wisdom, turn) if way == "second" else function(wisdom)
            if inspect.isawaitable(answer):
                answer = await answer
        finally:
            turn.finish()
        if answer is None or inspect.isgenerator(answer) or inspect.isasyncgen(answer):
            raise TypeError("it returned no wisdom; end it with `return wisdom`, or `return {**wisdom, ...}`")
        return answer

    def _build(self, turn: Turn) -> Callable[..., Any]:
        __tracebackhide__ = True
        offered = {"thinker_spec": copy.deepcopy(self.spec), "smarty_pants": turn.model}
        wanted = inspect.signature(self.function).parameters
        built = self.function(**{name: value for name, value in offered.items() if name in wanted})
        method: Callable[..., Any] = getattr(built, "execute_request", built)
        return method

    def _way_to_call(self, function: Callable[..., Any]) -> str:
        """How the function takes the turn. A second parameter with a default is its own, unless named `turn`."""
        try:
            signature = inspect.signature(function)
        except ValueError:  # a built-in, such as max
            return "never"
        if "turn" in signature.parameters and accepts(signature, None, turn=None):
            return "keyword"
        if accepts(signature, None):
            return "never"
        if accepts(signature, None, None):
            return "second"
        raise TypeError(f"thinker {self.name!r} must take (wisdom) or (wisdom, turn), not {signature}")


def _is_thinker_class(function: object) -> bool:
    """Any other class, such as `list`, is just a function of the wisdom."""
    return inspect.isclass(function) and not {"execute_request", "__call__"}.isdisjoint(dir(function))


def as_speaker(thinker: Any) -> Speaker:
    return thinker if isinstance(thinker, Speaker) else Thinker(thinker)


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a partial's
    return str(getattr(function, "__name__", type(function).__name__))


def accepts(signature: inspect.Signature, *args: object, **kwargs: object) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True
