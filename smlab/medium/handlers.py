"""Calling a handler so that it never overlaps itself."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import partial
from typing import Any

from smlab.core.activities import Actor, Call
from smlab.core.scheduler import Scheduler


class Handler:
    """A plain or async function. Calls that arrive while it runs merge into one more, with the latest."""

    def __init__(
        self,
        scheduler: Scheduler,
        actor: Actor,
        function: Callable[..., object],
        takes_arguments: bool = True,
    ) -> None:
        if not callable(function):
            raise TypeError(f"handler must be a function, not {type(function).__name__}")
        self.actor = actor
        self.on_close: list[Callable[[], object]] = []
        self._closed = False
        self._scheduler, self._function = scheduler, function
        self._takes_arguments = takes_arguments
        self._is_async = inspect.iscoroutinefunction(function)
        self._busy = False
        self._waiting: Call | None = None
        actor.cleanups[self] = self.close

    def close(self) -> None:
        """Take no more calls, not even those already queued. A call in progress goes on."""
        self._closed = True
        self.actor.cleanups.pop(self, None)
        while self.on_close:
            self.on_close.pop()()

    def repeat(self, period: float) -> None:
        """Be called at each multiple of the period from now, which adding it up would slowly miss."""
        scheduler, start, ticks = self._scheduler, self._scheduler.now, itertools.count(1)
        cause = scheduler.current.cause
        top, bottom = Decimal(repr(period)).as_integer_ratio()  # so that three times 0.1 is 0.3

        def tick() -> None:
            timer.cause = cause
            scheduler.schedule(timer, start + next(ticks) * top / bottom)
            self._deliver(cause, ())

        timer = Call(scheduler, tick, (), self.actor, cause)
        scheduler.schedule(timer, start + next(ticks) * top / bottom)
        self.on_close.append(timer.cancel)

    def call(self, cause: int, *args: object) -> Call:
        """An activity that delivers these arguments, for the caller to schedule."""
        return Call(
            self._scheduler, self._deliver, (cause, args if self._takes_arguments else ()), self.actor, cause
        )

    def _deliver(self, cause: int, args: tuple[object, ...]) -> None:
        if self._closed:
            return
        if self._busy:
            self._waiting = self.call(cause, *args)
        elif self._is_async:
            self._start(partial(self._function, *args), cause)
        elif (result := self._function(*args)) is not None and inspect.isawaitable(result):
            self._start(lambda: result, cause)

    def _start(self, make: Callable[[], Any], cause: int) -> None:
        self._busy = True
        self._scheduler.spawn(partial(self._finish, make), self.actor, cause, first=True)

    async def _finish(self, make: Callable[[], Awaitable[object]]) -> None:
        try:
            await make()
        finally:
            self._busy = False
            if self._waiting is not None:
                self._scheduler.ready.appendleft(self._waiting)
                self._waiting = None
