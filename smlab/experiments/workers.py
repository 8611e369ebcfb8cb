"""Spreading runs over joblib's workers, and finding out which run it was when one of them dies."""

from __future__ import annotations

import itertools
import os
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import joblib
from joblib.parallel import LokyBackend, get_active_backend

from smlab.experiments.deadlines import LAST_RESORT
from smlab.experiments.runs import Job, Outcome, perform
from smlab.experiments.surroundings import Surroundings

Finished = Generator[tuple[int, Outcome], None, None]


def spread(jobs: Iterable[Job], n_jobs: int, guarded: bool) -> Finished:
    """Each job's row and outcome, as it finishes. With `n_jobs=1` they run here, unless they must be `guarded`."""
    if n_jobs == 1 and not guarded:
        yield from map(perform, jobs)
        return
    pool, waiting, batches = _Pool(n_jobs), iter(jobs), not guarded
    while suspects := (yield from pool.run(waiting, batches)):
        if batches:  # too many to try one by one; from here on, few are under way at once
            waiting, batches = itertools.chain(suspects, waiting), False
        else:
            for job in suspects:
                yield from pool.run_alone(job)


def _perform_in(surroundings: Surroundings | None, job: Job) -> tuple[int, Outcome]:
    if surroundings is not None and os.getpid() != job.caller:
        surroundings.enter()
    return perform(job)


class _Pool:
    def __init__(self, n_jobs: int) -> None:
        backend, _ = get_active_backend()
        self._deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)
        self._options: dict[str, Any] = {}
        if type(backend).__name__ == "DaskDistributedBackend":
            from smlab.experiments.clusters import DEATHS, ReportingBackend

            self._deaths, self._options = DEATHS, {"backend": ReportingBackend.like(backend)}
        # A cluster's machines have their own files, and the notebook's environment may hold secrets.
        self._surroundings = Surroundings.here() if isinstance(backend, LokyBackend) else None
        self._width = backend.effective_n_jobs(n_jobs) if n_jobs < 0 else n_jobs

    def run(self, jobs: Iterator[Job], batches: bool) -> Generator[tuple[int, Outcome], None, list[Job]]:
        """Ends early if a worker dies, and then returns the jobs that were under way."""
        under_way: dict[int, Job] = {}

        def calls() -> Iterator[object]:
            for job in jobs:
                under_way[job.row] = job
                yield joblib.delayed(_perform_in)(self._surroundings, job)

        results = self._parallel(batches)(calls())
        try:
            for row, outcome in results:
                del under_way[row]
                yield row, outcome
        except self._deaths:
            if not under_way:
                raise
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib's, about the tasks that an interrupt cancels
                results.close()
        return list(under_way.values())

    def run_alone(self, job: Job) -> Finished:
        list(self._parallel(False)([joblib.delayed(Outcome)()]))  # raises if no worker can start at all
        began = time.monotonic()
        if (yield from self.run(iter([job]), False)):
            error = "WorkerDied: the run killed its worker, as a crash, os._exit or a lack of memory does"
            if job.timeout is not None and time.monotonic() - began > job.timeout + LAST_RESORT:
                error = f"TimeoutError: the run passed its timeout of {job.timeout:g} s, and its worker died"
            yield job.row, Outcome(error, runaway=True)

    def _parallel(self, batches: bool) -> Any:
        """Asked for one worker, joblib would use this process, so ask for two and keep one of them idle."""
        alone = self._width == 1
        return joblib.Parallel(
            max(2, self._width),
            return_as="generator_unordered",
            batch_size="auto" if batches and not alone else 1,
            pre_dispatch=1 if alone else "2*n_jobs",
            **self._options,
        )
