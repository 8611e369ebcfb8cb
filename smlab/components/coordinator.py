"""Runs an environment and its agents with no board: in steps, or as loops at their own rates."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import random
import time
import types
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from smlab.board import Board
from smlab.components.agent import Agent
from smlab.components.data import Identifier
from smlab.components.environment import Environment, newcomers, one_or_many
from smlab.components.hosting import WorldHost, host_world
from smlab.components.links import LocalNetwork, no_such_agent
from smlab.components.locks import DIGITS, TimeIntervalAsyncLoopLock
from smlab.components.loops import Loop, blame, run_loops
from smlab.core.activities import NO_CAUSE, Actor
from smlab.core.errors import number, one_of, warn, whole
from smlab.core.runtime import running

InitialiseInfo = Mapping[Identifier, tuple[Any, Any]] | None
Hook = Callable[["AgentCoordinator"], object] | None
Main = Callable[[], Coroutine[Any, Any, None]]
_CLOCKS = ("wall", "simulated")


class AgentCoordinator:
    """Given no agents, it runs those of the environment. `seed` governs the components' `rng` and `np_rng`.

    In each way to run, `timeout` is in seconds and negative for none, `steps` limits the environment's steps,
    and `initialise_info` maps ids to `(awareness, knowledge)`. However a run ends, `env.stop()` is called.
    """

    __class_getitem__ = classmethod(types.GenericAlias)  # type: ignore[var-annotated]

    def __init__(
        self,
        env: Environment,
        agents: Agent | Iterable[Agent] | None = None,
        post_init: Hook = None,
        post_stop: Hook = None,
        *,
        seed: int | None = None,
    ) -> None:
        if not isinstance(env, Environment):
            raise TypeError(f"env must be an Environment, not {env!r}")
        for name, hook in (("post_init", post_init), ("post_stop", post_stop)):
            if hook is not None and not callable(hook):
                raise TypeError(f"{name} must be a function of the coordinator, not {hook!r}")
        self._env, self._post_init, self._post_stop = env, post_init, post_stop
        self._agents: dict[Identifier, Agent] = {}
        self.seed = random.SystemRandom().randrange(1 << 31) if seed is None else whole("seed", seed, -(1 << 63))
        self._network = LocalNetwork(self.seed)
        self.add_agents(() if agents is None else agents)

    def __smlab_add__(self, board: Board, n: int | None, name: str | None, attributes: dict[str, Any]) -> WorldHost:
        if n is not None:
            raise TypeError("a world has its own agents, so it takes no n; add it again under another name")
        return host_world(board, self, name or "agent", attributes)

    @property
    def env(self) -> Environment:
        return self._env

    @property
    def agents(self) -> tuple[Agent, ...]:
        return tuple((self._agents or self._env._agents_by_id).values())

    @property
    def now(self) -> float:
        """The seconds that have been run. Each of `run`'s steps counts as its `time_step`."""
        return self._network.now()

    def add_agents(self, *agents: Agent | Iterable[Agent]) -> None:
        """Add one agent or many."""
        self._agents |= {agent.id: agent for agent in newcomers(one_or_many(Agent, agents), self._agents)}

    def run(
        self,
        time_step: float,
        timeout: float = -1,
        initialise_info: InitialiseInfo = None,
        *,
        steps: int | None = None,
        clock: str = "wall",
    ) -> None:
        """Step the environment, step each agent, sleep, and so on. An interrupt ends it quietly.

        With `clock="simulated"` nothing sleeps, and `timeout` is simulated too.
        """
        one_of("clock", clock, _CLOCKS)
        time_step, (limit, most) = number("time_step", time_step), _limits(timeout, steps)
        if clock == "simulated" and not time_step and limit < math.inf == most:
            raise ValueError("a simulated timeout never comes with a time_step of 0")
        with contextlib.suppress(KeyboardInterrupt), self._running(initialise_info) as network:
            began, start = time.monotonic(), network.time
            for step in itertools.takewhile(lambda step: step < most, itertools.count()):
                if clock == "wall" and step:
                    time.sleep(max(0.0, min(time_step, began + limit - time.monotonic())))
                if (time.monotonic() - began if clock == "wall" else round(step * time_step, DIGITS)) > limit:
                    break
                network.round = (network.round or 0) + 1
                self.step_environment()
                for agent in self._linked():
                    agent.step()
                network.time = round(start + (step + 1) * time_step, DIGITS)

    def async_run(
        self,
        initialise_info: InitialiseInfo = None,
        timeout: float = -1,
        *,
        steps: int | None = None,
        clock: str = "wall",
    ) -> None:
        """Run the environment and each component that has a lock in loops of their own, and block meanwhile.

        With `clock="simulated"` it goes as fast as it can, and repeats exactly. An interrupt ends it quietly.
        """
        one_of("clock", clock, _CLOCKS)
        _limits(timeout, steps)
        main = partial(self.arun, initialise_info, timeout, steps=steps)
        with contextlib.suppress(KeyboardInterrupt):
            (_on_wall_clock if clock == "wall" else _on_simulated_clock)(main)

    async def arun(
        self, initialise_info: InitialiseInfo = None, timeout: float = -1, *, steps: int | None = None
    ) -> None:
        """`async_run` as a coroutine, on the caller's own event loop."""
        limit, most = _limits(timeout, steps)
        if self._env.async_loop_lock is None:
            raise ValueError(f"to run in loops, {self._env!r} needs an async_loop_lock")
        clock, count = asyncio.get_running_loop().time, itertools.count()
        world = Loop(self._env.async_loop_lock, self.step_environment, self._env, leads=True)
        with self._running(initialise_info) as network:
            offset = network.time - clock()
            network.clock, network.round = lambda: round(clock() + offset, DIGITS), (network.round or 0) + 1
            loops = [loop for agent in self._linked() for loop in _loops_of(agent)]
            if self.agents and not loops:
                warn("no component has an async_loop_lock, so none will run")
            locks = [loop.lock for loop in (world, *loops)]
            for lock in locks:
                lock.reset()
            endings = [world.run(lambda: next(count) < most)]
            if limit < math.inf:
                endings.append(asyncio.sleep(math.nextafter(limit, math.inf)))  # what is due at the limit runs
            try:
                await run_loops(loops, *endings)
            finally:
                network.time, network.clock = network.now(), None
                for agent in self.agents:
                    agent._looping = False
                for lock in locks:
                    await lock.release_loop()

    def step_environment(self) -> None:
        try:
            self._env.step()
        except Exception as error:
            blame(error, self._env)
            raise

    def start(self, initialise_info: InitialiseInfo = None) -> None:
        """What begins each run, on a board too."""
        agents = {agent.id: agent for agent in self.agents}
        self._env.initialise()
        for agent_id, databases in (initialise_info or {}).items():
            if agent_id not in agents:
                raise no_such_agent(agent_id, agents)
            agents[agent_id].initialise_agent(*databases)
        if self._post_init is not None:
            self._post_init(self)
        for agent in self.agents:
            if not agent.is_initialised:
                raise agent._not_initialised()

    def stop(self) -> None:
        """What ends each run."""
        self._env.stop()
        if self._post_stop is not None:
            self._post_stop(self)

    def _linked(self) -> tuple[Agent, ...]:
        """The agents, newcomers too, each linked to this coordinator's clock and mail."""
        for agent in (agents := self.agents):
            agent.link = self._network.link(agent.id)
        return agents

    @contextlib.contextmanager
    def _running(self, initialise_info: InitialiseInfo) -> Iterator[LocalNetwork]:
        network = self._network
        if any(agent.host is not None for agent in self.agents):
            raise RuntimeError("these agents are on a board; use board.run")
        try:
            self._linked()
            self.start(initialise_info)
            yield network
        finally:
            self.stop()


