import asyncio
import signal
import time

import numpy as np
import pytest

import smlab
from smlab import components as sc
from smlab.components import AgentCoordinator, TimeIntervalAsyncLoopLock


class Ticks(sc.Component):
    def _compute(self):
        return self.now

    def _update(self, value):
        self.agent.self_knowledge.setdefault("ticks", []).append(value)


def ticks(agent):
    return agent.self_knowledge.get("ticks", [])


RUNS = {
    "steps": lambda c, **limits: c.run(0.01, **limits),
    "simulated steps": lambda c, **limits: c.run(0.01, clock="simulated", **limits),
    "loops": lambda c, **limits: c.async_run(**limits),
    "simulated loops": lambda c, **limits: c.async_run(clock="simulated", **limits),
    "awaited": lambda c, **limits: asyncio.run(c.arun(**limits)),
}
every_way = pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)


@every_way
def test_a_run_starts_and_stops_once_and_can_be_repeated(rail, run):
    agents = [rail.cart(ID, Ticks(ID, TimeIntervalAsyncLoopLock(0.1))) for ID in range(2)]
    coordinator = AgentCoordinator(
        rail, agents, lambda c: c.env.calls.append("post_init"), lambda c: c.env.calls.append("post_stop")
    )
    run(coordinator, steps=2)
    after_one = len(ticks(agents[1]))
    run(coordinator, steps=2)
    assert rail.calls == ["initialise", "post_init", "step", "step", "stop", "post_stop"] * 2
    assert 0 < after_one < len(ticks(agents[1]))


@every_way
def test_a_timeout_ends_it(rail, run):
    agent = sc.Agent(0, sc.Entity(0))
    agent.add_components(Ticks(0, TimeIntervalAsyncLoopLock(0.01)))
    info = {0: (sc.AwarenessVector(0, np.zeros(1)), {0: {}})}
    run(AgentCoordinator(rail, agent), timeout=0.05, initialise_info=info)
    assert 1 <= len(ticks(agent)) <= 6 and rail.calls[-1] == "stop"


@every_way
def test_a_failing_component_stops_the_run_by_name(rail, run):
    class Faulty(Ticks):
        def _compute(self):
            return 1 / 0

    rail.cart(0, Ticks(0, sc.EventAsyncLoopLock()))
    rail.cart(1, Faulty(1, TimeIntervalAsyncLoopLock(1)))
    with pytest.raises(ZeroDivisionError, match="raised by <Faulty of agent 1>"):
        run(AgentCoordinator(rail))
    assert rail.calls[-1] == "stop"


@every_way
def test_a_failing_environment_stops_the_run_by_name(rail, run):
    rail.step = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError, match="raised by <Rail"):
        run(AgentCoordinator(rail))


@pytest.mark.parametrize("way", list(RUNS)[:4])
def test_an_interrupt_ends_it_quietly(rail, way):
    class Interrupting(Ticks):
        def _compute(self):
            if not ticks(self.agent):
                signal.raise_signal(signal.SIGINT)

    rail.cart(0, Interrupting(0, TimeIntervalAsyncLoopLock(0.01)))
    RUNS[way](AgentCoordinator(rail))
    assert rail.calls[-1] == "stop"


def test_simulated_loops_keep_exact_rates(rail):
    fast, slow = (rail.cart(ID, Ticks(ID, TimeIntervalAsyncLoopLock(gap))) for ID, gap in enumerate((0.1, 0.3)))
    idle = rail.cart(2, Ticks)
    AgentCoordinator(rail).async_run(timeout=300, clock="simulated")
    assert ticks(fast) == [step / 10 for step in range(3001)]
    assert ticks(slow) == ticks(fast)[::3] and ticks(idle) == []


def test_a_slow_component_does_not_rush_and_a_shared_lock_serves_all(rail):
    class Slow(Ticks):
        async def _async_compute(self):
            began = self.now
            await asyncio.sleep(2.5 if began == 1 else 0.25)
            return began

    shared = TimeIntervalAsyncLoopLock(2)
    slow = rail.cart(0, Slow(0, TimeIntervalAsyncLoopLock(1)))
    sharing = [rail.cart(ID, Ticks(ID, shared)) for ID in (1, 2)]
    AgentCoordinator(rail).async_run(timeout=5, clock="simulated")
    assert ticks(slow) == [0, 1, 3.5, 4.5] and [*map(ticks, sharing)] == [[0, 2, 4]] * 2


