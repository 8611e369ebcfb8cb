"""Drives the scheduler in short slices: blocking, awaited or in the background; flat out or paced."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import itertools
import math
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator

from smlab.core.errors import LivelockError, listed
from smlab.core.externals import Externals
from smlab.core.progress import Progress
from smlab.core.runtime import Runtime
from smlab.core.script import Script
from smlab.core.watchdog import Watch

MAX_AT_ONE_INSTANT = 1_000_000  # activities, plus ALLOWANCE for each agent
ALLOWANCE = 1_000
_SLICE = 1 << 30  # activities; a tick ends it long before
_FRAME = 0.02  # the longest real wait between slices, so that decay shows and cells' writes are noticed
_BREATH = 0.001  # lets a kernel take requests between slices; sleep(0) starves them
_STALL = 0.25  # play does not catch up on a longer gap than this, such as a busy cell

Stop = Callable[[], object]


class Driver:
    """However a run is sliced, the same activities run in the same order."""

    def __init__(
        self, runtime: Runtime, *, wall_clock: bool, population: Callable[[], int], after_slice: Callable[[], None]
    ) -> None:
        self.externals = Externals(runtime)
        self.script = Script(runtime.scheduler)
        self.speed = 1.0
        self.play_error: BaseException | None = None
        self.show_error: Callable[[BaseException], object] = traceback.print_exception
        self.around_slice: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
        self.rest: Callable[[float], object] = time.sleep  # between slices; another thread may cut it short
        self._runtime, self._scheduler = runtime, runtime.scheduler
        self._wall_clock, self._population, self._after_slice = wall_clock, population, after_slice
        self._player: asyncio.Task[None] | None = None
        self._instant = (-1.0, 0)  # the time last seen, and the step count past which it is a livelock
        self.runs = self.runs_going = 0  # runs and plays, so that a served board's clock can stand aside for them

    def run(self, until: float, stop: Stop | None) -> None:
        __tracebackhide__ = True
        self._require_outside()
        with Progress(self._runtime, until) as progress, self._in_charge(self._runtime.journal.running_code()):
            for pause in self._slices(until, stop, 1.0 if self._wall_clock else math.inf):
                progress.update()
                if pause:
                    self.rest(pause)

    async def arun(self, until: float, stop: Stop | None) -> None:
        __tracebackhide__ = True
        with self._in_charge(contextlib.nullcontext()):
            for pause in self._slices(until, stop, 1.0 if self._wall_clock else math.inf):
                await asyncio.sleep(max(pause, _BREATH))

    @contextlib.contextmanager
    def _in_charge(self, scope: contextlib.AbstractContextManager[None]) -> Iterator[None]:
        """Count a run. `scope` is entered under the lock, which is then free between slices."""
        self.runs, self.runs_going = self.runs + 1, self.runs_going + 1
        try:
            with contextlib.ExitStack() as stack:
                with self._runtime.lock:
                    stack.enter_context(scope)
                yield
        finally:
            self.runs_going -= 1

    def step(self) -> bool:
        """Run one activity, and say whether there was one."""
        __tracebackhide__ = True
        self._require_outside()
        goal = self._scheduler.steps + 1
        while self._scheduler.steps < goal and self.next_time() < math.inf:
            self.slice(math.inf, limit=1)
        return self._scheduler.steps >= goal

    def next_time(self) -> float:
        """When anything next happens; infinity if nothing is left to do."""
        with self._runtime.lock:
            return min(self._scheduler.next_time(), self.script.next_time())

    @property
    def playing(self) -> bool:
        return self._player is not None and not self._player.done()

    def play(self, speed: float) -> None:
        self._require_outside()
        if asyncio._get_running_loop() is None:
            raise RuntimeError("play needs a running event loop, such as a notebook's; here, use run")
        self.pause()
        self.speed, self.play_error = speed, None
        self._player = asyncio.create_task(self._play(), name="smlab-play")
        self._runtime.notify()

    def pause(self) -> None:
        player, self._player = self._player, None
        if player is not None:
            player.cancel()
            self._scheduler.attention = True
            if not self._runtime.inside:
                self._runtime.notify()

    async def _play(self) -> None:
        try:
            with self._in_charge(contextlib.nullcontext()):
                for pause in self._slices(math.inf, None, self.speed, endless=True):
                    await asyncio.sleep(max(pause, _BREATH))
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # an interrupt too, which would otherwise end the kernel's loop
            self._player, self.play_error = None, error
            self.show_error(error)
            self._runtime.notify()

    def _slices(self, until: float, stop: Stop | None, speed: float, endless: bool = False) -> Iterator[float]:
        """Work towards `until`, yielding the real seconds to wait after each slice."""
        __tracebackhide__ = True
        self._require_outside()
        scheduler, stopped = self._scheduler, False

        def should_stop() -> bool:
            nonlocal stopped
            stopped = stop is not None and bool(stop())
            return stopped

        paced, before = scheduler.now, time.monotonic()
        while True:
            elapsed, before = (moment := time.monotonic()) - before, moment
            if speed == math.inf:
                paced = math.inf
            elif self._wall_clock:
                paced = max(paced, scheduler.now) + speed * elapsed
            else:
                paced = scheduler.now + speed * min(elapsed, _STALL)
            target = min(until, paced)
            self.slice(target, stop=stop and should_stop, notify=False)
            with self._runtime.lock:
                due = self.next_time()
                finished = stopped or due > until or (due == math.inf == until and not endless)
                if not stopped and due > target and target < math.inf and not (finished and until == math.inf):
                    scheduler.now = max(scheduler.now, target)
            self._runtime.notify()
            if finished and (stopped or until == math.inf or scheduler.now >= until):
                return
            if speed == math.inf:
                yield _FRAME if due == math.inf else 0.0
            else:
                yield min(_FRAME, (min(due, until) - scheduler.now) / speed)

    def slice(self, until: float, *, limit: int = _SLICE, stop: Stop | None = None, notify: bool = True) -> None:
        """Run what is due by `until`, for one tick of real time at most, and raise what went wrong."""
        __tracebackhide__ = True
        if holding := self.externals.holding:
            concurrent.futures.wait([holding], _FRAME)
        with self._runtime.turnstile:
            pass
        with self._runtime.lock:
            self._slice(until, limit, stop, notify)

    def _slice(self, until: float, limit: int, stop: Stop | None, notify: bool) -> None:
        __tracebackhide__ = True
        runtime, scheduler, externals = self._runtime, self._scheduler, self.externals
        if externals.holding and not externals.holding.done():
            return
        externals.holding, scheduler.attention = None, False
        if stop is None and self.next_time() > until:
            return
        self._refuse_livelock()
        with Watch(scheduler) as watch, self.around_slice(), self._engaged():
            self._work(min(until, sys.float_info.max), scheduler.steps + limit, stop)
            if watch.mistake is not None:
                runtime.report(watch.culprit, watch.mistake)
        self._after_slice()
        failure, runtime.failure = runtime.failure, None
        if notify or failure or watch.interrupted:
            runtime.notify()
        if failure is not None:
            raise failure
        if watch.interrupted:
            raise KeyboardInterrupt(f"paused at t={scheduler.now:g}; run again to continue")

    def _work(self, until: float, last_step: int, stop: Stop | None) -> None:
        __tracebackhide__ = True
        scheduler, script = self._scheduler, self.script
        while scheduler.steps < last_step and not (scheduler.attention or (stop and stop())):
            limit = 1 if stop else last_step - scheduler.steps
            if script.entries and script.next_time() <= until:
                script.follow(limit)
            elif scheduler.next_time() <= until:
                scheduler.advance(until, limit)
            else:
                return

    @contextlib.contextmanager
    def _engaged(self) -> Iterator[None]:
        """Stand ready to run users' code, and notice what it does that a seed does not govern."""
        runtime = self._runtime

        def alone() -> object:
            return not self.externals.in_flight and (not runtime.shared or self.runs_going)

        with (
            runtime.randomness.watched(alone),
            runtime.journal.running_code(),
            runtime.entered(),
            self._scheduler.installed(),
        ):
            yield

    def _refuse_livelock(self) -> None:
        scheduler = self._scheduler
        instant, most = self._instant
        if scheduler.now == instant and scheduler.steps > most and scheduler.ready:
            self._instant = (-1.0, 0)
            busy = Counter(each.actor.name for each in itertools.islice(scheduler.ready, 10_000))
            log = self._runtime.log
            busy.update(event.agent for event in log.select(log.between(instant)[-1000:]))
            raise LivelockError(
                f"the clock has stood at t={instant:g} for over {MAX_AT_ONE_INSTANT:,} activities, kept there by "
                f"{listed([name for name, _ in busy.most_common() if name]) or 'handlers'}; "
                "add a sleep, a cooldown or a network delay"
            )
        if scheduler.now != instant:
            spare = MAX_AT_ONE_INSTANT + ALLOWANCE * self._population() + 2 * len(scheduler.ready)
            self._instant = (scheduler.now, scheduler.steps + spare)

    def _require_outside(self) -> None:
        if self._runtime.inside or self._scheduler.is_running():
            raise RuntimeError("a board cannot be run from its own agents, handlers or setup code")
