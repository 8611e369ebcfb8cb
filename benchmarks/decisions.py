"""A counter with k guarded operators, of which one applies in each cycle."""

from dataclasses import dataclass
from functools import partial

import smlab
from benchmarks.harness import best, timed
from smlab.decisions import DecisionProcess, Operator, sorting_evaluator


@dataclass
class Counter:
    n: int = 0


def counting(k, cycles):
    class Bump(Operator[Counter]):
        def __init__(self, name, i):
            super().__init__(name)
            self.i = i

        def can_perform(self, state, io):
            return state.n % k == self.i

        def perform(self, state, io):
            state.n += 1

    process = DecisionProcess(Counter).add_termination_check(lambda state, io: state.n >= cycles)
    for i in range(k):
        process.add_operator(Bump(f"bump-{i}", i))
    return process


def on_a_board(process, cycles, n=1):
    board = smlab.Board(seed=0)
    agents = board.add(process, n=n)
    elapsed = timed(board.run)
    assert all(agent.state.n == cycles for agent in agents)
    assert len(board.runtime.log) > n * cycles
    return n * cycles / elapsed


def with_smlab(k, cycles, n=1):
    """Unlike the peer, it tests every guard, so that it notices rivals."""
    return on_a_board(counting(k, cycles), cycles, n)


def with_rivals(cycles):
    """Three operators apply in each cycle, and an evaluator ranks them."""
    process = counting(1, cycles)
    for name in ("second", "third"):
        process.add_operator(Rival(name))
    process.add_action_evaluator(sorting_evaluator(lambda action, state, io: action.name))
    return on_a_board(process, cycles)


class Rival(Operator[Counter]):
    def can_perform(self, state, io):
        return True

    def perform(self, state, io):
        raise AssertionError("it was outranked")


def with_no_board(k, cycles):
    return cycles / timed(counting(k, cycles))


def with_transitions(k, cycles):
    """Stops at the first guard that holds, so it tests half of them on average."""
    from transitions import Machine

    state = Counter()

    def bump():
        state.n += 1

    def run():
        while state.n < cycles:
            machine.tick()

    machine = Machine(states=["run"], initial="run", auto_transitions=False)
    for i in range(k):
        machine.add_transition("tick", "run", None, lambda i=i: state.n % k == i, after=bump)
    return cycles / timed(run)


def report(to):
    few, few_peer, many, many_peer, longer, wider, crowd, ranked, bare = best(
        partial(with_smlab, 3, 15_000),
        partial(with_transitions, 3, 15_000),
        partial(with_smlab, 50, 5_000),
        partial(with_transitions, 50, 5_000),
        partial(with_smlab, 3, 150_000),
        partial(with_smlab, 500, 2_000),
        partial(with_smlab, 3, 150, n=1_000),
        partial(with_rivals, 15_000),
        partial(with_no_board, 3, 15_000),
    )
    to.ratio("3 operators", few, "transitions", few_peer, 2)
    to.ratio("50 operators", many, "transitions", many_peer, 3)
    to.scaling("ten times the cycles", few, longer)
    to.scaling("500 operators, in guards tested", 50 * many, 500 * wider)
    to.scaling("1,000 agents", few, crowd)
    to.note("3 rivals ranked in each cycle", ranked)
    to.note("3 operators, with no board", bare)
