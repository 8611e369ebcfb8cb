import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smlab
from smlab import space


def spread_by_hand(levels, walls, evaporation, diffusion, wrap):
    """Each open cell hands a share to each open neighbour."""
    after, (width, height) = levels.copy(), levels.shape
    for (x, y), level in np.ndenumerate(levels):
        for u, v in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if (wrap or (0 <= u < width and 0 <= v < height)) and not walls[u % width, v % height]:
                after[x, y] -= level * diffusion / 4
                after[u % width, v % height] += level * diffusion / 4
    return after * (1 - evaporation)


@given(st.integers(1, 5), st.integers(1, 40), st.floats(0, 1), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_spreading_matches_a_reference(width, height, evaporation, diffusion, wrap, seed):
    rng, board = np.random.default_rng(seed), smlab.Board(seed=1)
    walls = rng.random((width, height)) < 0.2
    levels = rng.random((width, height)) * ~walls
    settings = {"evaporation": evaporation, "diffusion": diffusion, "wrap": wrap}
    field = space.add_field(board, "f", (width, height), values=levels, obstacles=walls, **settings)
    board.run(3)
    for _ in range(3):
        levels = spread_by_hand(levels, walls, **settings)
    np.testing.assert_allclose(field.values, levels, atol=1e-14)


@pytest.mark.parametrize("wrap", [False, True])
def test_diffusion_conserves_mass(board, wrap):
    field = space.add_field(board, "f", (31, 17), diffusion=0.9, wrap=wrap)
    field.block(10, 8, radius=4)
    field.deposit(0, 0, 1000)
    board.run(5000)
    assert field.total == pytest.approx(1000, rel=1e-11)
    assert field.values[~field.obstacles] == pytest.approx(1000 / (~field.obstacles).sum(), rel=1e-3)
    assert not field.values[field.obstacles].any()


def test_evaporation_matches_its_formula(board):
    fast = space.add_field(board, "fast", 2, evaporation=0.1, values=5, period=0.1)
    halving = space.add_field(board, "halving", 2, half_life=3, values=8)
    board.run(0.3)
    assert fast.sample(0, 0) == pytest.approx(5 * 0.9**3, rel=1e-14)
    board.run(until=6.9)
    assert halving.sample(1, 1) == pytest.approx(2, rel=1e-14)
    board.run(1e12)
    assert fast.total == halving.total == 0


def test_a_field_added_late_starts_from_then(board):
    board.run(10)
    field = space.add_field(board, "f", 1, evaporation=0.5, values=8)
    board.run(2)
    assert field.total == 2


def test_looking_changes_nothing():
    def run(look):
        board = smlab.Board(seed=1)
        field = space.add_field(board, "f", 9, evaporation=0.01, diffusion=0.3)
        for _ in range(60):
            field.deposit(4, 4)
            for _ in range(10):
                board.run(1)
                _ = look and (field.values, field.sample(1, 1), field.gradient(2, 2))
        return board.digest(), field.values.tobytes()

    assert run(True) == run(False)


def test_an_agent_follows_the_gradient(board, spawn):
    smell = space.add_field(board, "smell", 20, diffusion=0.8)
    smell.deposit(15, 4, 100)
    board.run(30)

    async def dog(self):
        while (step := self.smell.uphill(self.x, self.y)) != (0, 0):
            self.smell.move(self, *step)
        self.eaten = self.smell.take(self.x, self.y, math.inf)

    peak = smell.sample(15, 4)
    assert np.sign(smell.gradient(5, 10)).tolist() == [1, -1]
    walker = spawn(dog, x=2, y=17, smell=smell)
    board.run()
    assert (walker.x, walker.y, walker.eaten, smell.sample(15, 4)) == (15, 4, peak, 0)
    assert board.events("take").agent.tolist() == ["dog"]
    assert board.events("move").payload.iloc[-1] == {"agent": "dog", "x": 15, "y": 4}
    assert board.events("move").cause.isin(board.events("sample").id).all()


def test_edges_and_obstacles(board):
    closed, ring = (
        space.add_field(board, "closed", (4, 3), values=1),
        space.add_field(board, "ring", (4, 3), wrap=True),
    )
    closed.block(1, 0)
    ant = SimpleNamespace(x=0, y=0)
    assert (closed.move(ant, -1, 0), closed.move(ant, 1, 0), closed.sense(ant, -1, 0)) == (False, False, 0)
    closed.deposit(1, 0, 5)
    assert closed.total == 11
    closed.unblock(1, 0)
    assert closed.is_open(1, 0) and not closed.is_open(-0.5, 0)
    assert ring.move(ant, -1, -1e-20) and (ant.x, ant.y) == (3, 0)
    ring.deposit(-0.5, 3.5, radius=1)
    assert np.argwhere(ring.values).tolist() == [[0, 0], [2, 0], [3, 0], [3, 1], [3, 2]]


@pytest.mark.parametrize("place", [(-1, 0), (-0.5, 0), (0, 3), (4, 0), (10**30, 0), (math.nan, 0), (0, math.inf)])
def test_a_place_outside_raises(board, place):
    field = space.add_field(board, "f", (4, 3))
    for call in (field.sample, field.deposit, field.take, field.gradient, field.block):
        with pytest.raises(IndexError, match="outside field 'f', which is 4 by 3"):
            call(*place)
    assert field.total == 0 and len(board.events()) == 1


@pytest.mark.parametrize("amount", [-1, math.nan, math.inf])
def test_bad_amounts_are_refused(board, amount):
    field = space.add_field(board, "f", 2)
    with pytest.raises(ValueError, match="amount must be"):
        field.deposit(0, 0, amount)
    with pytest.raises(ValueError, match=r"values must be .* at \(1, 0\)"):
        field.fill([[0, 0], [amount, 0]])
    assert field.total == 0


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((10**6, 10**6), {}, "field 'f' is too large"),
        ((0, 3), {}, "width must be 1 or more"),
        ((1, 2, 3), {}, "shape must be"),
        (3, {"diffusion": 1.5}, "diffusion must be between 0 and 1"),
        ((3, 2), {"values": np.ones((2, 3))}, r"shape \(3, 2\), not \(2, 3\)"),
        (3, {"obstacles": [1, 0, 1]}, "obstacles must be an array of shape"),
    ],
)
def test_bad_fields_are_refused(board, shape, options, message):
    with pytest.raises(ValueError, match=message):
        space.add_field(board, "f", shape, **options)


