"""Starting and stopping a board's server."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import ipaddress
import os
import re
import secrets
import socket
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self
from weakref import WeakKeyDictionary

from smlab.board import Board
from smlab.core.errors import text, texts, whole
from smlab.sbp import keys, wire
from smlab.sbp.wire import Secret
from smlab.server.limits import Limits

if TYPE_CHECKING:
    import uvicorn
    from starlette.applications import Starlette

    from smlab.server.desk import Subscription

FilePath = str | os.PathLike[str]
_TOKEN = re.compile(r"[\w.~-]+", re.ASCII)
_IDLE_CONNECTION = 75  # seconds; longer than clients keep one, so that they never write to one that is closing
_servers: dict[Board, Server] = {}
_left_over: WeakKeyDictionary[Board, tuple[str, list[Subscription]]] = WeakKeyDictionary()  # by a closed server


def serve(
    board: Board,
    port: int = 0,
    *,
    host: str = "127.0.0.1",
    token: str | None = None,
    certfile: FilePath | None = None,
    keyfile: FilePath | None = None,
    insecure: bool = False,
    names: str | Iterable[str] = (),
    webhooks: str | Iterable[str] = (),
    classes: Iterable[type] = (),
    limits: Limits | None = None,
) -> Server:
    """Serve the board over SBP from a thread, whatever the caller does next. It replaces an earlier server.

    Remote calls apply between activities, and are journalled. A wall-clock board keeps time by itself.
    Port 0 takes a free one. A `host` beyond loopback needs a TLS `certfile` (and its `keyfile`, if that is
    separate) or `insecure=True`; `names` are further host names to answer to.
    `webhooks` lists each "host" or "host:port" that scents may post to.
    `classes` are the dataclasses, named tuples and enums to rebuild in clients' payloads; others become dicts.

    >>> import smlab
    >>> from smlab.sbp import SbpClient
    >>> board = smlab.Board(seed=1)
    >>> with serve(board) as server, SbpClient(server.url, "scout") as client:
    ...     _ = client.emit("food", "found", 0.9)
    >>> board.events("emit").agent.tolist()
    ['scout']
    """
    if not isinstance(board, Board) or board.is_past:
        raise TypeError(f"serve takes a board that can be written to, not {board!r}")
    if board.runtime.inside:
        raise RuntimeError("a board cannot be served from its own agents, handlers or setup code")
    if whole("port", port) > 65_535:
        raise ValueError(f"port must be 65535 at most, not {port}")
    if not (keys.is_loopback(text("host", host)) or certfile or insecure):
        raise ValueError(
            f"host {host!r} is open to other machines, where the token would travel in the clear; "
            "give a TLS certfile, or say insecure"
        )
    if token is not None and not _TOKEN.fullmatch(text("token", token)):
        raise ValueError("token may hold only letters, digits and . _ ~ -, since it goes in a URL")
    if not isinstance(limits, Limits | None):
        raise TypeError(f"limits must be a smlab.server.Limits, not {type(limits).__name__}")
    known = {getattr(cls, "__name__", ""): cls for cls in classes}
    if others := [cls for cls in known.values() if not wire.is_data_class(cls)]:
        raise TypeError(f"each of classes must be a dataclass, a named tuple or an enum, not {others[0]!r}")
    hosts, hooks = (host, *texts("names", names)), texts("webhooks", webhooks)
    config, earlier = _configure(certfile, keyfile, limits := limits or Limits()), _servers.get(board)
    if earlier is not None and earlier.port == port:
        earlier.close()
    listener = _listen(host, port)
    if earlier is not None:
        earlier.close()
    return Server(board, listener, config, str(token or secrets.token_urlsafe(32)), hosts, hooks, known, limits)


def server_of(board: Board) -> Server | None:
    """The board's open server, if it has one."""
    return _servers.get(board)


