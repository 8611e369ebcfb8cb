import os
import subprocess
import sys
import threading

import pytest

import smlab
from smlab.decisions import ActionRank, DecisionProcess, DecisionProcessExecutionError, Rank, uniform_evaluator


@pytest.fixture
def board():
    return smlab.Board(seed=1)


def decisions(board, agent=None):
    return list(board.events("decision", agent).payload)


def test_each_agent_runs_its_own_copy_a_cycle_each_period(board, counter):
    process = counter(3, "a")
    agents = board.add(process, n=2, period=0.5)
    board.run(0.5)
    assert [agent.state.n for agent in agents] == [2, 2]
    board.run()
    assert board.now == 1.5
    assert board.states() == dict.fromkeys(["count-0", "count-1"], smlab.AgentState.COMPLETED)
    assert process.of(agents[1]) is agents[1].process
    assert (agents[1].process.num_cycles, agents[1].process.trace) == (4, [])
    assert (process.num_cycles, process.state.n) == (0, 0)


def test_the_log_has_the_operators_once_and_each_cycle(board, counter, step):
    process = counter(2, "a", step("b", by=2, _if=lambda state, io: state.n), name="pair")
    board.add(process.add_action_evaluator(uniform_evaluator(Rank.LOW, lambda action: action.name == "b")))
    board.run()
    events = board.events(["process", "decision"])
    assert set(events.topic) == set(events.agent) == {"pair"}
    assert list(events.payload) == [
        {"operators": ["a", "b[by=2]"]},
        {"cycle": 1, "options": ["a"], "chosen": 0, "depth": 0},
        {"cycle": 2, "options": ["a", "b[by=2]"], "chosen": 1, "depth": 0, "ranks": [None, 3]},
    ]


def test_an_impasse_is_logged_and_stops_the_run(board, counter):
    board.add(counter(1, "a", "b"))
    with pytest.raises(DecisionProcessExecutionError, match="'a', 'b'"):
        board.run()
    assert decisions(board) == [
        {"cycle": 1, "options": ["a", "b"], "chosen": None, "depth": 0, "ranks": [None, None]}
    ]
    assert board.events("error").cause.item() == board.events("decision").id.item()


def test_ties_use_the_agents_own_stream(counter):
    def picks(n):
        board = smlab.Board(seed=1)
        board.add(counter(30, "a", "b").add_action_evaluator(uniform_evaluator(1)), n=n)
        board.run()
        return [[each["chosen"] for each in decisions(board, name)] for name in board.agents]

    [alone], [first, second] = picks(1), picks(2)
    assert alone == first != second


def test_an_evaluator_can_hold_on_to_an_action(board, counter, step):
    process = counter(1, "a")
    _, favourite, _ = process.add_operator(step("b"))
    process.add_action_evaluator(uniform_evaluator(Rank.LOW, lambda action: action not in {favourite}))
    board.add(process.add_action_evaluator(lambda state, io, actions: [ActionRank(favourite, Rank.HIGH)]))
    board.run()
    assert decisions(board)[0]["ranks"] == [3, 1]


def test_operators_act_through_their_agent(board, counter, step):
    def work(state, io):
        claim = io.agent.claim("jobs", lease=5)
        io.agent.send("clerk", claim.payload)
        claim.complete()

    def file(state, io):
        state.n += 1
        io.agent.post_result("filed", "Job", io.agent.inbox.popleft().payload)

    board.emit("jobs", "open", payload={"job": 7})
    clerk = counter(1, step("file", _if=lambda state, io: io.agent.inbox, _do=file), name="clerk")
    clerk.add_operator(step("wait", _if=lambda state, io: not io.agent.inbox, _do=lambda state, io: None))
    board.add(clerk)
    board.add(counter(None, step("work", terminal=True, _do=work), name="worker"))
    board.run()
    assert board.events("result").cause.item() == board.events("decision", "clerk").id.iloc[-1]
    assert smlab.flow_graph(board).has_edge("worker", "clerk")
    with pytest.raises(RuntimeError, match=r"board\.add"):
        clerk()


def test_keywords_are_arguments_and_promised_ones_are_waited_for(board, counter, step):
    class Planner(smlab.Agent):
        async def run(self):
            await self.sleep(5)
            self.post_result("plan", "Plan", {"steps": 2})

    process = counter(None, step("keep", terminal=True, _do=lambda state, io: dict(io.args)))
    agent = board.add(process, goal=3, plan="Promise(plan as Plan from planner)", period=2)
    board.add(Planner)
    board.run()
    assert (agent.state, board.events("decision").time.item()) == ({"goal": 3, "plan": {"steps": 2}}, 5)


@pytest.mark.parametrize(("limit", "count"), [(0, 0), (2, 2), (99, 5)])
def test_max_cycles_ends_an_agent_early(board, counter, limit, count):
    agent = board.add(counter(5, "a"), max_cycles=limit)
    board.run()
    assert (agent.state.n, agent.process.done) == (count, count == 5)


