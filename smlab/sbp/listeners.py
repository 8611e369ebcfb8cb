"""Running a subscriber's handler on real time."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from smlab.core.externals import start
from smlab.medium.triggers import TriggerPayload

PATIENCE = 0.05  # seconds that a call waits for a busy cell before it runs in the background

Handler = Callable[[TriggerPayload], object]


class Listener:
    """A handler, and the event loop that subscribed it: its home, where it can share queues and sessions.

    It runs in the background if it has no home, or if that is a kernel's loop and a cell is blocking it.
    """

    def __init__(
        self, handler: Handler, home: asyncio.AbstractEventLoop | None, on_error: Callable[[BaseException], object]
    ) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be a function, not {type(handler).__name__}")
        self.handler = handler
        self.active = True
        self.context = contextvars.copy_context()  # by which a kernel shows its output in the right cell
        self._home, self._on_error = home, on_error
        self._in_kernel = _in_a_kernel()

    def deliver(self, trigger: TriggerPayload) -> Future[None]:
        """Begin one call, from any thread. It is over when the future is done; errors go to `on_error`."""
        return self.context.copy().run(start, partial(self._dispatch, trigger))

    async def _dispatch(self, trigger: TriggerPayload) -> None:
        if self._home is not None and await self._call_at_home(self._home, trigger):
            return
        await self._call(trigger, off_thread=not inspect.iscoroutinefunction(self.handler))
        if self._home is not None:
            with contextlib.suppress(RuntimeError):  # it has closed
                self._home.call_soon_threadsafe(int)  # wakes it, in case the handler set one of its futures

    async def _call_at_home(self, home: asyncio.AbstractEventLoop, trigger: TriggerPayload) -> bool:
        """Says whether the loop took the call."""
        turn: Future[asyncio.Task[None]] = Future()
        tasks = []  # a loop holds its tasks only weakly

        def begin() -> None:
            if turn.set_running_or_notify_cancel():
                tasks.append(home.create_task(self._call(trigger, off_thread=False)))
                tasks[0].add_done_callback(turn.set_result)

        try:
            home.call_soon_threadsafe(begin)
        except RuntimeError:  # it has closed
            return False
        over = asyncio.wrap_future(turn)
        while not (await asyncio.wait([over], timeout=PATIENCE))[0]:
            if (self._in_kernel or home.is_closed()) and turn.cancel():
                return False
        return True

    async def _call(self, trigger: TriggerPayload, off_thread: bool) -> None:
        if not self.active or (off_thread and not threading.main_thread().is_alive()):  # the program is ending
            return
        try:
            result = await asyncio.to_thread(self.handler, trigger) if off_thread else self.handler(trigger)
            if inspect.isawaitable(result):
                await result
        except (Exception, SystemExit) as error:  # either would otherwise be lost with its task
            error.add_note(f"in the handler of scent {trigger.scent_id!r}")
            self._on_error(error)


def _in_a_kernel() -> bool:
    """Whether this is the thread on which a Jupyter kernel runs its cells."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and threading.current_thread() is threading.main_thread()
