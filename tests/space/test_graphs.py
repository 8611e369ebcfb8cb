import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from smlab import space


def test_trails_decay_from_each_deposit(board):
    trails = space.add_graph(board, "g", nx.path_graph("abc"), half_life=2, initial=4)
    board.run(2)
    trails.deposit(("b", "a"), 6)
    board.run(4.5)
    assert trails.levels() == pytest.approx({("a", "b"): 2, ("b", "c"): 0.5})
    assert trails.level(("a", "b")) == trails.values[0]
    trails.deposit_path("abcb")
    assert trails.values == pytest.approx([3, 2.5])


def test_directed_and_parallel_edges(board):
    arrows = space.add_graph(board, "arrows", nx.DiGraph([(0, 1), (1, 0), (1, 2)]))
    arrows.deposit((0, 1))
    assert (arrows.level((0, 1)), arrows.level((1, 0)), arrows.choose(2)) == (1, 0, None)
    bridge = space.add_graph(board, "bridge", nx.MultiGraph([(0, 1, "short"), (0, 1, "long")]))
    bridge.deposit((1, 0, "short"), 20)
    assert bridge.odds(0, alpha=2, baseline=20) == {(0, 1, "short"): 0.8, (0, 1, "long"): 0.2}
    with pytest.raises(KeyError, match="give one's key too"):
        bridge.deposit((0, 1))


def test_choices_follow_the_odds_and_are_logged(board, spawn):
    graph = nx.Graph([(0, 1, {"weight": 1}), (0, 2, {"weight": 2}), (0, 3, {"weight": 1})])
    trails = space.add_graph(board, "g", graph, initial=1)
    trails.deposit((0, 2), 11)

    async def ant(self):
        self.picks = Counter(trails.choose(0, beta=2, avoid=[3])[1] for _ in range(2000))

    chooser = spawn(ant)
    board.run()
    assert chooser.picks[2] / 2000 == pytest.approx(0.75, abs=0.03) and not chooser.picks[3]
    assert board.events("decision").payload[0]["odds"] == pytest.approx([0.25, 0.75])


def test_odds_at_the_extremes(board):
    trails = space.add_graph(board, "g", nx.Graph([(0, 1, {"weight": 0}), (0, 2, {"weight": 3})]))
    assert list(trails.odds(0).values()) == [0.5, 0.5]
    assert list(trails.odds(0, beta=1).values()) == [1, 0]
    trails.deposit((0, 2), 1e100)
    assert list(trails.odds(0, alpha=50).values()) == [0, 1]


def test_any_nodes(board):
    grid = space.add_graph(board, "grid", nx.grid_2d_graph(2, 2))
    assert grid.choose((0, 0), avoid=[(0, 1)]) == ((0, 0), (1, 0))
    sets = space.add_graph(board, "sets", nx.Graph([(frozenset("ab"), np.int64(3))]))
    sets.deposit((3, frozenset("ba")))
    assert sets.levels() == {("{a, b}", 3): 1}
    assert space.add_graph(board, "empty", nx.Graph()).levels() == {}


def test_bad_input(board):
    trails = space.add_graph(board, "g", nx.path_graph(3))
    for amount in (-1, math.nan):
        with pytest.raises(ValueError, match="amount must be"):
            trails.deposit((0, 1), amount)
    with pytest.raises(KeyError, match=r"no edge \(1, 1\)"):
        trails.deposit_path([0, 1, 1])
    with pytest.raises(KeyError, match="no node 7"):
        trails.choose(7)
    with pytest.raises(ValueError, match=r"weight of edge \(0, 1\)"):
        space.add_graph(board, "g", nx.Graph([(0, 1, {"weight": -1})]))
    with pytest.raises(ValueError, match="has a graph named 'g' already"):
        space.add_field(board, "g", 3)
    assert not trails.values.any()
