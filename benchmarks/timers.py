"""Agents that sleep for random times."""

import random
from functools import partial

import smlab
from benchmarks.harness import best, timed


def with_smlab(n, until, own_streams=False):
    """Like its peers it draws from one stream, unless `own_streams`."""
    board, count = smlab.Board(seed=0), 0

    class Sleeper(smlab.Agent):
        async def run(self):
            nonlocal count
            draw = (self.rng if own_streams else self.board.rng("delays")).expovariate
            while True:
                await self.sleep(draw(1.0))
                count += 1

    board.add(Sleeper, n=n)
    board.run(until=1e-12)
    elapsed = timed(board.run, until=until)
    return count / elapsed


def with_simpy(n, until):
    import simpy

    env, draw, count = simpy.Environment(), random.Random(0).expovariate, 0

    def agent():
        nonlocal count
        while True:
            yield env.timeout(draw(1.0))
            count += 1

    for _ in range(n):
        env.process(agent())
    env.run(until=1e-12)
    elapsed = timed(env.run, until=until)
    return count / elapsed


def with_mesa(n, until):
    import mesa

    model, count = mesa.Model(rng=0), 0

    class Sleeper(mesa.Agent):
        def wake(self):
            nonlocal count
            count += 1
            self.model.schedule_event(self.wake, after=self.random.expovariate(1.0))

    Sleeper.create_agents(model, n).do("wake")
    elapsed = timed(model.run_until, until)
    return (count - n) / elapsed


def report(to):
    ours, own, simpy, mesa, large, simpy_large = best(
        partial(with_smlab, 10_000, 20),
        partial(with_smlab, 10_000, 20, own_streams=True),
        partial(with_simpy, 10_000, 20),
        partial(with_mesa, 10_000, 20),
        partial(with_smlab, 100_000, 2),
        partial(with_simpy, 100_000, 2),
    )
    to.ratio("10,000 agents", ours, "SimPy", simpy, 0.85)
    to.ratio("10,000 agents", ours, "Mesa", mesa, 3)
    to.ratio("each with its own rng", own, "SimPy", simpy, 0.85)
    to.scaling("100,000 agents", ours, large)
    to.note("SimPy with 100,000", simpy_large)
