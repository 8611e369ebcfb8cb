"""How two runs differ."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd

from smlab.board import Board
from smlab.history.wording import sentence

_SIDES = ["a", "b"]


def diff(a: Board, b: Board) -> Diff:
    """Compare two runs up to the earlier of their times. A change of params is not itself a difference.

    >>> import smlab
    >>> a = smlab.Board(seed=1)
    >>> a.run(10)
    >>> b = smlab.fork(a, at=4)
    >>> _ = b.emit("alarm", "fire")
    >>> diff(a, b).first_divergence
    4.0
    """
    return Diff(a, b)


class Diff:
    """`first_divergence` is a time, or `None`; `event` is the id at which the logs first differ."""

    def __init__(self, a: Board, b: Board) -> None:
        self.until = min(a.now, b.now)
        self._boards = a, b
        self._logs = [each.runtime.log.prefix(each.runtime.log.between(until=self.until).stop) for each in (a, b)]
        self.event = self._logs[0].first_difference(self._logs[1], 0, max(map(len, self._logs)))
        self._firsts = [
            log[self.event] if self.event is not None and self.event < len(log) else None for log in self._logs
        ]
        self.first_divergence = min((each.time for each in self._firsts if each), default=None)

    @cached_property
    def agents(self) -> pd.DataFrame:
        """How many events of each kind each agent has in `a` and in `b`, and the `change`."""
        counts: dict[str, Counter[tuple[str, str]]] = {side: Counter() for side in _SIDES}
        for side, log in zip(_SIDES, self._logs, strict=True):
            for _, rows in log.scan():
                pairs, numbers = np.unique(rows["agent"].astype(np.int64) << 32 | rows["kind"], return_counts=True)
                names = [(log.names[pair >> 32], log.names[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
                counts[side].update(dict(zip(names, numbers.tolist(), strict=True)))
        keys = sorted(key for key in {*counts["a"], *counts["b"]} if key[0])
        index = pd.MultiIndex.from_tuples(keys, names=["agent", "kind"])
        table = pd.DataFrame({side: [counts[side][key] for key in keys] for side in _SIDES}, index, dtype=int)
        return table.assign(change=table["b"] - table["a"])

    @cached_property
    def series(self) -> pd.DataFrame:
        """Both runs' measures, with a column `branch`."""
        tables = [board.measures().assign(branch=side) for side, board in zip(_SIDES, self._boards, strict=True)]
        both = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
        return both[both["time"] <= self.until].reset_index(drop=True)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Each measure's count, mean and last value in `a` and in `b`, side by side."""
        series = self.series.assign(number=pd.to_numeric(self.series["value"], errors="coerce"))
        summaries = {"count": ("value", "size"), "mean": ("number", "mean"), "last": ("value", "last")}
        sides = {side: series[series["branch"] == side].groupby("name").agg(**summaries) for side in _SIDES}
        table = pd.DataFrame({(column, side): sides[side][column] for column in summaries for side in _SIDES})
        counts = [("count", side) for side in _SIDES]
        return table.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))

    def account(self) -> list[str]:
        """The verdict, and each side's first differing event."""
        if self.first_divergence is None:
            return [f"No difference up to t={self.until:g}."]
        where = f"t={self.first_divergence:g} (event {self.event})"
        lines = [f"The runs first differ at {where}, compared up to t={self.until:g}."]
        for side, board, event in zip(_SIDES, self._boards, self._firsts, strict=True):
            lines.append(
                f"  {side}: " + (f"t={event.time:g}  {sentence(board, event)}" if event else "nothing more")
            )
        return lines

    def __repr__(self) -> str:
        tables = [] if self.first_divergence is None else [self.measures, self.agents[self.agents["change"] != 0]]
        return "\n\n".join(
            ["\n".join(self.account()), *(each.to_string(max_rows=20) for each in tables if len(each))]
        )
