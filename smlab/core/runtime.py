"""One run's clock, log, journal and randomness, held together."""

from __future__ import annotations

import contextlib
import copy
import re
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from msgspec import Raw

from smlab.core import journal
from smlab.core.activities import Activity, Actor, Call, Task
from smlab.core.errors import ReplayError, is_internal
from smlab.core.log import EventLog
from smlab.core.params import Params
from smlab.core.payloads import SCALARS, Codec, encode
from smlab.core.randomness import Randomness
from smlab.core.scheduler import Scheduler
from smlab.core.streams import Streams

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class _Running(threading.local):
    runtime: Runtime | None = None


_running = _Running()


def running() -> Runtime | None:
    """The runtime whose agent, handler or setup code this thread is in, if any."""
    runtime = _running.runtime
    return runtime if runtime is not None and runtime.inside else None


def label(value: object) -> str:
    """The value as text for the log, without the memory addresses that differ from run to run."""
    return _ADDRESS.sub("", str(value)).encode(errors="backslashreplace").decode()


class _Place(threading.local):
    def __init__(self, outside: Activity) -> None:
        self.current = outside


class _SharedScheduler(Scheduler):
    """Each thread has its own `current`, so a cell is outside the run even while another thread is inside it."""

    place: _Place

    @property
    def current(self) -> Activity:
        return self.place.current

    @current.setter
    def current(self, activity: Activity) -> None:
        self.place.current = activity


class Runtime:
    """What every layer above shares. `owner` is the board, which this layer never looks into.

    Slices, outside writes and looks hold `lock`. Activities take no lock, since their slice has it.
    """

    def __init__(
        self,
        owner: Any,
        *,
        seed: int,
        params: Mapping[str, Any],
        stop_on_error: bool,
        memory_budget: int,
        refer: Callable[[object], Hashable | None],
    ) -> None:
        self.owner, self.memory_budget = owner, memory_budget
        self.scheduler = Scheduler(self.report)  # type: ignore[abstract]  # it has no sockets
        self.log = EventLog(memory_budget)
        self.checkpoints = EventLog(memory_budget // 8)  # an index into the log, for `at`
        self.codec = Codec()
        self.journal = journal.Journal(self.scheduler, self.codec, refer, memory_budget // 8)
        self.streams = Streams(seed)
        self.params = self.journal.watched = Params(lambda: self.inside)
        self.randomness = Randomness()
        self.errors: deque[BaseException] = deque(maxlen=100)
        self.failure: BaseException | None = None  # stops the run; the driver raises it
        self.observers: list[Callable[[], object]] = []
        self.shared = False
        self.lock = threading.RLock()
        self.turnstile = threading.Lock()  # hold it while waiting for `lock`, and no further slice begins
        self.postpone: Callable[[], bool] = bool  # says whether it has taken on telling the observers, later
        for log in (self.log, self.checkpoints, self.journal.batches, self.journal.notes):
            log.lock = self.lock
        self._stop_on_error = stop_on_error
        self.change_params(params)
        if params:
            self.journal.write(journal.START, "", True, *self.journal.capture(self.params.current))

    def change_params(self, values: Mapping[str, Any]) -> None:
        """Also notes them as plain data, so that they can be looked at without running or unpickling anything."""
        if not isinstance(values, Mapping):
            raise TypeError(f"params must be a dict, not {type(values).__name__}")
        self.params.change({name: self.copy(value) for name, value in values.items()})
        plain = {}
        for name, value in values.items():
            try:
                plain[name] = Raw(self.codec.freeze(value))
            except (TypeError, ValueError):
                plain[name] = Raw(encode(label(repr(value))))
        if plain:
            self.journal.note(journal.PARAMS, "", encode(plain))

    def copy(self, value: Any) -> Any:
        """A deep copy, except of the board and its agents. What cannot be copied is shared."""
        if type(value) in SCALARS or type(value) is object:
            return value
        try:
            return copy.deepcopy(value, {id(self.owner): self.owner})
        except TypeError:
            return value

    def share(self) -> None:
        """Let several threads use the board from now on. Boards that are never shared pay nothing for it."""
        with self.lock:
            if not self.shared:
                vars(self.scheduler)["place"] = _Place(self.scheduler.outside)
                self.scheduler.__class__ = _SharedScheduler  # type: ignore[type-abstract]
                self.shared = True

    @property
    def inside(self) -> bool:
        """Whether the caller is part of the run, rather than a cell or a script."""
        return self.scheduler.current is not self.scheduler.outside

    def record(self, kind: str, topic: str = "", blob: bytes = b"", cause: int | None = None) -> int:
        """Log an event of whoever is running. Its cause is, by default, what they last perceived."""
        activity = self.scheduler.current
        cause = activity.cause if cause is None else cause
        return self.log.append(self.scheduler.now, kind, activity.actor.name, topic, cause, blob)

    def perceive(self, kind: str, topic: str = "", blob: bytes = b"", cause: int | None = None) -> int:
        """Log something that whoever is running read or decided, as the cause of what they do next."""
        self.scheduler.current.cause = event = self.record(kind, topic, blob, cause)
        return event

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Be the runtime that `running` gives."""
        previous, _running.runtime = _running.runtime, self
        try:
            yield
        finally:
            _running.runtime = previous

    @contextlib.contextmanager
    def acting(self, actor: Actor) -> Iterator[None]:
        """Run plain code as part of the run, in the actor's name."""
        scheduler, previous = self.scheduler, self.scheduler.current
        scheduler.current = Call(scheduler, None, (), actor, previous.cause)
        try:
            with self.entered():
                yield
        finally:
            scheduler.current = previous

    def notify(self) -> None:
        """Tell the observers that the board may have changed."""
        if self.observers and not self.postpone():
            with self.lock:
                for observer in self.observers[:]:
                    observer()

    def report(self, activity: Activity, error: BaseException) -> None:
        """Log an error in the activity, and stop the run unless it is meant to continue."""
        actor, now = activity.actor, self.scheduler.now
        if actor.dead and isinstance(error, Exception):
            return
        if isinstance(error, NameError) and (reason := self.journal.refused().get(error.name or "")):
            problem = ReplayError(
                f"this replay needs the notebook name {error.name!r}, which cannot be copied: {reason}"
            )
            error = problem.with_traceback(error.__traceback__)
        trace = error.__traceback__
        while trace is not None and trace.tb_next is not None and is_internal(trace.tb_frame):
            trace = trace.tb_next
        error.with_traceback(trace)
        if isinstance(error, KeyboardInterrupt):
            self.journal.write(journal.BLOCKED, actor.name, False, label(error))
            kind, topic = "fault", "blocked"
        else:
            kind, topic = "error", type(error).__name__
        activity.cause = self.log.append(now, kind, actor.name, topic, activity.cause, encode(label(error)))
        error.add_note(f"in {f'agent {actor.name!r}' if actor.name else 'a handler'} at t={now:g}")
        self.errors.append(error)
        actor.failed(activity, error)
        if self._stop_on_error or isinstance(error, ReplayError) or not isinstance(error, Exception):
            self.failure = self.failure or error
            self.scheduler.attention = True

    def unseen_errors(self, actor: Actor | None = None) -> list[tuple[Task, BaseException]]:
        """Errors of child tasks that nobody has awaited: all of them, or one actor's."""
        found: list[tuple[Task, BaseException]] = []
        for task in list(self.scheduler.unseen.values()):
            if not task._log_traceback:
                del self.scheduler.unseen[task.serial]
            elif actor in (None, task.actor) and (error := task._exception):  # `exception()` would mark it seen
                found.append((task, error))
        return found
