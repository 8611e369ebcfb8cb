"""`Cogent`: a root process, with sensors and actuators, run in rounds."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Self, TypeVar

from smlab.core.errors import text, whole
from smlab.decisions.actions import F, taking
from smlab.decisions.agents import ProcessAgent
from smlab.decisions.impasses import DecisionProcessErrorMessage, DecisionProcessExecutionError
from smlab.decisions.process import DecisionProcess

S = TypeVar("S")


class Cogent(Generic[S]):
    """A cognitive agent. Each round starts its process afresh, reads every sensor once, and runs the process.

    >>> from smlab.decisions import create_named_action
    >>> process = DecisionProcess(dict)
    >>> @process.action_factory
    ... def report(state, io):
    ...     return create_named_action("say", lambda state, io: io.o.say(io.i.degrees), terminal=True)
    >>> cogent = Cogent(process, name="thermometer")
    >>> _ = cogent.as_sensor("degrees")(lambda: 21), cogent.as_actuator("say")(print)
    >>> cogent().dp.done
    21
    True
    """

    def __init__(self, decision_process: DecisionProcess[S], name: str = "cogent", **params: Any) -> None:
        if not isinstance(decision_process, DecisionProcess):
            raise TypeError(f"a Cogent needs a DecisionProcess, not {decision_process!r}")
        self.dp, self.name, self.params = decision_process, text("name", name), params
        self._sensors: dict[str, Callable[[], object]] = {}
        self._actuators: dict[str, Callable[[Any], object]] = {}

    def __repr__(self) -> str:
        return f"<Cogent {self.name!r} of {self.dp!r}>"

    def as_sensor(self, name: str) -> Callable[[F], F]:
        """The decorated function takes nothing. What it gave at the start of the round is `io.i.<name>`."""
        return _registrar(self._sensors, "sensor", name, "clock")

    def as_actuator(self, name: str) -> Callable[[F], F]:
        """The decorated function takes one value, and is `io.o.<name>`."""
        return _registrar(self._actuators, "actuator", name, "log", "value")

    def __call__(
        self,
        /,
        repeat_p: Callable[[Self], object] | None = None,
        max_cycles: int | None = None,
        dp_err_p: Callable[[DecisionProcessErrorMessage, Self], object] | None = None,
        other_err_p: Callable[[Exception, Self], object] | None = None,
        **args: Any,
    ) -> Self:
        """Run one round of at most `max_cycles`, and another each time that `repeat_p(cogent)` is true.

        After an impasse `dp_err_p(msg, cogent)` decides instead, and after any other error
        `other_err_p(error, cogent)`. An error with no such function is raised.
        """
        __tracebackhide__ = True
        rounds = _Rounds(self, repeat_p, max_cycles, dp_err_p, other_err_p, **args)
        while rounds.cycle():
            pass
        return self

    @property
    def __smlab_name__(self) -> str:
        return self.name

    @property
    def __smlab_agent__(self) -> Callable[[], CogentAgent]:
        return partial(CogentAgent, self.dp, self._around(self.dp._spawn()))

    def _around(self, process: DecisionProcess[S]) -> Self:
        """A copy with another process. Sensors and actuators stand for the world, so they stay the same ones."""
        twin = copy.copy(self)
        twin.dp, twin.params = process, dict(self.params)
        twin._sensors, twin._actuators = dict(self._sensors), dict(self._actuators)
        return twin


def _registrar(registry: dict[str, Any], what: str, name: str, reserved: str, *takes: str) -> Callable[[F], F]:
    if not isinstance(name, str):
        raise TypeError(f'as_{what} needs a name: @cogent.as_{what}("door")')
    if text("name", name) == reserved:
        raise ValueError(f"{reserved!r} is built in; give the {what} another name")

    def register(function: F) -> F:
        registry[name] = taking(f"{what} {name!r}", function, *takes)
        return function

    return register


class _Rounds:
    """One call of a cogent, a cycle at a time, so that on a board time can pass in between."""

    def __init__(
        self,
        cogent: Cogent[Any],
        /,
        repeat_p: Callable[..., object] | None = None,
        max_cycles: int | None = None,
        dp_err_p: Callable[..., object] | None = None,
        other_err_p: Callable[..., object] | None = None,
        **args: Any,
    ) -> None:
        self._cogent, self._engine, self._args = cogent, cogent.dp._mine, args
        self._max_cycles = None if max_cycles is None else whole("max_cycles", max_cycles)
        self._repeat = None if repeat_p is None else taking("repeat_p", repeat_p, "cogent")
        self._on_impasse = None if dp_err_p is None else taking("dp_err_p", dp_err_p, "msg", "cogent")
        self._on_error = None if other_err_p is None else taking("other_err_p", other_err_p, "error", "cogent")
        self._limit: float | None = None  # of the round under way

    def cycle(self) -> bool:
        """Run the next cycle, and say whether there is another."""
        __tracebackhide__ = True
        try:
            if self._continue_round():
                return True
        except DecisionProcessExecutionError as error:
            if self._on_impasse is None:
                raise
            again = self._on_impasse(error.msg, self._cogent)
        except Exception as error:
            if self._on_error is None:
                raise
            again = self._on_error(error, self._cogent)
        else:
            again = self._repeat is not None and self._repeat(self._cogent)
        self._limit = None
        return bool(again)

    def _continue_round(self) -> bool:
        __tracebackhide__ = True
        cogent, engine = self._cogent, self._engine
        engine.open(self._args)
        try:
            if self._limit is None:
                engine.start(engine.initializer())
                vars(engine.io.o).update(cogent._actuators)
                vars(engine.io.i).update({name: read() for name, read in cogent._sensors.items()})
                self._limit = engine.limit(self._max_cycles)
            if engine.within(self._limit):
                engine.advance()
            if engine.ending:
                engine.advance()
            return engine.within(self._limit)
        finally:
            engine.close()


class CogentAgent(ProcessAgent):
    """Runs its own copy of a cogent. The keywords of `board.add` are those of a call to the cogent."""

    def __init__(self, original: DecisionProcess[Any], pattern: Cogent[Any]) -> None:
        super().__init__(original, pattern.dp)
        self.cogent = pattern._around(self.process)

    @property
    def state(self) -> Any:
        return self.process.state

    @state.setter
    def state(self, state: Any) -> None:
        raise TypeError("a Cogent starts each round afresh, so it takes no state; pass arguments instead")

    async def run(self) -> None:
        rounds = _Rounds(self.cogent, max_cycles=self.max_cycles, **await self._arguments())
        await self._collect_mail()
        while rounds.cycle():
            await self.sleep(self._period)
            await self._collect_mail()
