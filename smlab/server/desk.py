"""JSON-RPC methods: each is checked here, and then enters the run through the reception."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections import deque
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

import msgspec

from smlab.board import Board
from smlab.core.errors import text, unknown, whole
from smlab.core.payloads import encode
from smlab.sbp import wire
from smlab.sbp.wire import SbpError
from smlab.server import shapes
from smlab.server.guests import EXTENSION, Delivery, Guest, is_webhook, reception_of
from smlab.server.keeper import Keeper
from smlab.server.limits import MAX_NESTING, MIN_COOLDOWN_MS, Limits, Refusal
from smlab.server.sessions import Session, Sessions
from smlab.server.webhooks import Webhooks

T = TypeVar("T")
Params = dict[str, Any]

AGENT_OPERATIONS = (
    *("claim", "settle", "send", "measure", "decide", "log"),
    *("post_status_update", "post_result", "post_partial_result", "post_no_result"),
)
ANONYMOUS = "remote"  # the agent of a client that gives no name
MAX_NAME = 200  # characters
PATIENCE = 20.0  # seconds that a request waits for one activity of the board to end
_COURTESY = 0.001  # that it lets a slice go on, or a flood of requests would stop the run
_ATTEMPT = 0.025
_ROUND = 0.1  # seconds between looks for silent sessions
_CONTAINERS = (dict, list, tuple, deque)
_logger = logging.getLogger("smlab.server")


@dataclasses.dataclass(slots=True)
class Caller:
    """Who made a request, as its headers say."""

    agent: str | None
    session_id: str | None
    packed: bool
    shallow: bool = False  # whether its body has too few brackets to be nested too deeply


class Subscription(NamedTuple):
    session_id: str
    agent: str
    scent_id: str


class Desk:
    """Runs on the server's loop."""

    def __init__(
        self, board: Board, keeper: Keeper, limits: Limits, hosts: Collection[str], loop: asyncio.AbstractEventLoop
    ) -> None:
        self._board, self._runtime, self._keeper, self._limits = board, board.runtime, keeper, limits
        self._shapes = shapes.Shapes(board)
        self.sessions = Sessions(limits, self._shapes, loop)
        self.webhooks = Webhooks(hosts, limits, self._shapes, loop)
        self._queue = asyncio.Lock()
        self._methods: dict[str, Callable[..., object]] = {
            "sbp/subscribe": self._subscribe,
            "sbp/unsubscribe": self._unsubscribe,
            "smlab/hello": lambda caller: {"board": board.name, "seed": board.seed, "now": board.now},
            "smlab/batch": self._batch,
            "smlab/join": self._join,
            "smlab/act": self._act,
            "smlab/leave": self._leave,
        }
        self._reception = reception_of(board)
        self.release()  # a fork or a loaded run has the sessions of its original
        self._reception.outlet = self._deliver

    def release(self) -> None:
        """Let go of the board."""
        with self._runtime.lock:
            self._reception.outlet = None
            if self._reception.has_sessions:
                self._tell("clear")

    def subscriptions(self) -> list[Subscription]:
        """Those of plain clients."""
        with self._runtime.lock:
            return [
                Subscription(session.id, relay.actor.name, scent_id)
                for session in self.sessions.by_id.values()
                if session.guest is None
                for scent_id, relay in self._reception.channels.get(session.channel, {}).items()
            ]

    def resume(self, subscriptions: list[Subscription]) -> None:
        """Take up an earlier server's, since the reference client reconnects without subscribing again."""
        with self._runtime.lock:
            for session_id, agent, scent_id in subscriptions:
                with contextlib.suppress(SbpError, ValueError):  # its name is taken, or the limits are lower
                    channel = self.sessions.open(session_id, None).channel
                    self._tell("subscribe", self._admit(agent), channel, scent_id, False)

    def _deliver(self, channel: str, delivery: Delivery) -> None:
        (self.webhooks if is_webhook(channel) else self.sessions).post(channel, delivery)

    def _tell(self, method: str, *args: object) -> Any:
        return self._board.tell(EXTENSION, method, *args)

    async def answer(self, caller: Caller, method: str, params: Params) -> object:
        """The method's result, or `SbpError`."""
        if session := self.sessions.by_id.get(caller.session_id or ""):
            session.silence = 0.0
        if method == "smlab/ping":  # it must not wait for the board, or a slow activity would lose agents
            return self._joined(caller)[1].name
        return await self._between_activities(self._call, caller, method, params)

    async def _between_activities(self, action: Callable[..., T], *args: Any) -> T:
        lock = self._runtime.lock
        if not lock.acquire(blocking=False):
            await self._wait_for_the_board()
        try:
            self._keeper.catch_up()
            return action(*args)
        finally:
            self._keeper.notice()
            lock.release()

    async def _wait_for_the_board(self) -> None:
        """In short attempts, so that streams and pings go on while an agent blocks."""
        runtime, deadline = self._runtime, time.monotonic() + PATIENCE
        async with self._queue:
            while time.monotonic() < deadline:
                with runtime.turnstile:
                    if runtime.lock.acquire(timeout=_COURTESY):
                        return
                    runtime.scheduler.attention = True
                    if runtime.lock.acquire(timeout=_ATTEMPT):
                        return
                await asyncio.sleep(0)
        message = f"the board has been busy with one activity for {PATIENCE:g} s, so nothing was done"
        raise Refusal(503, wire.INTERNAL_ERROR, message, {"retry-after": "5"})

    def _call(self, caller: Caller, method: str, params: Params) -> object:
        try:
            if method[:4] == "sbp/" and method[4:] in wire.OPERATIONS:
                return self._operate(caller, method[4:], params)
            if method not in self._methods:
                known = [*(f"sbp/{each}" for each in wire.OPERATIONS), *self._methods]
                raise SbpError(wire.METHOD_NOT_FOUND, unknown("method", method[:MAX_NAME], known))
            return self._methods[method](caller, **params)
        except SbpError:
            raise
        except (TypeError, ValueError, KeyError, OverflowError, msgspec.ValidationError) as error:
            message = " ".join(map(str, error.args))[:1_000]
            raise SbpError(wire.INVALID_PARAMS, message, {"type": type(error).__name__}) from None
        except Exception as error:
            _logger.exception("%s failed", method)
            raise SbpError(wire.INTERNAL_ERROR, f"{method} failed with {type(error).__name__}") from None

    def _operate(self, caller: Caller, operation: str, params: Params) -> object:
        if not caller.packed:
            params = _as_the_protocol_asks(operation, params)
        name = params.pop("source_agent", None) or caller.agent or ANONYMOUS
        frozen = self._checked(caller, operation, params)
        return self._shapes.result(self._perform(self._admit(name), operation, frozen, None), caller.packed)

    def _perform(self, *args: Any) -> object:
        """`_tell("perform", ...)`, unrolled: it runs no user's code, and nearly every request comes this way."""
        journal = self._runtime.journal
        settled, result = journal.settled(), self._reception.perform(*args)
        journal.write("tell", "", settled, ((EXTENSION, "perform", *args), {}))
        self._runtime.notify()
        return result

    def _admit(self, name: str) -> str:
        if self._reception.guest(name) is None:
            self._tell("admit", _name(name), self._limits.agents)
        return name

    def _checked(self, caller: Caller, operation: str, params: Params) -> bytes:
        if operation == "register_scent":
            self._check_scent(params)
        if not caller.shallow:
            _check_nesting(params)
        try:
            return self._runtime.codec.freeze(params) if caller.packed else encode(params)
        except OverflowError:  # an int past 64 bits
            return self._runtime.codec.freeze(params)

    def _check_scent(self, params: Params) -> None:
        scents, endpoint = self._board.medium.scents.by_id, params.get("agent_endpoint")
        if len(scents) >= self._limits.scents and params.get("scent_id") not in scents:
            raise ValueError(f"the board takes {self._limits.scents:,} scents at most")
        if isinstance(cooldown := params.get("cooldown_ms"), float) and 0 < cooldown < MIN_COOLDOWN_MS:
            raise ValueError(f"cooldown_ms must be 0, or {MIN_COOLDOWN_MS} or more, not {cooldown!r}")
        if (
            endpoint is not None
            and is_webhook(text("agent_endpoint", endpoint))
            and not self.webhooks.allows(endpoint)
        ):
            raise ValueError("agent_endpoint is on a host that the board's owner has not allowed for webhooks")

    def open_session(self, caller: Caller) -> Session:
        session = self.sessions.open(caller.session_id, caller.agent)
        caller.session_id, session.packed = session.id, session.packed or caller.packed
        return session

    def _subscribe(self, caller: Caller, /, scent_id: str) -> object:
        scent_id, recent = text("scent_id", scent_id), self.sessions.just_opened(caller.agent)
        # One that has this scent already belongs to another client of the same name.
        if recent and not caller.session_id and scent_id not in self._reception.channels.get(recent.channel, ()):
            caller.session_id = recent.id
        session = self.open_session(caller)
        subscribed = self._reception.channels.get(session.channel, {})
        if len(subscribed) >= self._limits.scents and scent_id not in subscribed:
            raise ValueError(f"a session takes {self._limits.scents:,} subscriptions at most")
        joined = session.guest is not None
        name = self._joined(caller)[1].name if joined else self._admit(caller.agent or ANONYMOUS)
        self._tell("subscribe", name, session.channel, scent_id, not joined)
        return {"subscribed": scent_id}

    def _unsubscribe(self, caller: Caller, /, scent_id: str) -> object:
        scent_id = text("scent_id", scent_id)
        if session := self.sessions.by_id.get(caller.session_id or ""):
            self._tell("unsubscribe", session.channel, scent_id)
        return {"unsubscribed": scent_id}

    def _batch(self, caller: Caller, /, calls: list[tuple[str, Params]]) -> object:
        """SBP's operations in order, with no activity in between. It stops at the first that fails."""
        if len(calls) > wire.MAX_BATCH:
            raise ValueError(f"a batch takes {wire.MAX_BATCH:,} calls at most")
        results: list[object] = []
        for operation, params in msgspec.convert(calls, list[tuple[str, Params]]):
            try:
                results.append(self._call(caller, f"sbp/{operation}", params))
            except SbpError as error:
                raise SbpError(error.code, error.message, {"index": len(results)}) from None
        return results

    # Agents that have joined. They take messages and results too, and have to keep answering.

    def _join(self, caller: Caller, /, name: str, group: str, kind: str, promises: dict[str, str]) -> object:
        promises = msgspec.convert(promises, dict[str, str])
        session = self.open_session(caller)
        if self._holds(session):
            raise ValueError(f"this session has joined already, as {session.name!r}")
        waiting = self._tell(
            "join", _name(name), _name(group), self._limits.agents, session.channel, _name(kind), promises
        )
        session.guest, session.name = self._reception.guest(name), name
        params = {}
        for key, value in self._board.params.current.items():
            with contextlib.suppress(TypeError, ValueError):  # such as a function
                params[key] = wire.pack(value)
        return {
            "params": params,
            "waiting": [shapes.for_agent(each) for each in waiting],
            "ping_seconds": self._limits.missing_seconds / 5,
        }

    def _holds(self, session: Session) -> bool:
        return session.guest is not None and self._reception.guest(session.name) is session.guest

    def _joined(self, caller: Caller) -> tuple[Session, Guest]:
        session = self.sessions.by_id.get(caller.session_id or "")
        if session is None or not isinstance(session.guest, Guest):
            raise SbpError(wire.NOT_JOINED, "this session has no agent on the board")
        if not self._holds(session):
            raise SbpError(wire.ENDED, f"the board has crashed, removed or replaced agent {session.name!r}")
        return session, session.guest

    def _act(self, caller: Caller, /, operation: str, params: Params, cause: int | None = None) -> object:
        name = self._joined(caller)[1].name
        if operation not in (*wire.OPERATIONS, *AGENT_OPERATIONS):
            raise SbpError(wire.METHOD_NOT_FOUND, unknown("operation", operation, AGENT_OPERATIONS))
        if cause is not None and whole("cause", cause, -1) >= len(self._runtime.log):
            raise ValueError(f"there is no event {cause}")
        before, frozen = self._reception.cause_of(name), self._checked(caller, operation, dict(params))
        result = self._perform(name, operation, frozen, cause)
        perceived = self._reception.cause_of(name)
        read = operation in ("sniff", "read", "claim", "decide") and perceived != before
        return {"result": shapes.plain(result), "perceived": perceived if read else None}

    def _leave(self, caller: Caller, /, error: list[str] | None = None) -> None:
        session, guest = self._joined(caller)
        failure = None if error is None else msgspec.convert(error, tuple[str, str])
        self._tell("leave", guest.name, failure and [_name(failure[0]), failure[1]])
        self._end(session)

    # The ends of sessions.

    async def end_session(self, session_id: str | None) -> None:
        if session := self.sessions.by_id.get(session_id or ""):
            await self._between_activities(self._end, session)

    def _end(self, session: Session) -> None:
        if self._holds(session):
            self._tell("lose", session.name)
        if session.channel in self._reception.channels:
            self._tell("hang_up", session.channel)
        self.sessions.close(session)

    async def watch(self) -> None:
        """Silence is counted in rounds, so that a stall of this process is not blamed on the clients."""
        while True:
            await asyncio.sleep(_ROUND)
            for session in list(self.sessions.by_id.values()):
                session.silence += _ROUND
                if self._holds(session):
                    gone = session.silence > self._limits.missing_seconds
                else:
                    gone = session.reader is None and session.silence > self._limits.session_seconds
                if gone:
                    with contextlib.suppress(Refusal):  # the next round tries again
                        await self.end_session(session.id)


def _name(name: str) -> str:
    if len(text("an agent's name", name)) > MAX_NAME or not name.isprintable():
        raise ValueError(f"a name must be printable, and of {MAX_NAME} characters at most")
    return name


def _check_nesting(params: Params) -> None:
    level: list[Any] = [params]
    for _ in range(MAX_NESTING):
        items = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in items if isinstance(item, _CONTAINERS)]):
            return
    raise ValueError(f"params are nested more than {MAX_NESTING} levels deep")


def _as_the_protocol_asks(operation: str, params: Params) -> Params:
    """SBP is stricter than a board, and its clients write null for what they leave out."""
    params = {key: value for key, value in params.items() if value is not None}
    if operation == "emit" and "intensity" not in params:
        raise TypeError("emit needs an intensity")
    for key in ("payload", "value", "activation_payload"):
        if key in params and type(params[key]) is not dict:
            raise TypeError(f"{key} must be an object, not {type(params[key]).__name__}")
    if "limit" in params and whole("limit", params["limit"], 1) > wire.MAX_LIMIT:
        raise ValueError(f"limit must be {wire.MAX_LIMIT:,} at most, not {params['limit']}")
    return params
