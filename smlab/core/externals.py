"""Real I/O from inside a run. It takes no simulated time, and its answers are journalled."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from msgspec import Raw

from smlab.core import journal
from smlab.core.activities import NO_CAUSE, Call
from smlab.core.call_keys import key_of, name_of
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime, label

MAX_THREADS = 64
_DONE: Future[None] = Future()
_DONE.set_result(None)


class Externals:
    """Calls start at once and really overlap; their answers enter the run in the order of the calls."""

    def __init__(self, runtime: Runtime) -> None:
        self.recorded: dict[str, bytes] = {}  # outcomes to reuse, by key, from a replay; empty if cancelled
        self.holding: Future[Any] | None = None  # the driver goes on only once this is done
        self.in_flight = 0
        self._runtime = runtime
        self._occurrences: Counter[str] = Counter()

    async def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not callable(function):
            if inspect.iscoroutine(function):
                function.close()
            raise TypeError("external takes a function and then its arguments: await self.external(fn, x)")
        runtime, scheduler = self._runtime, self._runtime.scheduler
        if scheduler.current.actor.dead:
            raise asyncio.CancelledError
        call = key_of(scheduler.current.actor.name, function, args, kwargs)
        self._occurrences[call] += 1
        key, error = f"{call}/{self._occurrences[call]}", None
        if key in self.recorded:  # it takes the same turns as a real call
            await self._wait(_DONE)
        if not (outcome := self.recorded.get(key)):
            real = start(functools.partial(function, *args, **kwargs))
            try:
                await self._wait(real)
            except asyncio.CancelledError:
                runtime.journal.note(journal.ANSWER, key, b"")  # so that a replay need not even start it
                raise
            outcome, error = self._outcome(real)
            runtime.journal.note(journal.ANSWER, key, outcome)
        runtime.perceive("external", name_of(function), outcome)
        thawed = runtime.codec.thaw(outcome)
        if "answer" in thawed:
            return thawed["answer"]
        raise error or self._rebuild_error(thawed)

    async def _wait(self, real: Future[Any]) -> None:
        self.in_flight += 1
        try:
            await self._hold(real)
        finally:
            self.in_flight -= 1
            real.cancel()

    def _hold(self, real: Future[Any]) -> asyncio.Future[None]:
        """Stop the scheduler, once nothing else is ready, until the real call is done."""
        scheduler = self._runtime.scheduler
        done = scheduler.create_future()

        def resume() -> None:
            if not done.done():
                done.set_result(None)

        def hold() -> None:
            self.holding, scheduler.attention = real, True
            scheduler.ready.appendleft(Call(scheduler, resume, (), scheduler.system, NO_CAUSE))

        scheduler.when_quiet(hold)
        return done

    def _frozen(self, value: object) -> Raw | None:
        try:
            return Raw(self._runtime.codec.freeze(value))
        except (TypeError, ValueError):
            return None

    def _outcome(self, real: Future[Any]) -> tuple[bytes, Exception | None]:
        codec = self._runtime.codec
        try:
            return codec.freeze({"answer": real.result()}), None
        except Exception as error:
            given = error.__reduce__()[1] if isinstance(error, OSError) else error.args  # with its file's name
            failure = {"error": codec.name_of(type(error)), "args": self._frozen(list(given)) or [label(error)]}
            state = {name: frozen for name, value in vars(error).items() if (frozen := self._frozen(value))}
            return encode({**failure, "state": state} if state else failure), error

    def _rebuild_error(self, outcome: dict[str, Any]) -> BaseException:
        cls: Any = self._runtime.codec.class_named(outcome["error"]) or RuntimeError
        try:
            error: BaseException = cls(*outcome["args"])
        except TypeError:  # its constructor wants more than it keeps in `args`
            error = cls.__new__(cls)
        if not isinstance(error, OSError):
            error.args = tuple(outcome["args"])
        vars(error).update(outcome.get("state", {}))
        return error


def start(call: Callable[[], Any]) -> Future[Any]:
    """Begin a plain or async call on real time, away from this thread."""
    return asyncio.run_coroutine_threadsafe(_perform(call), _real_loop(os.getpid()))


async def _perform(call: Callable[[], Any]) -> Any:
    try:
        result = call() if inspect.iscoroutinefunction(call) else await asyncio.to_thread(_guarded, call)
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, KeyboardInterrupt) as error:  # either would end the loop, and so never answer
        raise RuntimeError(f"the external call raised {error!r}") from error


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except StopIteration as error:  # which no future can carry
        raise RuntimeError("the external call raised StopIteration") from error


@functools.cache
def _real_loop(pid: int) -> asyncio.AbstractEventLoop:
    """An ordinary loop on its own thread, one a process, where timeouts mean real seconds."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS, "smlab-external"))
    threading.Thread(target=loop.run_forever, name="smlab-external-loop", daemon=True).start()
    return loop
