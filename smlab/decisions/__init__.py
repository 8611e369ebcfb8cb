"""Hierarchical decision processes: a state, operators that change it, and evaluators that choose among them.

A process runs by itself when called, inside another's operator, or as an agent with `board.add(process)`.
"""

from smlab.decisions.actions import Action, Operator, create_named_action
from smlab.decisions.agents import ProcessAgent
from smlab.decisions.cogent import Cogent
from smlab.decisions.container import IOContainer
from smlab.decisions.engine import Phase
from smlab.decisions.evaluators import ActionRank, Rank, pheromone_evaluator, sorting_evaluator, uniform_evaluator
from smlab.decisions.impasses import DecisionProcessErrorMessage, DecisionProcessExecutionError
from smlab.decisions.process import DecisionProcess
from smlab.decisions.testing import scripted_input
from smlab.decisions.witnesses import Decision

__all__ = [
    "Action",
    "ActionRank",
    "Cogent",
    "Decision",
    "DecisionProcess",
    "DecisionProcessErrorMessage",
    "DecisionProcessExecutionError",
    "IOContainer",
    "Operator",
    "Phase",
    "ProcessAgent",
    "Rank",
    "create_named_action",
    "pheromone_evaluator",
    "scripted_input",
    "sorting_evaluator",
    "uniform_evaluator",
]
