import networkx as nx
import numpy as np
import pytest

import smlab
from smlab import space


class Ant(space.Swarm):
    def step(ant, world):
        world.scent.move(ant, world.gauss(), world.gauss() + world.scent.gradient(ant.x, ant.y)[1])
        world.scent.deposit(ant.x, ant.y, world.params.amount)
        world.count("steps")


class Gardener(smlab.Agent):
    x = y = 0

    @smlab.every(7)
    def tend(self):
        self.soil.move(self, 1, 1)
        self.soil.deposit(self.x, self.y, self.scent.take(self.x, self.y, 0.5))
        self.paths.deposit(self.paths.choose(0, baseline=1))


def garden(board):
    scent = space.add_field(board, "scent", 10, evaporation=0.05, diffusion=0.1, wrap=True)
    soil = space.add_field(board, "soil", 10, diffusion=0.1, wrap=True, period=0.3)
    paths = space.add_graph(board, "paths", nx.star_graph(3), evaporation=0.01)
    board.add(Ant, 30)
    board.add(Gardener, scent=scent, soil=soil, paths=paths)


def state(board):
    arrays = [space.field(board, name).values for name in ("scent", "soil")]
    arrays += [space.graph(board, "paths").values, space.swarm(board, "ant")["x"]]
    return [array.tolist() for array in arrays], space.swarm(board, "ant").totals


@pytest.fixture(scope="module")
def run():
    """A run with all kinds of interference, and its state at some times."""
    board, states = smlab.Board(seed=1, params={"amount": 1.0}), {}
    garden(board)
    changes = {
        20.5: lambda: space.field(board, "scent").deposit(3, 3, 9, radius=2),
        100: lambda: board.set_params(amount=0.25),
        149: lambda: space.field(board, "scent").block(5, 5, radius=1),
        151: lambda: board.add(Ant, 5, name="scout", compiled=False),
        200: lambda: board.crash("ant", restart_after=20),
        300: lambda: board.remove("scout"),
        450: lambda: space.field(board, "soil").fill(np.eye(10)),
    }
    for t in sorted([*changes, 0, 1, 150, 210, 299.9, 470, 512]):
        board.run(until=t)
        changes.get(t, lambda: None)()
        board.run(0)
        states[t] = state(board)
    return board, states


def test_at_gives_each_state_exactly(run):
    board, states = run
    digest = board.digest()
    for t, then in states.items():
        assert state(smlab.at(board, t)) == then, t
    assert board.digest() == digest and state(board) == states[512]
    assert len(space.swarm(smlab.at(smlab.at(board, 400), 299), "scout")) == 5
    with pytest.raises(KeyError, match="no swarm named 'scout'"):
        space.swarm(smlab.at(board, 300), "scout")


def test_the_past_is_read_only(run):
    with pytest.raises(Exception, match=r"read-only|past"):
        space.field(smlab.at(run[0], 5), "soil").deposit(0, 0)


def test_a_fork_repeats_its_parent_and_leaves_it_alone(run):
    board, states = run
    twin = smlab.fork(board, at=149)
    twin.run(until=512)
    assert twin.digest() == board.digest() and state(twin) == states[512]
    assert twin.agents["gardener"].soil.board is twin
    changed = smlab.fork(board, at=120, params={"amount": 5.0})
    changed.run(until=150)
    assert smlab.diff(board, changed).first_divergence == 121
    assert state(smlab.at(changed, 100)) == states[100] and state(board) == states[512]


def test_a_trusted_file_continues(run, tmp_path):
    board, states = run
    smlab.save(board, tmp_path / "run.smlab")
    loaded = smlab.load(tmp_path / "run.smlab", trust=True)
    assert state(loaded) == states[512] and state(smlab.at(loaded, 210)) == states[210]


def test_an_untrusted_file_says_which_times_it_has(run, tmp_path):
    board, states = run
    smlab.save(board, tmp_path / "run.smlab")
    loaded = smlab.load(tmp_path / "run.smlab")
    assert state(loaded) == states[512]
    for t in (0, 150):
        assert state(smlab.at(loaded, t)) == states[t]
    assert space.field(smlab.at(loaded, 210), "soil").values.tolist() == states[210][0][1]
    with pytest.raises(space.NotRecorded, match=r"'scent' at t=210 .* at t=0, 150, 151, 220, 300, 450, 512"):
        space.field(smlab.at(loaded, 210), "scent")


def test_a_sweep():
    def total(board):
        return space.field(board, "scent").total

    board = smlab.Board(seed=1, params={"amount": 1.0})
    garden(board)
    board.run(5)
    for model in (garden, board):
        runs = smlab.sweep(model, {"amount": [1.0, 2.0]}, seeds=[1], until=5, metrics={"total": total}, n_jobs=1)
        assert runs.frame.total.tolist() == pytest.approx([total(board), 2 * total(board)])


def test_history_stays_within_the_memory_budget():
    board = smlab.Board(seed=1, params={"amount": 1.0}, memory_budget=100_000)
    scent = space.add_field(board, "scent", 64, evaporation=0.05, wrap=True)
    board.add(Ant, 10)
    board.run(777)
    then = scent.values
    board.run(until=20_000)
    assert board.runtime.log.spilled and len(board.events("keyframe")) == 23
    assert (space.field(smlab.at(board, 777), "scent").values == then).all()


def test_going_back_neither_prints_nor_touches_the_notebook(board, capsys):
    seen = []

    class Noisy(space.Swarm):
        def step(ant, world):
            ant.x += 1
            seen.append(world.now)
            print("step")

    board.add(Noisy, 1, compiled=False)
    board.run(3)
    assert space.swarm(smlab.at(board, 2), "noisy")["x"] == 2
    assert (seen, capsys.readouterr().out.count("step")) == ([1, 2, 3], 3)


def test_the_past_after_a_failed_step():
    board = smlab.Board(seed=1, params={"amount": 1.0})
    scent = space.add_field(board, "scent", 10, wrap=True)
    board.add(Ant, 4)
    board.run(2)
    board.set_params(amount=-1.0)
    with pytest.raises(ValueError, match="amount"):
        board.run(5)
    board.run(5)
    assert (space.swarm(smlab.at(board, 4), "ant")["x"] == space.swarm(board, "ant")["x"]).all()
    assert space.field(smlab.at(board, 4), "scent").total == scent.total == 8


def test_many_writes_earn_a_keyframe(board, spawn):
    soil = space.add_field(board, "soil", 4)

    async def worm(self):
        while True:
            await self.sleep(1 / 64)
            soil.deposit(1, 1)

    spawn(worm)
    board.run(100)
    assert board.events("keyframe").time.tolist() == [5000 / 64]
    assert space.field(smlab.at(board, 90), "soil").total == 90 * 64


def test_a_fork_compiles_nothing_again(run):
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as compiles:
        smlab.fork(run[0], at=5)
    assert not compiles.buffer