def _limits(timeout: float, steps: int | None) -> tuple[float, float]:
    limit = number("timeout", timeout, -math.inf, math.inf)
    return math.inf if limit < 0 else limit, math.inf if steps is None else whole("steps", steps)


def _loops_of(agent: Agent) -> list[Loop]:
    agent._looping = True
    loops = [Loop(c.async_loop_lock, c.async_compute_and_update, c) for c in agent.components if c.async_loop_lock]
    if agent.period is not None:
        loops.insert(0, Loop(TimeIntervalAsyncLoopLock(agent.period), agent.step, agent))
    return loops


def _on_wall_clock(main: Main) -> None:
    """`asyncio.run`, even inside a kernel, whose own loop waits meanwhile."""
    if running() is not None:
        raise RuntimeError("async_run would block the board; inside an agent, use `await coordinator.arun(...)`")
    tasks: Any = asyncio.tasks
    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    if task is not None:
        tasks._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # leaves the thread's loop as it is
            runner.run(main())
    finally:
        asyncio._set_running_loop(outer)
        if task is not None:
            tasks._enter_task(outer, task)


def _on_simulated_clock(main: Main) -> None:
    """Borrow the scheduler of a board that nobody sees."""
    board = Board(seed=0)
    task = board.runtime.scheduler.spawn(main, Actor("coordinator"), NO_CAUSE)
    try:
        board.run(stop_when=lambda _: task.done())
        if not task.done():
            raise RuntimeError(f"the run is stuck at t={board.now:g}: every loop is waiting for a trigger")
    finally:
        task.cancel()
        board.run(stop_when=lambda _: task.done())
