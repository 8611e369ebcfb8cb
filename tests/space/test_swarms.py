import math
import os
import random
import subprocess
import sys
import traceback
import types

import numpy as np
import pytest

import smlab
from smlab import space

STEPS = [(1, 0), (0, 1), (-1, 0), (0, -1)]
BOTH = pytest.mark.parametrize("compiled", [True, False])


def pull(trail, ant, heading):
    dx, dy = STEPS[heading % 4]
    return 0.1 + trail.sense(ant, dx, dy)


class Everything(space.Swarm):
    """Uses all that a rule can."""

    heading: int = 0
    full: bool = False
    load: float = 0

    def start(ant, world):
        ant.x, ant.y, ant.heading = world.uniform(0, world.food.width), 0.5, world.randrange(4)

    def step(ant, world):
        trail = world.to_food if ant.full else world.food
        ant.heading = (ant.heading + (-1, 0, 1)[world.choose((pull(trail, ant, ant.heading - 1), 1, 0.5))]) % 4
        dx, dy = STEPS[ant.heading]
        if not world.food.move(ant, dx * world.params.pace, dy + world.gauss(0, world.params["noise"])):
            world.report("bump", ant.heading)
        ant.load += world.food.take(ant.x, ant.y, 0.25) + math.sin(world.now) * trail.gradient(ant.x, ant.y)[0]
        ant.full = ant.load > 2 and trail.uphill(ant.x, ant.y)[0] >= 0 and trail.is_open(ant.x + 1, ant.y)
        world.to_food.deposit(ant.x, ant.y, trail.sample(ant.x, ant.y) / (world.size + ant.index) + 0.1)
        world.count("full", ant.full)


def colony(compiled=True, seed=1, n=40):
    board = smlab.Board(seed=seed, params={"pace": 1.5, "noise": 0.2, "title": "ants"})
    space.add_field(board, "food", (12, 9), values=1).block(6, 5, radius=2)
    space.add_field(board, "to-food", (12, 9), evaporation=0.1, diffusion=0.2, wrap=True)
    return board, board.add(Everything, n, name="ant", compiled=compiled)


def swarm_of(step, **declared):
    return type("Ant", (space.Swarm,), {"step": step, "__annotations__": declared})


def test_compiled_and_uncompiled_agree_to_the_bit():
    (fast, ants), (slow, twins) = colony(True), colony(False)
    fast.run(60), slow.run(60)
    assert ants.frame().equals(twins.frame()) and ants.totals["full"] > 0 and len(fast.events("report"))
    assert (space.field(fast, "to-food").values == space.field(slow, "to-food").values).all()
    assert fast.digest() == slow.digest()


def test_the_digest_follows_the_seed_however_the_run_is_cut():
    (whole, _), (cut, ants), (other, _) = colony(), colony(), colony(seed=2)
    whole.run(520), other.run(520)
    while cut.now < 520:
        cut.step(), ants["x"], space.field(cut, "to-food").total
    assert whole.digest() == cut.digest() != other.digest()


def test_the_digest_is_the_same_in_another_process():
    board, _ = colony()
    board.run(10)
    code = f"import runpy; b, _ = runpy.run_path({__file__!r})['colony'](False); b.run(10); print(b.digest())"
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=env).strip() == board.digest()


def test_the_digest_covers_deposits_that_nobody_senses():
    def digest(amount):
        board = smlab.Board(seed=1)
        space.add_field(board, "f", 2)
        board.add(swarm_of(lambda ant, world: world.f.deposit(0, 0, amount)), 1, compiled=False)
        board.run(1)
        return board.digest()

    assert digest(1) == digest(1) != digest(2)


def test_counts_become_measures_and_reports_wake_agents():
    board, ants = colony()

    class Medic(smlab.Agent):
        @smlab.when("ant", "bump", value=0.5)
        def help(self):
            self.measure("called", 1)

    board.add(Medic)
    board.run(30)
    full, reports = board.measures("full"), board.events("report")
    assert full.time.tolist() == [*range(1, 31)] and full.value.iloc[-1] == ants["full"].sum()
    assert full.value.sum() == ants.totals["full"]
    assert board.measures("called").time.tolist() == reports.time.tolist()
    last = reports.payload.iloc[-1]
    assert reports.time.iloc[-1] == 30 and (last["values"] == ants["heading"][last["agents"]]).all()
    assert (last["x"] == ants["x"][last["agents"]]).all()


