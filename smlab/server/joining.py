"""Running agents in this process, on a board that another process serves."""

from __future__ import annotations

import contextlib
import os
import queue
import sys
from collections.abc import Hashable
from functools import partial
from typing import Any, Self

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.activities import NO_CAUSE, Actor, Call
from smlab.core.errors import number, text
from smlab.core.payloads import encode
from smlab.core.runtime import label
from smlab.life import Life
from smlab.medium.handlers import Handler
from smlab.medium.mail import Message
from smlab.medium.results import STATES, AgentState, ResultType
from smlab.medium.scents import Scents, ScentSpec
from smlab.roster import Recipe, Roster
from smlab.sbp import wire
from smlab.sbp.link import Link
from smlab.sbp.translation import RemoteTrigger
from smlab.server.abroad import Forwarding, abroad
from smlab.server.seats import Seat

TOKEN_VARIABLE = "SMLAB_TOKEN"
_HEARD = "heard"  # a local event that stands for one on the served board
_LONG = 3600.0  # seconds


def connect(url: str, key: str | None = None, *, timeout: float = 30.0) -> RemoteBoard:
    """A board to `add` agents to and `run`. They run here, on real time, and act on the board served at `url`.

    The key comes from `key`, the URL, the user's own server on this machine, or else SMLAB_TOKEN.
    `timeout` is how long to wait for an answer, or for a server that is restarting.
    """
    return RemoteBoard(text("url", url), key, number("timeout", timeout, positive=True))


