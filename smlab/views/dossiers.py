"""What one agent's own events say of it: its decisions, its awareness, its wisdom."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.log import Event
from smlab.history.explanations import Explanation
from smlab.history.wording import payload_of, short
from smlab.views.columns import Table

MAX_LINES = 12  # in a section
_MAX_PATH = 200  # points
_MAX_TURNS = 8
_MAX_SEARCH = 200  # decisions, for those of the enclosing processes
_TURN = {"round", "changed", "removed", "wisdom"}
_CAUSE = re.compile(r"#(\d+)  (t=\S+)  (.*)", re.DOTALL)
_READ = re.compile(r"(t=\S+)  (.*)", re.DOTALL)
_OPTION = re.compile(r"([*-]) (.*) \(([^()]*)\)", re.DOTALL)


class Line(msgspec.Struct, omit_defaults=True):
    text: str
    label: str = ""  # goes before it, such as a time or a name
    detail: str = ""  # and after
    event: int | None = None  # what a click inspects
    agent: str | None = None
    depth: int = 0
    chosen: bool | None = None  # of an option

    def __str__(self) -> str:
        mark = {True: "*", False: "-", None: ""}[self.chosen]
        parts = (mark, self.label, self.text, self.detail and f"({self.detail})")
        return "  " * self.depth + " ".join(filter(None, parts))


class Section(msgspec.Struct, omit_defaults=True):
    heading: str
    lines: list[Line]
    path: list[tuple[float, float]] = []


def account(explanation: Explanation) -> tuple[str, list[Section]]:
    """An explanation's headline and sections, with each line in its parts."""
    headline, parts = explanation.account()
    return headline, [Section(heading, list(map(_parted, lines))) for heading, lines in parts.items()]


def _parted(line: str) -> Line:
    if cause := _CAUSE.fullmatch(line):
        return Line(cause[3], cause[2], event=int(cause[1]))
    if read := _READ.fullmatch(line):
        return Line(read[2], read[1])
    if option := _OPTION.fullmatch(line):
        return Line(option[2], detail=option[3], chosen=option[1] == "*")
    return Line(line)


def abridged(lines: list[Line]) -> list[Line]:
    return lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], Line(f"... {len(lines) - MAX_LINES:,} more")]


class Dossier:
    """An index of one agent's events. After `open(stop)` it answers from those before that id."""

    def __init__(self, board: Board, agent: str) -> None:
        self.agent, self._board, self._log = agent, board, board.runtime.log
        self._events = Table(id="i8", kind="i4")
        self._searched = self._count = 0

    def open(self, stop: int) -> None:
        for found, rows in self._log.scan(range(self._searched, stop), agent=[self.agent]):
            self._events.append(id=found, kind=rows["kind"])
        self._searched = max(self._searched, stop)
        self._count = int(np.searchsorted(self._events["id"], stop))

    def latest(self, kinds: Collection[str], count: int = 1) -> Iterator[Event]:
        """Its last so many events of these kinds, latest first."""
        return map(self._log.__getitem__, self._ids(kinds)[: -count - 1 : -1].tolist())

    def _ids(self, kinds: Collection[str]) -> Any:
        codes = [self._log.symbols[kind] for kind in kinds if kind in self._log.symbols]
        return self._events["id"][: self._count].compress(np.isin(self._events["kind"][: self._count], codes))

    def decisions(self) -> Section:
        """The latest cycle of its process, under those of the processes that called it."""
        stack: list[tuple[Event, dict[str, Any]]] = []
        for event in self.latest(["decision"], _MAX_SEARCH):
            decision = payload_of(self._board, event)
            if "cycle" in decision and (not stack or decision["depth"] < stack[0][1]["depth"]):
                stack.insert(0, (event, decision))
                if not decision["depth"]:
                    break
        known = {each.topic: each for each in [*self.latest(["process"], _MAX_SEARCH)][::-1]} if stack else {}
        lines = []
        for depth, (event, decision) in enumerate(stack):
            when = f"cycle {decision['cycle']}, t={event.time:g}" + ", an impasse" * (decision["chosen"] is None)
            lines.append(Line(event.topic, detail=when, event=event.id, depth=depth))
            operators = payload_of(self._board, known[event.topic])["operators"] if event.topic in known else []
            lines += abridged(list(_candidates(decision, operators, depth + 1)))
        return Section("Decision process", lines)

    def awareness(self) -> Section:
        """What a component agent last perceived and did, and the first two numbers of each state before."""
        looks = self._ids(["perceive"])
        if not len(looks):
            return Section("Awareness", [])
        picked = np.unique(looks[np.linspace(0, len(looks) - 1, _MAX_PATH).astype(int)])
        seen = [payload_of(self._board, event) for event in self._log.events(self._log.pick(picked))]
        look, event = seen[-1], int(looks[-1])
        others = f"{look['count']:,}" + (f": {short(look['saw'])}" if look["saw"] else "")
        lines = [Line(_numbers(look["state"]), "state", event=event), Line(others, "sees", event=event)]
        for control in self.latest(["control"]):
            lines.append(Line(_numbers(payload_of(self._board, control)["input"]), "control", event=control.id))
        path = [tuple(each["state"][:2]) for each in seen if _is_place(each["state"])]
        return Section("Awareness" + " and path" * bool(path), lines, path)

    def wisdom(self) -> Section:
        """What each of a thought process's latest turns changed."""
        lines = []
        for event in [*self.latest(["result"], _MAX_TURNS)][::-1]:
            posted = payload_of(self._board, event)
            if posted["type"] == "Turn" and isinstance(turn := posted["data"], dict) and turn.keys() >= _TURN:
                lines.append(Line(event.topic, detail=f"round {turn['round']}, t={event.time:g}", event=event.id))
                changes = [Line(short(turn["wisdom"][key]), str(key), depth=1) for key in turn["changed"]]
                lines += abridged([*changes, *(Line("removed", str(key), depth=1) for key in turn["removed"])])
        return Section("Wisdom, turn by turn", lines)


def _candidates(decision: dict[str, Any], operators: list[str], depth: int) -> Iterator[Line]:
    options, ranks, odds = decision["options"], decision.get("ranks"), decision.get("odds")
    for place in sorted(range(len(options)), key=lambda place: place != decision["chosen"]):
        merits = [f"rank {ranks[place]:g}"] if ranks and ranks[place] is not None else []
        merits += [f"odds {odds[place]:.0%}"] if odds else []
        yield Line(options[place], detail=", ".join(merits), depth=depth, chosen=place == decision["chosen"])
    for operator in operators:
        if not any(re.match(rf"{re.escape(operator)}(?!\w)", option) for option in options):
            yield Line(operator, detail="not a candidate", depth=depth, chosen=False)


def _numbers(value: object) -> str:
    if isinstance(value, list):
        value = [float(f"{each:.4g}") if isinstance(each, float) else each for each in value]
    return short(value)


def _is_place(state: object) -> bool:
    pair = state[:2] if isinstance(state, list) else []
    return len(pair) == 2 and all(isinstance(each, int | float) and math.isfinite(each) for each in pair)
