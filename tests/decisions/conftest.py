from dataclasses import dataclass

import pytest

from smlab.decisions import DecisionProcess, Operator


@dataclass
class Count:
    n: int = 0


def bump(state, io):
    state.n += 1


class Step(Operator):
    """`_if` says when it applies, and `_do` what it does; by default always, and counting."""

    def can_perform(self, state, io):
        return self.params.get("_if", lambda state, io: True)(state, io)

    def perform(self, state, io):
        return self.params.get("_do", bump)(state, io)


@pytest.fixture
def step():
    return Step


@pytest.fixture
def counter():
    """`counter(3, "a", step("b"))` counts to 3 with those operators."""

    def make(goal, *operators, name=None):
        process = DecisionProcess(Count, name=name)
        if goal is not None:
            process.add_termination_check(lambda state, io: state.n >= goal)
        for each in operators:
            process.add_operator(Step(each) if isinstance(each, str) else each)
        return process

    return make
