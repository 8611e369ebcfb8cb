"""Reading a board's journal as a model: which entries are its cells, and which came later from outside."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from smlab.board import Board
from smlab.core import journal
from smlab.core.journal import Entry
from smlab.experiments.plans import Loader, Note, Plan
from smlab.roster import kebab_case

_NOT_CALLED = (journal.REBIND, journal.BLOCKED)


def plan_of(board: Board, interventions: bool | None) -> Plan:
    """The latest version of each setup and agent cell, where its first stood, among all else done at time 0."""
    book = board.runtime.journal
    book.note_classes()
    entries = [*book, *board.driver.script.entries]
    notes = [(note.kind, note.topic, note.blob) for note in book.notes.select(kind=[journal.CLASS])]
    cells, later = _sort(entries, notes) if entries else ([], [])
    if not any(entries[index].operation in ("add", "setup") for index in cells):
        raise ValueError(f"board {board.name!r} has no agents and no setup, so there is nothing to sweep")
    if later and interventions is None:
        first, more = entries[later[0]], f" and {len(later) - 1:,} more" if later[1:] else ""
        raise ValueError(
            f"board {board.name!r} was changed from outside after it began ({first.operation.strip('_')} at "
            f"t={first.time:g}{more}); say interventions=True to repeat that in every run, or interventions=False"
        )
    later = later if interventions else []
    called = {*cells, *later}
    needed = [index for index, entry in enumerate(entries) if index in called or entry.form != journal.DATA]
    place = {index: position for position, index in enumerate(needed)}
    return Plan(
        board.name,
        [entries[index] for index in needed],
        [place[index] for index in cells],
        [place[index] for index in later],
        notes,
        board.on_error,
    )


def _sort(entries: list[Entry], notes: list[Note]) -> tuple[list[int], list[int]]:
    loader = Loader(Board(seed=0), entries, notes)
    cells: dict[int, int] = {}  # the latest version, by the first
    firsts: dict[Hashable, int] = {}
    later: list[int] = []
    removed_later: set[Hashable] = set()
    for index, entry in enumerate(entries):
        value = loader[index]
        if entry.operation in _NOT_CALLED or entry.form == journal.FAILED:
            continue
        if entry.operation in ("add", "setup"):
            key = (entry.operation, _cell_name(entry.operation, *value) or index)
            if key in firsts and entry.operation == "add":  # what was assigned to the old agents went with them
                cells = {first: each for first, each in cells.items() if not _assigns(entries[each], key[1])}
            cells[firsts.setdefault(key, index)] = index
            if key in removed_later:
                later.append(index)
            continue
        at_start = entry.time == 0 or (entry.operation == "remove" and _follows_add(entries, index))
        if at_start:
            cells[index] = index
        else:
            later.append(index)
        if entry.operation == "remove":
            key = ("add", [*value[0], *value[1].values()][0])
            if at_start:
                firsts.pop(key, None)
            else:
                removed_later.add(key)
    return list(cells.values()), later


def _cell_name(operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    """The name under which a later call replaces this one, if that is sure."""
    if operation == "setup" or kwargs.get("name"):
        return kwargs.get("name")
    source = args[0] if args else kwargs["cls"]
    return kebab_case(source.__name__) if isinstance(source, type) else getattr(source, "__smlab_name__", None)


def _assigns(entry: Entry, group: object) -> bool:
    return entry.operation == "_assign" and group in (entry.agent, entry.agent.rpartition("-")[0])


def _follows_add(entries: list[Entry], index: int) -> bool:
    """An agent cell that was renamed adds the new name, and at once removes the old."""
    before, entry = entries[index - 1], entries[index]
    return before.operation == "add" and (before.time, before.steps) == (entry.time, entry.steps)
