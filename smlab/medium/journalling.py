"""The one door through which a write enters a run: in the right name, and journalled if it came from outside."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from msgspec import Raw

from smlab.core import journal
from smlab.core.activities import Actor
from smlab.core.runtime import Runtime
from smlab.core.scheduler import Scheduler


class Writer:
    """A board or an agent. A board has no actor of its own: it writes in the name of whoever is running."""

    _runtime: Runtime
    _scheduler: Scheduler
    _actor: Actor | None


F = TypeVar("F", bound=Callable[..., Any])


def journalled(method: F) -> F:
    """Mark a write whose arguments are data. It is journalled once it has succeeded."""
    return _wrap(method, code=False)


def journalled_code(method: F) -> F:
    """Mark a write that takes or runs users' code. That is copied first, and journalled even if it fails."""
    return _wrap(method, code=True)


def _wrap(method: F, code: bool) -> F:
    @functools.wraps(method)
    def write(self: Writer, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        actor = self._scheduler.current.actor
        if actor is self._actor and not actor.dead:
            return method(self, *args, **kwargs)
        return visit(self, method, args, kwargs, code)

    return cast(F, write)


def exclusive(method: F) -> F:
    """Mark a call during which no other thread may use the board."""

    @functools.wraps(method)
    def locked(self: Writer, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with self._runtime.lock:
            return method(self, *args, **kwargs)

    return cast(F, locked)


@exclusive
def visit(writer: Writer, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any], code: bool = False) -> Any:
    """Call a write for anybody but the living agent itself."""
    __tracebackhide__ = True
    runtime, actor = writer._runtime, author(writer)
    if actor is None:
        return None
    if runtime.inside:
        if writer._actor is None:
            return method(writer, *args, **kwargs)
        with runtime.acting(actor):
            return method(writer, *args, **kwargs)
    book, settled = runtime.journal, runtime.journal.settled()
    if code:
        args, kwargs = book.adapt(args, kwargs)
        data, form = book.capture((args, kwargs))
    else:  # an iterator would be spent by the time that it is journalled
        args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
    try:
        with runtime.acting(actor), _running_code(runtime) if code else contextlib.nullcontext():
            result = method(writer, *args, **kwargs)
    except BaseException:
        if code:
            book.write(method.__name__, actor.name, settled, data, journal.FAILED if form == journal.CODE else form)
        raise
    if not code:
        try:
            data, form = Raw(runtime.codec.freeze([list(args), kwargs])), journal.DATA
        except (TypeError, ValueError):
            data, form = book.capture((args, kwargs))
    book.write(method.__name__, actor.name, settled, data, form)
    runtime.notify()
    return result


@contextlib.contextmanager
def _running_code(runtime: Runtime) -> Iterator[None]:
    with runtime.journal.in_code(), runtime.randomness.watched():
        yield


def author(writer: Writer) -> Actor | None:
    """In whose name a write goes. `None` if it comes from the unwinding code of a dead agent."""
    running = writer._scheduler.current.actor
    actor = writer._actor or running
    if actor.dead and not writer._runtime.inside:
        raise RuntimeError(f"agent {actor.name!r} has crashed or been removed; board.agents has those that remain")
    return None if actor.dead or running.dead else actor
