"""Real I/O from inside a run. It takes no simulated time, and its answers are journalled."""

from __future__ import annotations

import asyncio
import functools
import hashlib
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
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime

MAX_THREADS = 64


class Externals:
    """Calls start at once and really overlap; their answers enter the run in the order of the calls."""

    def __init__(self, runtime: Runtime) -> None:
        self.recorded: dict[str, bytes] = {}  # outcomes to reuse, by key; a replay fills it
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
        agent, name = scheduler.current.actor.name, _name(function)
        key = self._key(agent, name, [*args, *sorted(kwargs.items())])
        real: Future[Any] = Future()
        if key in self.recorded:
            real.set_result(None)
        else:
            real = start(functools.partial(function, *args, **kwargs))
        self.in_flight += 1
        try:
            await self._hold(real)
        finally:
            self.in_flight -= 1
            real.cancel()
        outcome, error = (self.recorded[key], None) if key in self.recorded else self._outcome(real)
        if key not in self.recorded:
            runtime.journal.note(journal.ANSWER, key, outcome)
        runtime.perceive("external", name, outcome)
        thawed = runtime.codec.thaw(outcome)
        if "answer" in thawed:
            return thawed["answer"]
        raise error or self._rebuild_error(thawed)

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

    def _key(self, agent: str, name: str, arguments: list[Any]) -> str:
        """Arguments are only hashed, so a secret among them is never stored."""
        digest = hashlib.sha256(ascii((agent, name)).encode())
        for argument in arguments:
            digest.update(self._frozen(argument, True) or type(argument).__qualname__.encode())
        call = digest.hexdigest()
        self._occurrences[call] += 1
        return f"{call}/{self._occurrences[call]}"

    def _frozen(self, value: object, canonical: bool = False) -> bytes | None:
        try:
            return self._runtime.codec.freeze(value, canonical)
        except (TypeError, ValueError):
            return None

    def _outcome(self, real: Future[Any]) -> tuple[bytes, Exception | None]:
        codec = self._runtime.codec
        try:
            return codec.freeze({"answer": real.result()}), None
        except Exception as error:
            args = self._frozen(list(error.args)) or codec.freeze([str(error)])
            return encode({"error": codec.name_of(type(error)), "args": Raw(args)}), error

    def _rebuild_error(self, outcome: dict[str, Any]) -> BaseException:
        cls: Any = self._runtime.codec.class_named(outcome["error"]) or RuntimeError
        try:
            error: BaseException = cls(*outcome["args"])
        except TypeError:  # its constructor wants more than it keeps in `args`
            error = cls.__new__(cls)
        error.args = tuple(outcome["args"])
        return error


def _name(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name(function.func)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def start(call: Callable[[], Any]) -> Future[Any]:
    """Begin a plain or async call on real time, away from this thread."""
    return asyncio.run_coroutine_threadsafe(_perform(call), _real_loop(os.getpid()))


async def _perform(call: Callable[[], Any]) -> Any:
    result = call() if inspect.iscoroutinefunction(call) else await asyncio.to_thread(call)
    return await result if inspect.isawaitable(result) else result


@functools.cache
def _real_loop(pid: int) -> asyncio.AbstractEventLoop:
    """An ordinary loop on its own thread, one a process, where timeouts mean real seconds."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS, "smlab-external"))
    threading.Thread(target=loop.run_forever, name="smlab-external-loop", daemon=True).start()
    return loop
