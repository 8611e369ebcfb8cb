"""Keeps a running board responsive: time slices, safe interrupts, and agents that block or forget to await."""

from __future__ import annotations

import _thread
import asyncio
import contextvars
import signal
import sys
import threading
import time
import warnings
from types import FrameType, TracebackType
from typing import Any

from smlab.core.activities import Activity
from smlab.core.errors import AgentBlocked, NotAwaitedError, is_internal
from smlab.core.scheduler import Scheduler

TICK = 0.01  # real seconds in a slice
GRACE = 0.5  # how long an interrupt waits for the running activity to end
PATIENCE = 3.0  # how long one activity may run before the user is told

# CPython calls this function by name as it drops a coroutine that never ran.
_warnings: Any = warnings
_default_never_awaited = _warnings._warn_unawaited_coroutine


class Watch:
    """Guards one slice. An interrupt takes effect between activities, so the run can always continue."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.interrupted = False
        self.mistake: NotAwaitedError | None = None
        self.culprit: Activity = scheduler.outside
        self._scheduler = scheduler
        self._thread = threading.get_ident()
        self._context = contextvars.copy_context()  # by which a kernel routes output to the right cell
        self._force_at = self._notice_at = float("inf")
        self._signalled = False
        self._previous_handler: Any = None

    def __enter__(self) -> Watch:
        # An idle kernel ignores SIGINT, yet Interrupt must reach an agent that blocks background play.
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is not None:
            self._previous_handler = signal.signal(signal.SIGINT, self._on_interrupt)
        self._notice_at = time.monotonic() + PATIENCE
        _ticker.add(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        _ticker.remove(self)
        if self._previous_handler is not None:
            signal.signal(signal.SIGINT, self._previous_handler)

    def tick(self) -> None:
        """On the ticker's thread: end the slice, and press an activity that does not end."""
        self._scheduler.attention = True
        now = time.monotonic()
        if now >= self._force_at and self._previous_handler is not None:
            self._signalled = True
            if hasattr(signal, "pthread_kill"):  # a real signal, which also ends time.sleep
                signal.pthread_kill(self._thread, signal.SIGINT)
            else:
                _thread.interrupt_main()
        elif now >= self._notice_at:
            self._notice_at = float("inf")
            notice = (
                f"smlab: {self._who()} has run for {PATIENCE:g} s without awaiting{self._where()}, so the clock "
                "stands still. Interrupt stops it. A loop needs `await self.sleep(...)`.\n"
            )
            self._context.run(sys.stderr.write, notice)

    def _on_interrupt(self, signum: int, frame: FrameType | None) -> None:
        self._scheduler.attention = True
        if not self._signalled:
            self.interrupted = True
            self._force_at = min(self._force_at, time.monotonic() + GRACE)
        elif frame is not None and not is_internal(frame) and self._in_user_code(frame):
            mistake, self.mistake = self.mistake, None
            raise mistake or AgentBlocked(f"{self._who()} was stopped because it ran on without awaiting")

    @staticmethod
    def _in_user_code(frame: FrameType | None) -> bool:
        """Whether the scheduler is further up the stack, and so will catch what we raise."""
        ends = (Scheduler.advance.__code__, _Ticker._never_awaited.__code__)  # a finaliser would swallow it
        while frame is not None and frame.f_code not in ends:
            frame = frame.f_back
        return frame is not None and frame.f_code is ends[0]

    def never_awaited(self, coroutine: Any, frame: FrameType) -> bool:
        """Take the blame for a dropped coroutine if it is the running agent's own."""
        activity = self._scheduler.current
        owner = getattr(coroutine.cr_frame.f_locals.get("self"), "_actor", None)
        if owner is not activity.actor and coroutine.cr_code is not asyncio.sleep.__code__:
            return False
        if self.mistake is None and not activity.actor.dead:
            call = f"{'self' if owner else 'asyncio'}.{coroutine.__name__}(...)"
            error = NotAwaitedError(f"{self._who()} called {call} without await; write `await {call}`")
            self.mistake = error.with_traceback(TracebackType(None, frame, frame.f_lasti, frame.f_lineno))
            self.culprit = activity
            self._scheduler.attention = True
            self._force_at = min(self._force_at, time.monotonic() + GRACE)  # it may well be in a loop
        return True

    def _who(self) -> str:
        name = self._scheduler.current.actor.name
        return f"agent {name!r}" if name else "a handler"

    def _where(self) -> str:
        """The line of the agent's own code that is running: the first below the scheduler."""
        frame, nearest = sys._current_frames().get(self._thread), None
        while frame is not None and frame.f_code is not Scheduler.advance.__code__:
            nearest, frame = (nearest if is_internal(frame) else frame), frame.f_back
        return f" (in {nearest.f_code.co_name}, line {nearest.f_lineno})" if nearest else ""


class _Ticker:
    """The one thread that ticks every watch. It sleeps for good while no board runs."""

    def __init__(self) -> None:
        self._watches: list[Watch] = []
        self._lock = threading.Lock()  # held while ticking, so no signal arrives after its watch has left
        self._wanted = threading.Event()
        self._thread: threading.Thread | None = None

    def add(self, watch: Watch) -> None:
        if self._thread is None or not self._thread.is_alive():  # a forked child inherits no threads
            self._lock = threading.Lock()
            self._thread = threading.Thread(target=self._run, name="smlab-watchdog", daemon=True)
            self._thread.start()
        with self._lock:
            self._watches.append(watch)
            _warnings._warn_unawaited_coroutine = self._never_awaited
            if not self._wanted.is_set():
                self._wanted.set()

    def remove(self, watch: Watch) -> None:
        with self._lock:
            self._watches.remove(watch)
            if not self._watches:
                _warnings._warn_unawaited_coroutine = _default_never_awaited

    def _never_awaited(self, coroutine: Any) -> None:
        mine = [watch for watch in self._watches if watch._thread == threading.get_ident()]
        if not mine or not mine[-1].never_awaited(coroutine, sys._getframe(1)):
            _default_never_awaited(coroutine)

    def _run(self) -> None:
        while self._wanted.wait():
            time.sleep(TICK)
            self._tick()

    def _tick(self) -> None:
        with self._lock:
            for watch in self._watches:
                watch.tick()
            if not self._watches:
                self._wanted.clear()


_ticker = _Ticker()
