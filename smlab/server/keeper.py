"""A served board's own thread. It keeps a wall clock going, and tells observers what other threads did."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import importlib
import math
import threading
import time
import traceback

from smlab.board import Board
from smlab.core.recording import recordings

_BEAT = 0.02  # the longest wait, in real seconds, so that cells' writes are noticed
_BREATH = 0.001  # the shortest, which lets a waiting cell have the lock
# The core uses these if they are in `sys.modules`, where another thread would find them half imported.
_PROBED = ("numpy.random", "networkx")


class Keeper:
    """It stands aside while a cell runs or plays the board, and after an agent's error until one does."""

    def __init__(self, board: Board) -> None:
        for module in _PROBED:
            importlib.import_module(module)
        self._runtime, self._driver, self._scheduler = board.runtime, board.driver, board.runtime.scheduler
        self._wall_clock = board.clock == "wall"
        self._epoch: float | None = None  # the board's time less the monotonic clock's
        self._runs, self._failed = board.driver.runs, False
        self._due = math.inf
        self._home, self._home_loop = threading.get_ident(), asyncio._get_running_loop()
        self._telling: int | None = None
        self._untold = self._queued = self._closed = False
        self._alarm = threading.Event()
        # The serving cell's context is how a kernel knows where to show what agents print.
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=(self._keep,), name="smlab-keeper", daemon=True)
        self._runtime.postpone = self._postpone
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._alarm.set()
        if not self._runtime.inside:  # or it could be waiting for the caller's slice
            self._thread.join()
        self._runtime.postpone = bool

    def catch_up(self) -> None:
        """Bring the clock to the present, unless something has to run first. The caller holds the lock."""
        if self._wall_clock and (present := self._present()) is not None and present < self._driver.next_time():
            self._scheduler.now = present

    def notice(self) -> None:
        """A write may have woken somebody. The caller holds the lock."""
        if self._epoch is not None and (due := self._scheduler.next_time()) < self._due:
            self._due = due
            self._alarm.set()

    def _present(self) -> float | None:
        if self._runs != self._driver.runs:
            self._runs, self._failed, self._epoch = self._driver.runs, False, None
        if self._failed or self._driver.runs_going:
            self._epoch = None
            return None
        moment, now = time.monotonic(), self._scheduler.now
        if self._epoch is None or self._epoch + moment < now:
            self._epoch = now - moment
        return max(now, self._epoch + moment)

    def _keep(self) -> None:
        while not self._closed:
            self._alarm.clear()
            wait = self._beat() if self._wall_clock else _BEAT
            if self._untold:
                try:
                    self._tell()
                except Exception:  # an observer's fault must not stop the clock
                    traceback.print_exc()
            time.sleep(_BREATH)
            self._alarm.wait(wait - _BREATH)

    def _beat(self) -> float:
        """Run what is due, and give the seconds until more is."""
        with self._runtime.lock:
            present = self._present()
        if present is None:
            return _BEAT
        try:
            self._driver.slice(present, notify=False)
        except BaseException as error:
            self._failed, self._driver.play_error = True, error
            self._driver.show_error(error)
        with self._runtime.lock:
            self.catch_up()
            self._due, self._untold = self._driver.next_time(), True
            return min(_BEAT, self._due - self._scheduler.now)

    def _postpone(self) -> bool:
        if threading.get_ident() in (self._home, self._telling):
            return False
        self._untold = True
        return True

    def _tell(self) -> None:
        """Views belong to the kernel's thread. A recording must not wait for a busy cell."""
        self._untold, loop = False, self._home_loop
        if not self._runtime.observers:
            return
        if loop is None or not loop.is_running():
            self._telling = threading.get_ident()
            try:
                self._runtime.notify()
            finally:
                self._telling = None
            return
        for recording in list(recordings.values()):
            with self._runtime.lock:
                if recording.runtime is self._runtime and recording.hand_over in self._runtime.observers:
                    recording.hand_over()
        if not self._queued:
            self._queued = True
            with contextlib.suppress(RuntimeError):  # it has just closed
                loop.call_soon_threadsafe(self._tell_at_home)

    def _tell_at_home(self) -> None:
        self._queued = False
        self._runtime.notify()
