"""The methods that an agent, and its `board`, have in place of their own when the real board is elsewhere."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from smlab.agent import Agent
from smlab.medium.claims import Claim
from smlab.medium.participant import Participant
from smlab.medium.results import AgentState
from smlab.sbp.translation import params_of, result_of

T = TypeVar("T")


def _forwarded(method: Callable[..., Any]) -> Any:
    @functools.wraps(method)
    def forward(self: Participant, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        fields = _act(self, method.__name__, params_of(method, args, kwargs))
        return fields and result_of(method.__name__, fields)

    return forward


def _act(caller: Participant, operation: str, params: dict[str, Any], cause: tuple[int, int] | None = None) -> Any:
    return caller._runtime.owner.act(caller._actor or caller._scheduler.current.actor, operation, params, cause)


class Forwarding(Participant):
    """What boards and agents share."""

    emit = _forwarded(Participant.emit)
    sniff = _forwarded(Participant.sniff)
    evaporate = _forwarded(Participant.evaporate)
    inspect = _forwarded(Participant.inspect)
    inscribe = _forwarded(Participant.inscribe)
    read = _forwarded(Participant.read)
    erase = _forwarded(Participant.erase)
    register_scent = _forwarded(Participant.register_scent)
    deregister_scent = _forwarded(Participant.deregister_scent)
    measure = _forwarded(Participant.measure)
    send = _forwarded(Participant.send)


class AgentAbroad(Forwarding, Agent):
    """Comes between an agent's own class and `Agent`, so that its overrides and `super()` work as before."""

    __smlab_any_name__ = True  # smcore's own example is "HelloAgent"

    post_result = _forwarded(Agent.post_result)
    post_partial_result = _forwarded(Agent.post_partial_result)
    post_no_result = _forwarded(Agent.post_no_result)

    def log(self, severity: Any, message: object = None) -> None:
        if message is None and not isinstance(severity, int):
            severity, message = "INFO", severity
        _act(self, "log", params_of(Agent.log, (severity, str(message)), {}))

    def post_status_update(self, state: AgentState | int | str, message: str = "") -> None:
        Agent.post_status_update(self, state, message)
        _act(self, "post_status_update", {"state": self._actor.state.name, "message": str(message)})

    def choose(self, options: Iterable[T], weights: Iterable[float] | None = None) -> T:
        activity, runtime = self._scheduler.current, self._runtime
        cause, choice = activity.cause, Agent.choose(self, options, weights)
        activity.cause = cause
        if not self._actor.dead:
            _act(self, "decide", runtime.codec.thaw(runtime.log[len(runtime.log) - 1].blob))
        return choice

    def claim(self, trail: str, type: str | None = None, *, lease: float, order: str = "oldest") -> Claim | None:
        if (fields := _act(self, "claim", {"trail": trail, "type": type, "lease": lease, "order": order})) is None:
            return None
        made = self._runtime.owner.seat_of(self._actor).life, fields["id"]

        def settle(claim: int, action: str, lease: float | None) -> object:
            return _act(self, "settle", {"claim": claim, "action": action, "lease": lease}, made)

        claim = Claim.__new__(Claim)
        vars(claim).update(fields, _settle=settle)
        return claim


def abroad(cls: type[Agent]) -> type[Agent]:
    """A twin of the class, under the same name."""
    if issubclass(cls, AgentAbroad):
        return cls
    bases = (AgentAbroad,) if cls is Agent else (cls, AgentAbroad)
    return type(cls.__name__, bases, {"__module__": cls.__module__, "__qualname__": cls.__qualname__})
