"""Copying a model, its settings and its metrics out of the notebook, as they are now."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Raw

from smlab.board import Board
from smlab.core import journal
from smlab.core.capture import CannotCopy, Recorder
from smlab.core.journal import Entry
from smlab.core.payloads import Codec, encode
from smlab.experiments.cells import plan_of
from smlab.experiments.designs import Setting
from smlab.experiments.plans import Originals, Plan, Variant


class Frozen(NamedTuple):
    """`variants` and `originals` have an item for each setting. The classes in `originals` stay in this process."""

    plan: Plan
    variants: list[Variant]
    originals: list[Originals]


def freeze(
    model: Board | Callable[[Board], object],
    settings: Sequence[Setting],
    judges: object,
    interventions: bool | None,
) -> Frozen:
    """Settings and judges are pickled after the model, so that they share its copies of classes and names."""
    if isinstance(model, Board):
        source = _live(model)
        with source.runtime.lock:
            book, plan = source.runtime.journal, plan_of(source, interventions)
            recorder, series, earlier = book.recorder.branch(), book.series, book.originals
    elif not callable(model) or inspect.iscoroutinefunction(model) or isinstance(model, type):
        raise TypeError(f"model must be a Board, or a plain function that builds a run on one; not {model!r}")
    elif interventions is not None:
        raise TypeError("interventions= is for a Board as the model; a function has none")
    else:
        recorder, series, earlier = Recorder(lambda value: None), 0, {}
        entry = _pickled(recorder, series, ((model,), {}), "the model")._replace(operation="setup")
        name = getattr(model, "__name__", "")
        plan = Plan(name if name.isidentifier() else "board", [entry], [0], [], [], "raise")

    def judged(branch: Recorder) -> tuple[Entry, Originals]:
        return _pickled(branch, series, judges, "the metrics and stop_when"), {**earlier, series: branch.originals}

    usual, variants, originals = judged(recorder.branch()), [], []
    for setting in settings:
        if (plain := _plain(setting)) is not None:
            params, (judge, classes) = _entry(journal.DATA, series, plain), usual
        else:
            params = _pickled(branch := recorder.branch(), series, setting, f"the setting {setting}")
            judge, classes = judged(branch)
        variants.append(Variant(params, judge))
        originals.append(classes)
    return Frozen(plan, variants, originals)


def _live(board: Board) -> Board:
    if board.is_past and board.origin is None:
        raise PermissionError("this run was loaded without trust, so its code cannot run; load it with trust=True")
    if board.is_past:
        raise TypeError(
            f"a board from `at` is only for looking; sweep its origin, or fork(board, at={board.now:g})"
        )
    return board


def _plain(setting: Setting) -> bytes | None:
    codec = Codec()
    try:
        frozen = codec.freeze(setting)
    except (TypeError, ValueError):
        return None
    return None if codec.classes else frozen


def _pickled(recorder: Recorder, series: int, value: object, what: str) -> Entry:
    try:
        return _entry(journal.CODE, series, encode(recorder.dump(value)))
    except CannotCopy as problem:
        raise TypeError(f"every run needs its own copy of {what}, which cannot be made: {problem}") from None


def _entry(form: str, series: int, data: bytes) -> Entry:
    return Entry(0.0, "sweep", "", 0, True, form, series, Raw(data))
