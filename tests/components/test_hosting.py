import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import smlab
from smlab import components as sc
from smlab.components import Plane, TimeIntervalAsyncLoopLock, TimeSeries
from smlab.core.restoring import Restorer


class East(sc.Controller):
    def _compute(self):
        self.agent.self_knowledge["steps"] = self.agent.self_knowledge.get("steps", 0) + 1
        return np.ones(self.agent.model.control_input_shape), TimeSeries()


class Wander(sc.Controller):
    loop_interval = 0.3

    def _compute(self):
        return self.np_rng.normal(size=2), TimeSeries()


def crowd():
    plane = Plane(0.1)
    for x in range(6):
        plane.spawn((x, 0), Wander, sc.Gossip, sight=2).component(sc.Gossip).share(f"home {x}", x)
    return plane


def marching(n=2, **options):
    plane, board = Plane(1), smlab.Board(seed=1, **options)
    for _ in range(n):
        plane.spawn((0, 0), East)
    return board, board.add(plane, name="robot")


def test_each_agent_is_a_board_agent_named_by_its_id(rail):
    for ID in (3, 7):
        rail.cart(ID, sc.DefaultPerceptionSystem, East)
    board = smlab.Board(seed=1)
    world = board.add(sc.AgentCoordinator(rail), name="cart")
    assert board.groups == {"cart": ["cart-3", "cart-7"]}
    board.run(1)
    assert world.environment.agent_states == {3: 13, 7: 17}
    assert board.agents["cart-3"].agent.neighbours[7].state == 17
    edges = smlab.flow_graph(board).edges(data="count")
    assert list(edges) == [("cart-world", "cart-3", 11), ("cart-world", "cart-7", 11)]
    board.remove("cart-world")
    assert world.environment.calls == ["initialise", *["step"] * 11, "stop"]
    assert rail.calls == [] and rail.agent_states == {3: 3, 7: 7}


def test_the_log_shows_steps_looks_and_controls_with_their_causes():
    board, _ = marching()
    board.run(2)
    events = board.events().set_index("id")
    step, look, control = events[(events.agent == "robot-1") & (events.time == 2)].itertuples()
    assert (step.kind, look.kind, control.kind, control.topic) == ("step", "perceive", "control", "East")
    assert (look.payload, control.payload) == ({"state": [2, 2], "count": 2, "saw": [0, 1]}, {"input": [1, 1]})
    assert control.cause == look.Index and events.agent[look.cause] == "robot-world"
    assert sc.paths(board, "robot-1")[["time", "x", "y"]].values.tolist() == [[0, 0, 0], [1, 1, 1], [2, 2, 2]]


def test_loops_keep_their_rates_and_see_the_world_after_it_moves():
    plane, board = Plane(0.1), smlab.Board(seed=1)
    plane.spawn((0, 0), East, sc.RangePerception(0, plane, TimeIntervalAsyncLoopLock(0.5), radius=1))
    board.add(plane, period=0.2)
    board.run(10)
    path = sc.paths(board)
    assert path.time.tolist() == [n / 2 for n in range(21)] and path.x.tolist() == pytest.approx(path.time.tolist())
    assert board.events("control").time.tolist() == [n / 5 for n in range(51)]


def troubled(seed=1):
    board = smlab.Board(seed=seed)
    board.add(crowd())
    board.network(delay=(0, 0.3), loss=0.2)
    board.crash("agent-2", at=1, restart_after=0.55)
    return board


def test_a_run_repeats_however_it_is_cut_and_wherever_it_runs():
    whole, cut, other = troubled(), troubled(), troubled(2)
    whole.run(3), other.run(3)
    for _ in range(500):
        cut.step()
    cut.run(until=3)
    code = f"import runpy; b = runpy.run_path({__file__!r})['troubled'](); b.run(3); print(b.digest())"
    elsewhere = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": "7"})
    assert whole.digest() == cut.digest() == elsewhere.decode().strip() != other.digest()


def test_the_journals_pickle_replays_to_the_same_digest():
    plane, board, replay = crowd(), smlab.Board(seed=1), smlab.Board(seed=1)
    sc.AgentCoordinator(plane).async_run(steps=3, clock="simulated")  # used locks, sightings and mail
    board.add(plane, name="robot")
    board.run(3)
    [entry] = board.runtime.journal
    args, kwargs = Restorer(lambda _: replay).load(board.runtime.codec.thaw(entry.data))
    replay.add(*args, **kwargs)
    replay.run(3)
    assert replay.digest() == board.digest() and len(board.events("message")) > 100


@pytest.mark.parametrize(("pause", "x", "steps"), [(None, 2, 3), (3, 6, 4), (0, 9, 7)])
def test_a_crash_halts_the_body_and_a_restart_wipes_only_the_mind(pause, x, steps):
    board, world = marching()
    board.crash("robot-0", at=2.5, restart_after=pause)
    board.run(9)
    assert world.environment.get_agent_state(0)[0] == x and world.environment.get_agent_state(1)[0] == 9
    assert world.agents[0].self_knowledge["steps"] == steps


@pytest.mark.parametrize("at", [None, 0.25])
def test_a_crashed_world_is_stopped_and_starts_again_where_it_was(rail, at):
    rail.cart(0, East)
    board = smlab.Board(seed=1)
    environment = board.add(rail).environment
    board.crash("agent-world", at=at, restart_after=1)
    board.run(2)
    assert [call for call in environment.calls if call != "step"] == ["initialise", "stop", "initialise"]
    assert environment.get_agent_state(0) == (11 if at is None else 2 + 8)