def test_random_numbers_have_their_distributions(board):
    def step(ant, world):
        ant.x, ant.y, ant.normal = ant.y, world.random(), world.gauss(3, 2)
        ant.pick, ant.die = world.choose((1, 0, 3.0)), world.randrange(6)

    ants = board.add(swarm_of(step, normal=float, pick=int, die=int), 200_000)
    board.run(2)
    assert np.histogram(ants["y"], 10, (0, 1))[0] / 20_000 == pytest.approx(1, abs=0.03)
    assert abs(np.corrcoef([ants["x"], ants["y"], np.roll(ants["y"], 1), ants["normal"]]) - np.eye(4)).max() < 0.01
    assert (ants["normal"].mean(), ants["normal"].std()) == pytest.approx((3, 2), abs=0.02)
    assert np.bincount(ants["pick"]) / 200_000 == pytest.approx([0.25, 0, 0.75], rel=0.02)
    assert np.bincount(ants["die"]) / 200_000 == pytest.approx([1 / 6] * 6, rel=0.03)


@BOTH
def test_params_change_a_running_swarm_but_notebook_names_do_not(compiled):
    board, table = smlab.Board(seed=1, params={"pace": 1, "idle": 0}), np.array([10.0])

    def step(ant, world):
        ant.x += world.params.pace * table[0]

    ants = board.add(swarm_of(step), 2, compiled=compiled, period=0.1, x=[0, 100])
    board.run(0.2)
    table[0] = 0
    board.set_params(pace=0.5)
    board.run(until=0.3)
    assert ants["x"].tolist() == [25, 125] and board.params.read == {"pace"}


def test_crash_restart_replace_and_remove():
    board, ants = colony()
    board.crash("ant", at=2.5, restart_after=2)
    board.run(4)
    assert ants.steps == 2
    board.run(until=5.5)
    assert ants.steps == 1
    board.add(Everything, 3, name="ant")
    assert len(ants) == 3
    space.add_field(board, "food", (12, 9), values=2)
    board.run(1)
    assert space.field(board, "food").total == 12 * 9 * 2 - 3 * 0.25
    board.remove("ant")
    with pytest.raises(KeyError, match="no swarm named 'ant'"):
        len(ants)


def risky(ant, world):
    world.f.deposit(0, 0, 1)
    if ant.index == 2 and world.now == 3:
        world.f.deposit(world.params.x, 0, world.params.amount / world.params.divisor)
        ant.x = STEPS[world.params.index][0] + world.choose((world.params.weight, 0))


