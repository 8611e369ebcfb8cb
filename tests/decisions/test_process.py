import copy
import pickle

import pytest

from smlab.decisions import (
    Decision,
    DecisionProcess,
    DecisionProcessErrorMessage,
    DecisionProcessExecutionError,
    Operator,
    Phase,
    Rank,
    create_named_action,
    uniform_evaluator,
)


def test_three_actions_take_four_cycles_and_the_limit_is_for_each_call(counter):
    process = counter(3, "a")
    assert process(max_cycles=0) is None
    assert process.num_cycles == 0
    assert process(max_cycles=3) is None
    assert (process.state.n, process.done) == (3, False)
    assert process(max_cycles=1) is process.state
    assert process() is process.state
    assert (process.num_cycles, process.done, process.phase) == (4, True, Phase.TERMINATIONCHECK)


def test_reinit_keeps_the_rules_and_the_log(counter, step):
    process = counter(None, step("say", terminal=True, _do=lambda state, io: print("hi", file=io.o.log)))
    first = process()
    assert process.reinit() is process
    assert (process.num_cycles, process.phase, process.done, process.chosen_action) == (0, 0, False, None)
    assert process() is not first
    assert process.log == "hi\nhi\n"
    process.clear_log().reinit()()
    assert process.log == "hi\n"


def test_a_returned_value_replaces_the_state_even_if_falsy(step):
    process = DecisionProcess(lambda: 2).add_operator_c(step("down", _do=lambda n, io: n - 1))
    assert process.add_termination_check(lambda n, io: n == 0)() == 0


def test_stepping_by_phase_and_by_cycle(counter):
    process = counter(1, "a")
    assert [(int(each.phase), each.num_cycles, each.state.n) for each in process.phases()] == [
        *[(1, 0, 0), (2, 1, 0), (3, 1, 0), (4, 1, 0)],
        *[(0, 1, 1), (1, 1, 1), (1, 2, 1)],
    ]
    assert process.run_phase().num_cycles == 2
    assert [each.state.n for each in counter(2, "a").cycles()] == [1, 2, 2]
    midway = counter(9, "a").run_phase().run_phase().run_cycles(2)
    assert (midway.num_cycles, midway.state.n, midway.phase) == (2, 2, Phase.ELABORATION)
    assert midway.run_until_done().state.n == 9


def test_decorators_stack_and_give_back_what_they_were_given(counter, step):
    process = counter(None)
    assert process.operator("a", z=1, b="s", _hidden=2)(process.operator("a")(step)) is step
    assert process.operators == ["a", "a[z=1, b='s']"]
    for decorator in (
        process.elaborator,
        process.termination_check,
        process.action_factory,
        process.action_evaluator,
    ):
        assert decorator(max) is max


def test_add_operator_gives_a_factory_and_an_action(counter, step):
    process = counter(1)
    factory, action, same = process.add_operator(step("a", jug=1, _if=lambda state, io: state.n == 0))
    assert (same, action.name, action.params["jug"]) == (process, "a", 1)
    assert factory(process.state, process.io) == [action]
    action(process.state, process.io)
    assert factory(process.state, process.io) == []


def test_arguments_are_read_only_and_last_for_the_call(counter, step):
    seen = []

    def look(state, io):
        seen.append((dict(io.args), io.a.letter, io.i.clock.cycles))
        with pytest.raises(TypeError):
            io.args["letter"] = "B"
        with pytest.raises(AttributeError, match="read-only"):
            io.a.letter = "B"
        with pytest.raises(AttributeError, match="no argument named 'leter'; did you mean 'letter'"):
            _ = io.a.leter

    process = counter(None, step("look", _do=look))
    process(max_cycles=1, letter=None, self=1)
    assert seen == [({"letter": None, "self": 1}, None, 1)]
    assert not process.io.args


def test_elaborators_run_in_order_and_start_afresh(counter):
    process = counter(2, "a")
    process.add_elaborator(lambda state, io: {"x": state.n, **({"first": True} if state.n == 0 else {})})
    process.add_elaborator(lambda state, io: {"x": io.e.x + 10})
    assert [dict(each.io.elab) for each in process.cycles()] == [{"x": 10, "first": True}, {"x": 11}, {"x": 12}]


def test_factories_give_one_action_several_or_none(counter):
    def adding(amount):
        return create_named_action("add", lambda state, io: setattr(state, "n", state.n + amount), by=amount)

    process = counter(3).add_action_evaluator(uniform_evaluator(Rank.HIGH, lambda a: a.params["by"] == 2))
    process.add_action_factory(lambda state, io: None if state.n else adding(1))
    process.add_action_factory(lambda state, io: (adding(by) for by in (2, 3) if state.n))
    assert process().n == 3
    assert process.trace == [
        Decision(1, ["add[by=1]"], 0, 0),
        Decision(2, ["add[by=2]", "add[by=3]"], 0, 0, [1, None]),
    ]


