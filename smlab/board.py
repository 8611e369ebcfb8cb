"""The board: one clock, one log, and the agents that share them."""

from __future__ import annotations

import functools
import inspect
import math
import os
import random
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast, overload

from smlab.agent import Agent
from smlab.checkpoints import Checkpoints
from smlab.core.driver import Driver
from smlab.core.errors import listed, number, one_of, text, texts, warn, whole
from smlab.core.journal import SOURCE
from smlab.core.log import DEFAULT_MEMORY_BUDGET
from smlab.core.params import Params
from smlab.core.runtime import Runtime, running
from smlab.core.streams import Streams
from smlab.faults import Faults
from smlab.medium.journalling import exclusive, journalled, journalled_code
from smlab.medium.launching import Launcher
from smlab.medium.medium import Medium
from smlab.medium.participant import Names
from smlab.medium.results import AgentState, Promise
from smlab.roster import Roster, Setup

if TYPE_CHECKING:
    import pandas as pd

    from smlab.core.recording import Recording

F = TypeVar("F", bound=Callable[..., Any])
StopWhen = Callable[["Board"], object] | None


class Board(Faults):
    """A run is a function of its seed, its params and what was done to it from outside.

    `clock="wall"` paces the same scheduler to real time. With `on_error="continue"`, an agent's error is only
    logged. History past `memory_budget` bytes moves to temporary files.

    With `path`, the run is recorded to that file as it goes; an existing file needs `overwrite=True`.

    `runtime`, `medium`, `driver` and `extensions` are for code that extends smlab.

    >>> board = Board("shop", seed=1)
    >>> _ = board.emit("orders", "open", 1.0)
    >>> board.run(30)
    >>> board
    <Board 'shop' seed=1 t=30: 0 agents, 1 events>
    """

    is_past = False  # true of what `at` and an untrusted `load` give
    origin: Board | None = None  # the live board behind a past one
    saved: Mapping[str, bytes] = {}  # on a loaded board, what each extension's `__smlab_save__()` gave

    def __init__(
        self,
        name: str = "board",
        *,
        seed: int | None = None,
        params: Mapping[str, Any] | None = None,
        clock: str = "simulated",
        on_error: str = "raise",
        memory_budget: int = DEFAULT_MEMORY_BUDGET,
        path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        one_of("clock", clock, ("simulated", "wall"))
        one_of("on_error", on_error, ("raise", "continue"))
        self._name, self._clock, self._on_error = text("name", name), clock, on_error
        self._seed = random.SystemRandom().randrange(1 << 31) if seed is None else whole("seed", seed, -(1 << 63))
        self.runtime = self._runtime = Runtime(
            self,
            seed=self._seed,
            params={} if params is None else params,
            stop_on_error=on_error == "raise",
            memory_budget=whole("memory_budget", memory_budget),
            refer=self._refer,
        )
        self.medium = self._medium = Medium(self.runtime)
        self._scheduler, self._actor = self.runtime.scheduler, None
        self._roster = Roster(self.medium)
        self._agents = MappingProxyType(self._roster.agents)
        self.driver = Driver(
            self.runtime,
            wall_clock=clock == "wall",
            population=self._roster.agents.__len__,
            after_slice=Checkpoints(self.medium).take_if_due,
        )
        self._setups: dict[str, Setup] = {}
        self._outside_streams = Streams(self._seed)
        self.extensions: dict[str, Any] = {}  # paradigms' state for this board
        self._recording: Recording | None = None
        if path is not None:
            from smlab.core.recording import Recording

            self._recording = Recording(self.runtime, Path(path).expanduser(), overwrite)

    def __repr__(self) -> str:
        counts = f"{len(self.agents):,} agents, {len(self.runtime.log):,} events"
        return f"<Board {self.name!r} seed={self.seed} t={self.now:g}: {counts}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"board {self.name!r} holds running code, so it cannot be copied or pickled")

    @property
    def name(self) -> str:
        return self._name

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def clock(self) -> str:
        return self._clock

    @property
    def on_error(self) -> str:
        return self._on_error

    @property
    def now(self) -> float:
        """Seconds since the start."""
        return self._scheduler.now

    @property
    def params(self) -> Params:
        """Read-only; see `set_params`."""
        return self.runtime.params

    @property
    def agents(self) -> Mapping[str, Any]:
        """Each agent by name, including those that have finished or crashed."""
        apart = self.runtime.shared and not self.runtime.inside  # another thread may add one while we loop
        return MappingProxyType(self._roster.agents.copy()) if apart else self._agents

    @property
    @exclusive
    def groups(self) -> dict[str, list[str]]:
        """The members of each group that was added with `n`."""
        return {group: list(members) for group, members in self.medium.mail.groups.items()}

    @property
    def errors(self) -> list[BaseException]:
        """The last hundred exceptions of agents and handlers, with their tracebacks."""
        return list(self.runtime.errors)

    @property
    def sources(self) -> list[str]:
        """The text of each cell that has defined something on the board."""
        return [self.runtime.codec.thaw(note.blob) for note in self.runtime.journal.notes.select(kind=[SOURCE])]

    @property
    def playing(self) -> bool:
        return self.driver.playing

    @exclusive
    def states(self) -> dict[str, AgentState]:
        """The state that each agent last announced. One that has crashed is `MISSING`."""
        return {name: agent._actor.state for name, agent in self._roster.agents.items()}

    @exclusive
    def waiting(self) -> dict[str, list[Promise]]:
        """The unmet promises of each agent that is waiting for some."""
        return {name: promises for unmet, name in self.medium.results.awaited.items() if (promises := unmet())}

    def rng(self, name: str) -> random.Random:
        """The random stream of this name. A cell gets its own copy, so drawing there never changes a run."""
        return (self.runtime.streams if self.runtime.inside else self._outside_streams).python(text("name", name))

    # Building a run.

    @journalled_code
    def set_params(self, **changes: Any) -> None:
        """Change or add params from now on."""
        self.runtime.change_params(changes)
        self.params.unread.update(
            dict.fromkeys(changes.keys() - self.params.read, math.nextafter(self.now, math.inf))
        )

    @overload
    def add(self, cls: Any, n: None = None, *, name: str | None = None, **attributes: Any) -> Any: ...
    @overload
    def add(self, cls: Any, n: int | list[int], *, name: str | None = None, **attributes: Any) -> list[Any]: ...
    @journalled_code
    def add(self, cls: Any, n: int | list[int] | None = None, *, name: str | None = None, **attributes: Any) -> Any:
        """Add one agent, or a list of `n` named `name-0`, `name-1`... A taken name replaces that group.

        `cls` is an `Agent` subclass, an instance, or any object whose `__smlab_agent__()` gives a new agent
        each time. Each keyword becomes `self.key` and `attribute("key")`, copied for each agent.
        `n` may also list the indexes. An object that stands for several agents adds them itself, in
        `__smlab_add__(board, n, name, attributes)`.
        """
        __tracebackhide__ = True
        if hasattr(type(cls), "__smlab_add__"):
            return cls.__smlab_add__(self, n, name, attributes)
        indexes = None if n is None else n if isinstance(n, list) else range(whole("n", n))
        agents = self._roster.add(cls, indexes, name, attributes)
        self._roster.undo_with_setup(
            lambda: self._roster.remove([a.name for a in agents if self.agents.get(a.name) is a])
        )
        return agents[0] if n is None else agents

    @journalled
    def remove(self, name: str) -> None:
        """Take an agent or a group off the board. Its tasks are cancelled and its claims released."""
        self._roster.remove(self.medium.mail.members(name))

    @journalled_code
    def setup(self, fn: F, *, name: str | None = None) -> F:
        """Call `fn(board)` as part of the run, so that a replay calls it again under its own params.

        A setup with the `name` of an earlier one first takes back that one's agents, scents, pheromones,
        traces and faults.
        """
        __tracebackhide__ = True
        if not callable(fn) or inspect.iscoroutinefunction(fn):
            raise TypeError(f"setup takes a plain function of the board, not {fn!r}")
        actor, log = Setup(), self.runtime.log
        if name is not None:
            if text("name", name) in self._setups:
                self._setups[name].clean_up()
            self._setups[name] = actor
        first = len(log)
        self.runtime.journal.recorder.expect_assignments(fn)
        try:
            with self.runtime.acting(actor):
                fn(self)
        finally:
            actor.cleanups["writes"] = partial(self.medium.withdraw, range(first, len(log)))
        return fn

    @journalled
    def tell(self, extension: str, method: str, /, *args: Any) -> Any:
        """Call a method of one of `extensions` as a write, so that a replay calls it too."""
        return getattr(self.extensions[extension], method)(*args)

    # Running.

    def run(self, duration: float | None = None, *, until: float | None = None, stop_when: StopWhen = None) -> None:
        """Run for `duration` seconds, or to time `until`, or with neither until nothing is left to do.

        Events at `until` are included. `stop_when(board)` is asked between activities. Call again to continue,
        after an interrupt or an agent's error too.
        """
        __tracebackhide__ = True
        self.driver.run(self._goal(duration, until), self._stop(stop_when))
        self._report_loose_ends()

    async def arun(
        self, duration: float | None = None, *, until: float | None = None, stop_when: StopWhen = None
    ) -> None:
        """`run`, in short slices between which the caller's event loop goes on."""
        __tracebackhide__ = True
        await self.driver.arun(self._goal(duration, until), self._stop(stop_when))
        self._report_loose_ends()

    def step(self) -> bool:
        """Run one activity: one agent up to its next await, or one timer. `False` if there is none."""
        __tracebackhide__ = True
        return self.driver.step()

    def play(self, speed: float = 1) -> None:
        """Run in the background at `speed` simulated seconds a second, until `pause()` or an error."""
        self.driver.play(number("speed", speed, 0, math.inf, positive=True))

    def pause(self) -> None:
        """Stop background play."""
        if self.playing:
            self.driver.pause()
            self._report_loose_ends()

    def observe(self, callback: Callable[[], object]) -> Callable[[], None]:
        """Call `callback()` after each slice of a run and each write from outside. Gives a function to stop.

        The callback may look at the board, but must not write to it.
        """
        observers = self.runtime.observers
        observers.append(callback)
        return lambda: observers.remove(callback) if callback in observers else None

    # Looking. None of this is logged, or changes the run.

    def events(
        self,
        kind: Names = None,
        agent: Names = None,
        *,
        topic: Names = None,
        since: float | None = None,
        until: float | None = None,
        ids: range | None = None,
    ) -> pd.DataFrame:
        """The log: id, time, kind, agent, topic, cause, payload. `agent` may name a group.

        Times are inclusive. `ids=range(start, stop)` reads a long history a part at a time.
        """
        from smlab.core.tables import events_table

        span = self.runtime.log.between(since, until)
        if ids is not None:
            span = range(max(span.start, ids.start), min(span.stop, ids.stop))
        return events_table(
            self.runtime, self.runtime.log.scan(span, **self._filters(kind=kind, agent=agent, topic=topic))
        )

    def measures(self, name: Names = None, agent: Names = None) -> pd.DataFrame:
        """Every point that `measure` added: time, agent, name, value."""
        from smlab.core.tables import measures_table

        return measures_table(self.runtime, **self._filters(topic=name, agent=agent))

    @exclusive
    def digest(self) -> str:
        """A hash of the history. It does not depend on how the run was cut up, stepped or played."""
        return self.runtime.log.digest()

    def _filters(self, **given: Names) -> dict[str, tuple[str, ...]]:
        wanted = {column: texts(column, names) for column, names in given.items() if names is not None}
        if "agent" in wanted:
            groups = self.groups
            wanted["agent"] += tuple(member for name in wanted["agent"] for member in groups.get(name, ()))
        return wanted

    def _goal(self, duration: float | None, until: float | None) -> float:
        if duration is None:
            return math.inf if until is None else number("until", until, self.now, math.inf)
        if until is not None:
            raise TypeError("give either a duration or until=, not both")
        return self.now + number("duration", duration, 0, math.inf)

    def _stop(self, stop_when: StopWhen) -> Callable[[], object] | None:
        if stop_when is not None and not callable(stop_when):
            raise TypeError(f"stop_when must be a function of the board, not {stop_when!r}")
        return stop_when and partial(stop_when, self)

    @exclusive
    def _report_loose_ends(self) -> None:
        self.medium.pheromones.catch_up()  # frees what has evaporated, even if nobody looks again
        if self._recording is not None:
            self._recording.flush()
        idle, unread = self.driver.next_time() == math.inf, self.params.unread
        if ignored := [name for name, due in unread.items() if idle or self.now >= due]:
            self.params.unread = {name: due for name, due in unread.items() if name not in ignored}
            warn(f"nothing has read the changed param {listed(ignored)}, so the change has had no effect")
        for task, error in self.runtime.unseen_errors():
            warn(f"a task of agent {task.actor.name!r} raised {error!r}, and nothing has awaited it")
        if self.medium.results.awaited and idle:
            unmet = {name: dict.fromkeys(map(str, promises)) for name, promises in self.waiting().items()}
            waits = [f"{name} waits for {', '.join(promises)}" for name, promises in unmet.items()]
            more = f"; and {len(waits) - 10} more, in board.waiting()" if len(waits) > 10 else ""
            warn(f"the run is stuck at t={self.now:g}: {'; '.join(waits[:10])}{more}")

    def _refer(self, value: object) -> Hashable | None:
        """What the journal writes in place of this board (""), one of its agents (a name) or a member (a tuple)."""
        if value is self:
            return ""
        if type(value) in (Params, MappingProxyType) and hasattr(self, "_agents"):
            return ("params",) if value is self.params else ("agents",) if value is self._agents else None
        if not issubclass(type(value), Agent):  # isinstance would wake a lazy proxy
            return None
        agent = cast(Agent, value)
        return agent.name if agent._runtime is self.runtime else None


_chosen: Board | None = None


def current_board() -> Board | None:
    """Inside agent, handler or setup code, the board that runs it. Elsewhere, the one that `%board` chose."""
    runtime = running()
    return _chosen if runtime is None else runtime.owner


def set_current_board(board: Board | None) -> None:
    """What `%board` calls."""
    global _chosen
    _chosen = board


@functools.cache
def _spare_board() -> Board:
    return Board()


Launcher._find_board = staticmethod(lambda: current_board() or _spare_board())


def current_agent() -> Agent | None:
    """The agent whose code is running, if any."""
    runtime = running()
    return None if runtime is None else getattr(runtime.scheduler.current.actor, "agent", None)
