"""Ready-made metrics."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable

from smlab.board import Board
from smlab.core.errors import text


def mean_of(measure: str) -> Callable[[Board], float | None]:
    """A metric: the mean of a measure's points, over all agents; `None` for a run that has none.

    >>> board = Board(seed=1)
    >>> board.measure("wait", 1), board.measure("wait", 2), mean_of("wait")(board)
    (None, None, 1.5)
    """
    return functools.partial(_mean, text("measure", measure))


def _mean(measure: str, board: Board) -> float | None:
    thaw, points = board.runtime.codec.thaw, board.runtime.log.select(kind=["measure"], topic=[measure])
    values = [thaw(point.blob) for point in points]
    return statistics.fmean(values) if values else None
