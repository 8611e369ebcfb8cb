"""The journal: all that reached a run from outside it. With the seed, it determines the run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Raw

from smlab.core.log import EventLog
from smlab.core.payloads import Codec, encode
from smlab.core.scheduler import Scheduler

if TYPE_CHECKING:
    from smlab.core.capture import Knowledge, Recorder
    from smlab.core.grafting import Carried
    from smlab.core.restoring import Restorer


class Entry(NamedTuple):
    """One thing from outside, and exactly where in the run it came."""

    time: float
    operation: str  # a method of the board or the agent, or one of the operations named below
    agent: str  # whose method it is; empty for the board's
    steps: int  # activities run before it
    settled: bool  # whether everything due at `time` had run
    form: str  # what `data` thaws to: DATA, CODE, FAILED or UNCOPYABLE
    series: int  # of pickles that build on each other; each fork or load begins one
    data: Raw


DATA = "data"  # a call's [args, kwargs]
CODE = "code"  # a `Recorder` pickle
FAILED = "failed"  # likewise, of a call that raised, perhaps after changing the board
UNCOPYABLE = "uncopyable"  # text that says why there is no pickle

START = "start"  # the params that the board began with
REBIND = "rebind"  # a cell assigned or changed something that the run's code uses
BLOCKED = "blocked"  # an interrupt stopped an agent in mid-activity

# Notes have no place in the order of the run. Each is a row whose kind is one of these.
ANSWER = "answer"  # the outcome of the external call whose key is its topic
CLASS = "class"  # how to find again the payload class that its topic names
PARAMS = "params"  # a change of params, as plain data for looking
SOURCE = "source"  # the text of a cell

_BATCH = 256
decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


class Journal:
    """Entries are packed in batches, which spill to disk as the log does."""

    def __init__(self, scheduler: Scheduler, codec: Codec, refer: Callable[[object], Hashable | None], budget: int):
        self.batches, self.notes = EventLog(budget), EventLog(budget)
        self.series = 0
        self.restorers: dict[int, Restorer] = {}  # of the earlier series, on a replayed board
        self.ancestors: dict[int, Knowledge] | None = None  # who wrote those, on a fork; empty on a loaded board
        self.watched: object = None  # something of the board's that cells can change in place
        self.originals: dict[int, list[type]] = {}  # each series' data classes, where this process has them
        self.secrets: set[str] = set()  # keys among the code and its names, which files must not hold
        self._scheduler, self._codec, self._refer = scheduler, codec, refer
        self._pending: list[tuple[object, ...]] = []
        self._recorder: Recorder | None = None
        self._carried: Carried = {}
        self._classes_noted = 0
        self._running = False

    def __iter__(self) -> Iterator[Entry]:
        self.pack()
        for batch in range(len(self.batches)):
            yield from decode_entries(self.batches[batch].blob)

    def settled(self) -> bool:
        """Whether everything due now has run. Ask before an outside call, which may well wake somebody."""
        return not self._scheduler.busy()

    def write(self, operation: str, agent: str, settled: bool, data: object, form: str = DATA) -> None:
        """`data` is plain, or frozen and wrapped in `Raw`, and nobody changes it afterwards."""
        scheduler = self._scheduler
        self._pending.append((scheduler.now, operation, agent, scheduler.steps, settled, form, self.series, data))
        if operation != "emit" or len(self._pending) >= _BATCH:  # only an emit's data is held elsewhere anyway
            self.pack()

    def copy(self, entry: Entry, settled: bool) -> None:
        """Keep another journal's entry, at the place that it has just taken in this run."""
        self._pending.append(entry._replace(steps=self._scheduler.steps, settled=settled))
        if len(self._pending) >= _BATCH:
            self.pack()

    def pack(self) -> None:
        if self._pending:
            self.batches.append(self._scheduler.now, "", "", "", -1, encode(self._pending))
            self._pending.clear()

    def note(self, kind: str, topic: str, blob: bytes) -> None:
        self.notes.append(self._scheduler.now, kind, "", topic, -1, blob)

    @property
    def recorder(self) -> Recorder:
        if self._recorder is None:
            from smlab.core.capture import Recorder

            self._recorder = Recorder(self._refer, None if self.ancestors is None else self.restorers)
            self._recorder.secrets = self.secrets
            self._recorder.watch(self.watched)
            self.originals[self.series] = self._recorder.originals
        return self._recorder

    def lineage(self) -> dict[int, Knowledge]:
        """What a fork of this board needs as its `ancestors`."""
        return {**(self.ancestors or {}), **({self.series: self._recorder.knowledge()} if self._recorder else {})}

    def adapt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A call's arguments as this board should have them, which on a fork may be copies."""
        if self.ancestors is None:
            return args, kwargs
        from smlab.core.grafting import Graft

        return Graft(self.ancestors, self.restorers, self.recorder, self._refer, self._carried).adapt(args, kwargs)

    def capture(self, value: object) -> tuple[object, str]:
        """The data and form for a value that may hold code. What cannot be copied only spoils replay."""
        from smlab.core.capture import CannotCopy

        for each in value[0] if type(value) is tuple else ():  # a call's positional arguments
            if isinstance(source := getattr(each, "__smlab_source__", None), str):
                self.note(SOURCE, "", encode(source))
        try:
            return self.recorder.dump(value), CODE
        except CannotCopy as problem:
            return str(problem), UNCOPYABLE

    def refused(self) -> dict[str, str]:
        """On a replayed board, the notebook names that could not be copied, and why."""
        return {name: reason for restorer in self.restorers.values() for name, reason in restorer.refused.items()}

    def note_classes(self) -> None:
        """Say where a replay will find each class that payloads have used."""
        for name, cls in list(self._codec.classes.items())[self._classes_noted :]:
            from smlab.core.capture import CannotCopy, Recorder

            shared = {series: restorer.shared for series, restorer in self.restorers.items()}
            shared[self.series] = self._recorder.shared if self._recorder else []
            places = [(series, at) for series in shared for at, each in enumerate(shared[series]) if each is cls]
            try:
                alone = Recorder(self._refer).dump(cls)
            except CannotCopy:
                alone = b""
            self.note(CLASS, name, encode((places, alone)))
            self._classes_noted += 1

    @contextlib.contextmanager
    def running_code(self) -> Iterator[None]:
        """Record what cells have changed before the run's code sees it, and ignore what that code changes."""
        if self._running:
            yield
            return
        if self._recorder is not None and self._recorder.outdated():
            self.write(REBIND, "", self.settled(), *self.capture(None))
        with self.in_code():
            yield

    @contextlib.contextmanager
    def in_code(self) -> Iterator[None]:
        """The run's code is running, and all that cells did before it has been recorded."""
        running, self._running = self._running, True
        with self._recorder.with_own_board() if self._recorder else contextlib.nullcontext():
            try:
                yield
            finally:
                self._running = running
                if self._recorder is not None:
                    self._recorder.settle()
