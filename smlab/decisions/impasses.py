"""The error of a process that cannot choose."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from smlab.core.errors import listed
from smlab.decisions.wording import describe


class DecisionProcessErrorMessage(enum.Enum):
    NO_PROPOSAL = "no operator can perform"
    NO_RANK = "no evaluator ranked the candidates"
    NO_CHOICE = "no candidate was chosen"  # never raised, since a tie is broken at random


class DecisionProcessExecutionError(RuntimeError):
    """An impasse. `msg` says which kind; the text names the state and the rival operators."""

    def __init__(self, msg: DecisionProcessErrorMessage, detail: str = "") -> None:
        super().__init__(msg, detail)
        self.msg = msg

    def __str__(self) -> str:
        return f"{self.msg.name}: {self.args[1] or self.msg.value}"


def impasse(
    process: str, cycle: int, state: object, rivals: Sequence[str], operators: Sequence[str]
) -> DecisionProcessExecutionError:
    where = f"process {process!r} is stuck at cycle {cycle}, in state {describe(state)}"
    if not rivals:
        tried = f"none of {listed(operators, 20)} can perform" if operators else "nothing was proposed"
        detail = f"{where}: {tried}, and no termination check holds"
        return DecisionProcessExecutionError(DecisionProcessErrorMessage.NO_PROPOSAL, detail)
    detail = (
        f"{where}: {listed(rivals, 20)} can all perform, and no evaluator ranks them. Narrow can_perform, or add "
        "an evaluator: add_action_evaluator(uniform_evaluator(Rank.MEDIUM)) picks at random"
    )
    if len(set(rivals)) < len(rivals):
        detail += ". Some are there twice: if a cell added its operators again, make the process again first"
    return DecisionProcessExecutionError(DecisionProcessErrorMessage.NO_RANK, detail)
