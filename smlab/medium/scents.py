"""Scents: conditions that wake handlers. Nothing is polled."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from smlab.core.activities import Actor, Call
from smlab.core.errors import number, one_of, texts
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.medium import conditions as c
from smlab.medium.handlers import Handler
from smlab.medium.models import Model
from smlab.medium.pheromones import Pheromones
from smlab.medium.probes import Compiler
from smlab.medium.selections import Selection
from smlab.medium.traces import Traces
from smlab.medium.triggers import Firing, TriggerPayload


class ScentSpec(Model, frozen=True, kw_only=True):
    """A scent's checked settings."""

    condition: Any
    cooldown_ms: float = 0.0
    trigger_mode: str = "level"
    hysteresis: float = 0.0
    activation_payload: Any = None
    context_trails: Sequence[str] | None = None
    agent_endpoint: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "condition", c.as_condition(self.condition))
        force_setattr(self, "cooldown_ms", number("cooldown_ms", self.cooldown_ms))
        force_setattr(self, "hysteresis", number("hysteresis", self.hysteresis))
        force_setattr(self, "context_trails", texts("context_trails", self.context_trails))
        one_of("trigger_mode", self.trigger_mode, ("level", "edge_rising", "edge_falling"))
        if self.hysteresis and (
            self.trigger_mode == "level" or getattr(self.condition, "operator", "") not in c.INEQUALITIES
        ):
            raise ValueError("hysteresis needs an edge trigger_mode, and a threshold or rate with <, <=, > or >=")

    def rearming(self) -> c.ScentCondition | None:
        """What must hold before it can fire again: the value back past the threshold by the hysteresis."""
        if not self.hysteresis:
            return None
        fires_high = (self.condition.operator[0] == ">") == (self.trigger_mode == "edge_rising")
        value = round(self.condition.value + (-self.hysteresis if fires_high else self.hysteresis), 12)
        rearming: c.ScentCondition = msgspec.structs.replace(
            self.condition, operator="<=" if fires_high else ">=", value=value
        )
        return rearming


class Scent:
    """Evaluated on writes to its sensors, and by one timer, which is set only while time alone could fire it."""

    def __init__(self, scents: Scents, id: str, spec: ScentSpec, activation: bytes) -> None:
        self.id, self.spec = id, spec
        self.deaf_below = 0.0
        self.fired_at: float | None = None
        self.cool_at: float | None = None  # the end of the cooldown that it is in
        self.probe = scents.compiler.compile(spec.condition)
        rearming = spec.rearming()
        self._rearm = None if rearming is None else scents.compiler.compile(rearming)
        self._scents, self._scheduler, self._activation = scents, scents.runtime.scheduler, activation
        self._fires_when = spec.trigger_mode != "edge_falling"
        self._level = spec.trigger_mode == "level"
        self._armed = self._fires_when or self.probe.met(scents.pheromones.catch_up())  # its memory starts false
        self._starts_at = self._scheduler.now + scents.patience
        self._checked_at = -1.0
        self._timer: Call | None = None
        self._matches = [sensor for sensor in self.probe.sensors if isinstance(sensor, Selection)]
        self._context = [scents.pheromones.select(trail) for trail in spec.context_trails or ()]
        self._lease = _Lease()
        # Many workers may watch one backlog. A claim cannot fire them, so they notice it before the next emit.
        self._ignores_removals = self.probe.wants_more and self._fires_when and not spec.cooldown_ms
        for sensor in self.probe.sensors:
            sensor.watchers[self] = None
            if not self._ignores_removals:
                sensor.wary[self] = None
        for sensor in self._context:
            sensor.watchers[self._lease] = None

    def start(self) -> None:
        """Look for the first time once the registering code has had its chance to subscribe."""
        self._set_timer(self._starts_at)

    def welcome(self, handler: Handler, catch_up: bool) -> None:
        """Wait no longer for a first subscriber. With `catch_up`, tell this one of a level that holds already."""
        now = self._scents.pheromones.catch_up()
        if now < self._starts_at:
            self._starts_at = now
            self.start()
        elif catch_up and self._level and not self._armed and self.cool_at is None and self.probe.met(now):
            self._tell([handler], now, None, "registration")

    def close(self) -> None:
        self._set_timer(math.inf)
        for sensor in [*self.probe.sensors, *self._context]:
            sensor.watchers.pop(self, None)
            sensor.wary.pop(self, None)
            sensor.watchers.pop(self._lease, None)
            self._scents.compiler.retire(sensor)

    def before_write(self) -> None:
        now = self._scheduler.now
        if self._checked_at < 0:
            return  # it has yet to start, and will see this write when it does
        overdue = self._timer is not None and self._timer.wake_at <= now
        unseen_removal = self._ignores_removals and self._matches[0].removed_at >= self._checked_at
        if overdue or (not self._armed and (unseen_removal or (now != self._checked_at and self._timer is None))):
            self._evaluate(self._scents.pheromones.catch_up(), None, False)

    def after_write(self, event: int, arrival: bool) -> None:
        if (now := self._scheduler.now) >= self._starts_at:
            self._evaluate(now, event, arrival)

    def _on_timer(self) -> None:
        self._timer = None
        self._evaluate(self._scents.pheromones.catch_up(), None, False)

    def _evaluate(self, now: float, cause: int | None, again: bool) -> None:
        """`again` says that a level scent fires even if it has fired since it became true."""
        reason = "time" if cause is None else "write"
        if self.cool_at is not None:
            if now < self.cool_at:
                return
            self.cool_at, again, reason = None, True, "cooldown"
        if self._checked_at < 0 and cause is None:
            reason = "registration"
        self._checked_at, self.deaf_below = now, 0.0
        if self.probe.met(now) != self._fires_when:
            self._armed = self._armed or self._rearm is None or self.fired_at is None or self._rearm.met(now)
        elif self._armed or (again and self._level):
            self._fire(now, cause, reason)
        if self.cool_at is not None:
            self._set_timer(self.cool_at)
        elif self.probe.can_turn(self._fires_when, now):
            # An early timer is kept: finding the exact crossing can wait until it goes off.
            kept = self._timer.wake_at if self._timer and self._timer.wake_at > now else math.inf
            when = self.probe.next_change(now, kept)
            self._set_timer(self._rearm.next_change(now, when) if self._rearm else when)
        else:
            self._set_timer(math.inf)
            if self._armed and self._fires_when:
                self.deaf_below = self.probe.needs

    def _set_timer(self, when: float) -> None:
        if self._timer is not None:
            if self._timer.wake_at == when:
                return
            self._timer.cancel()
        self._timer = self._scheduler.at(when, self._on_timer) if when < math.inf else None

    def _fire(self, now: float, cause: int | None, reason: str) -> None:
        self._armed, self.fired_at = False, now
        if self.spec.cooldown_ms:
            self.cool_at = now + self.spec.cooldown_ms / 1000
        handlers = self._scents.handlers.get(self.id)
        self._tell(handlers.values() if handlers else (), now, cause, reason)

    def _tell(self, handlers: Collection[Handler], now: float, cause: int | None, reason: str) -> None:
        runtime = self._scents.runtime
        if cause is None:
            cause = max(sensor.last_write for sensor in self.probe.sensors)
        value = self.probe.value(now)
        blob = encode({"value": value, "reason": reason})
        if not handlers:
            runtime.log.append(now, "trigger", "", self.id, cause, blob)
            return
        matches = [selection.remember() for selection in self._matches]
        context = [selection.remember() for selection in self._context] if self._context else matches
        firing = Firing(self.id, now, value, self._activation, matches, context, runtime.codec.thaw)
        for handler in handlers:
            event = runtime.log.append(now, "trigger", handler.actor.name, self.id, cause, blob)
            self._scheduler.ready.append(handler.call(event, TriggerPayload(firing)))