def test_event_triggers_merge_and_condition_triggers_reach_only_waiters(rail):
    event, condition = sc.EventAsyncLoopLock(), sc.ConditionAsyncLoopLock()
    first, second = rail.cart(0, Ticks(0, event)), rail.cart(1, Ticks(1, condition))
    event.trigger(), event.trigger()
    asyncio.run(condition.trigger())

    class Bell(Ticks):
        async def _async_compute(self):
            await asyncio.sleep(1)
            event.trigger()
            await condition.trigger()
            await self.async_loop_lock.release_loop()

    bell = rail.cart(2, Bell(2, sc.DefaultAsyncLoopLock()))
    AgentCoordinator(rail).async_run(timeout=5, clock="simulated")
    assert (ticks(first), ticks(second), len(ticks(bell))) == ([0, 1], [1], 1)


@pytest.mark.parametrize(
    "lock", [sc.EventAsyncLoopLock, sc.ConditionAsyncLoopLock, lambda: TimeIntervalAsyncLoopLock(99)]
)
def test_a_released_lock_stops_blocking(lock):
    async def main(lock):
        async def passes():
            for _ in range(3):
                await lock.next_loop()

        waiting = asyncio.create_task(passes())
        await asyncio.sleep(0.01)
        assert not waiting.done()
        await lock.release_loop()
        await asyncio.wait_for(waiting, 5)

    asyncio.run(main(lock()))


def test_it_blocks_inside_a_running_loop_with_real_io(rail):
    class Threaded(Ticks):
        async def _async_compute(self):
            return await asyncio.to_thread(time.time)

    agent = rail.cart(0, Threaded(0, TimeIntervalAsyncLoopLock(0.01)))

    async def cell():
        loop = asyncio.get_running_loop()
        AgentCoordinator(rail).async_run(steps=2)
        await asyncio.sleep(0)
        return asyncio.get_running_loop() is loop

    assert asyncio.run(cell()) and ticks(agent)


def test_cancellation_neither_hangs_nor_passes_for_success(rail):
    class Stubborn(Ticks):
        async def _async_compute(self):
            try:
                await asyncio.sleep(100)
            except asyncio.CancelledError:
                return "swallowed"

    class Cancelled(Ticks):
        async def _async_compute(self):
            raise asyncio.CancelledError

    stubborn = rail.cart(0, Stubborn(0, sc.DefaultAsyncLoopLock()))
    AgentCoordinator(rail).async_run(timeout=1, clock="simulated")
    assert ticks(stubborn) == ["swallowed"]
    rail.cart(1, Cancelled(1, sc.DefaultAsyncLoopLock()))
    with pytest.raises(RuntimeError, match="<Cancelled of agent 1> awaited something that was cancelled"):
        AgentCoordinator(rail).async_run(timeout=1, clock="simulated")


def test_runs_that_can_do_nothing_say_so(rail):
    rail.cart(0, Ticks)
    with pytest.warns(smlab.SmlabWarning, match="no component has an async_loop_lock"):
        AgentCoordinator(rail).async_run(steps=0)
    with pytest.raises(ValueError, match="needs an async_loop_lock"):
        AgentCoordinator(type(rail)()).async_run()
    with pytest.raises(RuntimeError, match="every loop is waiting"):
        AgentCoordinator(type(rail)(sc.EventAsyncLoopLock())).async_run(clock="simulated")
    with pytest.raises(ValueError, match="never comes"):
        AgentCoordinator(rail).run(0, timeout=1, clock="simulated")
    with pytest.raises(KeyError, match="no agent has the id 7"):
        AgentCoordinator(rail).run(0, initialise_info={7: (None, None)})


def test_a_seed_repeats_the_draws():
    class Draw(Ticks):
        def _compute(self):
            return self.rng.random(), self.np_rng.random()

    def draws(seed):
        agent = (plane := sc.Plane()).spawn((0, 0), Draw)
        AgentCoordinator(plane, seed=seed).run(0, steps=3)
        return ticks(agent)

    assert draws(1) == draws(1) != draws(2)


def test_it_takes_the_type_of_its_agents_knowledge(rail):
    agent = rail.cart(0, Ticks(0))
    AgentCoordinator[dict](rail, [agent]).run(1, steps=2, clock="simulated")
    assert ticks(agent) == [0, 1]