def _configure(certfile: FilePath | None, keyfile: FilePath | None, limits: Limits) -> uvicorn.Config:
    """The certificate is checked now; the routes come later."""
    import uvicorn
    from starlette.applications import Starlette

    application = Starlette()
    application.router.redirect_slashes = False  # a redirect would echo an unchecked Host
    config = uvicorn.Config(
        application,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_CONNECTION,
        limit_concurrency=4 * int(limits.sessions) + 100,
        ssl_certfile=certfile and Path(certfile).expanduser(),
        ssl_keyfile=keyfile and Path(keyfile).expanduser(),
    )
    try:
        config.load()
    except OSError as error:
        raise ValueError(f"cannot use the certificate {str(certfile)!r} and its key: {error}") from None
    return config


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise OSError(error.errno, f"cannot listen on {host}:{port} ({reason}); choose another port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply would wait 40 ms
    return listener


class Server:
    """What `serve` gives. `url` has the token in it; `address` has not, and is enough for smlab's own clients."""

    def __init__(
        self,
        board: Board,
        listener: socket.socket,
        config: uvicorn.Config,
        token: str,
        hosts: tuple[str, ...],
        webhooks: tuple[str, ...],
        classes: wire.Classes,
        limits: Limits,
    ) -> None:
        import uvicorn

        from smlab.server.app import Service
        from smlab.server.desk import Desk
        from smlab.server.guard import Guard
        from smlab.server.keeper import Keeper

        bound, self.port = listener.getsockname()[:2]
        everywhere, loopback = ipaddress.ip_address(bound).is_unspecified, keys.is_loopback(bound)
        nearest = ("::1" if ":" in bound else "127.0.0.1") if everywhere else bound
        shown = (hosts[1:] or [socket.gethostname()])[0] if everywhere else bound if loopback else hosts[0]
        scheme, place = "https" if config.is_ssl else "http", f"[{shown}]" if ":" in shown else shown
        self.board, self.address = board, f"{scheme}://{place}:{self.port}"
        self.url: str = Secret(f"{scheme}://smlab:{token}@{place}:{self.port}", self.address)
        self.token: str = Secret(token, "")
        self._process = os.getpid()
        with contextlib.ExitStack() as ending:
            ending.callback(listener.close)
            keys.write_key(self.port, keys.Key(nearest, token))
            ending.callback(keys.key_file(self.port).unlink, missing_ok=True)
            self._loop = asyncio.new_event_loop()
            ending.callback(self._loop.close)
            board.runtime.share()
            ending.callback(board.runtime.notify)
            keeper = Keeper(board)
            ending.callback(keeper.close)
            self._desk = Desk(board, keeper, limits, webhooks, self._loop)
            ending.callback(self._desk.release)
            earlier_url, subscriptions = _left_over.pop(board, ("", []))
            self._desk.resume(subscriptions if earlier_url == self.url else [])
            ending.callback(lambda: _left_over.update({board: (self.url, self._desk.subscriptions())}))
            guard = Guard(token, (*hosts, shown), loopback)
            self.application: Starlette = config.loaded_app
            config.loaded_app = Service(self._desk, limits, classes).install(self.application, guard)
            self._uvicorn = uvicorn.Server(config)
            thread = threading.Thread(target=self._run, args=(listener,), name="smlab-server", daemon=True)
            thread.start()
            ending.callback(thread.join)
            ending.callback(setattr, self._uvicorn, "should_exit", True)
            self._ending = ending.pop_all()
        _servers[board] = self
        atexit.register(self._close_at_exit)

    def _run(self, listener: socket.socket) -> None:
        self._loop.run_until_complete(self._serve(listener))
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())

    async def _serve(self, listener: socket.socket) -> None:
        serving = asyncio.create_task(self._uvicorn.serve([listener]))
        watching = asyncio.create_task(self._desk.watch())
        while not serving.done():
            await asyncio.wait([serving], timeout=0.05)
            if self._uvicorn.should_exit:  # uvicorn would wait for streams, which never end
                for connection in list(self._uvicorn.server_state.connections):
                    connection.transport.abort()
        watching.cancel()
        await asyncio.gather(watching, self._desk.webhooks.close(), return_exceptions=True)
        serving.result()

    @property
    def closed(self) -> bool:
        return _servers.get(self.board) is not self

    def close(self) -> None:
        """Stop serving. Sessions end, and agents that had joined are marked MISSING."""
        if self.board.runtime.inside:
            raise RuntimeError("a server cannot be closed from its board's own agents, handlers or setup code")
        if not self.closed and self._process == os.getpid():
            del _servers[self.board]
            atexit.unregister(self._close_at_exit)
            self._ending.close()

    def _close_at_exit(self) -> None:
        if self._process != os.getpid():
            return
        if self.board.runtime.lock.acquire(timeout=1):
            self.board.runtime.lock.release()
            self.close()
        else:  # an agent that never awaits must not keep the process alive
            keys.key_file(self.port).unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server of board {self.board.name!r} {'closed' if self.closed else f'at {self.address}'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a server holds sockets and its token, so it cannot be copied or pickled")
