"""The decision cycle: elaborate, check, propose, rank, apply."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from smlab.core.errors import number
from smlab.core.runtime import running
from smlab.decisions.actions import Action, Rule, offered
from smlab.decisions.container import IOContainer
from smlab.decisions.evaluators import Evaluator
from smlab.decisions.impasses import impasse
from smlab.decisions.witnesses import Decision, Logbook, Trace
from smlab.decisions.wording import describe


class Phase(enum.IntEnum):
    ELABORATION = 0
    TERMINATIONCHECK = 1
    PROPOSE = 2
    RANK = 3
    APPLY = 4


_ELABORATION, _CHECK, _PROPOSE, _RANK, _APPLY = map(int, Phase)  # plain ints compare faster
_DOING = ("an elaborator", "a termination check", "can_perform or an action factory", "an evaluator")


class Rules(NamedTuple):
    """All that has been added to a process."""

    elaborators: list[Rule]
    checks: list[Rule]
    operators: list[tuple[Rule, Action]]
    factories: list[Rule]
    evaluators: list[Evaluator]


class Engine:
    """A process's rules, and where it stands. Call `advance` between `open` and `close`."""

    def __init__(self, name: str, initializer: Callable[[], Any], rules: Rules, state: Any) -> None:
        self.name, self.initializer = name, initializer
        self.elaborators, self.checks, self.operators, self.factories, self.evaluators = rules
        self.io = IOContainer(self)
        self.trace = Trace()
        self.witness: Trace | Logbook = self.trace
        self.busy = False
        self._captions: list[str] = []
        self.start(state)

    def __getstate__(self) -> dict[str, Any]:
        """A copy is not in mid-call, and an exception may not survive pickling."""
        return {**vars(self), "witness": self.trace, "busy": False, "last_error": None}

    @property
    def rules(self) -> Rules:
        return Rules(self.elaborators, self.checks, self.operators, self.factories, self.evaluators)

    def start(self, state: Any) -> None:
        self.state = state
        self.cycle, self.phase = 0, _ELABORATION
        self.done = self.ending = self.stuck = False
        self.candidates: list[Action] = []
        self.chosen: Action | None = None
        self.last_error: Exception | None = None
        self.trace.decisions.clear()
        vars(self.io.e).clear()

    def open(self, args: Mapping[str, Any]) -> None:
        if self.busy:
            raise RuntimeError(f"process {self.name!r} is running already; to nest it in itself, make a second one")
        if (runtime := running()) is not None:
            self.witness = Logbook(runtime, self.name, self.captions())
        self.busy, self.last_error = True, None
        vars(self.io.a).update(args)

    def close(self) -> None:
        self.witness.close()
        self.witness, self.busy = self.trace, False
        vars(self.io.a).clear()

    def captions(self) -> list[str]:
        if len(self._captions) != len(self.operators):  # which are only ever added to
            self._captions = [action.caption for _, action in self.operators]
        return self._captions

    def within(self, limit: float) -> bool:
        """Whether there is more to do by the end of cycle `limit`. A terminal action's check adds no cycle."""
        return not self.done and (self.ending or self.cycle - (self.phase > _CHECK) < limit)

    def limit(self, cycles: int | None) -> float:
        """The number of the last of so many further cycles. One that is under way counts."""
        return math.inf if cycles is None else self.cycle + cycles - (self.phase > _CHECK)

    def advance(self, last: int = _APPLY) -> None:
        """Go on to the end of phase `last`, or until done. After an error, `phase` is the one that failed."""
        state, io = self.state, self.io
        try:
            if self.stuck:  # the rules or the state may have been mended since, so take the cycle again
                self.stuck, self.cycle, self.phase = False, self.cycle - 1, _ELABORATION
            if self.phase == _ELABORATION:
                if self.elaborators:
                    self._elaborate()
                self.phase = _CHECK
                if last == _ELABORATION:
                    return
            if self.phase == _CHECK:
                if self.ending:
                    self.done = True
                    return
                self.cycle += 1
                for check in self.checks:
                    if check(state, io):
                        self.done = True
                        return
                self.phase = _PROPOSE
                if last == _CHECK:
                    return
            if self.phase == _PROPOSE:
                self.candidates = candidates = []
                for can_perform, action in self.operators:
                    if can_perform(state, io):
                        candidates.append(action)
                if self.factories:
                    for make in self.factories:
                        candidates += offered(make(state, io))
                self.phase = _RANK
                if last == _PROPOSE:
                    return
            if self.phase == _RANK:
                if len(self.candidates) == 1:
                    self.chosen = action = self.candidates[0]
                    self.witness.only_option(self.cycle, action.caption)
                else:
                    self.chosen = self._choose()
                self.phase = _APPLY
                if last == _RANK:
                    return
            chosen = self.chosen
            assert chosen is not None
            if (replacement := chosen.perform(state, io)) is not None:
                self.state = replacement
            self.phase, self.ending = _ELABORATION, chosen.terminal
        except Exception as error:
            self.last_error = error
            if not self.stuck:
                doing = f"operator {str(self.chosen)!r}" if self.phase == _APPLY else _DOING[self.phase]
                error.add_note(f"in {doing} of process {self.name!r}, cycle {self.cycle + (self.phase < _CHECK)}")
            raise

    def _elaborate(self) -> None:
        derived = vars(self.io.e)
        derived.clear()
        for elaborator in self.elaborators:
            values = elaborator(self.state, self.io)
            if not isinstance(values, dict | Mapping):
                raise TypeError(f"an elaborator must return a dict, not {describe(values)}")
            derived.update(values)

    def _choose(self) -> Action:
        candidates = self.candidates
        options = [action.caption for action in candidates]
        ranks: list[float | None] = [None] * len(candidates)
        given = list(self._evaluate()) if candidates else []
        if not given:
            self.witness.record(Decision(self.cycle, options, None, 0, ranks))
            self.stuck = True
            raise impasse(self.name, self.cycle, self.state, options, self.captions())
        given.sort()
        for rank, index in reversed(given):
            ranks[index] = rank
        best, chosen = given[0]
        tied = [index for rank, index in given if rank == best]  # an action given it twice is here twice
        odds = None
        if tied[-1] != chosen:
            chosen, odds = self.witness.break_tie(tied), [0.0] * len(candidates)
            for index in tied:
                odds[index] += 1 / len(tied)
        self.witness.record(Decision(self.cycle, options, chosen, 0, ranks, odds))
        return candidates[chosen]

    def _evaluate(self) -> Iterator[tuple[float, int]]:
        """Each rank that an evaluator gives, with the index of its candidate."""
        actions = tuple(self.candidates)
        indexes = {id(action): index for index, action in enumerate(actions)}
        for evaluator in self.evaluators:
            for item in evaluator(self.state, self.io, actions) or ():
                try:
                    action, rank = item
                    index = indexes[id(action)] if id(action) in indexes else actions.index(action)
                except (TypeError, ValueError):
                    wanted = "ActionRank(action, rank) items, for the actions that it was given"
                    raise TypeError(f"an evaluator must give {wanted}; not {describe(item)}") from None
                yield int(rank) if isinstance(rank, int) else number("a rank", rank, -math.inf, math.inf), index
