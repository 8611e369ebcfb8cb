"""Ant System: tours built a second, by 50 ants with alpha 1, beta 2 and evaporation 0.1."""

from functools import partial

import numpy as np

from benchmarks.harness import best, timed
from smlab import space

ANTS = 50


def distances(n):
    points = np.random.default_rng(0).random((n, 2))
    return np.linalg.norm(points[:, None] - points, axis=2)


def with_smlab(n, iterations):
    elapsed = timed(space.ant_system, distances(n), ants=ANTS, iterations=iterations, evaporation=0.1, seed=0)
    return ANTS * iterations / elapsed


def with_scikit_opt(n, iterations):
    from sko.ACA import ACA_TSP

    np.int = int  # scikit-opt still uses this alias, which NumPy removed
    np.random.seed(0)
    matrix = distances(n)
    solver = ACA_TSP(lambda tour: matrix[tour, np.roll(tour, -1)].sum(), n, ANTS, iterations, matrix, 1, 2, 0.1)
    return ANTS * iterations / timed(solver.run)


def report(to):
    print(f"         Numba's warm-up, once in a process: {timed(with_smlab, 10, 1):.1f} s", flush=True)
    rates = {}
    for n in (100, 200):
        rates[n], peer = best(partial(with_smlab, n, 200), partial(with_scikit_opt, n, 300 // n + 1))
        to.ratio(f"{n} cities", rates[n], "scikit-opt", peer, 150)
    [large] = best(partial(with_smlab, 1_000, 10))
    to.scaling("1,000 cities, in pairs of cities weighed", rates[100] * 100 * 99 / 2, large * 1_000 * 999 / 2)
