import pytest
from PIL import Image

WALKERS = """
    %%swarm walker -n 3 x=1 OPTIONS
    import math
    pace: float = 1.5
    MARKS: tuple = (1, 2, 3)

    def mark(walker):
        return math.pow(MARKS[walker.index], 2)

    def start(walker, world):
        walker.y = walker.index

    def step(walker, world):
        world.sand.move(walker, walker.pace, 0)
        world.sand.deposit(walker.x, walker.y, mark(walker))
"""


@pytest.fixture
def beach(notebook):
    notebook.run("%board --seed 1")
    notebook.run("sand = smlab.space.add_field(board, 'sand', (8, 3))")
    return notebook


@pytest.mark.parametrize("options", ["", "compiled=False"])
def test_a_cell_becomes_a_swarm(beach, options):
    assert beach.run(WALKERS.replace("OPTIONS", options)) == "Added walker: 3 agents"
    beach.run("%advance 2")
    assert beach["sand"].values[[2, 4]].tolist() == [[1, 4, 9]] * 2
    assert not {"step", "start", "pace"} & beach.shell.user_ns.keys()
    assert beach.run("smlab.fork(board).digest() == board.digest()") == "True"


def test_running_it_again_replaces_the_swarm(beach):
    beach.run(WALKERS.replace("OPTIONS", "compiled=False"), "cell")
    assert beach.run(WALKERS.replace("OPTIONS", "compiled=False period=2"), "cell") == "Replaced walker: 3 agents"
    beach.run("%advance 2")
    assert beach["sand"].total == 14


def test_a_whole_class(beach):
    beach.run("""
        %%swarm drop -n 4 compiled=False
        class Drop(smlab.space.Swarm):
            def step(drop, world):
                world.sand.deposit(0, 0)
    """)
    beach.run("%advance 1")
    assert beach["sand"].total == 4


def test_a_compile_error_is_short_and_shows_the_line(beach):
    shown = beach.fail("""
        %%swarm ant -n 5
        energy: float = 1
        def step(ant, world):
            ant.energy -= 1
            ant.x += ant.enrgy
    """)
    assert "line 5" in shown and "ant.x += ant.enrgy" in shown and "did you mean 'energy'" in shown
    assert len(shown.splitlines()) < 8 and "numba" not in shown.lower()


def test_an_error_in_a_step_shows_the_line(beach):
    beach.run("%%swarm ant -n 5\ndef step(ant, world):\n    world.sand.deposit(ant.index * 3, 0)")
    shown = beach.fail("%advance 5")
    assert "world.sand.deposit(ant.index * 3, 0)" in shown and "(9, 0) is outside field 'sand'" in shown
    assert "in agent 3 of the swarm" in shown


def test_usage_errors(beach):
    assert "needs a size" in beach.fail("%%swarm ant\ndef step(ant, world): pass")
    assert "needs `def step" in beach.fail("%%swarm ant -n 2\nage: int = 0")
    assert "two arguments" in beach.fail("%%swarm ant -n 2\ndef step(ant): pass")


def test_trails_writes_a_gif(beach, tmp_path):
    beach.run(WALKERS.replace("OPTIONS", "compiled=False"))
    beach.run("%advance 4")
    beach.run(f"%trails --gif {str(tmp_path / 'walk.gif')!r}")
    with Image.open(tmp_path / "walk.gif") as gif:
        assert gif.n_frames >= 5
