"""Fields and graph trails, live in real JupyterLab: frames a second, and the cost to a run."""

import asyncio
from functools import partial
from pathlib import Path

from benchmarks.frames import PEER, START, painted
from benchmarks.harness import best, timed
from benchmarks.swarm import colony
from smlab import views

FIELD = f"""import sys
sys.path.append({str(Path(__file__).parents[1])!r})
from benchmarks.swarm import colony
board = colony(10_000)
smlab.views.TrailsView(board)"""
GRAPH = """import networkx as nx
paths = smlab.space.add_graph(board, "paths", nx.random_regular_graph(8, 500, seed=1), half_life=5, period=0.01)
paths.fill([board.rng("levels").random() for _ in range(2000)])
smlab.views.TrailsView(board)"""


def run_rate(watched):
    async def run():
        board = colony(10_000)
        view = views.TrailsView(board) if watched else None
        seconds = timed(board.run, 8_000)
        if view:
            view.close()
        return 8_000 / seconds

    return asyncio.run(run())


def report(to):
    peer = "jupyter_bokeh, recorded"
    to.ratio("256 by 256 fields and 10,000 ants, frames", painted([START, FIELD, "board.play(100)"]), peer, PEER, 2)
    to.ratio("trails on 500 nodes and 2,000 edges, frames", painted([START, GRAPH, "board.play()"]), peer, PEER, 2)
    bare, watched = best(partial(run_rate, False), partial(run_rate, True))
    to.at_most("a heatmap slows a run by", 100 * (1 - watched / bare), 10, "%")
