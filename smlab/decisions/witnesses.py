"""Where decisions are written down: the board's log or, with no board, the process's own short trace."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from smlab.core.payloads import encode
from smlab.core.runtime import Runtime

if TYPE_CHECKING:
    from smlab.decisions.process import DecisionProcess

TRACE_LENGTH = 1000


class Decision(msgspec.Struct, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """One cycle's choice; also the payload of a `decision` event."""

    cycle: int
    options: list[str]
    chosen: int | None  # an index into the options; None at an impasse
    depth: int  # how many processes of the agent enclose this one
    ranks: list[float | None] | None = None  # each option's best; absent if there was nothing to rank
    odds: list[float] | None = None  # if a tie was broken at random
    parent: str | None = None  # the process that called this one


class Mind:
    """What one agent keeps about the processes that it runs."""

    def __init__(self) -> None:
        self.copies: dict[DecisionProcess[Any], DecisionProcess[Any]] = {}
        self.running: list[str] = []  # outermost first
        self.announced: dict[str, list[str]] = {}

    @classmethod
    def of(cls, host: object) -> Mind:
        """The host is an agent, or the board for code that is no agent's."""
        members = vars(host)
        mind: Mind = members.get("_mind") or members.setdefault("_mind", cls())
        return mind


class Trace:
    """The latest decisions that were made off any board."""

    def __init__(self) -> None:
        self.decisions: deque[Decision] = deque(maxlen=TRACE_LENGTH)

    def only_option(self, cycle: int, option: str) -> None:
        self.decisions.append(Decision(cycle, [option], 0, 0))

    def record(self, decision: Decision) -> None:
        self.decisions.append(decision)

    def break_tie(self, tied: Sequence[int]) -> int:
        return random.choice(tied)

    def close(self) -> None:
        pass


class Logbook:
    """Logs one call of a process, in the name of whoever is running it."""

    def __init__(self, runtime: Runtime, process: str, operators: list[str]) -> None:
        self._runtime, self._process = runtime, process
        self._agent = getattr(runtime.scheduler.current.actor, "agent", None)
        mind = Mind.of(runtime.owner if self._agent is None else self._agent)
        if mind.announced.get(process) != operators:
            mind.announced[process] = operators
            runtime.record("process", process, encode({"operators": operators}))
        self._running = running = mind.running
        self._usual = Decision(0, [""], 0, len(running), parent=running[-1] if running else None)
        running.append(process)

    def only_option(self, cycle: int, option: str) -> None:
        """Most cycles end here, so one record is filled in again and again."""
        decision = self._usual
        decision.cycle, decision.options[0] = cycle, option
        self._runtime.perceive("decision", self._process, encode(decision))

    def record(self, decision: Decision) -> None:
        decision.depth, decision.parent = self._usual.depth, self._usual.parent
        self._runtime.perceive("decision", self._process, encode(decision))

    def break_tie(self, tied: Sequence[int]) -> int:
        rng = self._runtime.streams.python("(decisions)") if self._agent is None else self._agent.rng
        return rng.choice(tied)

    def close(self) -> None:
        self._running.pop()
