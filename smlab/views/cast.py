"""Who is on the board, and in what state, as the log tells it."""

from __future__ import annotations

from collections import Counter

import numpy as np

from smlab.core.log import EventLog
from smlab.views.palette import state_word

_KINDS = ("hello", "goodbye", "status", "fault", "claim", "release", "lapse", "complete")


class Cast:
    def __init__(self, log: EventLog) -> None:
        self.groups: dict[str, str] = {}  # each present agent's group, which is its own name if it is alone
        self.known: set[str] = set()  # those that have left, too
        self._log = log
        self._states: dict[str, str] = {}
        self._claims: Counter[str] = Counter()

    def state(self, name: str) -> str:
        """The state that it announced. One that is merely "ok" shows as "working" while it holds a claim."""
        state = self._states[name]
        return "working" if state == "ok" and self._claims[name] else state

    def read(self, ids: range) -> bool:
        """Take in these events, and say whether anybody came or went."""
        names, changed = self._log.names, False

        def code(name: str) -> int:
            return self._log.symbols.get(name, -1)

        for _, rows in self._log.scan(ids, kind=_KINDS):
            kinds, topics = rows["kind"], rows["topic"]
            ended = (kinds == code("release")) | (kinds == code("lapse")) | (kinds == code("complete"))
            held = np.bincount(rows["agent"], (kinds == code("claim")).astype(int) - ended)
            self._claims.update({names[agent]: int(held[agent]) for agent in np.flatnonzero(held).tolist()})
            changes = (kinds == code("hello")) | (kinds == code("status"))
            changes |= (kinds == code("goodbye")) & (topics == code("removed"))
            changes |= (kinds == code("fault")) & (topics == code("crash"))
            for kind, agent, topic in rows[changes][["kind", "agent", "topic"]].tolist():
                changed |= self._apply(names[kind], names[agent], names[topic])
        return changed

    def _apply(self, kind: str, agent: str, topic: str) -> bool:
        if kind == "hello":
            self.groups[agent], self._states[agent] = topic, "ok"
            self.known.add(agent)
        elif kind == "goodbye":
            self.groups.pop(agent, None)
        else:
            self._states[agent] = state_word(topic) if kind == "status" else "crashed"
        return kind in ("hello", "goodbye")
