"""SBP's declarative agent."""

from __future__ import annotations

import asyncio
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, TypeGuard, TypeVar

from smlab.board import Board, current_agent
from smlab.core.errors import number, text
from smlab.core.runtime import running
from smlab.medium.conditions import ScentCondition, ThresholdCondition
from smlab.medium.decay import DecayModel, as_decay
from smlab.medium.models import EmitResult, Tags
from smlab.medium.participant import Names, Participant
from smlab.medium.scents import ScentSpec, handler_identity
from smlab.medium.sniffing import SniffResult
from smlab.sbp.client import Connection, awaited
from smlab.sbp.hosting import Declaration, HostedSbpAgent, scents_of
from smlab.sbp.listeners import Handler, Listener
from smlab.sbp.local import LocalTransport, local_board
from smlab.sbp.transport import DEFAULT_URL, Transport

H = TypeVar("H", bound=Handler)
_BEAT = 0.01  # real seconds between looks at whether to go on
_stopping = threading.RLock()  # so that `run` cannot return while a handler's thread is still deregistering


class SbpAgent(Connection):
    """Handlers for scents. Run it on real time with `run_agent`, `run` or `start`, or give it to `board.add`.

    >>> import smlab
    >>> agent = SbpAgent("porter", local=True)
    >>> @agent.when("door", "knock", value=0.5)
    ... async def answer(trigger):
    ...     await agent.emit("door", "open", 1.0)
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(agent), board.emit("door", "knock", 0.9)
    >>> board.run()
    >>> board.events("emit").agent.tolist()[-1]
    'porter'
    """

    agent_id: str

    def __init__(
        self,
        agent_id: str,
        server_url: str = DEFAULT_URL,
        default_decay: DecayModel | None = None,
        local: bool = False,
        *,
        key: str | None = None,
    ) -> None:
        super().__init__(server_url, text("agent_id", agent_id), local=local, key=key)
        self.server_url = self.url
        self.default_decay = None if default_decay is None else as_decay(default_decay)
        self._declarations: dict[object, Declaration] = {}
        self._ending: contextlib.ExitStack | None = None  # set while it runs by itself
        self._board: Board | None = None  # the current board, if it was started on one
        self._awaited = False

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_ending": None, "_board": None, "_awaited": False}

    @property
    def __smlab_name__(self) -> str:
        return self.agent_id

    def __smlab_agent__(self) -> HostedSbpAgent:
        return HostedSbpAgent(self, self.agent_id, self._declarations.values())

    def when(
        self,
        trail: str,
        signal_type: str,
        *,
        aggregation: str = "max",
        operator: str = ">=",
        value: float,
        tags: Tags = None,
        **options: Any,
    ) -> Callable[[H], H]:
        """Call the decorated function when a threshold fires. `options` are those of `on_scent`."""
        condition = ThresholdCondition(
            trail=trail, signal_type=signal_type, aggregation=aggregation, operator=operator, value=value, tags=tags
        )
        return self._declare(f"{trail}/{signal_type}", True, ScentSpec(condition=condition, **options))

    def on_scent(
        self, scent_id: str, condition: ScentCondition | Mapping[str, Any], **options: Any
    ) -> Callable[[H], H]:
        """Call the decorated function when any condition fires.

        `options` are `cooldown_ms`, `activation_payload`, `context_trails`, `trigger_mode` and `hysteresis`.
        """
        return self._declare(text("scent_id", scent_id), False, ScentSpec(condition=condition, **options))

    def _declare(self, label: str, private: bool, spec: ScentSpec) -> Callable[[H], H]:
        def decorate(handler: H) -> H:
            if not callable(handler):
                raise TypeError(f"handler must be a function, not {type(handler).__name__}")
            key = (label, handler_identity(handler))  # so running its cell again replaces it
            earlier = self._declarations.get(key)
            stacked = earlier is not None and earlier.handler is handler
            self._declarations[(*key, repr(spec)) if stacked else key] = Declaration(label, private, spec, handler)
            return handler

        return decorate

    async def emit(self, trail: str, type: str, intensity: float = 1.0, **options: Any) -> EmitResult:
        """As `Board.emit`, with the agent's `default_decay`."""
        options["decay"] = options.get("decay") or self.default_decay
        return await self._emit(trail, type, intensity, **options)

    async def sniff(
        self, trails: Names = None, types: Names = None, min_intensity: float = 0, **options: Any
    ) -> SniffResult:
        """As `Board.sniff`."""
        return await self._sniff(trails, types, min_intensity=min_intensity, **options)

    _emit = awaited(Participant.emit)
    _sniff = awaited(Participant.sniff)
    inscribe = awaited(Participant.inscribe)
    read = awaited(Participant.read)
    erase = awaited(Participant.erase)

    def _open(self) -> Transport:
        if running() is not None:
            return LocalTransport(self.agent_id)
        if self._transport is None:
            raise RuntimeError(f"agent {self.agent_id!r} is not running; use run_agent(agent) or agent.start()")
        return self._transport

    def start(self) -> None:
        """Run in the background until `stop`. With a current board, this is `board.add(agent)`."""
        self._start(None)

    def _start(self, home: asyncio.AbstractEventLoop | None) -> None:
        if running() is not None:
            raise RuntimeError("inside a run, start an SbpAgent with board.add(agent)")
        self.stop()
        self._raise_failure()
        self._board = local_board() if self.local else None
        self._transport = transport = (
            LocalTransport(self.agent_id, lambda: self._board) if self.local else self._new_transport()
        )
        with contextlib.ExitStack() as ending:
            ending.callback(transport.close)
            if self._board is not None:
                self._board.add(self)
            else:
                for scent_id, arguments, handler in scents_of(self._declarations.values(), self.agent_id, False):
                    transport.call("register_scent", (scent_id,), arguments)
                    ending.callback(_deregister, transport, scent_id)
                    transport.subscribe(scent_id, Listener(handler, home, self._handler_failed))
            self._ending = ending.pop_all()

    def stop(self) -> None:
        """Deregister its scents, and let `run` return. In a handler on a board, only that copy of it stops."""
        caller = current_agent()
        board = self._board if self._ending is not None and running() is None else local_board()
        for each in [caller] if self._is(caller) else [] if board is None else list(board.agents.values()):
            if self._is(each) and not each._actor.ended:
                each.stop()
        with _stopping:
            ending, self._ending = self._ending, None
            if ending is not None:
                ending.close()

    def _is(self, agent: object) -> TypeGuard[HostedSbpAgent]:
        return isinstance(agent, HostedSbpAgent) and agent.source is self

    def _handler_failed(self, error: BaseException) -> None:
        """An error stops the agent, and is raised by whatever is waiting for it."""
        if self._awaited:
            self._failure = self._failure or error
        else:
            super()._handler_failed(error)
        self.stop()

    async def run(self) -> None:
        """Run until `stop`. An error in a handler stops the agent, and is raised here."""
        await self.run_until_complete()

    async def run_until_complete(self, timeout: float | None = None) -> None:
        """`run`, for `timeout` seconds at most."""
        with contextlib.closing(self._beats(asyncio.get_running_loop(), timeout)) as beats:
            for pause in beats:
                await asyncio.sleep(pause)

    def _beats(self, home: asyncio.AbstractEventLoop | None, timeout: float | None) -> Generator[float, None, None]:
        """Run, yielding the seconds to wait. A current board is kept up with real time, unless it is playing."""
        limit = math.inf if timeout is None else number("timeout", timeout, 0, math.inf)
        self._awaited = True
        try:
            self._start(home)
            board, began, elapsed = self._board, time.monotonic(), 0.0
            origin = 0.0 if board is None else board.now
            while self._ending is not None and elapsed < limit:
                yield min(_BEAT, limit - elapsed)
                elapsed = min(time.monotonic() - began, limit)
                if board is not None and (home is None or not board.playing):
                    board.run(until=max(board.now, origin + elapsed))
        finally:
            self._awaited = False
            self.stop()
        self._raise_failure()


def _deregister(transport: Transport, scent_id: str) -> None:
    with contextlib.suppress(ConnectionError):  # an agent can stop even if its server has gone
        transport.call("deregister_scent", (scent_id,), {})


def run_agent(agent: SbpAgent) -> None:
    """Run the agent, blocking until it stops or is interrupted, in a script or a cell alike."""
    with (
        contextlib.suppress(KeyboardInterrupt),
        _terminating_as_interrupt(),
        contextlib.closing(agent._beats(None, None)) as beats,
    ):
        for pause in beats:
            time.sleep(pause)


@contextlib.contextmanager
def _terminating_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
