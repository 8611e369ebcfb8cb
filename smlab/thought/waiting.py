"""Three ways to wait that mean the same with a board and without one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

from smlab.core.externals import start
from smlab.core.runtime import running

T = TypeVar("T")
_tasks: Any = asyncio.tasks


async def external(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`Agent.external` on a board. Without one, the same real loop does the work, and nothing is journalled."""
    __tracebackhide__ = True
    if (runtime := running()) is not None:
        return await runtime.owner.driver.externals.call(function, args, kwargs)
    return await asyncio.wrap_future(start(partial(function, *args, **kwargs)))


async def together(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Each result, in order. The first failure cancels the rest and is raised as itself."""
    __tracebackhide__ = True
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work) for work in works]
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        if (runtime := running()) is not None:  # what follows is caused by the latest thing that they did
            activities: list[Any] = [runtime.scheduler.current, *tasks]
            runtime.scheduler.current.cause = max(each.cause for each in activities)
        return [task.result() for task in tasks]
    raise first


def block(work: Coroutine[Any, Any, T], instead: str) -> T:
    """Run to the end on this thread, even in a cell, whose own loop stands aside meanwhile."""
    __tracebackhide__ = True
    if running() is not None:
        work.close()
        raise RuntimeError(f"this call would block the board; in async code, write `await {instead}`")
    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if task is not None:
        _tasks._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.get_loop().run_until_complete(work)  # `runner.run` would hold back an interrupt
    finally:
        asyncio._set_running_loop(outer)
        if task is not None:
            _tasks._enter_task(outer, task)
