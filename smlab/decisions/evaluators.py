"""Ranks, and ready-made evaluators that give them. The lowest rank wins."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from smlab.board import current_board
from smlab.core.errors import number, text
from smlab.decisions.actions import Action, taking
from smlab.decisions.container import IOContainer


class Rank(enum.IntEnum):
    """Any other number is a rank too."""

    HIGH = 1
    MEDIUM = 2
    LOW = 3


class ActionRank(NamedTuple):
    a: Action
    rank: float


Evaluator = Callable[[Any, IOContainer, Sequence[Action]], Iterable[ActionRank] | None]
Filter = Callable[[Action], object]


def _any_action(action: Action) -> bool:
    return True


def uniform_evaluator(r: float, p: Filter = _any_action) -> Evaluator:
    """Give rank `r` to each action that passes `p(action)`."""
    number("r", r, -math.inf, math.inf)
    taking("p", p, "action")

    def evaluate(state: object, io: IOContainer, actions: Sequence[Action]) -> list[ActionRank]:
        return [ActionRank(action, r) for action in actions if p(action)]

    return evaluate


def sorting_evaluator(
    sorting_key: Callable[[Action, Any, IOContainer], Any], p: Filter = _any_action, rank_start: int = 1
) -> Evaluator:
    """Rank the actions that pass `p` by ascending `sorting_key(action, state, io)`. Equal keys share a rank."""
    taking("sorting_key", sorting_key, "action", "state", "io")
    taking("p", p, "action")
    number("rank_start", rank_start, -math.inf)

    def evaluate(state: object, io: IOContainer, actions: Sequence[Action]) -> list[ActionRank]:
        keyed = sorted([(sorting_key(action, state, io), action) for action in actions if p(action)], key=_key)
        groups = enumerate(itertools.groupby(keyed, _key), rank_start)
        return [ActionRank(action, rank) for rank, (_, equals) in groups for _, action in equals]

    return evaluate


def _key(keyed: tuple[Any, Action]) -> Any:
    return keyed[0]


def pheromone_evaluator(
    trail: str,
    type: Callable[[Action], str] = lambda action: action.name,
    p: Filter = _any_action,
    rank_start: float = Rank.HIGH,
) -> Evaluator:
    """Prefer the action with the strongest pheromone on `trail`, among those that pass `p`.

    `type(action)` says which type of pheromone speaks for an action; by default, its name. The rank is
    `rank_start + 1 - intensity`: from `Rank.HIGH` at full strength to `Rank.MEDIUM` with no pheromone at all.
    It takes one sniff a cycle, which is logged as the cause of the decision.
    """
    text("trail", trail)
    taking("type", type, "action")
    taking("p", p, "action")
    faintest = number("rank_start", rank_start, -math.inf) + 1

    def evaluate(state: object, io: IOContainer, actions: Sequence[Action]) -> list[ActionRank]:
        board = current_board()
        if board is None:
            raise RuntimeError(f"there is no board on which to sniff {trail!r}: use board.add(process), or %board")
        types = {action: text("an action's pheromone type", type(action)) for action in actions if p(action)}
        found = board.sniff(trail, list(types.values())).aggregates if types else {}
        scents = {action: found.get(f"{trail}/{kind}") for action, kind in types.items()}
        return [
            ActionRank(action, faintest - (each.max_intensity if each else 0)) for action, each in scents.items()
        ]

    return evaluate
