"""The deterministic scheduler: a queue of what is ready now, and timers for what is not."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextvars import Context, copy_context
from heapq import heapify, heappop, heappush
from typing import Any, NoReturn, TypeVarTuple
from weakref import WeakValueDictionary

from smlab.core.activities import NO_CAUSE, SCHEDULED, Activity, Actor, Call, Task, Waiters

_Args = TypeVarTuple("_Args")

# asyncio has no public way to say which task is running. The tests cover each Python that we support.
_asyncio: Any = asyncio.tasks
_set_current_task = (
    _asyncio._swap_current_task if sys.version_info >= (3, 12) else _asyncio._current_tasks.__setitem__
)
_clear_current_task = _set_current_task if sys.version_info >= (3, 14) else _asyncio._current_tasks.pop


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise RuntimeError("threads and sockets run on real time; in an agent, use await self.external(fn, ...)")


_real_io: Any = _refuse


class Scheduler(asyncio.AbstractEventLoop):
    """An event loop on simulated time. Activities due at one instant run first in, first out."""

    def __init__(self, on_error: Callable[[Activity, BaseException], None]) -> None:
        self.now = 0.0
        self.steps = 0  # activities run so far; with `now`, a position in the run
        self.on_error = on_error
        self.attention = False  # set it, from any thread, and `advance` returns after this activity
        self.ready: deque[Activity] = deque()
        self.serials = itertools.count()
        self.system = Actor()
        self.outside = Call(self, None, (), self.system, NO_CAUSE)
        self.current: Activity = self.outside
        self.unseen: WeakValueDictionary[int, Task] = WeakValueDictionary()  # failed, and may yet be awaited
        self._quiet: deque[Call] = deque()
        # A heap of bare floats is far cheaper than one of tuples. Ties share a dict, in arrival order.
        self._times: list[float] = []
        self._timers: dict[float, Any] = {}

    def advance(self, until: float, limit: int) -> None:
        """Run at most `limit` activities that are due by `until`."""
        ready, quiet, times, timers = self.ready, self._quiet, self._times, self._timers
        until = min(until, sys.float_info.max)
        activity: Any
        try:
            for step in range(self.steps + 1, self.steps + 1 + limit):
                if self.attention:
                    return
                if ready:
                    activity = ready.popleft()
                elif quiet:
                    activity = quiet.popleft()
                else:
                    activity = None
                    while activity is None:  # a cancelled timer leaves its time behind
                        if not times or times[0] > until:
                            return
                        when = heappop(times)
                        activity = timers.pop(when, None)
                    self.now = when
                    if type(activity) is dict:
                        ready.extend(activity.values())
                        activity = ready.popleft()
                self.steps = step
                self.current = activity
                if type(activity) is Call:
                    _clear_current_task(self, None)
                    activity.run()
                    continue
                _set_current_task(self, activity)
                try:
                    signal = activity.context.run(activity.resume, None)
                except BaseException as outcome:
                    activity.finish(outcome)
                    continue
                if type(signal) is float:
                    self.schedule(activity, self.now + signal)
                elif type(signal) is Waiters:
                    signal.append(activity)
                    activity.parked = True
                elif signal is not SCHEDULED:
                    activity.wait_for(signal)
        finally:
            self.current = self.outside

    def schedule(self, activity: Activity, when: float) -> None:
        """Queue the activity behind whatever is already due at `when`."""
        if when <= self.now:
            self.ready.append(activity)
            return
        activity.wake_at = when
        there = self._timers.setdefault(when, activity)
        if there is activity:
            heappush(self._times, when)
        elif type(there) is dict:
            there[activity.serial] = activity
        else:
            self._timers[when] = {there.serial: there, activity.serial: activity}

    def unschedule(self, activity: Activity) -> bool:
        """Take back the activity's timer, and say whether it had one."""
        there = self._timers.get(activity.wake_at)
        if there is not activity:
            if type(there) is not dict or there.pop(activity.serial, None) is None:
                return False
            if there:
                return True
        del self._timers[activity.wake_at]
        if len(self._times) > 2 * len(self._timers) + 1000:
            self._times[:] = self._timers
            heapify(self._times)
        return True

    def busy(self) -> bool:
        """Whether anything is left to run at this instant."""
        return bool(self.ready or self._quiet)

    def next_time(self) -> float:
        """When the next activity is due; infinity if nothing is left to do."""
        if self.busy():
            return self.now
        while self._times and self._times[0] not in self._timers:
            heappop(self._times)
        return self._times[0] if self._times else math.inf

    def upcoming(self) -> Activity | None:
        """The activity that will run next."""
        due = self.ready or self._quiet or self._timers.get(self.next_time())
        waiting: Any = due.values() if type(due) is dict else due if type(due) is deque else [due]
        return next(iter(waiting))  # type: ignore[no-any-return]

    def soon(self, function: Callable[..., object], *args: Any) -> Call:
        """Queue a call of the board's own."""
        return self.at(self.now, function, *args)

    def at(self, when: float, function: Callable[..., object], *args: Any) -> Call:
        """Set a timer of the board's own."""
        call = Call(self, function, args, self.system, NO_CAUSE)
        self.schedule(call, when)
        return call

    def when_quiet(self, function: Callable[[], object]) -> None:
        """Queue a call for this instant, but only after all else that can run at it."""
        self._quiet.append(Call(self, function, (), self.system, NO_CAUSE))

    def spawn(
        self, make: Callable[[], Coroutine[Any, Any, Any]], actor: Actor, cause: int, *, first: bool = False
    ) -> Task:
        """Start a task whose errors stop the run. Its context is empty, whichever cell started it."""
        task = Task(self, make, actor, cause, Context())
        (self.ready.appendleft if first else self.ready.append)(task)
        return task

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Be this thread's running loop for a while, even inside another loop's task."""
        outer = asyncio._get_running_loop()
        task = asyncio.current_task(outer) if outer else None
        hooks = sys.get_asyncgen_hooks()
        if task is not None:
            _asyncio._leave_task(outer, task)
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(None, None)
        try:
            yield
        finally:
            _clear_current_task(self, None)
            sys.set_asyncgen_hooks(*hooks)
            asyncio._set_running_loop(outer)
            if task is not None:
                _asyncio._enter_task(outer, task)

    # What asyncio asks of an event loop.

    def time(self) -> float:
        return self.now

    def call_at(self, when: float, callback: Any, *args: *_Args, context: Context | None = None) -> Any:
        if math.isnan(when):
            raise ValueError("a delay must be a number, not nan")
        context = copy_context() if context is None else context
        call = Call(self, callback, args, self.current.actor, self.current.cause, context)
        call.hands_over = when > self.now  # or self.sleep would overtake asyncio.sleep on a tie
        self.schedule(call, float(when))
        return call

    def call_later(self, delay: float, callback: Any, *args: *_Args, context: Context | None = None) -> Any:
        return self.call_at(self.now + delay, callback, *args, context=context)

    def call_soon(self, callback: Any, *args: *_Args, context: Context | None = None) -> Any:
        return self.call_at(self.now, callback, *args, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, *, name: Any = None, context: Context | None = None, **_: Any) -> Any:
        if not asyncio.iscoroutine(coro):
            raise TypeError(f"a coroutine was expected, got {coro!r}")
        context = copy_context() if context is None else context
        task = Task(self, coro, self.current.actor, self.current.cause, context)
        if name is not None:
            task.set_name(name)
        self.ready.append(task)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Plain futures report here when collected, which is at no fixed moment. Tasks audit themselves."""

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return False

    run_in_executor = call_soon_threadsafe = getaddrinfo = create_connection = _real_io
    sock_connect = add_reader = subprocess_exec = subprocess_shell = _real_io
