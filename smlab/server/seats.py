"""One agent's place on a board in another process."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from smlab.sbp import wire
from smlab.sbp.link import Link
from smlab.sbp.wire import SbpError

_ERRORS: dict[object, type[Exception]] = {"TypeError": TypeError, "ValueError": ValueError, "KeyError": KeyError}


class Seat:
    """It pings from a thread, so an agent that computes for a long while is not MISSING.

    If the server has forgotten it, it joins again with its scents. That begins a new `life`, with no claims.
    """

    def __init__(
        self,
        link: Link,
        introduction: dict[str, Any],
        delivered: Callable[[dict[str, Any]], None],
        ended: Callable[[Exception], None],
    ) -> None:
        """`delivered` and `ended` are called on other threads."""
        self.life = 0
        self._link, self._introduction, self._delivered, self._ended = link, introduction, delivered, ended
        self._scents: dict[str, dict[str, Any]] = {}
        self._subscriptions: dict[str, None] = {}
        self._lock, self._left = threading.RLock(), threading.Event()
        self.welcome = self._call("smlab/join", introduction)

    def listen(self) -> None:
        self._link.listen(lambda _, delivery: self._delivered(delivery), lambda: None)
        threading.Thread(target=self._ping, name="smlab-ping", daemon=True).start()

    def act(self, operation: str, params: dict[str, Any], cause: tuple[int, int] | None) -> tuple[Any, int | None]:
        """The result, and the event if it was a read. `cause` is a life, and an event's id in that life."""

        def request() -> dict[str, Any]:
            if operation == "settle" and (cause is None or cause[0] != self.life):
                return {"result": False, "perceived": None}
            event = cause[1] if cause and cause[0] == self.life else None
            reply: dict[str, Any] = self._call(
                "smlab/act", {"operation": operation, "params": params, "cause": event}
            )
            return reply

        reply = self._as_member(request)
        if operation == "register_scent":
            self._scents[params["scent_id"]] = params
        elif operation == "deregister_scent":
            self._scents.pop(params["scent_id"], None)
        return reply["result"], reply["perceived"]

    def subscribe(self, scent_id: str) -> None:
        if scent_id not in self._subscriptions:
            self._as_member(lambda: self._call("smlab/ping", {}))
            self._subscriptions[scent_id] = None
            self._call("sbp/subscribe", {"scent_id": scent_id})

    def unsubscribe(self, scent_id: str) -> None:
        self._subscriptions.pop(scent_id, None)
        self._call("sbp/unsubscribe", {"scent_id": scent_id})

    def leave(self, error: list[str] | None) -> None:
        """A server that is gone, or that has ended the agent itself, needs no goodbye."""
        self._left.set()
        with contextlib.suppress(OSError, SbpError):
            self._link.call("smlab/leave", {"error": error}, patient=False)
        self._link.close()

    def _call(self, method: str, params: dict[str, Any]) -> Any:
        """A bad argument raises what it would in the board's own process."""
        try:
            return self._link.call(method, params)
        except SbpError as error:
            if error.code == wire.ENDED:
                raise RuntimeError(error.message) from None
            if error.code == wire.INVALID_PARAMS:
                raise _ERRORS.get((error.data or {}).get("type"), ValueError)(error.message) from None
            raise

    def _as_member(self, request: Callable[[], Any]) -> Any:
        life = self.life
        try:
            return request()
        except SbpError as error:
            if error.code != wire.NOT_JOINED or self._left.is_set():
                raise
        with self._lock:
            if self.life == life:
                self._join_again()
        return request()

    def _join_again(self) -> None:
        self.life += 1
        for delivery in self._call("smlab/join", self._introduction)["waiting"]:
            self._delivered(delivery)
        for scent_id in list(self._subscriptions):
            self._call("sbp/subscribe", {"scent_id": scent_id})
        for params in list(self._scents.values()):
            self._call("smlab/act", {"operation": "register_scent", "params": params})

    def _ping(self) -> None:
        while not self._left.wait(self.welcome["ping_seconds"]):
            try:
                self._as_member(lambda: self._call("smlab/ping", {}))
            except Exception as error:
                if not self._left.is_set() and not _hung_up(error):
                    self._ended(error)
                    return


def _hung_up(error: Exception) -> bool:
    """The next ping finds out whether the server is back."""
    return isinstance(error, ConnectionResetError | TimeoutError)
