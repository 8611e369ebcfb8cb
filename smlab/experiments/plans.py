"""A model, frozen so that any process can build any of its runs, at any later time, from private copies."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from smlab.agent import Agent
from smlab.board import Board
from smlab.core import journal
from smlab.core.errors import unknown
from smlab.core.journal import Entry
from smlab.core.log import EventLog
from smlab.core.restoring import Restorer, SpaceKey
from smlab.history.performer import Performer

Note = tuple[str, str, bytes]  # a journal note's kind, topic and blob
Metrics = Mapping[str, Callable[[Board], Any]]
Originals = Mapping[int, Sequence[type]]  # each series' data classes


class Plan(NamedTuple):
    """What every run of a sweep shares. A model function is a journal of one entry, which sets it up."""

    name: str
    entries: list[Entry]
    cells: list[int]  # the entries to call at time 0, in this order
    interventions: list[int]  # and those to call at their own times
    notes: list[Note]
    on_error: str
    until: float | None = None
    measures: tuple[str, ...] | bool = False


class Variant(NamedTuple):
    """What the runs of one setting share. Its pickles follow on from the plan's."""

    params: Entry
    judges: Entry  # the metrics and `stop_when`


class Absent:
    """Stands for an agent, or for what a setup assigned, in a pickle that is loaded before the run has made it."""

    def __init__(self, name: str, among: Mapping[str, Any]) -> None:
        self.absent = name, among

    def __getattr__(self, attribute: str) -> NoReturn:
        raise AttributeError(f"this run had not made {self.absent[0]!r} when the code that uses it was loaded")

    def __reduce__(self) -> tuple[Any, ...]:
        return Absent, (self.absent[0], {})

    @staticmethod
    def found(value: Any) -> Any:
        """What it stands for, if the run has made that by now. Any other value is itself."""
        return value.absent[1].get(value.absent[0], value) if type(value) is Absent else value


class _Restorer(Restorer):
    """A sweep does not call superseded cells, so what they made, and a later cell then changed, is absent."""

    unapplied: list[object]

    def adopted(self, space: SpaceKey, name: str) -> object:
        return self.namespace(space).get(name, Absent(name, self.namespace(space)))

    def patch(self, target: object, patches: list[Any]) -> None:
        if type(target) is Absent:
            self.unapplied.append((target, patches))
        else:
            super().patch(target, patches)


class _NoOriginals(list[Any]):
    """Has a restorer copy even the data classes, as it must in another process."""

    def __getitem__(self, position: object) -> Any:
        return None


class Loader:
    """Loads entries in their order, no further than it is asked to, so each cell sees the names as they were."""

    def __init__(
        self, board: Board, entries: Sequence[Entry], notes: Iterable[Note], originals: Originals | None = None
    ) -> None:
        book, log = board.runtime.journal, EventLog()
        for kind, topic, blob in notes:
            log.append(0.0, kind, "", topic, -1, blob)
        self._board, self._entries = board, entries
        self._performer = Performer(board, log, {}, {})
        self._values: list[Any] = []
        self.unapplied: list[object] = []
        for series in {entry.series for entry in entries}:
            restorer = _Restorer(self._find, (originals or {}).get(series) or _NoOriginals([None]))
            book.restorers[series], restorer.unapplied = restorer, self.unapplied
        book.series = 1 + max(book.restorers)

    def __getitem__(self, index: int) -> Any:
        __tracebackhide__ = True
        index %= len(self._entries)
        for entry in self._entries[len(self._values) : index + 1]:
            self._values.append(self._performer.load(entry))
        return self._values[index]

    def _find(self, name: str) -> object:
        return self._board.agents.get(name, Absent(name, self._board.agents)) if name else self._board


class Run:
    """One run. It is built through the board's public calls, so its own journal serves `fork` and `save`."""

    def __init__(
        self,
        plan: Plan,
        variant: Variant,
        seed: int,
        answers: Iterable[Note] = (),
        originals: Originals | None = None,
    ) -> None:
        self.board = Board(plan.name, seed=seed, on_error=plan.on_error)
        self.metrics: Metrics = {}
        self._plan, self._variant = plan, variant
        self._stop_when: Callable[[Board], object] | None = None
        self._swept: dict[str, Any] = {}
        self._loader = Loader(self.board, [*plan.entries, *variant], [*plan.notes, *answers], originals)

    def build(self) -> None:
        __tracebackhide__ = True
        plan, loader, params = self._plan, self._loader, self._variant.params
        # Plain params need none of the pickles before them.
        self._swept = self.board.runtime.codec.thaw(params.data) if params.form == journal.DATA else loader[-2]
        if self._swept:
            self.board.set_params(**self._swept)
        for index in plan.cells:
            self._call(plan.entries[index], loader[index])
        self.board.params.unread.clear()  # the sweep reports those that no run reads
        self.metrics, self._stop_when = loader[-1]
        values: Iterator[Any] = iter([loader[index] for index in plan.interventions])
        script = [plan.entries[index] for index in plan.interventions]
        self.board.driver.script.begin(script, lambda entry: self._intervene(entry, next(values)))

    def advance(self, until: float | None = None) -> None:
        """Run to the plan's end, or to an earlier time."""
        __tracebackhide__ = True
        ends = [each for each in (until, self._plan.until) if each is not None]
        try:
            self.board.run(until=min(ends, default=math.inf), stop_when=self._stop_when)
        finally:
            self.board.driver.script.entries.clear()  # they are the source's, so a fork could not load them

    def _intervene(self, entry: Entry, value: Any) -> None:
        """This comes in mid-slice, where the journal would take what agents have changed for a cell's doing."""
        __tracebackhide__ = True
        self.board.runtime.journal.recorder.settle()
        self._call(entry, value)

    def _call(self, entry: Entry, value: Any) -> None:
        __tracebackhide__ = True
        board = self.board
        args, kwargs = ((), value) if entry.operation == journal.START else value
        args, kwargs = map(Absent.found, args), {name: Absent.found(each) for name, each in kwargs.items()}
        if entry.operation in (journal.START, "set_params"):
            board.set_params(**{name: each for name, each in kwargs.items() if name not in self._swept})
        elif not entry.agent:
            getattr(board, entry.operation)(*args, **kwargs)
        elif entry.agent in board.agents:  # the journal saw the base class's method, not an override
            agent = board.agents[entry.agent]
            (getattr(Agent, entry.operation, None) or getattr(type(agent), entry.operation))(agent, *args, **kwargs)
        else:
            raise KeyError(unknown("agent", entry.agent, board.agents))
