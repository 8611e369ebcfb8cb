"""Sweeps: the gain from two workers, the overhead of each run, and memory over many runs.

The gain is in real time, since the work is in other processes, so it needs two idle cores.
"""

import tempfile
import time
from functools import partial

import psutil

import smlab
from benchmarks.harness import best, timed


class Sleeper(smlab.Agent):
    async def run(self):
        while True:
            await self.sleep(self.rng.expovariate(self.params["rate"]))
            self.measure("woke", 1)


def model(board):
    board.add(Sleeper, board.params["agents"])


def events(board):
    return len(board.runtime.log) + board.rng("noise").random()


def sweep(runs, agents, until, n_jobs, **options):
    params = {"agents": agents, "rate": [1.0, 1.01]}
    options |= {"metrics": {"events": events}, "n_jobs": n_jobs, "progress": False}
    return smlab.sweep(model, params, seeds=runs // 2, until=until, **options)


def real_rate(runs, *args, **options):
    start = time.perf_counter()
    sweep(runs, *args, **options)
    return runs / (time.perf_counter() - start)


def plain_loop(runs, agents, until):
    """The same runs with no sweep: no copies, no journal of the model, no table."""
    for seed in range(runs):
        board = smlab.Board(seed=seed, params={"agents": agents, "rate": 1.0})
        with board.runtime.acting(board.runtime.scheduler.system):
            model(board)
        board.run(until=until)
        events(board)


def stored(runs):
    with tempfile.TemporaryDirectory() as folder:
        return runs / timed(sweep, runs, 2, 1, 1, store=folder)


def resident_kilobytes():
    return psutil.Process().memory_info().rss / 1000


def report(to):
    sweep(2000, 2, 1, 1)
    before, results = resident_kilobytes(), []
    large = 10_000 / timed(lambda: results.append(sweep(10_000, 2, 1, 1)))
    to.at_most(
        "memory after 10,000 runs, with their table", (resident_kilobytes() - before) / 10_000, 2, "kB a run"
    )
    small, with_store, plain = best(
        lambda: 1000 / timed(sweep, 1000, 2, 1, 1),
        partial(stored, 1000),
        lambda: 1000 / timed(plain_loop, 1000, 2, 1),
    )
    to.at_most("overhead", 1000 * (1 / small - 1 / plain), 2, "ms a run")
    to.at_most("overhead with a store", 1000 * (1 / with_store - 1 / plain), 2, "ms a run")
    to.scaling("10,000 runs", small, large)
    until = 100 * 0.1 / (timed(plain_loop, 5, 100, 100) / 5)  # for runs of 0.1 s
    sweep(20, 100, until, 2)
    two, one = best(partial(real_rate, 200, 100, until, 2), partial(real_rate, 200, 100, until, 1))
    to.ratio("200 runs of 0.1 s on two workers", two, "one process", one, 1.7)
    to.note("tiny runs on two workers", real_rate(4000, 2, 1, 2))
