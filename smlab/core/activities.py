"""What the scheduler runs: tasks and calls, and the actors that own them."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Coroutine, Generator
from contextvars import Context
from types import FunctionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from smlab.core.scheduler import Scheduler

P = ParamSpec("P")
R = TypeVar("R")

NO_CAUSE = -1
SCHEDULED = object()  # yielded by a task that has set its own timer
_CANCEL_ATTEMPTS = 100


def primitive(function: Callable[P, Generator[object, None, R]]) -> Callable[P, Coroutine[Any, Any, R]]:
    """Make a generator function an `async def` that can yield to the scheduler: seconds as a float, or `Waiters`.

    Like `types.coroutine`, this only sets a flag. Unlike it, the result is a true coroutine, so a forgotten
    await is noticed; and one frame costs a fifth less than a coroutine that awaits a generator.
    """
    code = function.__code__
    code = code.replace(co_flags=code.co_flags & ~inspect.CO_GENERATOR | inspect.CO_COROUTINE)
    coroutine = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    return functools.update_wrapper(coroutine, function)


class Waiters(list["Task"]):
    """Tasks that wait for one thing. Yield it, or `until(...)`; then `leave`, and look again."""

    __slots__ = ()

    def until(self, scheduler: Scheduler, deadline: float) -> object:
        task = scheduler.current
        if type(task) is not Task:
            raise RuntimeError("only an agent's own code can wait on its board; from a cell, use board.run")
        self.append(task)
        scheduler.schedule(task, deadline)
        return SCHEDULED

    def leave(self, task: Activity) -> None:
        self[:] = [each for each in self if each is not task]

    def wake(self) -> None:
        for task in self:
            if task.parked or task.scheduler.unschedule(task):  # any other is ready already
                task.parked = False
                task.scheduler.ready.append(task)
        self.clear()


class Actor:
    """Whoever owns running code: an agent, a setup or the board itself. Only agents have names."""

    __slots__ = ("cleanups", "dead", "name", "tasks")

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.dead = False  # what a dead actor's code still writes while it unwinds is ignored
        self.tasks: dict[int, Task] = {}
        self.cleanups: dict[object, Callable[[], object]] = {}

    def clean_up(self) -> None:
        """Undo what the actor registered, and cancel its tasks."""
        while self.cleanups:
            self.cleanups.popitem()[1]()
        for task in list(self.tasks.values()):
            task.abort()

    def task_ended(self, task: Task) -> None:
        """Called when each of the actor's tasks ends, however it ended."""

    def failed(self, activity: Activity, error: BaseException) -> None:
        """Called after an error in the actor's code has been logged."""


class Call:
    """A plain function to run once; also the handle that asyncio gets for one."""

    __slots__ = (
        "actor",
        "args",
        "cause",
        "context",
        "function",
        "hands_over",
        "scheduler",
        "serial",
        "wake_at",
    )

    def __init__(
        self,
        scheduler: Scheduler,
        function: Callable[..., object] | None,
        args: tuple[Any, ...],
        actor: Actor,
        cause: int,
        context: Context | None = None,
    ) -> None:
        self.scheduler, self.function, self.args = scheduler, function, args
        self.actor, self.cause = actor, cause
        self.context = Context() if context is None else context
        self.serial = next(scheduler.serials)
        self.wake_at = -1.0
        self.hands_over = False  # whether what it wakes takes its turn, instead of joining the queue

    def run(self) -> None:
        if self.function is None or (self.hands_over and self.actor.dead):  # a dead agent's timer
            return
        ready = self.scheduler.ready
        queued = len(ready)
        try:
            self.context.run(self.function, *self.args)
        except BaseException as error:
            self.scheduler.on_error(self, error)
        if self.hands_over:
            ready.rotate(len(ready) - queued)

    def cancel(self) -> None:
        self.function, self.args = None, ()
        self.scheduler.unschedule(self)

    def cancelled(self) -> bool:
        return self.function is None

    def when(self) -> float:
        return self.wake_at


