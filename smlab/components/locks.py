"""Locks that set the pace of a component's loop. They follow whichever clock runs them: real or simulated."""

from __future__ import annotations

import asyncio
import math
from abc import ABC, abstractmethod
from functools import cached_property

from smlab.core.errors import number

DIGITS = 9  # times are rounded, so that three passes of 0.1 s end exactly with one of 0.3 s


class AsyncLoopLock(ABC):
    """A loop awaits `next_loop()` before each pass, and ends once its lock is released."""

    released = False

    @cached_property
    def _waiters(self) -> dict[asyncio.Future[None], None]:
        return {}  # made here, so that a subclass need not call __init__

    @abstractmethod
    async def next_loop(self) -> None:
        """Wait for the next pass."""

    async def release_loop(self) -> None:
        """Stop blocking, now and until the next run."""
        self.released = True
        self._wake()

    def reset(self) -> None:
        """Called as each run starts."""
        self.released = False

    async def _block(self, until: float | None = None) -> None:
        """Wait for `_wake`, or for a time. No asyncio object outlives the wait, so a lock can be copied."""
        if self.released:
            return
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if until is None else loop.call_at(until, _settle, waiter)
        self._waiters[waiter] = None
        try:
            await waiter
        finally:
            del self._waiters[waiter]
            if timer is not None:
                timer.cancel()

    def _wake(self) -> None:
        for waiter in self._waiters:
            _settle(waiter)


def _settle(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class TimeIntervalAsyncLoopLock(AsyncLoopLock):
    """Passes at once, then `time_interval` seconds after each pass. A late loop never rushes to catch up."""

    def __init__(self, time_interval: float) -> None:
        self._time_interval = number("time_interval", time_interval)
        self.reset()

    @property
    def time_interval(self) -> float:
        return self._time_interval

    def reset(self) -> None:
        super().reset()
        self._due, self._start, self._passes = -math.inf, 0.0, 0

    async def next_loop(self) -> None:
        if (now := asyncio.get_running_loop().time()) > self._due:
            self._due, self._start, self._passes = now, now, 0
        due = self._due
        await self._block(due)
        if self._due == due:  # loops that share the lock pass together
            self._passes += 1
            self._due = round(self._start + self._passes * self._time_interval, DIGITS)


class EventAsyncLoopLock(AsyncLoopLock):
    """Passes after `trigger()`. Triggers that come while nobody waits merge into one."""

    _triggered = False

    def trigger(self) -> None:
        self._triggered = True
        self._wake()

    async def next_loop(self) -> None:
        if not self._triggered:
            await self._block()
        self._triggered = False


class ConditionAsyncLoopLock(AsyncLoopLock):
    """`await trigger()` lets those pass who are waiting then."""

    async def trigger(self) -> None:
        self._wake()

    async def next_loop(self) -> None:
        await self._block()


class DefaultAsyncLoopLock(AsyncLoopLock):
    """Passes after letting the other loops run once. On simulated time, the loop itself must then sleep."""

    async def next_loop(self) -> None:
        await asyncio.sleep(0)


def checked_lock(lock: object) -> AsyncLoopLock | None:
    if lock is not None and not isinstance(lock, AsyncLoopLock):
        raise TypeError(f"async_loop_lock must be a lock, such as TimeIntervalAsyncLoopLock(0.1), not {lock!r}")
    return lock