class RemoteBoard(Forwarding, Board):
    """Its seed, params and starting time are the served board's. Its own log holds only what arrived here."""

    def __init__(self, url: str, key: str | None, timeout: float) -> None:
        self._connect = partial(Link, url, key, timeout=timeout, spare_key=os.environ.get(TOKEN_VARIABLE))
        self._link = self._connect(None)
        try:
            self._link.greet()
            if (about := self._link.about) is None:
                raise ConnectionError(f"{self._link.address} is not a smlab server, so only smlab.sbp can use it")
        except BaseException:
            self._link.close()
            raise
        super().__init__(about["board"], seed=about["seed"], clock="wall")
        self._about, self._scheduler.now = about, about["now"]
        self._roster = _RemoteRoster(self.medium)
        self.medium.scents = _RemoteScents(self.runtime, self.medium.pheromones, self.medium.traces)
        self._seats: dict[Life, Seat] = {}
        self._arrivals: queue.SimpleQueue[tuple[Life, int, Any]] = queue.SimpleQueue()
        self._vigil: Call | None = None
        self.driver.rest = self._take_arrivals
        self.observe(self._keep_up)

    def seat_of(self, life: Life) -> Seat:
        """The agent says hello when it first needs to, which may be in its `__init__`."""
        if life not in self._seats:
            self._seats[life] = seat = self._join(life)
            params = seat.welcome["params"].items()
            self.params.change({name: wire.unpack(value, self._link.classes) for name, value in params})
            self._vigil = self._vigil or self._keep_vigil()
            seat.listen()
        return self._seats[life]

    def _join(self, life: Life) -> Seat:
        cls, link = type(life.agent), self._connect(life.name)
        names = vars(sys.modules.get(cls.__module__, sys))
        self._link.classes.update({each.__name__: each for each in names.values() if wire.is_data_class(each)})
        link.adopt(self._about)
        link.classes = self._link.classes
        promises = {key: life.attributes[key] for key in life.promises}

        def arrived(news: Any) -> None:
            self._arrivals.put((life, seat.life, news))

        try:
            seat = Seat(
                link,
                {"name": life.name, "group": life.group, "kind": cls.__name__, "promises": promises},
                arrived,
                arrived,
            )
        except BaseException:
            link.close()
            raise
        return seat

    def act(self, actor: Actor, operation: str, params: dict[str, Any], cause: tuple[int, int] | None) -> Any:
        """Make a call on the served board, in an agent's name or else in nobody's."""
        if not isinstance(actor, Life):
            if operation in ("send", "measure"):
                raise RuntimeError(f"on a remote board, only an agent can {operation}")
            return self._link.call(f"sbp/{operation}", params)
        if actor.dead or (actor.ended and actor not in self._seats):
            return None
        seat, activity = self.seat_of(actor), self._scheduler.current
        result, perceived = seat.act(operation, params, cause or self._served_cause(activity.cause))
        if perceived is not None and self.runtime.inside:
            activity.cause = self._hear(actor, seat.life, perceived)
        return result

    def _hear(self, life: Life, seat_life: int, event: int) -> int:
        return self.runtime.log.append(self.now, _HEARD, life.name, "", NO_CAUSE, encode((seat_life, event)))

    def _served_cause(self, cause: int) -> Any:
        while cause != NO_CAUSE:
            event = self.runtime.log[cause]
            if event.kind == _HEARD:
                return self.runtime.codec.thaw(event.blob)
            cause = event.cause
        return None

    # What comes from the served board. Other threads only put it in `_arrivals`.

    def _take_arrivals(self, wait: float = 0.0) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._scheduler.soon(self.deliver, *self._arrivals.get(wait > 0, wait))
                wait = 0.0

    def deliver(self, life: Life, seat_life: int, news: dict[str, Any] | Exception) -> None:
        if life.ended:
            return
        if isinstance(news, Exception):
            self._roster.crash([life.name], None, NO_CAUSE)
            raise news
        heard, fields = self._hear(life, seat_life, news["event"]), news["fields"]
        if news["kind"] == "trigger":
            handlers = self.medium.scents.handlers.get(fields["scent_id"], {}).values()
            self._scheduler.ready.extend(h.call(heard, RemoteTrigger(fields)) for h in handlers if h.actor is life)
        elif news["kind"] == "message":
            life.mailbox.messages.append(Message(fields["sender"], fields["payload"], heard, self.now))
            life.mailbox.waiters.wake()
        else:
            self._fulfil(life, heard, fields)

    def _fulfil(self, life: Life, heard: int, fields: dict[str, Any]) -> None:
        promise, runtime = life.promises[fields["attribute"]], self.runtime
        blob = runtime.codec.freeze({key: fields[key] for key in ("type", "kind", "data")})
        promise.delivery = runtime.log.append(self.now, "result", fields["source"], fields["name"], heard, blob)
        promise.state = STATES[ResultType[fields["kind"]]]
        promise.unread.append(promise.delivery)
        if promise.attribute in vars(life.agent):
            vars(life.agent)[promise.attribute] = fields["data"]
        life.promise_waiters.wake()

    def _keep_vigil(self) -> Call:
        """A timer, so that a run with nothing to do here goes on waiting for the other side."""
        self._vigil = self._scheduler.at(self.now + _LONG, self._keep_vigil)
        return self._vigil

    def _keep_up(self) -> None:
        self._take_arrivals()
        for life in [life for life in self._seats if life.ended or life.dead]:
            self._leave(life)

    def _leave(self, life: Life) -> None:
        error = self.runtime.errors[-1] if life.state is AgentState.ERROR and self.runtime.errors else None
        self._seats.pop(life).leave(None if error is None else [type(error).__name__, label(error)])
        if not self._seats and self._vigil is not None:
            self._vigil.cancel()
            self._vigil = None

    def close(self) -> None:
        """Stop the agents that are still going, and say goodbye for each."""
        self.pause()
        for life in list(self._seats):
            life.dead = life.ended = True
            self._leave(life)
            life.clean_up()
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class _RemoteRoster(Roster):
    def _make(
        self, recipe: Recipe, name: str, index: int, agent: Agent | None = None, restarting: bool = False
    ) -> Agent:
        agent = recipe.blank() if agent is None else agent
        object.__setattr__(agent, "__class__", abroad(type(agent)))
        return super()._make(recipe, name, index, agent, restarting)

    def _enrol(self, agent: Agent, recipe: Recipe) -> None:
        board, life = self._runtime.owner, agent._actor
        seat = board.seat_of(life)
        super()._enrol(agent, recipe)
        for news in seat.welcome.pop("waiting"):  # results that were posted before it came
            board.deliver(life, seat.life, news)


class _RemoteScents(Scents):
    """Handlers stay here, and their scents are on the served board."""

    def register(self, scent_id: str, spec: ScentSpec) -> Any:
        params = {"scent_id": scent_id, **spec.model_dump(exclude_none=True)}
        self.runtime.owner.act(self.runtime.scheduler.current.actor, "register_scent", params, None)

    def attach(self, scent_id: str, handler: Handler, identity: Hashable) -> None:
        if not isinstance(handler.actor, Life):
            handler.close()
            raise RuntimeError("on a remote board, only an agent can subscribe; elsewhere, use smlab.sbp")
        super().attach(scent_id, handler, identity)
        self.runtime.owner.seat_of(handler.actor).subscribe(scent_id)

    def unsubscribe(self, scent_id: str, name: str | None) -> None:
        super().unsubscribe(scent_id, name)
        actor = self.runtime.scheduler.current.actor
        if isinstance(actor, Life) and all(h.actor is not actor for h in self.handlers.get(scent_id, {}).values()):
            self.runtime.owner.seat_of(actor).unsubscribe(scent_id)
