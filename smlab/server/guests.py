"""Remote agents as the board knows them. All of this is journalled and replayed, and none of it does I/O."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.activities import NO_CAUSE, Call
from smlab.core.errors import one_of
from smlab.core.payloads import encode
from smlab.medium.handlers import Handler
from smlab.medium.mail import Message
from smlab.medium.results import AgentState, Promise
from smlab.medium.triggers import Firing, TriggerPayload

EXTENSION = "remote"
PLAIN_KIND = "SbpClient"
FIRST_LOOK = 1.0  # seconds that a new scent waits for the request that subscribes to it
_WEBHOOK = "webhook"


class Delivery(NamedTuple):
    """Something for a remote agent: a trigger's `Firing`, a `Message`, or a promise's attribute and `Result`."""

    kind: str
    event: int
    content: Any


class _Decision(msgspec.Struct):
    chosen: int
    options: list[str]
    odds: list[float]


class Guest(Agent):
    """Stands on the board for an agent or a client in another process."""

    __smlab_any_name__ = True

    def __init__(self, place: tuple[str, dict[str, str]]) -> None:
        """`place` is its group and its promises, whose names could not all be attributes here."""
        life = self._actor
        life.group, promises = place
        life.promises = {key: found for key, value in promises.items() if (found := Promise.parse(key, value))}

    def settle(self, claim: int, action: str, lease: float | None) -> bool:
        one_of("action", action, ("renew", "release", "complete"))
        held = self._medium.claims.open.get(claim)
        return held is not None and held.holder is self._actor and self._settle(claim, action, lease)

    def decide(self, **record: object) -> int:
        """Log what the agent's `choose` picked."""
        decision = msgspec.convert(record, _Decision)
        if not 0 <= decision.chosen < len(decision.options) == len(decision.odds):
            raise ValueError("a decision needs the odds of each option, and the index of one")
        return self._runtime.perceive("decision", "choose", encode(decision))


@lru_cache(256)
def _guest_class(kind: str) -> type[Guest]:
    """An agent's hello names its class."""
    return type(kind, (Guest,), {})


class _Relay(Handler):
    """Passes each trigger on as it fires, so that none is merged away and a paused board still tells."""

    def __init__(self, guest: Guest, deliver: Callable[[str, int, object], None]) -> None:
        super().__init__(guest._scheduler, guest._actor, deliver)
        self._nothing = Call(guest._scheduler, None, (), guest._actor, NO_CAUSE)

    def call(self, cause: int, *args: Any) -> Call:
        trigger: TriggerPayload = args[0]
        firing: Firing = trigger._firing
        self._function("trigger", cause, firing)
        return self._nothing


class _Chute(deque[Any]):
    """A queue that passes on whatever is put in it."""

    def __init__(self, deliver: Callable[[Any], None]) -> None:
        super().__init__()
        self._deliver = deliver

    def append(self, item: Any) -> None:
        self._deliver(item)


