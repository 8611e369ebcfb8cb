"""The journal: all that reached a run from outside it. With the seed, it determines the run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Raw

from smlab.core.log import EventLog
from smlab.core.payloads import encode
from smlab.core.scheduler import Scheduler

if TYPE_CHECKING:
    from smlab.core.capture import Recorder


class Entry(NamedTuple):
    """One thing from outside, and exactly where in the run it came."""

    time: float
    operation: str  # a method of the board or the agent, or one of the operations named below
    agent: str  # whose method it is; empty for the board's
    steps: int  # activities run before it
    settled: bool  # whether everything due at `time` had run
    form: str  # what `data` thaws to: DATA, CODE, FAILED or UNCOPYABLE
    data: Raw


DATA = "data"  # a call's [args, kwargs]
CODE = "code"  # a `Recorder` pickle
FAILED = "failed"  # likewise, of a call that raised, perhaps after changing the board
UNCOPYABLE = "uncopyable"  # text that says why there is no pickle

START = "start"  # the params that the board began with
REBIND = "rebind"  # notebook names that the run's code uses were assigned again
ANSWER = "answer"  # what an external call gave
BLOCKED = "blocked"  # an interrupt stopped an agent in mid-activity

_BATCH = 256
_decode = msgspec.msgpack.Decoder(list[Entry]).decode


class Journal:
    """Entries are packed in batches, which spill to disk as the log does."""

    def __init__(self, scheduler: Scheduler, refer: Callable[[object], Hashable | None], budget: int) -> None:
        self._scheduler, self._refer = scheduler, refer
        self._batches = EventLog(budget)
        self._pending: list[tuple[object, ...]] = []
        self._recorder: Recorder | None = None

    def __iter__(self) -> Iterator[Entry]:
        self._pack()
        for batch in range(len(self._batches)):
            yield from _decode(self._batches[batch].blob)

    def settled(self) -> bool:
        """Whether everything due now has run. Ask before an outside call, which may well wake somebody."""
        return not self._scheduler.busy()

    def write(self, operation: str, agent: str, settled: bool, data: object, form: str = DATA) -> None:
        """`data` is plain, or frozen and wrapped in `Raw`, and nobody changes it afterwards."""
        scheduler = self._scheduler
        self._pending.append((scheduler.now, operation, agent, scheduler.steps, settled, form, data))
        if operation != "emit" or len(self._pending) >= _BATCH:  # only an emit's data is held elsewhere anyway
            self._pack()

    def _pack(self) -> None:
        if self._pending:
            self._batches.append(self._scheduler.now, "", "", "", -1, encode(self._pending))
            self._pending.clear()

    def capture(self, value: object) -> tuple[object, str]:
        """The data and form for a value that may hold code. What cannot be copied only spoils replay."""
        from smlab.core.capture import CannotCopy, Recorder

        self._recorder = self._recorder or Recorder(self._refer)
        try:
            return self._recorder.dump(value), CODE
        except CannotCopy as problem:
            return str(problem), UNCOPYABLE

    def before_code(self) -> None:
        """Record the notebook's assignments, now that the run's code is about to see them."""
        if self._recorder is not None and self._recorder.rebound():
            self.write(REBIND, "", self.settled(), *self.capture(None))

    def after_code(self) -> None:
        if self._recorder is not None:
            self._recorder.settle()
