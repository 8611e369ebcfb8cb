import itertools
import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import smlab
from smlab import space

DATA = Path(__file__).parents[3] / "shared" / "data"
VARIANTS = pytest.mark.parametrize("variant", ["as", "mmas"])


def cities(name):
    if not DATA.is_dir():
        pytest.skip("the published cities are not part of the project; put them in ../shared/data")
    points = np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)
    return cdist(points, points)


def length_of(tour, matrix):
    return matrix[tour, np.roll(tour, -1)].sum()


@VARIANTS
@pytest.mark.parametrize("symmetric", [True, False])
def test_finds_the_optimum_of_a_small_problem(variant, symmetric):
    matrix = np.random.default_rng(3).random((8, 8))
    matrix = matrix + matrix.T if symmetric else matrix
    found = space.ant_system(matrix, variant=variant, ants=20, iterations=200, evaporation=0.1, seed=1)
    assert sorted(found.tour) == [*range(8)] and found.route == [*found.tour, 0]
    assert found.length == pytest.approx(length_of(found.tour, matrix))
    assert found.length == pytest.approx(
        min(length_of([0, *rest], matrix) for rest in itertools.permutations(range(1, 8)))
    )
    assert len(found.history) == 200 and (np.diff(found.history) <= 0).all()


def test_ants_choose_in_proportion():
    """With all else evaporated, the trails after one iteration count the ants on each of the two tours."""
    matrix = np.array([[0, 1, 2], [2, 0, 1], [1, 2, 0]])
    trails = space.ant_system(matrix, ants=20_000, iterations=1, evaporation=1, seed=1).trails
    assert trails[0, 1] * 3 / 20_000 == pytest.approx(0.8, abs=0.01)
    assert trails[1, 0] * 6 / 20_000 == pytest.approx(0.2, abs=0.01)


def test_max_min_keeps_trails_within_bounds():
    points = np.random.default_rng(0).random((20, 2))
    found = space.ant_system(cdist(points, points), variant="mmas", evaporation=0.2, seed=1)
    trails, highest, step = found.trails[~np.eye(20, dtype=bool)], 1 / (0.2 * found.length), 0.05 ** (1 / 20)
    assert trails.max() == pytest.approx(highest, rel=1e-3)
    assert trails.min() == pytest.approx(highest * (1 - step) / (9 * step))


def test_oliver30_matches_the_published_mean():
    """424.25, and none below 423.741: from a secondary transcription of Dorigo, Maniezzo and Colorni (1996)."""
    matrix = cities("oliver30")
    lengths = [space.ant_system(matrix, ants=30, iterations=5000, beta=5, seed=seed).length for seed in range(10)]
    assert np.mean(lengths) == pytest.approx(424.25, abs=0.75)
    assert min(lengths) > 423.74


@pytest.mark.parametrize(("name", "optimum"), [("eil51", 426), ("kroA100", 21_282)])
def test_max_min_comes_near_known_optima(name, optimum):
    found = space.ant_system(
        cities(name).round(), variant="mmas", ants=50, iterations=1500, evaporation=0.02, seed=1
    )
    assert optimum <= found.length <= 1.02 * optimum


@VARIANTS
@pytest.mark.parametrize("scale", [0, 1e-200, 1, 1e200])
def test_coincident_cities_at_any_scale(variant, scale):
    corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)] * 3)
    found = space.ant_system(cdist(corners, corners) * scale, variant=variant, beta=5, iterations=30, seed=1)
    assert sorted(found.tour) == [*range(12)] and found.length == pytest.approx(4 * scale, abs=0)


def test_a_sparse_graph_is_toured_by_its_shortest_paths():
    graph = nx.Graph()
    graph.add_weighted_edges_from([("hub", "a", 1), ("hub", "b", 0), ("hub", "c", 3)])
    found = space.ant_system(graph, seed=1)
    assert (sorted(found.tour), found.length) == (["a", "b", "c", "hub"], 8)
    assert nx.path_weight(graph, found.route, "weight") == 8 and found.route[0] == found.route[-1]


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        (np.ones((3, 2)), r"square matrix, not of shape \(3, 2\)"),
        ([[0, 1], [1]], "square matrix of numbers"),
        ([[0, -1], [1, 0]], r"\[0, 1\] is -1"),
        ([[0, 1], [math.nan, 0]], r"\[1, 0\] is nan"),
        ([[0]], "at least 2 cities"),
        (nx.Graph([("a", "b"), ("c", "d")]), "disconnected: there is no way from 'a' to 'c'"),
        (nx.DiGraph([(0, 1)]), "no way from 1 to 0"),
        (nx.empty_graph(10_001), "the limit is 10,000"),
    ],
)
def test_bad_distances_are_refused(distances, message):
    with pytest.raises(ValueError, match=message):
        space.ant_system(distances)


def test_on_a_board_it_finds_the_same_tour_and_leaves_trails(board):
    points = np.random.default_rng(0).random((12, 2))
    alone = space.ant_system(cdist(points, points), iterations=20, seed=4)
    watched = space.ant_system(cdist(points, points), iterations=20, seed=4, board=board, positions=points)
    assert (watched.tour, board.now) == (alone.tour, 20)
    assert board.measures("best").value.tolist() == alone.history.tolist()
    assert space.graph(board, "tours").values.tolist() == alone.trails[np.triu_indices(12, 1)].tolist()
    assert board.states() == {"tours": smlab.AgentState.COMPLETED}


def test_pheromone_laid_by_hand_steers_the_ants(board):
    points = np.random.default_rng(0).random((6, 2))
    colony = board.add(space.AntSystem(cdist(points, points), ants=1, iterations=1, beta=0))
    board.run(0)
    space.graph(board, "tours").deposit_path([0, 3, 1, 5, 2, 4, 0], 1e9)
    board.run()
    assert colony.solution.tour in ([0, 3, 1, 5, 2, 4], [0, 4, 2, 5, 1, 3])
