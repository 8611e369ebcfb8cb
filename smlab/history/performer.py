"""Doing a journal's entries again, on another board."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from smlab.agent import Agent
from smlab.board import Board
from smlab.core import journal
from smlab.core.activities import Task
from smlab.core.errors import AgentBlocked, ReplayError, unknown
from smlab.core.journal import Entry
from smlab.core.log import EventLog
from smlab.core.restoring import Restorer


class Performer:
    """Entries must come in their order, since each pickle builds on the ones before it."""

    def __init__(
        self, board: Board, notes: EventLog, originals: Mapping[int, list[type]], classes: Mapping[str, type]
    ) -> None:
        """`originals` and `classes` are the original board's, where this process has it; otherwise empty."""
        self._board, self._runtime = board, board.runtime
        self._original_classes = dict(classes)
        self._class_notes: dict[str, bytes] = {}
        book = board.runtime.journal
        book.originals.update(originals)
        for note in notes.select(kind=(journal.ANSWER, journal.CLASS, journal.SOURCE)):
            book.note(note.kind, note.topic, note.blob)
            if note.kind == journal.ANSWER:
                board.driver.externals.recorded[note.topic] = note.blob
            elif note.kind == journal.CLASS:
                self._class_notes[note.topic] = note.blob
        board.runtime.codec.find_class = self._find_class

    def perform(self, entry: Entry) -> None:
        """Do it, and keep it in the new board's journal."""
        __tracebackhide__ = True
        if entry.operation == journal.BLOCKED:
            self._block_again(entry)
            return
        settled = self._runtime.journal.settled()
        try:
            self.call(entry, self.load(entry))
        finally:
            self._runtime.journal.copy(entry, settled)

    def load(self, entry: Entry) -> Any:
        """The entry's value, which for a call is its (args, kwargs). Also sets the names that its code uses."""
        data, book = self._runtime.codec.thaw(entry.data), self._runtime.journal
        what = f"{entry.operation.strip('_')} at t={entry.time:g}"
        if entry.form == journal.DATA:
            return data
        if entry.form == journal.UNCOPYABLE:
            raise ReplayError(f"what was given to {what} could not be copied, so it cannot be replayed: {data}")
        if entry.series not in book.restorers:
            book.restorers[entry.series] = Restorer(self._resolve, book.originals.get(entry.series, ()))
        book.restorers[entry.series].earlier = book.restorers
        try:
            return book.restorers[entry.series].load(data)
        except Exception as error:  # unpickling imports modules and runs their code
            raise ReplayError(f"what was given to {what} could not be rebuilt: {error!r}") from error

    def call(self, entry: Entry, value: Any) -> None:
        __tracebackhide__ = True
        if entry.operation == journal.START:
            self._runtime.change_params(value)
        elif entry.operation != journal.REBIND:
            target = self._resolve(entry.agent)
            # The journal saw the base class's method, so a subclass's override must not run once more.
            method = getattr(Agent if entry.agent else Board, entry.operation, None)
            method = method or getattr(type(target), entry.operation)
            try:
                with self._runtime.acting(self._runtime.scheduler.system):
                    method(target, *value[0], **value[1])
            except Exception as error:
                if entry.form != journal.FAILED:
                    error.add_note(f"in {entry.operation}, repeated from the original run at t={entry.time:g}")
                    raise

    def _block_again(self, entry: Entry) -> None:
        """An interrupt ended the next activity, so end it the same way before it can block."""
        activity, error = self._runtime.scheduler.upcoming(), AgentBlocked(self._runtime.codec.thaw(entry.data))
        if activity is None or activity.actor.name != entry.agent:
            return

        def stop(*_: object) -> None:
            raise error

        if isinstance(activity, Task):
            activity.resume = stop
        else:
            activity.function = stop

    def _resolve(self, name: str) -> Any:
        if name and name not in self._board.agents:
            raise KeyError(unknown("agent", name, self._board.agents))
        return self._board.agents[name] if name else self._board

    def _find_class(self, name: str) -> type | None:
        """The replay's own copy of a payload's class, if its code has one; otherwise the original."""
        if name not in self._class_notes:
            return None
        places, alone = self._runtime.codec.thaw(self._class_notes[name])
        restorers = self._runtime.journal.restorers
        copies = [restorers[series].shared[at : at + 1] for series, at in places if series in restorers]
        found: Any = next((each for copy in copies for each in copy), self._original_classes.get(name))
        return found or (Restorer(self._resolve).load(alone) if alone else None)
