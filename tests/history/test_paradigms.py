"""Forks, the past and files, for generated mixes of every kind of agent."""

import asyncio
import dataclasses

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import smlab
from smlab.components import Controller, Gossip, Plane, TimeSeries
from smlab.decisions import DecisionProcess, Operator, uniform_evaluator
from smlab.sbp import SbpAgent
from smlab.thought import Conversation, ScriptedModel, ThoughtProcess
from tests.models import diner


@dataclasses.dataclass
class Count:
    total: int = 0


class Add(Operator):
    def can_perform(self, state, io):
        return True

    def perform(self, state, io):
        nested = self.params.get("_nested")
        state.total += nested.reinit()(goal=3).total if nested else self.params["by"]
        io.agent.emit("count", "total", payload=state)


def counting(**params):
    process = DecisionProcess(Count).add_termination_check(lambda state, io: state.total >= io.args["goal"])
    for by in 1, 2:
        process.operator("add", by=by, **params)(Add)
    return process.add_action_evaluator(uniform_evaluator(1))


def decisions(board, size):
    board.add(counting(_nested=counting()), n=size, name="counter", goal=30, period=0.7)


class Wander(Controller):
    def _compute(self):
        self.emit("tracks", "step", payload=len(self.agent.neighbours))
        return self.np_rng.normal(size=2), TimeSeries()


def components(board, size):
    plane = Plane(time_step=0.5)
    robots = [plane.spawn((x, 0), Wander, Gossip, sight=2) for x in range(size + 1)]
    robots[0].component(Gossip).share("news", np.arange(2))
    board.add(plane, name="robot")


def thought(board, size):
    async def draft(wisdom, turn):
        await asyncio.sleep(turn.agent.rng.random() * 3)
        return {"text": await turn.ask("draft"), "isValid": turn.round > 2}

    conversations = [Conversation("answer-until-valid", [draft])]
    board.add(ThoughtProcess(conversations, "writer", model=ScriptedModel({"": "words"})), n=size)


def sbp(board, size):
    echo = SbpAgent("echo", local=True)

    @echo.when("beat", "x", value=0.5)
    async def repeat(trigger):
        await asyncio.sleep(size)
        await echo.emit("beat", "x", 1.0)

    board.add(echo)
    board.emit("beat", "x")


def results(board, size):
    class Stage(smlab.Agent):
        async def run(self):
            await self.await_data()
            await self.sleep(self.rng.random() * 3)
            self.post_result("out", "Array", self.np_rng.random(2))

    board.add(Stage, name="source")
    board.add(Stage, n=size, data="Promise(out as * from source)")


PARADIGMS = [decisions, components, thought, sbp, results, lambda board, size: diner(board)]


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(PARADIGMS), min_size=1, unique=True),
    st.integers(1, 3),
    st.integers(0, 99),
    st.floats(0, 8),
    st.booleans(),
)
def test_a_fork_the_past_and_a_file_all_agree_with_the_run(tmp_path_factory, paradigms, size, seed, time, in_setup):
    def build():
        board = smlab.Board(seed=seed)
        for paradigm in paradigms:
            board.setup(lambda board, add=paradigm: add(board, size)) if in_setup else paradigm(board, size)
        return board

    whole, stopped = build(), build()
    whole.run(8), stopped.run(time)
    past, branch = smlab.at(whole, time), smlab.fork(whole, at=time)
    assert past.digest() == branch.digest() == stopped.digest()
    assert (past.sniff(limit=None), past.states()) == (stopped.sniff(limit=None), stopped.states())
    smlab.save(branch, path := tmp_path_factory.mktemp("run") / "run.smlab")
    for each in branch, smlab.load(path, trust=True):
        each.run(until=8)
        assert each.digest() == whole.digest()
    for agent in whole.agents:
        assert agent in repr(smlab.why(whole, agent=agent, at=time))
