"""Who was on the board, in what state and holding which claims, as the log tells it."""

from __future__ import annotations

import math

import numpy as np

from smlab.core.log import EventLog
from smlab.views import palette
from smlab.views.columns import Column, Rows, Spans

STATES = list(palette.STATES)  # a state's number is its place here
OPEN, *ENDINGS = FATES = ("held", "complete", "release", "lapse")
_OK, _WORKING = STATES.index("ok"), STATES.index("working")


class Cast:
    """Agents, groups and trails are codes in the log's `symbols`. A lone agent's group is its own name."""

    def __init__(self, log: EventLog) -> None:
        self.statuses = Spans(agent="i4", group="i4", state="i1", event="i8")
        self.claims = Spans(agent="i4", trail="i4", fate="i1", event="i8")
        self.groups: dict[int, int] = {}  # of all that ever came, in order
        self._log = log
        self._open: dict[int, int] = {}  # each present agent's row in `statuses`

    def present(self, t: float) -> tuple[Column, Column, Column]:
        """The agents at time `t`, their groups and their states.

        One that is merely "ok" shows as "working" while it holds a claim.
        """
        rows = self.statuses.during(t, t)
        order = np.argsort(rows["agent"])
        agents, states = rows["agent"][order], rows["state"][order]
        states[(states == _OK) & np.isin(agents, self.claims.during(t, t)["agent"])] = _WORKING
        return agents, rows["group"][order], states

    def held(self, agent: int, t: float) -> Rows:
        claims = self.claims.during(t, t)
        return claims.where(claims["agent"] == agent)

    def read(self, ids: range) -> None:
        for found, rows in self._log.scan(ids, kind=("hello", "goodbye", "status", "fault", "claim", *ENDINGS)):
            kinds, topics = rows["kind"], rows["topic"]
            claims = kinds == self._code("claim")
            made = rows.compress(claims)
            self.claims.append(
                start=made["time"],
                end=np.inf,
                agent=made["agent"],
                trail=made["topic"],
                fate=0,
                event=found[claims],
            )
            for ending in ENDINGS:
                if len(ended := rows.compress(kinds == self._code(ending))):
                    places = np.searchsorted(self.claims["event"], ended["cause"].astype(np.int64))
                    self.claims.cut(places, ended["time"])
                    self.claims["fate"][places] = FATES.index(ending)
            changes = (kinds == self._code("hello")) | (kinds == self._code("status"))
            changes |= (kinds == self._code("goodbye")) & (topics == self._code("removed"))
            changes |= (kinds == self._code("fault")) & (topics == self._code("crash"))
            if changes.any():
                self._change(found[changes], rows.compress(changes))

    def _change(self, ids: Column, rows: Column) -> None:
        names, cuts = self._log.names, []
        added: list[tuple[float, ...]] = []
        for event, (time, code, agent, topic, _, _) in zip(ids.tolist(), rows.tolist(), strict=True):
            if (row := self._open.pop(agent, None)) is not None:
                cuts.append((row, time))
            if (kind := names[code]) == "hello":
                self.groups[agent], state = topic, "ok"
            elif kind == "goodbye" or row is None:
                continue
            else:
                state = palette.state_word(names[topic]) if kind == "status" else "crashed"
            self._open[agent] = len(self.statuses) + len(added)
            added.append((time, math.inf, agent, self.groups[agent], STATES.index(state), event))
        if added:
            columns = ("start", "end", "agent", "group", "state", "event")
            self.statuses.append(**dict(zip(columns, zip(*added, strict=True), strict=True)))
        if cuts:
            places, times = zip(*cuts, strict=True)
            self.statuses.cut(np.array(places), times)

    def _code(self, name: str) -> int:
        return self._log.symbols.get(name, -1)