class _Lease:
    """Keeps a context trail's selection up to date without waking the scent."""

    deaf_below = math.inf

    def before_write(self) -> None: ...
    def after_write(self, event: int, arrival: bool) -> None: ...


class Scents:
    """A board's scents and their handlers. Each ends with the actor that registered it."""

    def __init__(self, runtime: Runtime, pheromones: Pheromones, traces: Traces) -> None:
        self.runtime, self.pheromones = runtime, pheromones
        self.compiler = Compiler(runtime, pheromones, traces)
        self.by_id: dict[str, Scent] = {}
        self.handlers: dict[str, dict[Hashable, Handler]] = {}
        self.patience = 0.0  # seconds that a new scent waits for a first subscriber
        self._owners: dict[str, Actor] = {}

    def register(self, scent_id: str, spec: ScentSpec) -> Scent:
        """Add or overwrite a scent. Its handlers stay."""
        codec, owner = self.runtime.codec, self.runtime.scheduler.current.actor
        activation = codec.freeze({} if spec.activation_payload is None else spec.activation_payload)
        blob = codec.freeze(spec.model_dump(exclude_none=True))
        scent = Scent(self, scent_id, spec, activation)
        self._discard(scent_id)
        self.by_id[scent_id], self._owners[scent_id] = scent, owner
        owner.cleanups["scent", scent_id] = partial(self.deregister, scent_id, owner)
        self.runtime.record("scent", scent_id, blob)
        scent.start()
        return scent

    def deregister(self, scent_id: str, by: Actor) -> bool:
        """Remove a scent, and say whether there was one."""
        if not self._discard(scent_id):
            return False
        scheduler = self.runtime.scheduler
        self.runtime.log.append(scheduler.now, "unscent", by.name, scent_id, scheduler.current.cause, b"")
        return True

    def _discard(self, scent_id: str) -> bool:
        scent = self.by_id.pop(scent_id, None)
        if scent is not None:
            scent.close()
            self._owners.pop(scent_id).cleanups.pop(("scent", scent_id), None)
        return scent is not None

    def subscribe(self, scent_id: str, function: Callable[..., object], name: str | None, catch_up: bool) -> None:
        """Call the function, in the name of whoever is running, each time that the scent fires."""
        scheduler = self.runtime.scheduler
        handler = Handler(scheduler, scheduler.current.actor, function)
        self.attach(scent_id, handler, name or handler_identity(function))
        if scent_id in self.by_id:
            self.by_id[scent_id].welcome(handler, catch_up)

    def attach(self, scent_id: str, handler: Handler, identity: Hashable) -> None:
        """Add a handler, in place of any of the same actor and identity."""
        key = (handler.actor, identity)
        if key in self.handlers.get(scent_id, ()):
            self.handlers[scent_id][key].close()
        handlers = self.handlers.setdefault(scent_id, {})
        handlers[key] = handler

        def forget() -> None:
            del handlers[key]
            if not handlers:
                del self.handlers[scent_id]

        handler.on_close.append(forget)

    def unsubscribe(self, scent_id: str, name: str | None) -> None:
        """Drop the handlers that whoever is running has for the scent, or only the one of this name."""
        actor, handlers = self.runtime.scheduler.current.actor, self.handlers.get(scent_id, {})
        for key in list(handlers) if name is None else [(actor, name)]:
            if key in handlers and handlers[key].actor is actor:
                handlers[key].close()


def handler_identity(function: Any) -> Hashable:
    """The same for a function and for what running its cell again makes of it."""
    if inspect.isfunction(function) and "<" not in function.__qualname__:
        return function.__module__, function.__qualname__
    return function if inspect.ismethod(function) else id(function)