class Task(asyncio.Future[Any]):
    """A coroutine on the scheduler. It stands in for `asyncio.Task`, at a fraction of the cost a step."""

    __slots__ = (
        *("actor", "cause", "context", "held", "parked", "resume", "scheduler", "serial", "wake_at"),
        *("_cancels", "_coroutine", "_name", "_root", "_waiter"),
    )
    resume: Callable[[None], Any]

    def __init__(
        self,
        scheduler: Scheduler,
        work: Coroutine[Any, Any, Any] | Callable[[], Coroutine[Any, Any, Any]],
        actor: Actor,
        cause: int,
        context: Context,
    ) -> None:
        """`work` is a child's coroutine, or a function that makes a root task's when it first runs."""
        super().__init__(loop=scheduler)
        self.scheduler, self.actor, self.cause, self.context = scheduler, actor, cause, context
        self.serial = next(scheduler.serials)
        self.wake_at = -1.0
        self.parked = self.held = False  # held: it failed unseen, but somebody had a reference
        self._cancels = 0
        self._name: str | None = None
        self._waiter: asyncio.Future[Any] | None = None
        self._root = callable(work)
        self._coroutine: Coroutine[Any, Any, Any] | None = None
        if callable(work):
            self.resume = functools.partial(self._begin, work)
        else:
            self._coroutine, self.resume = work, work.send
        actor.tasks[self.serial] = self

    def __hash__(self) -> int:
        return self.serial  # TaskGroup cancels in set order, which must not depend on addresses

    def __del__(self) -> None:
        """Report an error that nobody can now await, and close a dropped board's coroutine quietly."""
        if self.held and self._log_traceback:
            self.scheduler.ready.append(Call(self.scheduler, _raise, (self._exception,), self.actor, self.cause))
        for _ in range(_CANCEL_ATTEMPTS if self._coroutine else 0):
            with contextlib.suppress(Exception, BaseExceptionGroup):
                self._coroutine.close()  # type: ignore[union-attr]
                return

    def _begin(self, make: Callable[[], Coroutine[Any, Any, Any]], _: None) -> Any:
        self._coroutine = make()
        self.resume = self._coroutine.send
        return self.resume(None)

    def _throw(self, error: BaseException, _: None) -> Any:
        if self._coroutine is None:
            raise error
        self.resume = self._coroutine.send
        return self._coroutine.throw(error)

    def wait_for(self, signal: Any) -> None:
        """Follow asyncio's protocol for whatever the coroutine yielded."""
        if getattr(signal, "_asyncio_future_blocking", False) and signal.get_loop() is self.scheduler:
            signal._asyncio_future_blocking = False
            self._waiter = signal
            signal.add_done_callback(self._waiter_done, context=self.context)
            return
        if signal is not None:
            problem = "an agent cannot await something that runs on another event loop; use self.external"
            self.resume = functools.partial(self._throw, RuntimeError(problem))
        self.scheduler.ready.append(self)

    def _waiter_done(self, future: asyncio.Future[Any]) -> None:
        if self._waiter is future:
            self._waiter = None
            self.scheduler.ready.appendleft(self)

    def finish(self, outcome: BaseException) -> None:
        """Settle the future with the exception that ended the coroutine."""
        self._coroutine = None
        del self.resume, self.actor.tasks[self.serial]
        if isinstance(outcome, asyncio.CancelledError) and self._root and not self._cancels:
            problem = RuntimeError(
                "awaited something that was cancelled; catch asyncio.CancelledError if that is expected"
            )
            outcome = problem.with_traceback(outcome.__traceback__)
        if isinstance(outcome, StopIteration):
            self.set_result(outcome.value)
        elif isinstance(outcome, asyncio.CancelledError):
            super().cancel(*outcome.args[:1])
        elif self._root or not isinstance(outcome, Exception):
            super().cancel()
            self.scheduler.on_error(self, outcome)
        else:
            assert outcome.__traceback__  # its first frame is the scheduler's, which would keep us alive
            self.set_exception(outcome.with_traceback(outcome.__traceback__.tb_next))
            self.scheduler.soon(self._audit, outcome)
        self.actor.task_ended(self)

    def _audit(self, error: Exception) -> None:
        """Stop the run for an error that nobody has seen and, the task being unreferenced, nobody can."""
        if self._log_traceback:
            args = (self.scheduler, weakref.ref(self), error)
            self.scheduler.ready.appendleft(Call(self.scheduler, _judge, args, self.actor, self.cause))

    def cancel(self, msg: Any = None) -> bool:
        self._log_traceback = False
        if self.done():
            return False
        self._cancels += 1
        if self.scheduler.current is self:
            self.scheduler.ready.appendleft(Call(self.scheduler, self._interrupt, (msg,), self.actor, NO_CAUSE))
        else:
            self._interrupt(msg)
        return True

    def _interrupt(self, msg: Any) -> None:
        if self.done() or (self._waiter is not None and self._waiter.cancel(msg)):
            return
        self.resume = functools.partial(self._throw, asyncio.CancelledError(*([] if msg is None else [msg])))
        Waiters([self]).wake()

    def abort(self, attempts: int = _CANCEL_ATTEMPTS) -> None:
        """Cancel until it ends: a coroutine may swallow a cancellation, as 3.11's `wait_for` can."""
        if self.done():
            return
        if attempts:
            self.cancel()
            self.scheduler.soon(self.abort, attempts - 1)
            return
        waiter, self._waiter, self._coroutine = self._waiter, None, None  # it ends without its coroutine
        self._interrupt(None)
        if waiter is not None:
            self.scheduler.ready.append(self)

    def cancelling(self) -> int:
        return self._cancels

    def uncancel(self) -> int:
        self._cancels = max(0, self._cancels - 1)
        return self._cancels

    def get_coro(self) -> Coroutine[Any, Any, Any] | None:
        return self._coroutine

    def get_context(self) -> Context:
        return self.context

    def get_name(self) -> str:
        return self._name or f"{self.actor.name}/{self.serial}"

    def set_name(self, name: object) -> None:
        self._name = str(name)


def _raise(error: BaseException) -> None:
    raise error


def _judge(scheduler: Scheduler, failed: weakref.ref[Task], error: Exception) -> None:
    if (task := failed()) is None:
        raise error
    task.held, scheduler.unseen[task.serial] = True, task


Activity = Task | Call
