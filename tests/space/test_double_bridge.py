"""Goss, Aron, Deneubourg and Pasteels (1989). The table is read off a secondary copy of a figure, to 3 points."""

import asyncio
import os

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import smlab
from smlab import space

RUNS = int(os.environ.get("SMLAB_BRIDGE_RUNS", "60"))
PUBLISHED = {
    (1, 0): [37, 9, 8, 7, 39],
    (1.4, 0): [23, 10, 8, 10, 49],
    (2, 0): [15, 6, 6, 7, 66],
    (2, 1000): [100, 0, 0, 0, 0],
}


def short_share(ratio, late, seed):
    """Of passages 501 to 1,000 after the short branch opens. An arrow holds the pheromone at its tail's fork."""
    board, branches = smlab.Board(seed=seed), []
    graph = nx.MultiDiGraph()
    for ends in [(0, 1), (1, 0)]:
        graph.add_edges_from([(*ends, "short", {"weight": 20}), (*ends, "long", {"weight": 20 * ratio})])
    forks = space.add_graph(board, "forks", graph)

    class Gate(smlab.Agent):
        async def run(self):
            here, there, loop = self.index, 1 - self.index, asyncio.get_running_loop()
            while len(branches) < late + 1000:
                await self.sleep(self.rng.expovariate(0.5))
                edge = (here, there, "long") if len(branches) < late else forks.choose(here, alpha=2, baseline=20)
                branches.append(edge[2])
                forks.deposit(edge)
                loop.call_later(forks.length(edge), forks.deposit, (there, here, edge[2]))

    board.add(Gate, 2)
    board.run()
    return branches[late + 500 : late + 1000].count("short") / 500


@pytest.mark.parametrize(("ratio", "late"), PUBLISHED)
def test_the_short_branch_wins_as_often_as_published(ratio, late):
    runs = RUNS // 6 if late else RUNS
    counts, _ = np.histogram([short_share(ratio, late, seed) for seed in range(runs)], 5, (0, 1))
    print(ratio, late, (100 * counts / runs).round())
    published = np.array(PUBLISHED[ratio, late])
    fewest = binom.ppf(0.01, runs, np.clip(published - 3, 0, 100) / 100)
    most = binom.ppf(0.99, runs, np.clip(published + 3, 0, 100) / 100)
    assert ((fewest <= counts) & (counts <= most)).all()
