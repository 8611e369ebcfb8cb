"""One agent or one event, and why, at a given time."""

from __future__ import annotations

import math

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.log import Event
from smlab.history.explanations import Explanation
from smlab.history.inputs import READS, ROUTINE
from smlab.history.wording import payload_of, sentence, short
from smlab.medium.results import Promise
from smlab.views import palette
from smlab.views.cast import STATES, Cast
from smlab.views.dossiers import Dossier, Line, Section, abridged, account
from smlab.views.reprs import variables
from smlab.views.scene import Scene

_MAX_SEARCH = 1 << 14  # events, for the latest action of anybody
LONG_RUN = 20_000  # events, past which an explanation can take a while, and so is not made unasked


class InspectorFrame(msgspec.Struct):
    time: float
    title: str
    facts: str
    sections: list[Section]
    state: str = ""
    colour: str = ""
    agent: str = ""  # of an event

    def __str__(self) -> str:
        lines = [", ".join(filter(None, [self.title, self.state, self.facts]))]
        for section in self.sections:
            lines += [f"{section.heading}:", *(f"  {line}" for line in section.lines)]
        return "\n  ".join(lines)


class _Expectation(msgspec.Struct):
    event: Event
    met: float = math.inf


class InspectorScene(Scene[InspectorFrame]):
    """About `subject`: an agent's name, or an event's id. With none, about the latest action and unmet promises.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(smlab.Agent, name="cook", order="Promise(order as Order from waiter)")
    >>> print(InspectorScene(board, "cook").at().sections[0].lines[0])
    order order as Order from waiter
    """

    def __init__(self, board: Board, subject: str | int | None = None) -> None:
        self.subject = subject
        self.shows_variables = True
        self.explains = True  # or else it says only what was done
        super().__init__(board)

    def _forget(self) -> None:
        self._cast = Cast(self._log)
        self._dossier: Dossier | None = None
        self._expectations: dict[str, list[_Expectation]] = {}  # by agent
        self._accounts: dict[int, tuple[str, list[Section]]] = {}  # the last one, since an event's never changes

    def _read(self, ids: range) -> None:
        self._cast.read(ids)
        for event in self._log.select(ids, kind=("expect", "promise")):
            expected = self._expectations.setdefault(event.agent, [])
            if event.kind == "expect":
                expected.append(_Expectation(event))
            elif latest := next((each for each in reversed(expected) if each.event.topic == event.topic), None):
                latest.met = min(latest.met, event.time)

    def _frame(self, t: float) -> InspectorFrame:
        if isinstance(self.subject, int):
            frame = self._event(self._log[self.subject])
        else:
            frame = self._overview(t) if self.subject is None else self._agent(self.subject, t)
        frame.sections = [section for section in frame.sections if section.lines]
        return frame

    def _event(self, event: Event) -> InspectorFrame:
        payload = payload_of(self.board, event)
        fields = payload.items() if isinstance(payload, dict) else [] if payload is None else [("", payload)]
        record = Section("Payload", abridged([Line(short(value), str(key)) for key, value in fields]))
        facts = f"{event.kind} {event.topic}".strip()
        sections = [*self._why("Why", event), record]
        return InspectorFrame(event.time, f"Event {event.id}", facts, sections, agent=event.agent)

    def _overview(self, t: float) -> InspectorFrame:
        agents, _, states = self._cast.present(t)
        alive = set(agents[states != STATES.index("completed")].tolist()) if self._expectations else set()
        promised = (name for name in self._expectations if self._log.symbols[name] in alive)
        unmet = [Line(line.text, name, agent=name) for name in promised for line in self._unmet(name, t)]
        stop = self._stop(t)
        recent = self._log.rows(first := max(0, stop - _MAX_SEARCH), stop)["kind"]
        found = np.flatnonzero(np.isin(recent, [self._log.symbols[kind] for kind in self._actions()]))
        sections = [Section("Unmet promises", abridged(unmet))]
        for place in found[-1:].tolist():
            sections += self._why("Latest action", self._log[first + place], brief=stop > LONG_RUN)
        return InspectorFrame(t, "Inspector", "click an agent or an event", sections)

    def _agent(self, name: str, t: float) -> InspectorFrame:
        agents, groups, states = self._cast.present(t)
        code, names = self._log.symbols.get(name, -1), self._log.names
        if not (agents == code).any():
            members = zip(agents[groups == code].tolist(), states[groups == code].tolist(), strict=True)
            lines = [Line(names[agent], detail=STATES[state], agent=names[agent]) for agent, state in members]
            facts = f"a group of {len(lines):,}" if lines else f"not an agent on the board at t={t:g}"
            return InspectorFrame(t, name, facts, [Section("Members", abridged(lines))])
        if self._dossier is None or self._dossier.agent != name:
            self._dossier = Dossier(self.board, name)
        dossier, state = self._dossier, STATES[states[agents == code][0]]
        dossier.open(self._stop(t))
        claims = self._cast.held(code, t)
        held = zip(claims["trail"].tolist(), claims["start"].tolist(), claims["event"].tolist(), strict=True)
        present = self.shows_variables and t == self.board.now and not self.board.is_past
        live = self.board.agents.get(name) if present else None
        sections = [
            Section("Unmet promises", abridged(self._unmet(name, t))),
            *(dossier.decisions(), dossier.awareness(), dossier.wisdom()),
            Section(
                "Holds", abridged([Line(f"a claim on {names[on]}", f"t={at:g}", event=e) for on, at, e in held])
            ),
            Section("Variables", abridged([Line(value, key) for key, value in variables(live)] if live else [])),
        ]
        for action in dossier.latest(self._actions()):
            sections += self._why("Latest action", action)
        [hello] = dossier.latest(["hello"])
        return InspectorFrame(t, name, payload_of(self.board, hello), sections, state, palette.STATES[state])

    def _unmet(self, agent: str, t: float) -> list[Line]:
        current = {each.event.topic: each for each in self._expectations.get(agent, []) if each.event.time <= t}
        return [
            Line(str(Promise(key, *payload_of(self.board, each.event))), key, event=each.event.id)
            for key, each in current.items()
            if each.met > t
        ]

    def _why(self, heading: str, event: Event, brief: bool = False) -> list[Section]:
        if brief or not self.explains:
            return [Section(heading, [Line(sentence(self.board, event), f"t={event.time:g}", event=event.id)])]
        if event.id not in self._accounts:
            self._accounts = {event.id: account(Explanation(self.board, event))}
        headline, sections = self._accounts[event.id]
        return [Section(heading, [Line(headline, event=event.id)]), *sections]

    def _actions(self) -> set[str]:
        """As `why` picks them."""
        return (self._log.symbols.keys() - {*READS, *ROUTINE}) | ({"claim"} & self._log.symbols.keys())
