"""Asynchronous loops in plain asyncio, so that one implementation serves real and simulated time."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, NamedTuple

from smlab.components.locks import AsyncLoopLock


class Loop(NamedTuple):
    """Work to repeat, a pass each time that the lock allows. `work` returns `None` or something to await."""

    lock: AsyncLoopLock
    work: Callable[[], Awaitable[object] | None]
    owner: object  # whom an error is blamed on
    leads: bool = False  # an environment moves before the agents that are due at the same instant

    async def run(self, more: Callable[[], bool] = lambda: True) -> None:
        """Repeat until the lock is released, or `more()` says no before a pass."""
        lock, work, task = self.lock, self.work, asyncio.current_task()
        assert task is not None
        try:
            while not task.cancelling():  # the work may have swallowed a cancellation
                await lock.next_loop()
                if not self.leads:
                    await asyncio.sleep(0)
                if lock.released or not more():
                    return
                if (pending := work()) is not None:
                    await pending
                if self.leads:
                    await asyncio.sleep(0)  # a lock of the user's own may never yield
        except asyncio.CancelledError as error:
            if task.cancelling():
                raise
            raise RuntimeError(f"{self.owner} awaited something that was cancelled") from error
        except Exception as error:
            blame(error, self.owner)
            raise


def blame(error: BaseException, owner: object) -> None:
    """Name the innermost owner of the code that raised, under the error's message."""
    if not any(note.startswith("raised by ") for note in getattr(error, "__notes__", ())):
        error.add_note(f"raised by {owner}")


async def run_loops(loops: Iterable[Loop], *endings: Coroutine[Any, Any, object]) -> None:
    """Run the loops until one of them raises, or one of the `endings` returns. Nothing is left running."""
    over = asyncio.Event()

    def on_done(task: asyncio.Task[object]) -> None:
        if task in final or (not task.cancelled() and task.exception() is not None):
            over.set()

    final = [asyncio.create_task(ending) for ending in endings]
    tasks = [*final, *(asyncio.create_task(loop.run()) for loop in loops)]
    for task in tasks:
        task.add_done_callback(on_done)
    try:
        await over.wait()
    except asyncio.CancelledError:  # not `finally`: a dropped board closes its coroutines, which cannot await
        await _cancel(tasks)
        raise
    await _cancel(tasks)


async def _cancel(tasks: list[asyncio.Task[object]]) -> None:
    """End the tasks, and raise the error of any that failed."""
    failed = [task for task in tasks if task.done() and not task.cancelled() and task.exception()]
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in (*failed, *tasks):
        if not task.cancelled():
            task.result()
