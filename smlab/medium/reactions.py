"""`@when` and `@every`: marking an agent's methods, and wiring them to a board."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from smlab.core.errors import number
from smlab.medium.conditions import ScentCondition, ThresholdCondition
from smlab.medium.handlers import Handler
from smlab.medium.medium import Medium
from smlab.medium.models import Tags
from smlab.medium.scents import ScentSpec

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__smlab_reactions__"


def when(
    trail: str | ScentCondition | Mapping[str, Any],
    type: str | None = None,
    *,
    value: float | None = None,
    aggregation: str = "max",
    operator: str = ">=",
    tags: Tags = None,
    cooldown: float | None = None,
    cooldown_ms: float = 0.0,
    trigger_mode: str = "level",
    hysteresis: float = 0.0,
    activation_payload: Any = None,
    context_trails: str | Iterable[str] | None = None,
) -> Callable[[F], F]:
    """Call this method, with the trigger, when a threshold or any other condition fires.

    The method may be plain or async, and never overlaps itself: triggers that arrive while it runs merge into
    one further call. `cooldown` is in seconds. The other options are those of `register_scent`.

    >>> import smlab
    >>> class Guard(smlab.Agent):
    ...     @smlab.when("health", "beat", operator="<=", value=0.25)
    ...     def alarm(self, trigger):
    ...         print("silent at", self.now)
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("health", "beat", 1.0, decay=smlab.exponential_decay(half_life=5))
    >>> _ = board.add(Guard)
    >>> board.run()
    silent at 10.0
    """
    condition: object = trail
    if isinstance(trail, str):
        if type is None or value is None:
            raise TypeError('when needs a trail, a type and a value: @when("jobs", "open", value=0.5)')
        condition = ThresholdCondition(
            trail=trail, signal_type=type, aggregation=aggregation, operator=operator, value=value, tags=tags
        )
    elif callable(trail):
        raise TypeError('when needs arguments: @when("jobs", "open", value=0.5), or @when(condition)')
    elif (type, value, aggregation, operator, tags) != (None, None, "max", ">=", None):
        raise TypeError("when takes either a condition, or a trail with its type, value, aggregation and operator")
    spec = ScentSpec(
        condition=condition,
        cooldown_ms=cooldown_ms if cooldown is None else 1000 * number("cooldown", cooldown),
        trigger_mode=trigger_mode,
        hysteresis=hysteresis,
        activation_payload=activation_payload,
        context_trails=context_trails,  # type: ignore[arg-type]  # the spec makes a tuple of it
    )
    return functools.partial(_mark, spec)


def every(seconds: float) -> Callable[[F], F]:
    """Call this method, plain or async, once each period, starting one period after the agent is added.

    >>> import smlab
    >>> class Clock(smlab.Agent):
    ...     @smlab.every(2)
    ...     def tick(self):
    ...         print(self.now)
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(Clock)
    >>> board.run(5)
    2.0
    4.0
    """
    if callable(seconds):
        raise TypeError("every needs a period: @every(5)")
    return functools.partial(_mark, number("seconds", seconds, positive=True))


def _mark(cause: ScentSpec | float, method: F) -> F:
    if not inspect.isfunction(method) or inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
        raise TypeError(f"@when and @every go on a plain or async method, with no yield; not on {method!r}")
    setattr(method, _MARK, (cause, *getattr(method, _MARK, ())))
    return method


class Reaction(NamedTuple):
    """One marked method."""

    name: str
    scents: tuple[ScentSpec, ...]
    periods: tuple[float, ...]
    takes_trigger: bool


def find_reactions(cls: type) -> list[Reaction]:
    """The marked methods of a class, inherited ones too, in the order of their definition."""
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    found = []
    for name, member in members.items():
        if inspect.isfunction(member) and (causes := getattr(member, _MARK, ())):
            scents = tuple(cause for cause in causes if isinstance(cause, ScentSpec))
            periods = tuple(cause for cause in causes if not isinstance(cause, ScentSpec))
            bare, with_trigger = _accepts(member, 1), _accepts(member, 2)
            if not (bare or (with_trigger and not periods)):
                wanted = "(self)" if periods else "(self, trigger) or (self)"
                raise TypeError(f"handler {cls.__name__}.{name} must take {wanted}")
            found.append(Reaction(name, scents, periods, with_trigger))
    return found


def _accepts(function: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def install(medium: Medium, reaction: Reaction, method: Callable[..., object]) -> None:
    """Wire a method for whoever is running. All its causes share one handler, so it never overlaps itself."""
    scheduler = medium.runtime.scheduler
    actor = scheduler.current.actor
    handler = Handler(scheduler, actor, method, takes_arguments=reaction.takes_trigger)
    for index, spec in enumerate(reaction.scents):
        scent_id = f"{actor.name}:{reaction.name}" + (f"#{index + 1}" if index else "")
        medium.scents.register(scent_id, spec)
        medium.scents.attach(scent_id, handler, None)
    for period in reaction.periods:
        handler.repeat(period)
