"""When to redraw: often while there is time to spare, and seldom enough not to slow a run that has none."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
import traceback
from collections.abc import Callable

from smlab.board import Board

_BUSY_SHARE = 0.035  # of real time, for all views together, while the run wants it all
_SPARE_SHARE = 0.4
_BUSY_INTERVAL = 0.125
_GLANCE = 0.002  # a cell may write by the million, so most writes only note the time
_QUIET = 0.1  # a run that has said nothing for this long is over
_SLOWEST_PAGE = 0.5
_PATIENCE = 5.0  # how long a page may leave frames unanswered before they thin out


class Pacer:
    """Calls `draw` after the board changes, at most `rate` times a second, and always after the last change.

    `draw` says whether it has more to do. No timer is set while the board is idle.
    """

    def __init__(self, board: Board, draw: Callable[[], bool | None], rate: float) -> None:
        self._board, self._draw, self._interval = board, draw, 1 / rate
        self._thread = threading.get_ident()
        self._loop: asyncio.AbstractEventLoop | None = None
        with contextlib.suppress(RuntimeError):  # a script has no loop, and no page to draw on either
            self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._armed = self._closed = self._drawing = self._elsewhere = False
        self._drawn_at = self._considered_at = self._changed_at = self._cost = self._page_interval = 0.0
        self._drawn_time, self._drawn_playing = board.now, board.playing
        self._unanswered_since: float | None = None
        self._unobserve = board.observe(self.poke)

    def close(self) -> None:
        self._closed = True
        self._unobserve()
        self._disarm()

    def poke(self) -> None:
        """The board may have changed."""
        self._changed_at = now = time.monotonic()
        self._elsewhere = threading.get_ident() != self._thread
        if now >= self._considered_at + _GLANCE:
            self._considered_at = now
            if now >= self._due():
                self._redraw()
                return
        if not self._armed:
            self._arm()

    def hurry(self) -> None:
        """Somebody is waiting for a frame, so draw it now if the log can be read."""
        if self._closed or self._unreadable():
            self._arm()
        else:
            self._redraw()

    @property
    def resting(self) -> bool:
        """Whether the board has stopped, so that time spent on drawing is taken from no run."""
        return not self._board.playing and time.monotonic() - self._changed_at > _QUIET

    def expect_answer(self) -> None:
        """A frame has gone to the page. If the page is closed or hidden, play need not keep sending them."""
        self._unanswered_since = self._unanswered_since or time.monotonic()

    def answered(self, seconds: float) -> None:
        """The page is watching, and takes this long over a frame. More than it can paint would only queue up."""
        self._unanswered_since, self._page_interval = None, min(seconds, _SLOWEST_PAGE)

    def _due(self) -> float:
        board, wait = self._board, max(self._interval - self._cost, self._page_interval)
        cost = self._cost * len(board.runtime.observers)  # as if each view of the board cost as much
        expected = board.driver.speed * max(self._changed_at - self._drawn_at, _GLANCE)
        if board.playing and board.now - self._drawn_time >= 0.8 * expected:  # play is keeping its pace
            wait = max(wait, cost / _SPARE_SHARE)
        elif not self.resting and board.playing == self._drawn_playing:
            wait = max(wait, _BUSY_INTERVAL, cost / _BUSY_SHARE)
        if board.playing and self._unanswered_since:
            wait = max(wait, (self._drawn_at - self._unanswered_since - _PATIENCE) / 2)
        return self._drawn_at + wait

    def _redraw(self) -> None:
        began, self._drawing = time.monotonic(), True
        try:
            unfinished = self._draw()
        except Exception:  # a fault in a picture must not end the run
            self.close()
            traceback.print_exc()
            return
        finally:
            self._drawing = False
        self._drawn_at, self._drawn_time, self._drawn_playing = (
            time.monotonic(),
            self._board.now,
            self._board.playing,
        )
        self._cost = self._drawn_at - began
        if unfinished:
            self._arm()
        elif threading.get_ident() == self._thread:
            self._disarm()

    def _arm(self) -> None:
        if self._armed or self._closed or self._loop is None or self._loop.is_closed():
            return
        self._armed = True
        if threading.get_ident() == self._thread:
            left = self._due() - time.monotonic()
            self._timer = self._loop.call_later(
                left if 0 < left < self._interval else self._interval, self._on_timer
            )
        else:
            self._loop.call_soon_threadsafe(self._on_timer)

    def _disarm(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._armed = None, False

    def _on_timer(self) -> None:
        self._disarm()
        if self._unreadable() or time.monotonic() < self._due():
            self._arm()
        elif not self._closed:
            self._redraw()

    def _unreadable(self) -> bool:
        """The log must not be read while another thread writes it."""
        elsewhere = self._elsewhere and time.monotonic() - max(self._changed_at, self._drawn_at) < 5 * _QUIET
        return elsewhere or self._drawing or self._board.runtime.scheduler.is_running()
