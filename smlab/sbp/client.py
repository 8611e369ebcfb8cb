"""SBP's two clients. Their operations are `Board`'s, with the same parameters and results."""

from __future__ import annotations

import asyncio
import functools
import re
import traceback
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from smlab.core.errors import number, one_of, text
from smlab.medium.participant import Participant
from smlab.sbp.listeners import Handler, Listener
from smlab.sbp.transport import DEFAULT_URL, Calls, Transport, open_transport
from smlab.sbp.wire import OPERATIONS, SbpError, Secret

__all__ = ["AsyncSbpClient", "SbpClient", "SbpError"]

P = ParamSpec("P")
R = TypeVar("R")
_CREDENTIALS = re.compile(r"[^/]*@")


class Connection:
    """What the two clients have in common. It connects on first use, and again after it is closed."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        agent_id: str | None = None,
        timeout: float = 30.0,
        local: bool = False,
        *,
        key: str | None = None,
    ) -> None:
        """The key comes from `key`, the URL's password, or the file of the user's own server on this machine."""
        self.url = _CREDENTIALS.sub("", text("url", url), count=1)
        self.timeout, self.local = number("timeout", timeout, positive=True), local
        self._secrets = Secret(url, self.url), None if key is None else Secret(text("key", key), "")
        self.agent_id = None if agent_id is None else text("agent_id", agent_id)
        self._transport: Transport | None = None
        self._failure: BaseException | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_transport": None, "_failure": None}

    def _open(self) -> Transport:
        self._raise_failure()
        if self._transport is None:
            self._transport = self._new_transport()
        return self._transport

    def _new_transport(self) -> Transport:
        return open_transport(*self._secrets, self.agent_id, self.timeout, self.local)

    async def _off_loop(self, method: str, *args: Any) -> Any:
        """Call one of the transport's methods, on another thread if it waits for I/O."""
        transport = self._open()
        if transport.blocks:
            return await asyncio.to_thread(getattr(transport, method), *args)
        return getattr(transport, method)(*args)

    def _close(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            transport.close()
        self._raise_failure()

    def _handler_failed(self, error: BaseException) -> None:
        """Show it now, since there may be no next call to raise it from."""
        traceback.print_exception(error)
        self._failure = self._failure or error

    def _raise_failure(self) -> None:
        if self._failure is not None:
            failure, self._failure = self._failure, None
            raise failure


def _blocking(operation: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Connection, P], R]:
    name = operation.__name__

    @functools.wraps(operation, assigned=("__name__",))
    def call(self: Connection, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._open().call(name, args, kwargs)

    call.__doc__ = f"As `Board.{name}`."
    return call


def awaited(
    operation: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Connection, P], Coroutine[Any, Any, R]]:
    name = operation.__name__

    @functools.wraps(operation, assigned=("__name__",))
    async def call(self: Connection, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return await self._off_loop("call", name, args, kwargs)

    call.__doc__ = f"As `Board.{name}`."
    return call


def _checked(calls: Iterable[tuple[str, Mapping[str, Any]]]) -> Calls:
    checked = [(operation, dict(kwargs)) for operation, kwargs in calls]
    for operation, _ in checked:
        one_of("each operation of a batch", operation, OPERATIONS)
    return checked


class SbpClient(Connection):
    """The blocking client of any SBP server. With `local=True` it uses the current board, or a shared one.

    An error in one of its handlers, unless that runs on the current board, is raised by its next call or `close`.
    """

    emit = _blocking(Participant.emit)
    sniff = _blocking(Participant.sniff)
    evaporate = _blocking(Participant.evaporate)
    inspect = _blocking(Participant.inspect)
    inscribe = _blocking(Participant.inscribe)
    read = _blocking(Participant.read)
    erase = _blocking(Participant.erase)
    register_scent = _blocking(Participant.register_scent)
    deregister_scent = _blocking(Participant.deregister_scent)

    def batch(self, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Any]:
        """The results of several calls, such as `("emit", {"trail": ...})`, made in order until one fails.

        A smlab server takes a thousand in one request.
        """
        return self._open().batch(_checked(calls))

    def subscribe(self, scent_id: str, handler: Handler) -> None:
        """Call a plain or async function with each trigger. Off the current board, it runs in the background."""
        self._open().subscribe(scent_id, Listener(handler, None, self._handler_failed))

    def unsubscribe(self, scent_id: str) -> None:
        """Drop this client's handler for the scent."""
        self._open().unsubscribe(scent_id)

    def connect(self) -> None:
        self._open()

    def close(self) -> None:
        """End this client's subscriptions. Its scents, and other clients, go on."""
        self._close()

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class AsyncSbpClient(Connection):
    """`SbpClient`, awaited."""

    emit = awaited(Participant.emit)
    sniff = awaited(Participant.sniff)
    evaporate = awaited(Participant.evaporate)
    inspect = awaited(Participant.inspect)
    inscribe = awaited(Participant.inscribe)
    read = awaited(Participant.read)
    erase = awaited(Participant.erase)
    register_scent = awaited(Participant.register_scent)
    deregister_scent = awaited(Participant.deregister_scent)

    async def batch(self, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Any]:
        """As `SbpClient.batch`."""
        return list(await self._off_loop("batch", _checked(calls)))

    async def subscribe(self, scent_id: str, handler: Handler) -> None:
        """Call a plain or async function with each trigger. Off the current board, it runs on the caller's loop."""
        listener = Listener(handler, asyncio.get_running_loop(), self._handler_failed)
        await self._off_loop("subscribe", scent_id, listener)

    async def unsubscribe(self, scent_id: str) -> None:
        """Drop this client's handler for the scent."""
        await self._off_loop("unsubscribe", scent_id)

    async def connect(self) -> None:
        self._open()

    async def close(self) -> None:
        """End this client's subscriptions. Its scents, and other clients, go on."""
        self._close()

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()
