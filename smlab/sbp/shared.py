"""The board that local clients share when there is no current one. Its time passes by itself."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from smlab.board import Board
from smlab.medium.triggers import TriggerPayload
from smlab.sbp.listeners import Listener

T = TypeVar("T")

FIRST_LOOK = 0.1  # seconds that a new scent waits for its subscriber, as it would on the reference's next pass
_MEMORY_BUDGET = 16 << 20
_LONGEST_WAIT = 3600.0

in_shared_handler: ContextVar[bool] = ContextVar("in_shared_handler", default=False)


class SharedBoard:
    """Each call first brings the board up to the present, and one thread wakes for its timers in between.

    Its clock is Unix time. No user code runs under its lock: handlers are only started from here.
    """

    def __init__(self) -> None:
        self._board = Board("shared", clock="wall", memory_budget=_MEMORY_BUDGET)
        self._scheduler, self._scents = self._board.runtime.scheduler, self._board.medium.scents
        self._board.medium.started_at = self._scheduler.now = time.time()
        self._epoch = self._scheduler.now - time.monotonic()
        self._scents.patience = FIRST_LOOK
        self._lock = threading.RLock()
        self._alarm = threading.Condition(self._lock)
        self._wake_at = math.inf
        self._pacer: threading.Thread | None = None

    def call(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._do(getattr(self._board, operation), *args, **kwargs)

    def subscribe(self, scent_id: str, name: str, listener: Listener) -> None:
        """To the board, the handler lasts as long as the real one does, so it never overlaps itself."""

        async def relay(trigger: TriggerPayload) -> None:
            over = self._scheduler.create_future()
            listener.deliver(trigger).add_done_callback(lambda _: self._do(over.set_result, None))
            await over

        listener.context.run(in_shared_handler.set, True)
        self._do(self._scents.subscribe, scent_id, relay, name, True)

    def unsubscribe(self, scent_id: str, name: str) -> None:
        self._do(self._scents.unsubscribe, scent_id, name)

    def _do(self, action: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        with self._lock:
            self._catch_up()
            result = action(*args, **kwargs)
            if self._scheduler.next_time() < self._wake_at:
                self._catch_up()
                self._wake_pacer()
            return result

    def _catch_up(self) -> None:
        scheduler, runtime = self._scheduler, self._board.runtime
        now = self._epoch + time.monotonic()
        while scheduler.next_time() <= now:
            with scheduler.installed():
                scheduler.advance(now, 1000)
            failure, runtime.failure, scheduler.attention = runtime.failure, None, False
            if failure is not None:  # an interrupt
                raise failure
        scheduler.now = now

    def _wake_pacer(self) -> None:
        if self._scheduler.next_time() >= self._wake_at:
            return
        self._wake_at = self._scheduler.next_time()
        if self._pacer is None:
            self._pacer = threading.Thread(target=self._pace, name="smlab-sbp-clock", daemon=True)
            self._pacer.start()
        self._alarm.notify()

    def _pace(self) -> None:
        with self._lock:
            while True:
                self._catch_up()
                self._wake_at = self._scheduler.next_time()
                self._alarm.wait(min(self._wake_at - self._scheduler.now, _LONGEST_WAIT))


_boards: dict[int, SharedBoard] = {}  # by process, since a forked child inherits no threads


def shared_board() -> SharedBoard:
    process = os.getpid()
    return _boards.get(process) or _boards.setdefault(process, SharedBoard())