class Reception:
    """The server calls the public methods through `board.tell`. In a replay, `outlet` leads nowhere.

    A channel names where deliveries go: a session, or a webhook's URL.
    """

    def __init__(self, board: Board) -> None:
        self.outlet: Callable[[str, Delivery], None] | None = None
        self.channels: dict[str, dict[str, Handler]] = {}  # each session's subscriptions, by scent
        self._board, self._runtime, self._medium = board, board.runtime, board.medium
        self._causes: dict[str, int] = {}  # what each guest last perceived; the longest idle comes first
        self._joined: set[str] = set()
        self._webhooks: dict[str, Handler] = {}

    def guest(self, name: str) -> Guest | None:
        """The guest of this name, unless it has ended."""
        agent = self._board._roster.agents.get(name)
        return agent if isinstance(agent, Guest) and not agent._actor.ended else None

    def admit(self, name: str, most: int) -> None:
        """Say hello for a plain SBP client."""
        self._add(name, name, PLAIN_KIND, {}, most)

    def join(
        self, name: str, group: str, most: int, channel: str, kind: str, promises: dict[str, str]
    ) -> list[Delivery]:
        """Say hello for an agent that also takes messages and results. Gives those that await it already."""
        guest, waiting = self._add(name, group, kind, promises, most), list[Delivery]()
        life, runtime = guest._actor, self._runtime
        self._joined.add(name)

        def received(message: Message) -> Delivery:
            event = runtime.log.append(runtime.scheduler.now, "receive", name, "", message.id, b"")
            return Delivery("message", event, message)

        def fulfilled(attribute: str, event: int) -> Delivery:
            return Delivery("result", event, (attribute, self._medium.results.read(event)))

        def chute(queue: deque[Any], convert: Callable[[Any], Delivery]) -> _Chute:
            waiting.extend(map(convert, queue))
            return _Chute(lambda item: self._deliver(name, channel, *convert(item)))

        life.mailbox.messages = chute(life.mailbox.messages, received)
        for attribute, promise in life.promises.items():
            promise.unread = chute(promise.unread, partial(fulfilled, attribute))
        return waiting

    def _add(self, name: str, group: str, kind: str, promises: dict[str, str], most: int) -> Guest:
        board, groups = self._board, self._medium.mail.groups
        self._check_names(name, group)
        idle = None if name in self._causes or len(self._causes) < most else self._longest_idle(most)
        log = self._runtime.log
        first = len(log)
        guest: Guest = board.add(_guest_class(kind), name=name, place=(group, promises))
        if group != name:
            groups.setdefault(group, {})[name] = None
        if idle is not None:
            del self._causes[idle]
            if isinstance(board.agents.get(idle), Guest):
                board.remove(idle)
        self._causes[name] = next(event for event in range(first, len(log)) if log[event].kind == "hello")
        self._joined.discard(name)
        return guest

    def _check_names(self, name: str, group: str) -> None:
        """A newcomer may replace a remote agent, but nothing else."""
        agents, groups = self._board._roster.agents, self._medium.mail.groups
        for holder in (name, *groups.get(name, ()), group, *islice(groups.get(group, ()), 1)):
            if not isinstance(agents.get(holder), Guest | None):
                raise ValueError(f"the name {group!r} belongs to one of the board's own agents; choose another")
        if name in groups or (group != name and group in agents):
            raise ValueError(f"the name {group!r} cannot stand for both an agent and a group; choose another")
        if group != name and not re.fullmatch(rf"{re.escape(group)}-[0-9]+", name):
            raise ValueError(f"a member of {group!r} is named like '{group}-0', not {name!r}")

    def _longest_idle(self, most: int) -> str:
        for name in self._causes:
            if (guest := self.guest(name)) is None or not (guest._actor.cleanups or name in self._joined):
                return name
        raise ValueError(f"the server takes {most:,} remote agents at most")

    def perform(self, name: str, operation: str, frozen: bytes, cause: int | None) -> Any:
        """Call one of the guest's methods. Its cause is by default what the guest last perceived."""
        guest, runtime = self._board._roster.agents[name], self._runtime
        params, scheduler = runtime.codec.thaw(frozen), runtime.scheduler
        outer, cause = scheduler.current, self._causes[name] if cause is None else cause
        scheduler.current = activity = Call(scheduler, None, (), guest._actor, cause)
        try:
            own = operation in ("register_scent", "deregister_scent")
            result = getattr(self, f"_{operation}")(guest, **params) if own else getattr(guest, operation)(**params)
        finally:
            scheduler.current = outer
        latest = self._causes.pop(name)
        self._causes[name] = latest if activity.cause == cause else activity.cause
        return result

    def cause_of(self, name: str) -> int:
        return self._causes[name]

    def _register_scent(self, guest: Guest, /, scent_id: str, **options: Any) -> object:
        scents, endpoint = self._medium.scents, options.get("agent_endpoint")
        patience, scents.patience = scents.patience, FIRST_LOOK
        try:
            result = guest.register_scent(scent_id, **options)
        finally:
            scents.patience = patience
        self._drop_webhook(scent_id)
        if is_webhook(endpoint):
            self._webhooks[scent_id] = self._relay(guest, scent_id, str(endpoint), _WEBHOOK)
        if handlers := scents.handlers.get(scent_id):
            self._start(scent_id, next(iter(handlers.values())), False)
        return result

    def _deregister_scent(self, guest: Guest, /, scent_id: str) -> object:
        result = guest.deregister_scent(scent_id)
        self._drop_webhook(scent_id)
        return result

    def _drop_webhook(self, scent_id: str) -> None:
        if webhook := self._webhooks.pop(scent_id, None):
            webhook.close()

    def subscribe(self, name: str, channel: str, scent_id: str, catch_up: bool) -> None:
        """The scent need not exist yet. Its webhook is called no more."""
        guest, subscriptions = self._board.agents[name], self.channels.setdefault(channel, {})
        if scent_id not in subscriptions:
            subscriptions[scent_id] = relay = self._relay(guest, scent_id, channel, channel)
            relay.on_close.append(partial(subscriptions.pop, scent_id))
            self._drop_webhook(scent_id)
            self._start(scent_id, relay, catch_up)

    def _relay(self, guest: Guest, scent_id: str, channel: str, identity: str) -> Handler:
        relay = _Relay(guest, partial(self._deliver, guest.name, channel))
        self._medium.scents.attach(scent_id, relay, identity)
        return relay

    def _start(self, scent_id: str, handler: Handler, catch_up: bool) -> None:
        """Take a new scent's first look now, since a paused board would put it off."""
        if scent := self._medium.scents.by_id.get(scent_id):
            scent.welcome(handler, catch_up)
            if scent._checked_at < 0:
                scent._evaluate(self._medium.pheromones.catch_up(), None, False)

    def unsubscribe(self, channel: str, scent_id: str) -> None:
        if relay := self.channels.get(channel, {}).get(scent_id):
            relay.close()

    def hang_up(self, channel: str) -> None:
        """End a session's subscriptions."""
        for relay in list(self.channels.pop(channel, {}).values()):
            relay.close()

    def leave(self, name: str, error: list[str] | None) -> None:
        """Say goodbye, as one of the board's own agents would. `error` is an exception's type and text."""
        life, cause = self._board.agents[name]._actor, self._causes[name]
        if error is not None:
            cause = self._runtime.log.append(self._board.now, "error", name, error[0], cause, encode(error[1]))
            life.post_status(AgentState.ERROR, error[0], cause)
        elif life.state is not AgentState.COMPLETED:
            life.post_status(AgentState.COMPLETED, "", cause)
        life.end("goodbye", "failed" if error else "completed", cause)
        self._medium.claims.release_all([life])

    def lose(self, name: str) -> None:
        """Mark an agent MISSING. Its leases lapse now, since a paused clock would never end them."""
        if guest := self.guest(name):
            self._board.crash(name)
            claims = self._medium.claims
            for claim in [claim for claim, lease in claims.open.items() if lease.holder is guest._actor]:
                claims.settle(claim, "lapse")

    @property
    def has_sessions(self) -> bool:
        return bool(self.channels or self._joined)

    def clear(self) -> None:
        """No session outlasts its server."""
        for channel in list(self.channels):
            self.hang_up(channel)
        for name in sorted(self._joined):
            self.lose(name)
        self._joined.clear()

    def _deliver(self, name: str, channel: str, kind: str, event: int, content: object) -> None:
        self._causes[name] = event
        if self.outlet is not None:
            self.outlet(channel, Delivery(kind, event, content))


def is_webhook(endpoint: object) -> bool:
    """Any other endpoint, such as the reference client's `sse://agent`, is only a label."""
    return isinstance(endpoint, str) and endpoint.lower().startswith(("http://", "https://"))


class _Opening:
    """What `board.add` journals, so that a replay has a reception too."""

    def __smlab_add__(self, board: Board, *_: object) -> None:
        board.extensions.setdefault(EXTENSION, Reception(board))


def reception_of(board: Board) -> Reception:
    if EXTENSION not in board.extensions:
        board.add(_Opening(), name="(remote agents)")
    reception: Reception = board.extensions[EXTENSION]
    return reception
