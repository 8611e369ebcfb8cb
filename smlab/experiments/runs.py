"""Doing one run, in whatever process, and reporting it as plain data."""

from __future__ import annotations

import contextlib
import gc
import os
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw

from smlab.core import journal
from smlab.core.errors import SmlabWarning
from smlab.core.payloads import Codec, encode
from smlab.core.runtime import label
from smlab.experiments.deadlines import Overdue, deadline
from smlab.experiments.plans import Note, Plan, Run, Variant

_LONGEST_ERROR = 2_000  # characters
_COLLECTING = 0.02  # the share of time that goes to freeing finished boards
_one_at_a_time = threading.RLock()  # a run borrows the process's streams and warning filters
_collect_at = 0.0


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """Never an instance of users' classes, whose return from a worker would corrupt the notebook's."""

    error: str | None = None
    runaway: bool = False  # it passed its timeout or killed its worker
    metrics: bytes = b""  # a frozen list
    measures: bytes = b""  # a frozen list of [time, agent, name, value]
    digest: str = ""
    read: tuple[str, ...] = ()  # params
    warned: tuple[str, ...] = ()
    answers: tuple[Note, ...] = ()  # of external calls


class Job(NamedTuple):
    row: int
    plan: Plan
    variant: Variant
    seed: int
    timeout: float | None
    caller: int  # the id of the process that asked, which a timeout must never end


def perform(job: Job) -> tuple[int, Outcome]:
    """Only an interrupt escapes."""
    outcome = Outcome()
    with _one_at_a_time, _silenced() as warned:
        run = Run(job.plan, job.variant, job.seed)
        run.board.params.counts_reads = lambda: True  # here, a read by a metric or by stop_when has an effect too
        # Dask's own threads draw from the global random, for which the run would be blamed.
        run.board.runtime.randomness.drawn = threading.current_thread() is not threading.main_thread()
        try:
            with deadline(run.board, job.timeout, may_exit=os.getpid() != job.caller):
                run.build()
                run.advance()
                history = _series(run, job.plan.measures), run.board.digest()[:16]  # a metric may run it further
                outcome.metrics = encode([_measure(run, name) for name in run.metrics])
            outcome.measures, outcome.digest = history
        except KeyboardInterrupt:
            raise
        except Overdue:
            outcome.error = f"TimeoutError: the run passed its timeout of {job.timeout:g} s at t={run.board.now:g}"
            outcome.runaway = True
        except BaseException as error:  # sys.exit() too
            outcome.error = _describe(error, run)
        notes = run.board.runtime.journal.notes
        if journal.ANSWER in notes.symbols:
            outcome.answers = tuple((n.kind, n.topic, n.blob) for n in notes.select(kind=[journal.ANSWER]))
        outcome.read = tuple(sorted(run.board.params.read))
        outcome.warned = tuple(dict.fromkeys(map(_wording, warned)))
        del run
        _free_boards()
    return job.row, outcome


def _measure(run: Run, name: str) -> Raw:
    try:
        value = run.metrics[name](run.board)
        return Raw(Codec().freeze(value.item() if getattr(value, "shape", None) == () else value))
    except Exception as error:
        error.add_note(f"in metric {name!r}")
        raise


def _series(run: Run, names: tuple[str, ...] | bool) -> bytes:
    if not names:
        return b""
    events = run.board.runtime.log.select(None, kind=["measure"], **({} if names is True else {"topic": names}))
    return encode([(each.time, each.agent or None, each.topic, Raw(each.blob)) for each in events])


def _describe(error: BaseException, run: Run) -> str:
    text = label(error)[:_LONGEST_ERROR]
    if isinstance(error, NameError) and (reason := run.board.runtime.journal.refused().get(error.name or "")):
        text = f"the notebook name {error.name!r} cannot be copied into a run: {reason}"
    places = [f"({note})" for note in getattr(error, "__notes__", ())]
    return " ".join([type(error).__name__ + (f": {text}" if text else ""), *map(label, places)])


def _wording(warning: warnings.WarningMessage) -> str:
    return ("" if warning.category is SmlabWarning else f"{warning.category.__name__}: ") + label(warning.message)


@contextlib.contextmanager
def _silenced() -> Iterator[list[warnings.WarningMessage]]:
    """Drop what a run prints, and gather its warnings under filters that are the same in every process."""
    with (
        Path(os.devnull).open("w", encoding="utf-8", errors="ignore") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        warnings.catch_warnings(record=True, action="ignore") as warned,
    ):
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("default", category)
        yield warned


def _free_boards() -> None:
    """A board is full of cycles, and the collector counts its objects but not the megabytes of its log."""
    global _collect_at
    if (began := time.monotonic()) >= _collect_at:
        gc.collect()
        _collect_at = began + (time.monotonic() - began) / _COLLECTING