@pytest.mark.parametrize("keyword", ["period", "max_cycles", "process", "inbox"])
def test_a_bad_keyword_is_refused_at_once(board, counter, keyword):
    with pytest.raises((ValueError, AttributeError), match=keyword):
        board.add(counter(5, "a"), **{keyword: -1})
    assert not board.agents


def test_where_an_agent_starts(board, counter):
    edited, used = counter(9, "a"), counter(9, "a").run_until_done()
    edited.state.n = 5
    assert board.add(edited, name="edited").state.n == 5
    assert board.add(used, name="used").state.n == 0
    assert board.add(used, name="given", state=edited.state).state.n == 5
    board.crash("edited", at=1.5, restart_after=1)
    edited.state.n = 8  # too late to reach the restart
    board.run(2.5)
    assert (board.agents["edited"].state.n, edited.state.n) == (6, 8)


def test_nested_processes_are_logged_and_leak_nothing(board, counter, step):
    inner = counter(None, "tick", name="inner")

    def delegate(state, io):
        inner(max_cycles=1 + io.agent.index)  # with no reinit, so a shared one would run ahead
        state.n = inner.state.n
        assert outer.state is state

    outer = counter(4, step("delegate", _do=delegate), name="outer")
    agents = board.add(outer, n=2)
    board.run()
    assert [agent.process.num_cycles for agent in agents] == [5, 3]
    assert [inner.of(agent).state.n for agent in agents] == [4, 4]
    assert (inner.num_cycles, inner.trace) == (0, [])
    events = board.events("decision", "outer-1")[:4]
    assert [(row.topic, row.payload["depth"], row.payload.get("parent")) for row in events.itertuples()] == [
        *[("outer", 0, None), ("inner", 1, "outer")],
        *[("inner", 1, "outer"), ("outer", 0, None)],
    ]
    assert list(events.cause[1:]) == list(events.id[:-1])
    assert list(board.events("process", "outer-1").topic) == ["outer", "inner"]


@pytest.mark.parametrize("made_in", ["the notebook", "a setup", "an attribute", "the agent"])
def test_an_ordinary_agent_has_its_own_process_wherever_it_was_made(board, counter, made_in):
    shared = [counter(None, "a")]

    class Caller(smlab.Agent):
        async def run(self):
            self.used = {"an attribute": self.given, "the agent": counter(None, "a")}.get(made_in, shared[0])
            for _ in range(3):
                self.used(max_cycles=1)
                await self.sleep(1)

    if made_in == "a setup":
        board.setup(lambda board: shared.insert(0, counter(None, "a")))
    agents = board.add(Caller, n=2, given=shared[0])
    board.run()
    for agent in agents:
        assert [(each["cycle"], each["depth"]) for each in decisions(board, agent.name)] == [(1, 0), (2, 0), (3, 0)]
        own = agent.used.of(agent) if agent.used is shared[0] else agent.used
        assert own.state.n == 3
    assert shared[0].num_cycles == 0


def test_operators_are_copied_unless_they_cannot_be(board, step):
    class Guarded:
        def __init__(self):
            self.lock = threading.Lock()

    class Tally(step):
        calls = 0

        def perform(self, state, io):
            self.calls += 1
            state.calls = self.calls

    process = DecisionProcess(Guarded).add_operator_c(Tally("tally"))
    process.add_operator(step("locked", _lock=threading.Lock(), _if=lambda state, io: False))
    agents = board.add(process, n=2)
    board.run(2)
    assert [agent.state.calls for agent in agents] == [3, 3]
    assert len({id(each.state) for each in [*agents, process]}) == 3


def test_a_cell_cannot_step_a_running_agents_process(board, counter):
    agent = board.add(counter(5, "a"))
    board.run(1)
    with pytest.raises(RuntimeError, match="running already"):
        agent.process.run_cycles()
    with pytest.raises(LookupError, match="has not used process 'other'"):
        counter(1, name="other").of(agent)


SCRIPT = """
import dataclasses, cloudpickle, smlab
from smlab.decisions import *

@dataclasses.dataclass
class Bag:
    left: set = dataclasses.field(default_factory=lambda: set("abcdefg"))

def taking(item):
    return create_named_action("take", lambda state, io: state.left.remove(item), item=item, among={"x", "y", "z"})

inner = DecisionProcess(Bag).add_action_evaluator(uniform_evaluator(Rank.LOW))
inner.add_action_factory(lambda state, io: {taking(item) for item in state.left})
outer = DecisionProcess(Bag, name="outer")

@outer.operator("delegate")
class Delegate(Operator):
    def can_perform(self, state, io):
        return io.i.clock.cycles < 3
    def perform(self, state, io):
        inner(max_cycles=2)

def digest(process):
    board = smlab.Board(seed=1, on_error="continue")
    board.add(process, n=2)
    board.add(Cogent(process))
    board.run()
    assert len(board.errors) == 3 and all("NO_PROPOSAL" in str(error) for error in board.errors)
    return board.digest()

first = digest(outer)
inner(max_cycles=3)
assert first == digest(outer) == digest(cloudpickle.loads(cloudpickle.dumps(outer)))
print(first)
"""


def test_a_run_repeats_in_any_process_and_after_pickling():
    def digest(hash_seed):
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)

    assert digest("1") == digest("2")
