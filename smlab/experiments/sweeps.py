"""Running a model under many settings and seeds."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tqdm.auto import tqdm

from smlab.board import Board, StopWhen
from smlab.core.errors import RunFileError, number, text, texts, warn, whole
from smlab.core.progress import DELAY
from smlab.core.runtime import running
from smlab.experiments.designs import Setting, require_feasible, seeds_of, settings_of
from smlab.experiments.doubts import doubts
from smlab.experiments.fingerprints import run_keys
from smlab.experiments.freezing import Frozen, freeze
from smlab.experiments.plans import Metrics
from smlab.experiments.results import SweepResult
from smlab.experiments.runs import Job, Outcome
from smlab.experiments.stores import Store
from smlab.experiments.workers import spread


def sweep(
    model: Board | Callable[[Board], object],
    params: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    *,
    seeds: int | Iterable[int],
    until: float | None = None,
    stop_when: StopWhen = None,
    metrics: Metrics,
    n_jobs: int = -1,
    store: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    measures: str | Iterable[str] | bool = False,
    interventions: bool | None = None,
    progress: bool = True,
) -> SweepResult:
    """Run `model` once for each setting of `params` and each seed, and take each of `metrics` at the end.

    `model(board)` builds a run from `board.params`. A `Board` as the model stands for the latest version of each
    of its setup and agent cells, from time 0; `interventions` says whether to repeat what else was done to it
    later. `params` is a dict of lists (a grid) or a list of dicts. Every setting meets the same seeds.

    Each run has its own copy of the code and of the notebook names that it uses, so the table is the same
    whatever `n_jobs` and joblib's backend are. A run that raises, passes `timeout` real seconds or kills its
    worker becomes a row with an `error`. Interrupt gives the finished rows. `store` is a file that keeps them,
    so that only new or changed runs are run again. `measures` names time series to keep; `True` keeps all.

    >>> import smlab
    >>> class Walker(smlab.Agent):
    ...     async def run(self):
    ...         await self.sleep(self.params["distance"] + self.rng.random())
    >>> model, metrics = lambda board: board.add(Walker), {"time": lambda board: board.now}
    >>> result = sweep(model, {"distance": [1, 3]}, seeds=5, metrics=metrics, n_jobs=1)
    >>> result.compare("time")["diff"].round(6).to_dict()
    {1: 0.0, 3: 2.0}
    """
    __tracebackhide__ = True
    if running() is not None:
        raise RuntimeError("a sweep cannot start from agents, handlers or setup code")
    settings, seed_list = settings_of(params), seeds_of(seeds)
    require_feasible(len(settings) * len(seed_list))
    kept = measures if isinstance(measures, bool) else texts("measures", measures)
    _check_judges(metrics, stop_when, settings, bool(kept))
    until = None if until is None else number("until", until, 0, float("inf"))
    timeout = None if timeout is None else number("timeout", timeout, 0, 1e8, positive=True)
    if not whole("n_jobs", n_jobs, -(1 << 31)):
        raise ValueError("n_jobs must be a number of workers, or -1 for one on each core; not 0")
    if interventions not in (None, True, False):
        raise TypeError(f"interventions must be True or False, not {interventions!r}")
    frozen = freeze(model, settings, (dict(metrics), stop_when), interventions)
    frozen = frozen._replace(plan=frozen.plan._replace(until=until, measures=kept))
    with contextlib.nullcontext() if store is None else contextlib.closing(Store(store)) as opened:
        campaign = _Campaign(frozen, seed_list, opened)
        with contextlib.suppress(KeyboardInterrupt):
            campaign.run(int(n_jobs), timeout, progress)
    result = SweepResult(frozen, settings, seed_list, list(metrics), campaign.outcomes, campaign.reused)
    for message in (*campaign.problems, *doubts(result)):
        warn(message)
    return result


def _check_judges(metrics: object, stop_when: object, settings: list[Setting], has_measures: bool) -> None:
    if not isinstance(metrics, Mapping) or not (metrics or has_measures):
        raise TypeError(f"metrics must be like {{'time': lambda board: board.now}}, not {metrics!r}")
    for name, metric in metrics.items():
        if not callable(metric):
            raise TypeError(f"metric {name!r} must be a function of the board, not {metric!r}")
    if stop_when is not None and not callable(stop_when):
        raise TypeError(f"stop_when must be a function of the board, not {stop_when!r}")
    params = {name for setting in settings for name in setting}
    columns = Counter(["seed", "error", *params, *(text("a metric's name", name) for name in metrics)])
    if twice := [name for name, count in columns.items() if count > 1]:
        raise ValueError(
            f"{twice[0]!r} would name two columns; params, metrics, 'seed' and 'error' each need their own"
        )


class _Campaign:
    """Gathers outcomes by row: the setting's position times the number of seeds, plus the seed's."""

    def __init__(self, frozen: Frozen, seeds: list[int], store: Store | None) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self.problems: list[str] = []
        self._frozen, self._seeds, self._store = frozen, seeds, store
        self._total = len(frozen.variants) * len(seeds)
        self._keys = run_keys(frozen.plan, frozen.variants) if store else []
        for row in range(self._total) if store else ():
            if store and (outcome := store.get(*self._key(row))):
                self.outcomes[row] = outcome
        self.reused = len(self.outcomes)

    def run(self, n_jobs: int, timeout: float | None, progress: bool) -> None:
        if self.reused == self._total:
            return
        count, (plan, variants, _), known = len(self._seeds), self._frozen, set(self.outcomes)
        jobs = (  # a seed at a time, so that an interrupted sweep is still paired
            Job(row, plan, variants[row // count], seed, timeout, os.getpid())
            for place, seed in enumerate(self._seeds)
            for row in range(place, self._total, count)
            if row not in known
        )
        options: dict[str, Any] = {"leave": False, "delay": DELAY, "disable": None if progress else True}
        with (
            tqdm(total=self._total, initial=self.reused, unit=" runs", smoothing=0, **options) as bar,
            contextlib.closing(spread(jobs, n_jobs, guarded=timeout is not None)) as finished,
        ):
            for row, outcome in finished:
                self._keep(row, outcome)
                bar.update()

    def _keep(self, row: int, outcome: Outcome) -> None:
        self.outcomes[row] = outcome
        if self._store and outcome.error is None:  # a failure may have been the machine's, so it is tried again
            try:
                self._store.put(*self._key(row), outcome)
            except RunFileError as error:
                self._store = None
                self.problems.append(f"{error}; the later runs are only in this result")

    def _key(self, row: int) -> tuple[bytes, int]:
        setting, place = divmod(row, len(self._seeds))
        return self._keys[setting], self._seeds[place]
