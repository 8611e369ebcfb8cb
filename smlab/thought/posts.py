"""Turns on a board: posting each one, and reading them back from the log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from smlab.board import Board, current_agent
from smlab.core.payloads import Codec
from smlab.medium.participant import Names
from smlab.thought.turn import Scope

if TYPE_CHECKING:
    import pandas as pd

TURN = "Turn"
_FIELDS = ("process", "conversation", "round", "item", "thinker", "changed", "removed", "wisdom")


def post_turn(scope: Scope, thinker: str, before: Any, after: Any) -> None:
    """Post the turn under the thinker's name, as the cause of what comes next. With no board, do nothing."""
    if (agent := current_agent()) is None:
        return
    runtime = agent.board.runtime
    changes = _changes(runtime.codec, before, after)
    values = (scope.process, scope.conversation, scope.round, scope.item, thinker, *changes, after)
    event = len(runtime.log)
    agent.post_partial_result(thinker, TURN, dict(zip(_FIELDS, values, strict=True)))
    runtime.scheduler.current.cause = event


def _changes(codec: Codec, before: Any, after: Any) -> tuple[list[Any], list[Any]]:
    """The keys that are new or different, and those that are gone. A reducer is compared with all that it got."""
    olds = [each for each in (before if isinstance(before, list) else [before]) if isinstance(each, dict)]
    new = after if isinstance(after, dict) else {}

    def same(old: dict[Any, Any], key: object) -> bool:
        try:  # frozen, even arrays compare plainly
            return key in old and codec.freeze(old[key], True) == codec.freeze(new[key], True)
        except TypeError:  # the first wisdom was never posted, so it may hold anything
            return False

    changed = [key for key in new if not any(same(old, key) for old in olds)]
    return changed, [*{key: None for old in olds for key in old if key not in new}]


def turns(board: Board, agent: Names = None) -> pd.DataFrame:
    """Each turn taken on the board, with the keys of the wisdom that it `changed` and `removed`.

    The columns are id, time, agent, process, conversation, round, item, thinker, changed, removed and wisdom.
    """
    import pandas as pd

    results = board.events("result", agent)
    rows = [
        {"id": event, "time": time, "agent": name, **posted["data"]}
        for event, time, name, posted in results[["id", "time", "agent", "payload"]].itertuples(index=False)
        if posted["type"] == TURN and isinstance(posted["data"], dict) and tuple(posted["data"]) == _FIELDS
    ]
    return pd.DataFrame(rows, columns=["id", "time", "agent", *_FIELDS]).astype({"item": "Int64"})