@BOTH
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": 4.0}, IndexError, r"\(4, 0\) is outside field 'f'"),
        ({"x": -1e300}, IndexError, "outside field 'f'"),
        ({"x": math.nan}, IndexError, r"\(nan, 0\) is outside"),
        ({"amount": math.nan}, ValueError, "amount for field 'f' .* not nan"),
        ({"amount": -1.0}, ValueError, "amount for field 'f' .* not -1"),
        ({"divisor": 0}, ZeroDivisionError, "division by zero"),
        ({"index": 4}, IndexError, "out of range"),
        ({"weight": 0}, ValueError, "weights must be"),
    ],
)
def test_an_error_in_a_step_shows_the_line_and_the_agent(compiled, change, error, message):
    board = smlab.Board(seed=1, params={"x": 1.0, "amount": 0.0, "divisor": 1, "index": 0, "weight": 1, **change})
    field = space.add_field(board, "f", 4)
    board.add(swarm_of(risky), 5, compiled=compiled)
    with pytest.raises(error, match=message) as caught:
        board.run(10)
    assert "risky" in [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert "in agent 2 of the swarm" in caught.value.__notes__
    assert (board.now, field.total) == (3, 13)


class Opaque:
    pass


OPAQUE, HANDLE = Opaque(), space.Field(None, "f")


def imports(ant, world):
    import os  # noqa: F401


def sets_the_time(ant, world):
    world.now = 3.0


def bad_helper(ant):
    return ant.enrgy


@pytest.mark.parametrize(
    ("step", "text", "message"),
    [
        (lambda ant, world: bad_helper(ant), "ant.enrgy", "no attribute named 'enrgy'; did you mean 'energy'"),
        (imports, "import os", "cannot import"),
        (sets_the_time, "world.now", "but not 'now'"),
        (lambda ant, world: world.fod.sample(0, 0), "world.fod", "world has no 'fod'; if it is a field"),
        (lambda ant, world: world.f.smple(0, 0), "smple", "did you mean 'sample'"),
        (lambda ant, world: world.params.nope, "nope", "no param 'nope'"),
        (lambda ant, world: world.params["nope"], "nope", "no param 'nope'"),
        (lambda ant, world: world.f.sample(0), "sample(0)", "cannot compile this line"),
        (lambda ant, world: nowhere, "nowhere", "name 'nowhere' is not defined"),  # noqa: F821
        (lambda ant, world: OPAQUE.size, "OPAQUE", "but not 'OPAQUE'"),
        (lambda ant, world: ant.x + "a", "ant.x +", "cannot compile this line"),
        (lambda ant, world: world.count("a" if ant.x else "b"), "count", "write the name"),
        (lambda ant, world: random.random(), "random()", "seed would not repeat"),
        (lambda ant, world: np.random.rand(), "rand()", "seed would not repeat"),
        (lambda ant, world: HANDLE.sample(0, 0), "HANDLE", r"write world\.f"),
    ],
)
def test_a_rule_that_cannot_compile_gets_a_short_error_on_its_line(board, step, text, message):
    space.add_field(board, "f", 4)
    with pytest.raises(space.RuleError, match=message) as caught:
        board.add(swarm_of(step, energy=int), 3)
    assert caught.value.filename == __file__ and text in caught.value.text and len(caught.value.msg) < 250
    assert not board.agents


def drops_a_fraction(ant, world):
    ant.energy *= 0.9


def sets_the_unknown(ant, world):
    ant.energi = 1


def sets_its_index(ant, world):
    ant.index = 1


@BOTH
@pytest.mark.parametrize(
    ("step", "message"),
    [
        (drops_a_fraction, "energy is an int, but is given a float"),
        (sets_the_unknown, "did you mean 'energy'"),
        (sets_its_index, "index cannot be changed"),
        (lambda ant, world: world.f.move(ant, 0.5, 0), "is an int, but is given a float|cannot move by"),
    ],
)
def test_an_assignment_never_loses_anything_quietly(board, compiled, step, message):
    space.add_field(board, "f", 4)
    with pytest.raises((space.RuleError, TypeError, AttributeError), match=message):
        board.add(swarm_of(step, energy=int, x=int), 3, compiled=compiled)
        board.run(1)


def test_a_failed_replacement_leaves_the_swarm_running():
    board, ants = colony()
    with pytest.raises(space.RuleError):
        board.add(swarm_of(sets_the_unknown), 3, name="ant")
    board.run(2)
    assert (len(ants), ants.steps) == (40, 2)


@pytest.mark.parametrize(
    ("declared", "n", "options", "message"),
    [
        ({}, None, {}, "needs a size"),
        ({}, 10**9, {}, "swarm is too large"),
        ({"name": str}, 1, {}, "name is declared as str"),
        ({"age": int}, 1, {"age": 0.5}, "age is declared as int, so it cannot be 0.5"),
        ({"age": int}, 1, {"aeg": 1}, "did you mean 'age'"),
        ({}, 3, {"x": [1, 2]}, "x must be a number, or 3 of them"),
    ],
)
def test_bad_swarms_are_refused(board, declared, n, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        board.add(swarm_of(lambda ant, world: None, **declared), n, **options)


def test_the_same_code_is_compiled_again_for_other_values():
    settings, scale = types.ModuleType("settings"), 1

    def step(ant, world):
        ant.x = settings.RATE * scale

    for settings.RATE, scale in [(1, 1), (2, 1), (2, 3)]:
        board = smlab.Board(seed=1)
        ants = board.add(swarm_of(step), 1)
        board.run(1)
        assert ants["x"] == settings.RATE * scale


def test_an_error_in_start_adds_nothing(board):
    class Lost(space.Swarm):
        def start(ant, world):
            world.f.deposit(ant.index, 0)

        def step(ant, world):
            pass

    space.add_field(board, "f", 2)
    with pytest.raises(IndexError, match=r"\(2, 0\) is outside"):
        board.add(Lost, 3)
    board.run()
    assert not board.agents