def test_the_world_ends_with_its_last_agent():
    class Arrive(East):
        def _update(self, value):
            super()._update(value)
            if self.agent.self_state[0] >= 2 + self.agent_id:
                self.post_result("arrived", "Place", self.agent.self_state)
                self.agent.host.stop()

    plane, board = Plane(1), smlab.Board(seed=1)
    plane.spawn((0, 0), Arrive), plane.spawn((0, 0), Arrive)
    board.add(plane)
    board.run()
    assert board.events("result").time.tolist() == [2, 3]
    assert set(board.states().values()) == {smlab.AgentState.COMPLETED}


def test_components_emit_and_sniff_in_their_agents_name():
    class Mark(sc.Component):
        def _compute(self):
            return len(self.sniff("marks").pheromones)

        def _update(self, value):
            self.emit("marks", "here", payload=self.agent_id)
            self.measure("smelt", value)

    plane, board = Plane(1), smlab.Board(seed=1)
    plane.spawn((0, 0), Mark), plane.spawn((0, 0), Mark)
    board.add(plane)
    board.run(1)
    assert board.measures().value.tolist() == [0, 1, 2, 2]
    assert smlab.flow_graph(board).has_edge("agent-0", "agent-1")


@pytest.mark.parametrize("interval", [None, 0.5])
def test_a_failing_component_is_raised_by_name_and_its_agent_fails(interval):
    class Faulty(East):
        loop_interval = interval

        def _compute(self):
            return super()._compute() if self.now < 2 else np.zeros(2)

    plane, board = Plane(1), smlab.Board(seed=1)
    plane.spawn((0, 0), East), plane.spawn((0, 0), Faulty)
    world = board.add(plane)
    with pytest.raises(TypeError, match=r"(?s)must give \(control.*<Faulty of agent 1>.*'agent-1' at t=2"):
        board.run(10)
    board.run(until=5)
    assert board.states()["agent-1"] is smlab.AgentState.ERROR
    assert [state[0] for state in world.environment.agent_states.values()] == [5, 2]


def test_an_agent_with_no_environment_can_be_added_many_times():
    agent, board = sc.Agent(0, sc.Entity(0)), smlab.Board(seed=1)
    agent.add_components(East)
    agent.initialise_agent(sc.AwarenessVector(0, np.zeros(1)), {0: {}})
    hosts = board.add(agent, n=2, period=2)
    board.run(4)
    assert [host.agent.self_knowledge for host in hosts] == [{"steps": 3}] * 2 and agent.self_knowledge == {}


def test_agents_born_during_a_run_join_the_board():
    class Parent(East):
        def _update(self, value):
            if self.now == 1:
                self.agent.environment.spawn((5, 5), East)

    plane, board = Plane(1), smlab.Board(seed=1)
    plane.spawn((0, 0), Parent)
    board.add(plane)
    board.run(4)
    assert sc.paths(board, "agent-1").x.tolist() == [5, 6, 7]


def test_adding_a_world_again_replaces_it():
    board, _ = marching(3)
    board.run(2)
    plane = Plane(1)
    plane.spawn((9, 9))
    board.add(plane, name="robot")
    board.run(2)
    assert set(board.agents) == {"robot-world", "robot-0"}
    assert set(board.events(since=2.5).agent) == set(board.agents)


def test_install_replaces_components_and_outlasts_a_restart():
    board, world = marching()
    board.run(2)
    west = type("East", (sc.Controller,), {"_compute": lambda self: (np.array([-1.0, 0]), TimeSeries())})
    assert sc.install(board, west) == ["robot-0", "robot-1"]
    board.crash("robot-1", at=3.5, restart_after=0)
    board.run(until=6)
    assert [state[0] for state in world.environment.agent_states.values()] == [0, 0]


def test_a_component_that_reaches_for_the_original_world_is_told():
    plane, board = Plane(), smlab.Board(seed=1)
    plane.spawn((0, 0), type("Peek", (East,), {"_compute": lambda self: plane.agent_states}))
    board.add(plane)
    with pytest.raises(RuntimeError, match=r"use self\.agent\.environment"):
        board.run(1)


def test_mistakes_leave_the_board_as_it_was():
    board, world = marching()
    plane = Plane()
    agent = plane.spawn((0, 0), East)
    for mistake, error, words in [
        (lambda: board.add(agent), ValueError, "belongs to an environment"),
        (lambda: board.add(plane, n=2), TypeError, "takes no n"),
        (lambda: board.add(plane, period=0), ValueError, "period"),
        (lambda: board.add(plane, name="other", log=1), AttributeError, "log"),
        (lambda: board.add(world.environment), ValueError, "on a board already"),
        (lambda: sc.AgentCoordinator(world.environment).run(0), RuntimeError, "use board.run"),
        (lambda: board.add(sc.Agent(0, sc.Entity(0))), ValueError, "not initialised"),
        (lambda: sc.install(board, East, on="robot-world"), ValueError, "not a component agent"),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    agent.controller.guard = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be copied.*first use"):
        board.add(plane, name="robot")
    assert list(board.agents) == ["robot-0", "robot-1", "robot-world"]
