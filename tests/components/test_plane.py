import math
import random
from functools import partial

import numpy as np
import pytest

from smlab.components import AgentCoordinator, Plane, RangePerception, SingleIntegrator, Unicycle


def driven(plane, state, control, steps, **options):
    agent = plane.spawn(state, **options)
    agent.model.control_input = np.array(control, float)
    AgentCoordinator(plane).run(0, steps=steps)
    return agent.self_state


@pytest.mark.parametrize("steps", [1, 7, 100])
def test_a_unicycle_follows_its_circle_at_any_time_step(steps):
    state = driven(Plane(math.pi / 2 / steps), (0, 0), (2, 1), steps, model=Unicycle)
    assert state == pytest.approx([2, 2, math.pi / 2])


def test_limits_and_walls_hold():
    slow, stiff = partial(SingleIntegrator, max_speed=1), partial(Unicycle, max_speed=1, max_turn_rate=0)
    assert driven(Plane(1), (0, 0), (30, 40), 5, model=slow) == pytest.approx([3, 4])
    assert driven(Plane(1), (0, 0, math.pi / 2), (-9, 9), 2, model=stiff) == pytest.approx([0, -2, math.pi / 2])
    assert driven(Plane(1, size=(4, 3)), (1, 1), (1, -1), 10).tolist() == [4, 0]


@pytest.mark.parametrize("seed", range(5))
def test_range_perception_matches_brute_force(seed):
    rng, plane = random.Random(seed), Plane(1)
    agents = [
        plane.spawn(
            (rng.randint(-9, 9) / 2, rng.randint(-9, 9) / 2), sight=rng.choice([0.3, 0.5, 1, 2, 2.5, math.inf])
        )
        for _ in range(60)
    ]
    for _ in range(3):
        for agent in agents:
            agent.model.control_input = np.array([rng.randint(-2, 2) / 2, rng.randint(-2, 2) / 2])
        plane.step()
        plane.observe_agents()
        plane.place(0, (rng.random(), 0))
        truth = plane.agent_states
        for agent in agents:
            agent.step()
            radius, here = agent.perception_system.radius, truth[agent.id]
            near = {ID: s.tolist() for ID, s in truth.items() if agent.id != ID and math.dist(s, here) <= radius}
            assert {ID: vector.state.tolist() for ID, vector in agent.neighbours.items()} == near


def test_those_out_of_sight_are_remembered_where_they_were():
    plane = Plane()
    watcher, _ = plane.spawn((0, 0), partial(RangePerception, radius=2)), plane.spawn((1, 0))
    watcher.step()
    plane.place(1, (5, 0))
    watcher.step()
    assert watcher.neighbours == {} and watcher.awareness_database[1].state.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda plane: plane.spawn((1, 2, 3)), ValueError, r"SingleIntegrator is \(x, y\)"),
        (lambda plane: plane.spawn((1, math.nan)), ValueError, "y must be"),
        (lambda plane: plane.spawn((1, 20)), ValueError, "outside a plane"),
        (lambda plane: plane.spawn((1, 1), sight=-1), ValueError, "sight"),
        (lambda plane: plane.spawn((1, 1), model=Unicycle(0)), TypeError, "model must be a class"),
        (lambda plane: plane.spawn((1, 1), "steer"), TypeError, "components or their classes"),
        (lambda plane: plane.place(4, (1, 1)), KeyError, "no agent has the id 4"),
        (lambda plane: Plane(0), ValueError, "time_step"),
        (lambda plane: Plane(size=10), TypeError, r"\(width, height\)"),
    ],
)
def test_mistakes_name_their_cause_and_add_nobody(mistake, error, words):
    plane = Plane(size=(10, 10))
    with pytest.raises(error, match=words):
        mistake(plane)
    assert plane.entities == () and plane.spawn((0, 0)).id == 0


def test_a_control_that_is_not_finite_names_its_agent():
    with pytest.raises(ValueError, match=r"agent 0 is \[nan, 0.0\]"):
        driven(Plane(), (0, 0), (math.nan, 0), 1)
