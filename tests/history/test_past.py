import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smlab
from smlab import checkpoints
from tests.models import INTERVENTIONS, new_diner


def looks(board):
    return {
        "clock": (board.now, board.digest(), dict(board.params.current)),
        "pheromones": board.sniff(limit=None).model_dump(),
        "traces": board.read(),
        "summary": board.inspect(),
        "agents": (list(board.states().items()), board.groups, [each.index for each in board.agents.values()]),
        "flow": list(smlab.flow_graph(board).edges(data=True)),
    }


@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(INTERVENTIONS)), max_size=15), st.integers(0, 99), st.sampled_from([3, 10**6]))
def test_the_past_equals_the_run_as_it_stood_then(moves, seed, gap):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "_LEAST_GAP", gap)
        patch.setattr(checkpoints, "_GAP_FOR_EACH", 0)
        board, stood = new_diner(seed, params={"half_life": 1}), {}
        for move in moves:
            INTERVENTIONS[move](board)
            board.run(0.8)
            stood[board.now] = looks(board)
            board.run(0.3)
    board.run(20)
    assert {time: looks(smlab.at(board, time)) for time in stood} == stood


def test_a_checkpoint_taken_after_things_evaporated_is_not_used_for_before(monkeypatch):
    async def burst(self):
        for job in range(1500):
            self.emit("jobs", "open", payload=job, decay=smlab.linear_decay(rate=1))
        await self.sleep(10)
        await self.receive()

    monkeypatch.setattr(checkpoints, "_LEAST_GAP", 1)
    board = smlab.Board(seed=1)
    board.add(type("Burst", (smlab.Agent,), {"run": burst}))
    board.run()
    assert len(smlab.at(board, 0.5).sniff(limit=None).pheromones) == 1500


def test_it_runs_no_agent_code_and_stays_put_as_the_board_goes_on(board, spawn):
    calls = []

    async def counter(self):
        while True:
            calls.append(self.emit("t", "x", payload=self.now))
            await self.sleep(1)

    spawn(counter)
    board.run(5)
    past = smlab.at(board, 2)
    assert len(calls) == 6
    board.run(5)
    pd.testing.assert_frame_equal(past.events(), board.events(until=2))
    assert smlab.at(past, 1).sniff().aggregates["t/x"].count == 2
    assert smlab.fork(past).digest() == past.digest()


def test_unmet_promises_show(board, spawn):
    async def waiter(self):
        await self.await_data()

    async def maker(self):
        await self.sleep(3)
        self.post_result("mask", "Mask")

    spawn(waiter, mask="Promise(mask as Mask from maker)"), spawn(maker)
    board.run()
    assert {name: [*map(str, each)] for name, each in smlab.at(board, 2).waiting().items()} == {
        "waiter": ["mask as Mask from maker"]
    }
    assert smlab.at(board, 3).waiting() == {}


LOOKS = {"digest", "events", "inspect", "measures", "observe", "pause", "read", "rng", "sniff", "states", "waiting"}


@pytest.mark.parametrize(
    "method",
    [
        name
        for name in dir(smlab.Board)
        if callable(getattr(smlab.Board, name)) and name[0] != "_" and name not in LOOKS
    ],
)
def test_every_other_method_is_refused(board, method):
    with pytest.raises(TypeError, match="read-only; fork"):
        getattr(smlab.at(board, 0), method)()


def test_a_time_outside_the_run_is_refused_with_the_range(board):
    board.run(3)
    with pytest.raises(ValueError, match=r"4 is outside the run, which goes from 0 to 3"):
        smlab.at(board, 4)
