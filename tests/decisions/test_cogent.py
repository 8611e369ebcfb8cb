import pytest

import smlab
from smlab.decisions import Cogent, DecisionProcessErrorMessage, DecisionProcessExecutionError


@pytest.fixture
def reporter(counter, step):
    """Reports its sensor twice a round. Gives the cogent and its reports."""

    def report(state, io):
        state.n += io.o.say(io.i.reading)

    cogent, said = Cogent(counter(2, step("report", _do=report)), name="reporter", mood="calm"), []
    readings = iter(range(100))
    cogent.as_sensor("reading")(lambda: next(readings))
    cogent.as_actuator("say")(lambda value: said.append(value) or 1)
    return cogent, said


def test_sensors_are_read_once_a_round(reporter):
    cogent, said = reporter
    assert cogent() is cogent
    assert (said, cogent.name, cogent.params) == ([0, 0], "reporter", {"mood": "calm"})
    cogent(lambda me: me.dp.io.input["reading"] < 2)
    assert said == [0, 0, 1, 1, 2, 2]


def test_max_cycles_only_ends_the_round(reporter):
    cogent, said = reporter
    assert not cogent(lambda me: len(said) < 3, max_cycles=1).dp.done
    assert said == [0, 1, 2]


def test_each_kind_of_error_goes_to_its_own_predicate(counter, step):
    asked = []

    def twice(problem, cogent):
        asked.append(problem)
        return len(asked) % 2

    stuck, broken = Cogent(counter(1)), Cogent(counter(1, step("a", _do=lambda state, io: next(io.a.items))))
    stuck(lambda cogent: 1 / 0, dp_err_p=twice)
    broken(lambda cogent: 1 / 0, other_err_p=twice, items=iter(()))
    assert asked[:2] == [DecisionProcessErrorMessage.NO_PROPOSAL] * 2
    assert [type(each) for each in asked[2:]] == [StopIteration] * 2
    with pytest.raises(DecisionProcessExecutionError):
        stuck(other_err_p=twice)
    with pytest.raises(StopIteration):
        broken(dp_err_p=twice, items=iter(()))


def test_on_a_board_it_takes_a_cycle_each_period(reporter):
    (cogent, said), board = reporter, smlab.Board(seed=1)
    agent = board.add(cogent, period=2, repeat_p=lambda me: len(said) < 4)
    board.run()
    assert (agent.name, said, agent.state.n) == ("reporter", [0, 0, 1, 1], 2)
    assert [
        (row.time, row.payload["cycle"], row.payload["depth"]) for row in board.events("decision").itertuples()
    ] == [
        *[(0, 1, 0), (2, 2, 0)],
        *[(6, 1, 0), (8, 2, 0)],
    ]
    assert len(board.events("process")) == 1
    assert (cogent.dp.num_cycles, list(cogent.dp.io.input)) == (0, ["clock"])


def test_sensors_see_their_own_agent(counter, step):
    cogent = Cogent(counter(None, step("keep", terminal=True, _do=lambda state, io: io.i.me)))
    cogent.as_sensor("me")(lambda: smlab.current_agent().name)
    board = smlab.Board(seed=1)
    agents = board.add(cogent, n=2)
    board.run()
    assert [agent.cogent.dp.state for agent in agents] == ["cogent-0", "cogent-1"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda cogent: Cogent(dict), "needs a DecisionProcess"),
        (lambda cogent: cogent.as_sensor(len), "needs a name"),
        (lambda cogent: cogent.as_sensor("clock"), "built in"),
        (lambda cogent: cogent.as_actuator("say")(lambda: None), r"must take \(value\)"),
        (lambda cogent: smlab.Board().add(cogent, state=1), "starts each round afresh"),
        (lambda cogent: cogent(True), "repeat_p must be a function"),
    ],
)
def test_mistakes_are_named(reporter, mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(reporter[0])
