import pytest

import smlab
from smlab.core.restoring import Restorer

DRIFT = """
%%component Drift --role controller {options}
def _compute(self):
    return np.array([{speed}, 0.0]), TimeSeries()
"""
WORLD = """
plane = smlab.components.Plane(1)
for y in range(2):
    plane.spawn((0, y), {components})
world = board.add(plane, name="robot")
"""
WHERE = "[float(state[0]) for state in world.environment.agent_states.values()]"


@pytest.fixture
def lab(notebook):
    notebook.run("import numpy as np\n%board lab --seed 1")
    return notebook


def test_a_body_becomes_a_class_with_no_board(notebook):
    cell = """
    %%component Counter
    def _compute(self):
        return self.agent.self_knowledge["count"] + 1
    def _update(self, value):
        self.agent.self_knowledge["count"] = value
    """
    assert notebook.run(cell) == "Defined Counter"
    notebook.run("agent = smlab.components.Plane().spawn((0, 0), Counter, knowledge={'count': 4}); agent.step()")
    assert notebook["agent"].self_knowledge == {"count": 5}


def test_running_it_again_replaces_the_running_components(lab):
    lab.run(DRIFT.format(options="", speed=1))
    lab.run(WORLD.format(components="Drift") + "board.run(2.5)")
    assert lab.run(DRIFT.format(options="--every 0.25", speed=-2)) == "Defined Drift, now running in 2 agents"
    lab.run("board.run(until=5)")
    assert lab.run(WHERE) == "[-4.0, -4.0]"
    assert [type(each) for each in lab["world"].agents[0].controllers] == [lab["Drift"]]
    assert len(lab["board"].events("control", "robot-0", since=2.5)) == 11


def test_on_gives_it_to_running_agents_and_a_rerun_leaks_nothing(lab):
    lab.run(WORLD.format(components=""))
    lab.run(DRIFT.format(options="--on robot", speed=1))
    assert lab.run(DRIFT.format(options="--on robot-1", speed=3)) == "Defined Drift, now running in 1 agent"
    lab.run("board.run(2)")
    assert lab.run(WHERE) == "[0.0, 6.0]"


def test_the_journal_replays_cells_with_the_names_as_they_were(lab):
    lab.run("PACE = 1")
    lab.run(DRIFT.format(options="", speed="PACE * self.rng.random()"))
    lab.run(WORLD.format(components="Drift") + "board.run(2.5)")
    lab.run(DRIFT.format(options="--every 0.3", speed="-PACE"))
    lab.run("board.run(until=5); PACE = 99")
    board, replay = lab["board"], smlab.Board(seed=1)
    restorer = Restorer(lambda _: replay)
    for entry in board.runtime.journal:
        if entry.time:
            replay.run(until=entry.time)
        args, kwargs = restorer.load(board.runtime.codec.thaw(entry.data))
        getattr(replay, entry.operation)(*args, **kwargs)
    replay.run(until=5)
    assert replay.digest() == board.digest()


def test_a_whole_class_and_a_base_of_ones_own(lab):
    lab.run("%%component Quiet\nfrom smlab.components import Gossip\nclass Quiet(Gossip):\n    pass")
    lab.run("%%component Quieter --role Quiet\nprotocol_name = 'whisper'")
    assert lab["Quieter"].__mro__[1:3] == (lab["Quiet"], lab["Gossip"])


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("%%component my-part\npass", "must be a Python name"),
        ("%%component Part --role controler\npass", "did you mean 'controller'"),
        ("%%component Part\ndef _compute(self): pass", "Part still needs '_update'"),
        ("%%component Part --every 0\npass", "every must be"),
        ("%%component Part --on nobody\npass", "no agent named 'nobody'"),
        ("%%component Part\nclass Part: pass", "must be a subclass"),
    ],
)
def test_mistakes_get_one_line(lab, cell, words):
    output = lab.fail(cell)
    assert words in output and "\n" not in output


def test_a_failure_shows_the_cells_line_and_the_component(lab):
    lab.run(DRIFT.format(options="", speed="1 / 0"))
    output = lab.fail(WORLD.format(components="Drift") + "board.run(1)")
    assert "np.array([1 / 0, 0.0])" in output and "raised by <Drift of agent 0>" in output


def test_every_way_to_run_works_again_and_again_in_a_kernel(kernel):
    kernel.run("import numpy as np")
    kernel.run(DRIFT.format(options="--every 0.01", speed=1))
    kernel.run("plane = smlab.components.Plane(0.01); plane.spawn((0, 0), Drift)")
    kernel.run("coordinator = smlab.components.AgentCoordinator(plane)")
    kernel.run("coordinator.run(0, steps=1)")
    for _ in range(2):
        kernel.run("coordinator.async_run(steps=5)")
        kernel.run("coordinator.async_run(steps=5, clock='simulated')")
        kernel.run("await coordinator.arun(steps=5)")
    assert kernel.run("print(plane.get_agent_state(0).round(6))") == "[0.3 0. ]"
    endless = kernel.start(
        "smlab.components.AgentCoordinator(plane, post_init=lambda _: print('going')).async_run()"
    )
    kernel.wait_for(endless, "going")
    kernel.interrupt()
    assert kernel.finish(endless) == (True, "going")