def test_lookup_and_replacement(board):
    first = space.add_field(board, "food", 2, values=1)
    space.add_field(board, "food", 3)
    assert first.shape == space.field(board, "food").shape == (3, 3)
    with pytest.raises(KeyError, match="did you mean 'food'"):
        space.field(board, "fod")
    with pytest.raises(ValueError, match="read-only"):
        first.values[0, 0] = 1


def test_a_scent_watches_a_region(board):
    smoke = space.add_field(board, "smoke", 15, diffusion=0.8, evaporation=0.05)
    smoke.watch("door", 12, 7, radius=1, aggregation="sum", scale=2)

    class Alarm(smlab.Agent):
        @smlab.when("smoke", "door", value=0.5, trigger_mode="edge_rising")
        def ring(self):
            self.measure("ring", 1)

        @smlab.when("smoke", "door", value=0.5, trigger_mode="edge_falling")
        def rest(self):
            self.measure("rest", 1)

    board.add(Alarm)
    smoke.deposit(7, 7, 500)
    levels, at_door = smoke.values, []
    for _ in range(200):
        levels = spread_by_hand(levels, smoke.obstacles, 0.05, 0.8, False)
        at_door.append(levels[11:14, 7].sum() + levels[12, 6] + levels[12, 8])
    above = np.flatnonzero(np.array(at_door) >= 1) + 1
    board.run()
    assert board.measures().time.tolist() == [above[0], above[-1] + 1]


def test_numba_loads_on_first_use():
    code = (
        "import sys, smlab.space as s, smlab; s.add_field(smlab.Board(), 'f', 3).deposit(1, 1); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "networkx", "pandas"} & set(loaded)