def test_a_terminal_action_ends_the_process_with_no_further_cycle(counter, step):
    process = counter(None, step("end", terminal=True))
    assert process(max_cycles=1).n == 1
    assert (process.num_cycles, process.phase) == (1, Phase.TERMINATIONCHECK)
    assert counter(5, step("go", terminal=False))().n == 5


def test_errors_are_raised_as_they_are_or_suppressed_and_kept(counter, step):
    process = counter(1, step("divide", _do=lambda state, io: setattr(state, "n", 1 / io.a.by)))
    with pytest.raises(ZeroDivisionError) as raised:
        process(by=0)
    assert raised.value.__notes__ == ["in operator 'divide' of process 'count', cycle 1"]
    assert process(suppress_errors=True, by=0) is None
    assert (type(process.last_error), process.phase) == (ZeroDivisionError, Phase.APPLY)
    assert (process(by=1).n, process.last_error) == (1, None)


def test_an_interrupt_is_never_suppressed(counter, step):
    def interrupt(state, io):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        counter(1, step("a", _do=interrupt))(suppress_errors=True)


def test_an_impasse_names_the_state_and_the_rivals_and_can_be_mended(counter, step):
    process = counter(1, "left", step("right", by=2), step("never", _if=lambda state, io: False))
    with pytest.raises(
        DecisionProcessExecutionError, match=r"Count\(n=0\): 'left', 'right\[by=2\]' can all"
    ) as raised:
        process()
    assert (raised.value.msg, process.phase) == (DecisionProcessErrorMessage.NO_RANK, Phase.RANK)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    process.add_action_evaluator(uniform_evaluator(Rank.LOW, lambda action: action.name == "left"))
    assert (process.run_phase().phase, process.chosen_action, process.num_cycles) == (Phase.APPLY, "left", 1)


@pytest.mark.parametrize("mend", ["operator", "check"])
def test_what_is_added_after_no_proposal_is_noticed(counter, step, mend):
    process = counter(1, step("never", _if=lambda state, io: False))
    with pytest.raises(DecisionProcessExecutionError, match=r"NO_PROPOSAL.*Count\(n=0\): none of 'never'"):
        process()
    assert process.phase == Phase.RANK
    process.add_operator(step("a")) if mend == "operator" else process.add_termination_check(lambda state, io: True)
    assert (process().n, process.num_cycles) == ((1, 2) if mend == "operator" else (0, 1))


def test_an_impasse_between_twins_suggests_a_cell_run_twice(counter):
    with pytest.raises(DecisionProcessExecutionError, match="there twice"):
        counter(1, "a", "a")()


def test_nested_processes_have_their_own_arguments_and_counters(counter, step):
    inner = counter(None, "a").add_termination_check(lambda state, io: state.n >= io.a.goal)

    def delegate(state, io):
        state.n += inner.reinit()(goal=io.a.goal + 1).n
        assert io.a.goal == 4

    outer = counter(10, step("delegate", _do=delegate))
    assert (outer(goal=4).n, outer.num_cycles, inner.num_cycles) == (10, 3, 6)


def test_a_process_that_calls_itself_is_told_so(counter, step):
    process = counter(1, step("again", _do=lambda state, io: process()))
    with pytest.raises(RuntimeError, match="running already"):
        process()


def test_a_deep_copy_goes_on_by_itself(counter):
    process = counter(5, "a").run_cycles(2)
    twin = copy.deepcopy(process)
    assert (twin().n, twin.io.i.clock.cycles, process.state.n, process.io.i.clock.cycles) == (5, 6, 2, 2)


def test_the_trace_is_bounded(counter):
    process = counter(1500, "a").run_until_done()
    assert [each.cycle for each in process.trace] == list(range(501, 1501))


class Waits(Operator):
    def can_perform(self, state, io):
        return True

    async def perform(self, state, io):
        pass


class Forgets(Waits):
    def __init__(self):
        pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda process: DecisionProcess({}), "state_initializer must be a function"),
        (lambda process: process.operator(Waits), "needs a name"),
        (lambda process: process.operator("a")(len), "subclass of Operator"),
        (lambda process: process.add_operator(Waits), "an instance"),
        (lambda process: process.add_operator(Waits("a")), "Waits.perform must be a plain function"),
        (lambda process: process.add_operator(Forgets()), r"must call super\(\)"),
        (lambda process: process.add_termination_check(lambda state: True), r"must take \(state, io\)"),
        (lambda process: process(max_cycles=1.5), "whole number"),
        (lambda process: process.add_elaborator(lambda state, io: None)(), "must return a dict"),
        (lambda process: process.add_action_factory(lambda state, io: ["left"])(), "must give actions"),
        (lambda process: process.add_action_evaluator(lambda s, io, actions: actions)(), "must give ActionRank"),
        (
            lambda process: process.add_action_evaluator(lambda s, io, a: [(a[0], "high")])(),
            "rank must be a number",
        ),
        (lambda process: process.add_action_evaluator(lambda s, io, a: [(a[0], float("nan"))])(), "not nan"),
    ],
)
def test_mistakes_are_named(counter, mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(counter(1, "a", "b"))
