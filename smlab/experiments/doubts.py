"""What a finished sweep should be suspected of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from smlab.core.errors import listed
from smlab.core.payloads import Codec
from smlab.experiments.results import SweepResult

_MOST_REPEATED = 3  # of the distinct warnings that the runs gave


def doubts(result: SweepResult) -> Iterator[str]:
    """A warning's text for each."""
    rows = result.rows
    if result.interrupted:
        planned = len(result.settings) * len(result.seeds)
        yield f"the sweep was interrupted, and holds {len(rows):,} of its {planned:,} runs"
    if failed := [index for index, row in enumerate(rows) if row.outcome.error]:
        yield (
            f"{len(failed):,} of {len(rows):,} runs failed, and compare() leaves them out. The first is row "
            f"{failed[0]} ({result.describe(failed[0])}): {rows[failed[0]].outcome.error}"
        )
    given = Counter(message for row in rows for message in row.outcome.warned)
    for message, count in given.most_common(_MOST_REPEATED):
        yield f"in {count:,} of {len(rows):,} runs: {message}"
    if len(given) > _MOST_REPEATED:
        yield f"the runs gave {len(given) - _MOST_REPEATED:,} other warnings; open(row) repeats a run's own"
    good = [row for row in rows if not row.outcome.error]
    read = {name for row in rows for name in row.outcome.read}
    tried = dict.fromkeys(name for row in good for name in result.settings[row.setting])
    unheard = any(row.outcome.runaway for row in rows)  # these may have read more than they could report
    if not unheard and (unread := [name for name in tried if name not in read]):
        yield f"nothing read the swept param {listed(unread)}, so it had no effect; read it from board.params"
    if named := _missing_measures(result) if good else ():
        yield f"no run measured {listed(named)}, so there is nothing of it to keep"
    if empty := [name for name in result.metrics if good and result.frame[name].isna().all()]:
        yield f"the metric {listed(empty)} had no value in any run"
    distinct = {(row.setting, row.outcome.metrics, row.outcome.measures) for row in good}
    if len(good) > len(distinct) == len({row.setting for row in good}):
        yield (
            "every seed gave the same result, so the intervals have no width; "
            "if the model should be random, draw from self.rng or board.rng(name)"
        )


def _missing_measures(result: SweepResult) -> list[str]:
    missing, thaw = dict.fromkeys(result.kept if isinstance(result.kept, tuple) else ()), Codec().thaw
    for row in result.rows:
        for _, _, name, _ in thaw(row.outcome.measures) if missing and row.outcome.measures else ():
            missing.pop(name, None)
    return list(missing)
