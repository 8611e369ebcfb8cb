"""Branching a run, and checking that it repeats."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from smlab.board import Board
from smlab.core.errors import listed, text, unknown, warn
from smlab.history.past import moment
from smlab.history.replay import Replay


def fork(
    board: Board,
    at: float | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    interventions: bool = True,
    name: str | None = None,
) -> Board:
    """A new board, paused after all events at time `at`; by default, just where `board` stands.

    It replays the journal on private copies of the code and the notebook's names, and raises `ReplayError` if
    any event differs. What was done to `board` from outside after `at` stays scheduled, unless
    `interventions=False`, so an unchanged fork repeats its parent. `params` change from `at` on; at time 0,
    setup code runs again under them.

    >>> import smlab
    >>> class Ticker(smlab.Agent):
    ...     async def run(self):
    ...         while True:
    ...             await self.sleep(self.params["pace"])
    ...             self.measure("tick", 1)
    >>> board = smlab.Board(seed=1, params={"pace": 2})
    >>> _ = board.add(Ticker)
    >>> board.run(8)
    >>> faster = fork(board, at=3, params={"pace": 1})
    >>> faster.run(until=8)
    >>> faster.measures().time.tolist()
    [2.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    """
    __tracebackhide__ = True
    source, time = _replayable(board), board.now if at is None else moment(board, at)
    changes = dict(params or {})
    for key in changes:
        if key not in source.params and key not in source.params.read:
            raise KeyError(unknown("param", key, {**source.params.current, **dict.fromkeys(source.params.read)}))
    branch = Replay(source, time if time < source.now else None, changes if changes and not time else None).run()
    if not interventions:
        branch.driver.script.entries.clear()
    if at is not None and branch.runtime.scheduler.busy():  # the parent stands in mid-instant
        branch.driver.run(time, None)
    if changes:
        if time:
            branch.set_params(**changes)
        if source.now and (
            ignored := [key for key in changes if key not in source.params.read | branch.params.read]
        ):
            warn(f"nothing in the original run read the param {listed(ignored)}, so changing it may do nothing")
        due = max(source.now, math.nextafter(time, math.inf))
        branch.params.unread = {key: due for key in changes if time or key not in branch.params.read}
    branch._name = f"{source.name}-fork" if name is None else text("name", name)
    return branch


def check_determinism(board: Board) -> bool:
    """Replay the whole run and give `True`, or raise a `ReplayError` that names the first event that differs.

    >>> import smlab
    >>> check_determinism(smlab.Board(seed=1))
    True
    """
    __tracebackhide__ = True
    Replay(_replayable(board), None).run()
    return True


def _replayable(board: Board) -> Board:
    """The live board behind this one."""
    source = board.origin if board.is_past else board
    if source is None:
        raise PermissionError("this run was loaded without trust, so its code cannot run; load it with trust=True")
    if source.runtime.inside:
        raise RuntimeError("a board cannot be replayed from its own agents, handlers or setup code")
    return source
