"""What an agent had read, and what else it could have done, when it acted."""

from __future__ import annotations

import heapq
import itertools
from typing import Any, NamedTuple

from smlab.board import Board
from smlab.core.log import Event, EventLog
from smlab.history.past import before
from smlab.history.rebuilding import pheromone_of
from smlab.history.searching import outwards
from smlab.history.wording import payload_of, short
from smlab.medium.sensors import ANY

READS = (
    "trigger",
    "receive",
    "sniff",
    "read",
    "inspect",
    "claim",
    "miss",
    "promise",
    "external",
    "perceive",
    "sample",
)
ROUTINE = ("hello", "goodbye", "status", "expect", "scent", "unscent", "process", "step", "lapse", "fault")
_MOST_READS = 50
_MOST_EVENTS = 2_000  # of the agent's own, looked through for those reads
_MOST_RIVALS = 10
_CONTENT = {"emit": "payload", "inscribe": "value", "result": "data"}


class Input(NamedTuple):
    """One thing that was read. A read that found nothing has no writer."""

    id: int  # of the read
    time: float
    via: str
    topic: str
    writer: str | None = None
    written: int | None = None  # the id of the write
    written_at: float | None = None
    payload: Any = None
    emitted_intensity: float | None = None
    intensity: float | None = None  # when it was read


class Alternative(NamedTuple):
    option: str
    chosen: bool
    rank: float | None = None  # the lowest wins
    odds: float | None = None


def lead_up(log: EventLog, action: Event) -> list[Event]:
    """The agent's latest run of reads and decisions before the action, and any others in its own causes."""
    own = _own_causes(log, action)
    found = {event.id: event for event in [*own, action] if event.kind in (*READS, "decision")}
    root, reading = own[-1].id if own else action.id, action.kind in READS
    decided_at = next((event.time for event in [action, *own] if event.kind == "decision"), None)
    earlier = (
        outwards(log, action.id, -1, agent=[action.agent])
        if action.agent and action.kind != "trigger"
        else iter(())
    )
    for event in itertools.islice(earlier, _MOST_EVENTS):
        if event.kind == "hello" or len(found) >= _MOST_READS:
            break
        if event.kind == "trigger" and event.id > root:
            continue  # it came while the handler was busy, so this call never saw it
        if event.kind == "decision" and decided_at not in (None, event.time):
            if event.id < root:
                break  # an earlier cycle
        elif event.kind in (*READS, "decision"):
            found[event.id], reading = event, True
            decided_at = event.time if event.kind == "decision" else decided_at
            if event.kind == "trigger":
                break  # which woke it, so anything earlier belongs to another call
        elif event.kind not in ROUTINE and event.id < root and (reading or event.time < action.time):
            break  # what it read before that, it has acted on already
    return sorted(found.values())


def _own_causes(log: EventLog, action: Event) -> list[Event]:
    """The agent's own events at the head of the chain of causes, within one decision cycle; latest first."""
    own: list[Event] = []
    event = action
    while event.cause >= 0 and len(own) < _MOST_READS and (event is action or event.kind not in READS):
        cause = log[event.cause]
        repeated = cause.kind == event.kind == "decision" and cause.time < event.time
        if cause.agent != action.agent or cause.kind == "hello" or repeated:
            break
        own.append(event := cause)
    return own


def inputs_of(board: Board, read: Event) -> list[Input]:
    log, payload = board.runtime.log, payload_of(board, read)
    nothing = Input(read.id, read.time, read.kind, read.topic)
    if read.kind in ("external", "perceive", "sample"):
        return [nothing._replace(payload=payload.get("answer", payload) if read.kind == "external" else payload)]
    writes = payload["seen"] if read.kind in ("sniff", "read", "inspect") else [read.cause]
    if read.kind == "miss" or writes in ([], [-1]):
        return [nothing]
    found = []
    for write in map(log.__getitem__, writes):
        content = payload_of(board, write)
        item = nothing._replace(
            topic=write.topic, writer=write.agent or None, written=write.id, written_at=write.time
        )
        item = item._replace(payload=content[_CONTENT[write.kind]] if write.kind in _CONTENT else content)
        if write.kind == "emit":
            level = pheromone_of(write, read.time).intensity(read.time)
            item = item._replace(emitted_intensity=content["intensity"], intensity=level)
        found.append(item)
    return found


def alternatives_of(board: Board, choice: Event) -> list[Alternative]:
    """The options of a decision, or the best of the pheromones that a claim could have taken."""
    payload = payload_of(board, choice)
    if choice.kind == "decision":
        columns = [payload.get(name) or itertools.repeat(None) for name in ("ranks", "odds")]
        rows = zip(payload["options"], *columns, strict=False)
        return [Alternative(name, index == payload["chosen"], *rest) for index, (name, *rest) in enumerate(rows)]
    now, past = choice.time, before(board, choice.id, choice.time)
    rivals = [each for each in past.medium.pheromones.matching([choice.topic]) if each.live]
    if payload["wanted"] != ANY:
        rivals = [each for each in rivals if each.type == payload["wanted"]]
    by_strength = payload["order"] == "strongest"
    best = heapq.nsmallest(_MOST_RIVALS, rivals, key=lambda each: (by_strength * -each.intensity(now), each.serial))
    return [
        Alternative(
            f"{each.trail}/{each.type} {short(past.runtime.codec.thaw(each.payload))} at {each.intensity(now):.3g}",
            each.serial == payload["pheromone"],
            rank,
        )
        for rank, each in enumerate(best, 1)
    ]
