"""Running a board's history again on a new board, checked event by event."""

from __future__ import annotations

import builtins
import contextlib
import io
import logging
import math
import random
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from msgspec import Raw

from smlab.board import Board
from smlab.core import journal
from smlab.core.errors import ReplayError
from smlab.core.journal import Entry
from smlab.core.progress import Progress
from smlab.history.performer import Performer
from smlab.history.wording import sentence

_END, _PIN = "end of replay", "pin params"


class Replay:
    """Brings `board` to time `at` of `source`, or with `None` to the very activity at which that stands.

    With `params` it starts under those instead, and is not checked. Later entries stay in the board's script.
    """

    def __init__(self, source: Board, at: float | None, params: Mapping[str, Any] | None = None) -> None:
        with source.runtime.lock:
            self._prepare(source, at, params)

    def _prepare(self, source: Board, at: float | None, params: Mapping[str, Any] | None) -> None:
        old, log = source.runtime, source.runtime.log
        old.journal.note_classes()
        done = list(old.journal)
        entries = [*done, *source.driver.script.entries]
        self.board = Board(
            source.name,
            seed=source.seed,
            clock=source.clock,
            on_error=source.on_error,
            memory_budget=old.memory_budget,
        )
        self.board.runtime.journal.series = 1 + max((entry.series for entry in entries), default=0)
        self.board.runtime.journal.secrets |= old.journal.secrets
        self.board.runtime.journal.ancestors = old.journal.lineage()
        performer = Performer(self.board, old.journal.notes, old.journal.originals, old.codec.classes)
        self._stage = _Stage(self.board, performer, params)
        self._source, self._checked = source, params is None
        if at is None:
            end, self._events = _marker(_END, source.now, old.scheduler.steps, old.journal.settled()), len(log)
        else:
            done = [entry for entry in done if entry.time <= at]
            end, self._events = _marker(_END, at, 0, True), log.between(until=at).stop
        script = [*(_pinned(done) if params else done), end, *entries[len(done) :]]
        self.board.driver.script.begin(script, self._stage.perform)

    def run(self) -> Board:
        __tracebackhide__ = True
        board, verified = self.board, 0
        board.driver.around_slice = _unobtrusive
        with Progress(board.runtime, self._source.now) as progress:
            while not self._stage.ended:
                self._slice()
                if self._checked:
                    verified = self._verify(verified)
                progress.update()
        board.driver.around_slice = contextlib.nullcontext
        return board

    def _slice(self) -> None:
        """The original met errors too, and went on. Whether these are the same ones, the log will show."""
        __tracebackhide__ = True
        try:
            self.board.driver.slice(math.inf)
        except BaseException as error:
            logged = any(error is each for each in self.board.runtime.errors)
            if isinstance(error, ReplayError) or not self._checked or not (logged or isinstance(error, Exception)):
                raise
            self._stage.last_error = error

    def _verify(self, start: int) -> int:
        __tracebackhide__ = True
        new, old = self.board.runtime, self._source.runtime
        stop = max(len(new.log), self._events) if self._stage.ended else len(new.log)
        differs = old.log.prefix(self._events).first_difference(new.log, start, stop)
        if differs is not None:
            raise self._mismatch(differs) from self._stage.last_error
        if new.scheduler.steps > old.scheduler.steps:
            raise ReplayError(
                f"the replay ran on at t={self.board.now:g}, where the original did not. {self._cause()}"
            )
        return len(new.log)

    def _mismatch(self, event: int) -> ReplayError:
        was = self._source.runtime.log[event] if event < self._events else None
        now = self.board.runtime.log[event] if event < len(self.board.runtime.log) else None
        first = was or now
        assert first is not None
        sides = {"original": (self._source, was), "replay": (self.board, now)}
        lines = [
            f"  {side + ':':9} " + (f"t={row.time:g} {sentence(board, row)}" if row else "nothing more")
            for side, (board, row) in sides.items()
        ]
        who = f"agent {first.agent!r}" if first.agent else "no agent"
        return ReplayError(
            "\n".join([f"the replay differs at event {event} ({first.kind}, {who}):", *lines, self._cause()]), event
        )

    def _cause(self) -> str:
        if self.board.runtime.randomness.drawn or self._source.runtime.randomness.drawn:
            return "Likely cause: a draw from the global random or np.random; use self.rng or self.np_rng."
        if refused := self.board.runtime.journal.refused():
            return "Likely cause: " + "; ".join(
                f"{name!r} cannot be copied ({why})" for name, why in refused.items()
            )
        return (
            "Likely cause: the code depends on something that the seed does not govern, such as the real time, "
            "a file, id(), the order of a set of objects, or an agent's list or dict that a cell changed. "
            "Use self.now, self.rng and await self.external(...), and make changes in board.setup."
        )


class _Stage:
    """What the script calls. It outlives the replay, so it holds nothing of the original board."""

    def __init__(self, board: Board, performer: Performer, params: Mapping[str, Any] | None) -> None:
        self.ended = False
        self.last_error: BaseException | None = None
        self._board, self._performer, self._params = board, performer, params or {}

    def perform(self, entry: Entry) -> None:
        __tracebackhide__ = True
        if entry.operation == _END:
            self.ended = self._board.runtime.scheduler.attention = True
        elif entry.operation == _PIN:
            self._board.set_params(**self._params)
        else:
            self._performer.perform(entry)


def _marker(operation: str, time: float, steps: int, settled: bool) -> Entry:
    return Entry(time, operation, "", steps, settled, journal.DATA, 0, Raw())


def _pinned(entries: list[Entry]) -> Iterator[Entry]:
    """The entries, with the changed params set at the start and again after anything that sets params."""
    yield _marker(_PIN, 0.0, 0, False)
    for entry in entries:
        yield entry
        if entry.operation in (journal.START, "set_params"):
            yield _marker(_PIN, entry.time, 0, False)


@contextlib.contextmanager
def _unobtrusive() -> Iterator[None]:
    """What the original printed, showed, logged, warned of or asked is not repeated."""
    with contextlib.ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        if "IPython" in sys.modules:
            from IPython.utils.capture import capture_output

            stack.enter_context(capture_output(stdout=False, stderr=False))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(setattr, builtins, "input", builtins.input)
        builtins.input = _refuse_input
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy.random"):
            stack.callback(numpy.set_state, numpy.get_state())
        yield


def _refuse_input(prompt: object = "", /) -> NoReturn:
    raise ReplayError(
        "the run called input(), whose answers were not recorded; use await self.external(input, ...)"
    )
