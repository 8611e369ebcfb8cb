"""Why something happened, from the log alone."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from smlab.board import Board
from smlab.core.errors import whole
from smlab.core.log import Event
from smlab.history.inputs import READS, ROUTINE, Alternative, Input, alternatives_of, inputs_of, lead_up
from smlab.history.past import moment
from smlab.history.searching import causes, known_agent, nearest
from smlab.history.wording import sentence, short

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 6  # lines in each part of the account


def why(
    board: Board, event_id: int | str | None = None, *, agent: str | None = None, at: float | None = None
) -> Explanation:
    """Explain an event, or the action of `agent` that is nearest to time `at` (by default, its latest).

    >>> import smlab
    >>> class Cook(smlab.Agent):
    ...     async def run(self):
    ...         await self.sleep(10)
    ...         self.post_result("meal", "Meal", self.sniff("orders").pheromones[0].payload)
    >>> board = smlab.Board(seed=1)
    >>> _ = board.emit("orders", "open", payload="soup", decay=smlab.exponential_decay(half_life=10))
    >>> _ = board.add(Cook)
    >>> board.run()
    >>> why(board, agent="cook")
    At t=10, cook posted the result meal (Meal) 'soup' (event 3).
    It had read:
      t=10  sniff orders 'soup', written by the notebook at t=0; decayed from 1 to 0.5
    Causes, earliest first:
      #0  t=0  the notebook emitted orders/open 'soup' at 1
      #2  t=10  cook sniffed orders and found 1
    """
    log = board.runtime.log
    if isinstance(event_id, str) and agent is None:
        event_id, agent = None, event_id
    if (event_id is None) == (agent is None) or (agent is None and at is not None):
        raise TypeError("why takes either an event's id, or agent= with an optional at=")
    if agent is None:
        return Explanation(board, log[whole("event_id", event_id, -(1 << 63))])
    time, who = board.now if at is None else moment(board, at, "at"), [known_agent(board, agent)]
    actions = log.symbols.keys() - {*READS, *ROUTINE} | {"claim"}
    event = nearest(log, time, agent=who, kind=actions) or nearest(log, time, agent=who)
    assert event is not None
    return Explanation(board, event)


class Explanation:
    """It prints as a short account; its tables hold all of it."""

    def __init__(self, board: Board, event: Event) -> None:
        self._board, self._event = board, event

    @cached_property
    def event(self) -> pd.Series:
        """The event's row of `board.events()`."""
        return self._board.events(ids=range(self._event.id, self._event.id + 1)).iloc[0]

    @cached_property
    def chain(self) -> pd.DataFrame:
        """The rows of its causes, earliest first."""
        from smlab.core.tables import events_table

        return events_table(self._board.runtime, self._board.runtime.log.pick(self._causes[::-1]))

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """What the agent had read: how (`via`), who wrote it, and a pheromone's intensity then and when emitted."""
        import pandas as pd

        return pd.DataFrame(self._inputs, columns=list(Input._fields)).astype({"written": "Int64"})

    @cached_property
    def alternatives(self) -> pd.DataFrame:
        """The options of the decision or claim behind the action: `option`, `chosen`, `rank` and `odds`."""
        import pandas as pd

        return pd.DataFrame(self._alternatives, columns=list(Alternative._fields))

    @cached_property
    def _causes(self) -> list[int]:
        return causes(self._board.runtime.log, self._event.id)

    @cached_property
    def _lead_up(self) -> list[Event]:
        return lead_up(self._board.runtime.log, self._event)

    @cached_property
    def _inputs(self) -> list[Input]:
        return [each for read in self._lead_up if read.kind in READS for each in inputs_of(self._board, read)]

    @cached_property
    def _choice(self) -> Event | None:
        """The event itself if it chose; or else the latest decision behind it, or failing that, claim."""
        kinds = ("decision", "claim")
        choices = [event for event in self._lead_up if event.kind in kinds]
        return max(choices, key=lambda each: (each == self._event, each.kind == "decision", each.id), default=None)

    @cached_property
    def _alternatives(self) -> list[Alternative]:
        return alternatives_of(self._board, self._choice) if self._choice else []

    def account(self) -> tuple[str, dict[str, list[str]]]:
        """The headline, and the lines under each heading."""
        board, event, log = self._board, self._event, self._board.runtime.log
        parts = {"It had read": _abridged([_read_line(each) for each in self._inputs[-_SHOWN:]], len(self._inputs))}
        if self._choice and len(self._alternatives) > 1:
            lines = [_option_line(each) for each in sorted(self._alternatives, key=_merit)[:_SHOWN]]
            parts[f"At t={self._choice.time:g}, {sentence(board, self._choice)}"] = lines + _more(
                len(self._alternatives) - len(lines)
            )
        shown = self._causes if len(self._causes) <= _SHOWN + 1 else [*self._causes[:_SHOWN], self._causes[-1]]
        lines = [
            f"#{each.id}  t={each.time:g}  {sentence(board, each)}" for each in map(log.__getitem__, shown[::-1])
        ]
        parts["Causes, earliest first"] = lines[:1] + _more(len(self._causes) - len(shown)) + lines[1:]
        headline = f"At t={event.time:g}, {sentence(board, event)} (event {event.id})."
        return headline, {heading: lines for heading, lines in parts.items() if lines}

    def __repr__(self) -> str:
        headline, parts = self.account()
        return "\n".join([headline, *(f"{heading}:\n  " + "\n  ".join(lines) for heading, lines in parts.items())])


def _read_line(item: Input) -> str:
    line = f"t={item.time:g}  {item.via}" + (f" {item.topic}" if item.topic and item.via != "receive" else "")
    if item.written is None:
        return f"{line}: {'nothing' if item.payload is None else short(item.payload)}"
    line += f" {short(item.payload)}, written by {item.writer or 'the notebook'} at t={item.written_at:g}"
    if item.intensity is None or item.emitted_intensity is None:
        return line
    was, now = f"{item.emitted_intensity:.3g}", f"{item.intensity:.3g}"
    return line + (f"; at {now}" if was == now else f"; decayed from {was} to {now}")


def _option_line(item: Alternative) -> str:
    merits = [] if item.rank is None else [f"rank {item.rank:g}"]
    merits += [] if item.odds is None else [f"odds {item.odds:.0%}"]
    return f"{'*' if item.chosen else '-'} {item.option} ({', '.join(merits) or 'unranked'})"


def _merit(item: Alternative) -> tuple[bool, float, float]:
    return not item.chosen, float("inf") if item.rank is None else item.rank, -(item.odds or 0)


def _abridged(lines: list[str], total: int) -> list[str]:
    return _more(total - len(lines)) + lines


def _more(count: int) -> list[str]:
    return [f"... {count:,} more"] if count > 0 else []
