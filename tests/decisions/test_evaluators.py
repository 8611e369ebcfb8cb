import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import smlab
from smlab.decisions import ActionRank, Rank, pheromone_evaluator, sorting_evaluator, uniform_evaluator

NAMES = "abcd"


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    applicable=st.sets(st.sampled_from(NAMES)),
    opinions=st.lists(st.dictionaries(st.sampled_from(NAMES), st.sampled_from([-1, 1, 1.0, 2.5])), max_size=3),
)
def test_the_choice_follows_a_reference_model(counter, step, applicable, opinions):
    process = counter(1, *(step(name, _if=lambda state, io, name=name: name in applicable) for name in NAMES))
    for ranks in opinions:
        process.add_action_evaluator(
            lambda state, io, actions, ranks=ranks: (
                ActionRank(a, ranks[a.name]) for a in actions if a.name in ranks
            )
        )
    process(suppress_errors=True)
    votes = [(rank, name) for ranks in opinions for name, rank in ranks.items() if name in applicable]
    [decision] = process.trace
    assert decision.options == sorted(applicable)
    if len(applicable) == 1:
        assert (process.chosen_action, decision.ranks) == (*applicable, None)
    elif not votes:
        assert (process.last_error.msg.name, decision.chosen) == ("NO_RANK" if applicable else "NO_PROPOSAL", None)
    else:
        tickets = [name for rank, name in votes if rank == min(votes)[0]]
        assert process.chosen_action in tickets
        assert decision.ranks == [
            min((r for r, n in votes if n == name), default=None) for name in decision.options
        ]
        odds = [tickets.count(name) / len(tickets) for name in decision.options]
        assert decision.odds == (pytest.approx(odds) if len(set(tickets)) > 1 else None)


def test_ties_repeat_under_random_seed_and_a_second_rank_doubles_the_odds(counter):
    process = counter(900, "a", "b").add_action_evaluator(uniform_evaluator(Rank.LOW))
    process.add_action_evaluator(uniform_evaluator(Rank.LOW, lambda action: action.name == "a"))
    runs = []
    for _ in range(2):
        random.seed(1)
        runs.append([each.chosen for each in process.reinit().run_until_done().trace])
    assert runs[0] == runs[1]
    assert 550 < Counter(runs[0])[0] < 650


def test_a_lone_candidate_is_not_evaluated(counter):
    assert counter(1, "a").add_action_evaluator(lambda state, io, actions: 1 / 0)().n == 1


def test_sorting_shares_ranks_between_equal_keys(counter, step):
    process = counter(1, *(step("go", cost=cost) for cost in (7, 3, 7, 9, 0)))
    process.add_action_evaluator(
        sorting_evaluator(lambda action, state, io: action.params["cost"], lambda a: a.params["cost"], rank_start=5)
    )
    assert process.run_cycles().trace[0].ranks == [6, 5, 6, 7, None]


def test_the_strongest_pheromone_wins_until_it_fades(counter):
    board = smlab.Board(seed=1)
    board.emit("paths", "left", 1.0, decay=smlab.exponential_decay(half_life=1))
    board.emit("paths", "right", 0.3, decay=smlab.immortal())
    board.add(counter(4, "left", "right", "up").add_action_evaluator(pheromone_evaluator("paths")))
    board.run()
    decisions = board.events("decision")
    assert [each["chosen"] for each in decisions.payload] == [0, 0, 1, 1]
    assert decisions.payload.iloc[1]["ranks"] == pytest.approx([1.5, 1.7, 2])
    assert list(decisions.cause) == list(board.events("sniff").id)


def test_pheromone_types_can_come_from_parameters_and_ties_are_random(counter, step):
    board = smlab.Board(seed=1)
    process = counter(40, step("go", to="x"), step("go", to="y"), "rest")
    process.add_action_evaluator(pheromone_evaluator("paths", lambda a: a.params["to"], lambda a: a.name == "go"))
    board.add(process)
    board.run(19)
    assert {each["chosen"] for each in board.events("decision").payload} == {0, 1}
    board.emit("paths", "y", 0.5)
    board.run()
    assert {each["chosen"] for each in board.events("decision", since=20).payload} == {1}


def test_pheromones_need_a_board(counter):
    with pytest.raises(RuntimeError, match="no board on which to sniff 'paths'"):
        counter(1, "a", "b").add_action_evaluator(pheromone_evaluator("paths"))()
