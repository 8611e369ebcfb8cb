import io

import networkx as nx
import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy.spatial.distance import cdist, pdist

import smlab
from smlab import space
from smlab.views.space_pictures import save_gif
from smlab.views.space_scene import SpaceScene


class Crawler(space.Swarm):
    x: int = 0
    y: int = 1
    compiled = False

    def step(ant, world):
        world.ink.move(ant, 1, 0)
        world.ink.deposit(ant.x, ant.y)


def brightness(heatmap):
    """Indexed [x, y], as a field is."""
    return np.asarray(Image.open(io.BytesIO(heatmap.image)).convert("L"), int)[::-1].T


@pytest.fixture
def inked(board):
    space.add_field(board, "ink", (8, 4), evaporation=0.3)
    board.add(Crawler, 1)
    board.run(6)
    return board


def test_a_heatmap_shows_levels_and_agents_at_any_time_in_any_order(inked):
    scene, digest = SpaceScene(inked), inked.digest()
    for t in (6, 2, 4, 3):
        [heatmap] = scene.at(t).maps
        row = brightness(heatmap)[:, 1]
        assert (np.diff(row[: t + 1]) > 0).all() and (row[t + 1 :] == row[0]).all()
        assert np.frombuffer(heatmap.dots, "<u2") / 0xFFFF * (8, 4) == pytest.approx([t + 0.5, 1.5], abs=1e-3)
        assert scene.at(t).writable == (t == 6)
    assert inked.digest() == digest


def test_a_trail_is_seen_to_fade(board):
    space.add_field(board, "ink", 2, evaporation=0.5).deposit(0, 0)
    scene = SpaceScene(board)
    fresh = brightness(scene.at().maps[0])[0, 0]
    board.run(4)
    assert brightness(scene.at().maps[0])[0, 0] < fresh / 2


def test_names_shapes_obstacles_and_ordinary_agents(board, spawn):
    assert SpaceScene(board).at().empty
    small = space.add_field(board, "small", 4)
    small.block(3, 0)
    space.add_field(board, "twin", 4)
    space.add_field(board, "large", (1500, 700)).deposit(1499, 0)

    async def dog(self):
        small.move(self, 1, 2)

    spawn(dog, x=0, y=0)
    board.run()
    both, large = SpaceScene(board).at().maps
    assert [key.name for key in both.keys] == ["small", "twin"] and brightness(both).argmax() == 3 * 4
    assert [(each.name, each.x, each.y) for each in both.walkers] == [("dog", 1.5, 2.5)]
    assert brightness(large).shape == (500, 234) and brightness(large).argmax() == 499 * 234
    assert SpaceScene(board, ["twin", "a trail"]).at().names == ["twin"]


def test_edges_are_as_strong_as_their_pheromone(board):
    trails = space.add_graph(board, "bridge", nx.MultiGraph([("nest", "food"), ("nest", "food")]))
    trails.fill([8, 2])
    [web] = SpaceScene(board).at().webs
    assert (web.edges, web.strengths, web.labels) == ([1, 0], [0.25, 1], ["nest", "food"])
    assert web.bends[0] == -web.bends[1] != 0


def test_cities_are_laid_out_from_their_distances(board):
    points = np.random.default_rng(0).random((100, 2))
    space.ant_system(cdist(points, points), iterations=30, board=board)
    [web] = SpaceScene(board).at().webs
    assert np.corrcoef(pdist(np.array(web.points) * (web.aspect, 1)), pdist(points))[0, 1] > 0.9999
    assert 100 <= len(web.edges) <= 3000 and "4,950 edges, the strongest" in web.caption


@pytest.mark.parametrize("graph", [nx.Graph(), nx.empty_graph(1), nx.Graph([(0, 0)]), nx.complete_graph(5)])
def test_odd_graphs_are_drawn(board, graph):
    space.add_graph(board, "odd", graph)
    scene = SpaceScene(board)
    assert np.isfinite(scene.at().webs[0].points).all()
    assert Image.open(io.BytesIO(scene.picture(scene.at()))).width == 760


def test_a_click_is_journalled_and_a_bad_one_explained(inked):
    trails, scene = space.add_graph(inked, "paths", nx.path_graph(3)), SpaceScene(inked)
    scene.adjust(drop={"name": "ink", "x": 2, "y": 3, "amount": 5, "radius": 0})
    scene.adjust(drop={"name": "paths", "edge": 1, "amount": 2})
    scene.adjust(drop={"name": "ink", "x": 2, "y": 3, "amount": -1, "radius": 0})
    assert "Nothing was dropped: amount must be" in scene.at().notice
    twin = smlab.fork(inked)
    assert space.field(twin, "ink").sample(2, 3) == 5
    assert space.graph(twin, "paths").values.tolist() == trails.values.tolist() == [0, 2]
    inked.run(1)
    assert not scene.at().notice


def test_an_untrusted_file_shows_only_what_it_has(inked, tmp_path):
    smlab.save(inked, tmp_path / "ink.smlab")
    loaded = smlab.load(tmp_path / "ink.smlab")
    scene = SpaceScene(loaded)
    assert scene.at().maps == SpaceScene(inked).at().maps and not scene.at().writable
    assert not scene.at(3).maps and "has it at t=0, 6" in scene.at(3).notice
    with pytest.raises(space.NotRecorded):
        save_gif(loaded, tmp_path / "ink.gif")


def test_a_gif_has_a_picture_for_each_time(inked, tmp_path):
    with Image.open(save_gif(inked, tmp_path / "ink.gif", since=1, frames=6, fps=10)) as gif:
        pictures = [np.asarray(each.convert("L"), int)[40:400, 20:740] for each in ImageSequence.Iterator(gif)]
        assert gif.info["duration"] == 100
    brightest = [(picture > picture[:-40].max() - 30)[:-40].nonzero()[1].mean() for picture in pictures]
    assert np.diff(brightest) == pytest.approx([744 / 8] * 5, abs=3)
    with pytest.raises(ValueError, match="no field or graph 'inc'"):
        save_gif(inked, tmp_path / "other.gif", "inc")
    assert not (tmp_path / "other.gif").exists()
