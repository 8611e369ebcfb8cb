"""Keeping a run in a file, and opening it again."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from smlab.board import Board
from smlab.core import journal, storage
from smlab.core.errors import ReplayError, RunFileError
from smlab.core.log import DEFAULT_MEMORY_BUDGET, EventLog
from smlab.core.payloads import encode
from smlab.core.recording import recordings
from smlab.history.past import PastBoard
from smlab.history.replay import Replay


def save(board: Board, path: str | os.PathLike[str]) -> None:
    """Write the whole run to one SQLite file. An earlier file there is replaced only once the new one is whole.

    The file holds the run's code and the notebook values that it uses, so share it as you would the notebook.
    """
    target = Path(path).expanduser()
    if board.is_past:
        raise TypeError("a read-only board cannot be saved; save the board that it came from, or a fork of it")
    if board.runtime.inside:
        raise RuntimeError("a board cannot be saved from its own agents or setup code; Board(path=...) records it")
    if (recording := recordings.get(target.resolve())) and recording.runtime is board.runtime:
        recording.flush()
        return
    if recording:
        raise RunFileError(
            f"board {recording.runtime.owner.name!r} is recording to {str(target)!r}; choose another path"
        )
    with board.runtime.lock:
        storage.write(target, board.runtime, {**storage.logs_of(board.runtime), "extras": _extras(board)})


def load(path: str | os.PathLike[str], *, trust: bool = False, memory_budget: int = DEFAULT_MEMORY_BUDGET) -> Board:
    """Open a saved run for looking: nothing in it is run or unpickled, and dataclasses show as dicts.

    With `trust=True` its code runs, to replay it into a board that can go on. Trust only files that you would
    run as programs.

    >>> import smlab, tempfile
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("jobs", "open")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(board, f"{folder}/run.smlab")
    ...     load(f"{folder}/run.smlab").digest() == board.digest()
    True
    """
    __tracebackhide__ = True
    source = Path(path).expanduser()
    if recording := recordings.get(source.resolve()):
        recording.flush()
    header, logs = storage.read(source, memory_budget)
    try:
        stored = StoredBoard(header, logs, memory_budget)
    except (ValueError, TypeError, KeyError, msgspec.DecodeError) as error:
        raise RunFileError(f"{str(source)!r} is corrupt: {error!r}") from None
    if not trust:
        return stored
    python, ours = (each.get("python", "").rpartition(".")[0] for each in (header.versions, storage.versions()))
    if python != ours and any(entry.form != journal.DATA for entry in stored.runtime.journal):
        raise ReplayError(
            f"{str(source)!r} holds code for Python {python}, not {ours}; it opens without trust=True"
        )
    try:
        return Replay(stored, None).run()
    except ReplayError as error:
        changed = [f"{name} {was}" for name, was in header.versions.items() if storage.versions().get(name) != was]
        saved_with = f" It was saved with {', '.join(changed)}." if changed else ""
        error.add_note(f"{str(source)!r} still opens for looking, without trust=True.{saved_with}")
        raise


class StoredBoard(PastBoard):
    """A run as its file has it. `versions` are those of Python and the packages that it ran on."""

    def __init__(self, header: storage.Header, logs: dict[str, EventLog], memory_budget: int) -> None:
        options = {"seed": header.seed, "clock": header.clock, "on_error": header.on_error}
        super().__init__(header.name, memory_budget=memory_budget, **options)  # type: ignore[arg-type]
        self.versions = header.versions
        self.saved = {each.topic: each.blob for each in logs["extras"].select(kind=["extension"])}
        for scheduled in logs["extras"].select(kind=["scheduled"]):
            self.driver.script.entries += journal.decode_entries(scheduled.blob)
        self.runtime.journal.batches, self.runtime.scheduler.steps = logs["journal"], header.steps
        if not header.settled:
            self.runtime.scheduler.soon(int)  # so that it stands in mid-instant, as the original did
        self.restore(logs["events"].prefix(len(logs["events"])), logs["notes"], logs["checkpoints"], header.now)


def _extras(board: Board) -> EventLog:
    """What holds only for this moment: a fork's scheduled entries, and paradigms' state."""
    extras = EventLog()
    if entries := board.driver.script.entries:
        extras.append(board.now, "scheduled", "", "", -1, encode(list(entries)))
    for name, extension in board.extensions.items():
        if hasattr(extension, "__smlab_save__"):
            extras.append(board.now, "extension", "", name, -1, extension.__smlab_save__())
    return extras
