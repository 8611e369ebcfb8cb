"""Where component agents have been, read from a board's log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from smlab.board import Board
from smlab.medium.participant import Names

if TYPE_CHECKING:
    import pandas as pd


def paths(board: Board, agent: Names = None) -> pd.DataFrame:
    """Each state that the agents perceived of themselves: time, agent, x, y, and the whole state as a list.

    `x` and `y` are the state's first two numbers. `agent` may name a group.
    """
    looks = board.events("perceive", agent)
    states = [payload["state"] for payload in looks["payload"]]
    x, y = ([_number(state, index) for state in states] for index in (0, 1))
    return looks[["time", "agent"]].assign(x=x, y=y, state=states).reset_index(drop=True)


def _number(state: object, index: int) -> float:
    found = state[index] if isinstance(state, list) and index < len(state) else None
    return found if isinstance(found, int | float) else float("nan")
