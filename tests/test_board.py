import copy
import random
import subprocess
import sys

import pytest

import smlab


def test_a_seed_is_drawn_and_shown():
    first, second = smlab.Board(), smlab.Board()
    assert first.seed != second.seed
    assert f"seed={first.seed}" in repr(first)


@pytest.mark.parametrize("bad", [{"clock": "real"}, {"on_error": "ignore"}, {"seed": 1.5}, {"params": [1]}])
def test_bad_options_are_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        smlab.Board(**bad)


def test_params_change_only_through_set_params():
    given = {"rate": 1}
    board = smlab.Board(params=given)
    given["rate"] = 5
    with pytest.raises(TypeError, match="set_params"):
        board.params["rate"] = 2
    with pytest.raises(KeyError, match="did you mean 'rate'"):
        board.params["rat"]
    assert board.params == {"rate": 1}
    board.set_params(rate=3)
    assert board.params == {"rate": 3}


def test_each_board_has_its_own_copy_of_the_params():
    given = {"queue": [1]}
    smlab.Board(params=given).params["queue"].pop()
    assert given == {"queue": [1]}


def test_a_changed_param_that_only_a_cell_reads_warns(board):
    board.set_params(rate=2)
    assert board.params["rate"] == 2
    with pytest.warns(smlab.SmlabWarning, match="nothing has read the changed param 'rate'"):
        board.run(1)


def test_global_randomness_in_a_setup_warns(board):
    with pytest.warns(smlab.SmlabWarning, match="global random"):
        board.setup(lambda board: random.random())


def test_a_decimal_period_lands_on_its_multiples(board):
    board.add(type("Clock", (smlab.Agent,), {"tick": smlab.every(0.1)(lambda self: self.measure("t", 1))}))
    board.run(until=0.3)
    assert board.measures().time.tolist() == [0.1, 0.2, 0.3]


def test_a_board_refuses_to_be_copied(board):
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(board)


def test_the_current_board_is_the_one_running_the_code(board, spawn):
    seen = []

    async def asker(self):
        seen.append((smlab.current_board(), smlab.current_agent()))

    board.setup(lambda _: seen.append((smlab.current_board(), smlab.current_agent())))
    agent = spawn(asker)
    board.run()
    assert seen == [(board, None), (board, agent)]
    assert (smlab.current_board(), smlab.current_agent()) == (None, None)


def test_a_named_setup_takes_back_what_its_earlier_version_made(board):
    def first(board):
        board.add(smlab.Agent, n=2, name="old")
        board.emit("jobs", "open", merge_strategy="new")
        board.inscribe("notes", "old", 1)
        board.register_scent("old", smlab.exists("jobs", "open"))
        board.network(loss=1)
        board.crash("keeper", at=5)

    def second(board):
        board.emit("jobs", "open", merge_strategy="new")

    keeper = board.add(smlab.Agent, name="keeper")
    board.add(smlab.Agent, name="friend")
    board.emit("other", "open")
    board.setup(first, name="cell")
    board.setup(second, name="cell")
    board.run()
    keeper.send("friend")
    assert board.states() == {"keeper": smlab.AgentState.OK, "friend": smlab.AgentState.OK}
    assert [each.trail for each in board.sniff().pheromones] == ["other", "jobs"]
    assert (board.read().traces, board.inspect().scents) == ([], [])
    assert board.events("fault", topic="lost").empty


def test_importing_smlab_loads_nothing_heavy():
    heavy = ["numpy", "pandas", "networkx", "bokeh", "IPython", "cloudpickle", "numba", "scipy", "tqdm"]
    code = f"import smlab, sys; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
