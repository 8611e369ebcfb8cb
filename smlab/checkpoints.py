"""An index into the log, so that rebuilding the past need not start from the first event."""

from __future__ import annotations

import msgspec

from smlab.core.log import EventLog
from smlab.core.payloads import encode
from smlab.medium.medium import Medium

_LEAST_GAP = 10_000  # events
_GAP_FOR_EACH = 4  # events for each thing on the board, which keeps the index a small part of the run


class Checkpoint(msgspec.Struct, array_like=True):
    """What was on the board after so many events. All else about each thing is in its latest write."""

    events: int = 0
    pheromones: list[tuple[int, int, float]] = []  # latest emit, first emit, time of the first
    claimed: list[int] = []  # serials
    traces: list[tuple[int, float]] = []  # latest inscribe, time of the first


class Checkpoints:
    """They fall wherever slices end, which is fine: nothing in a run depends on them."""

    def __init__(self, medium: Medium) -> None:
        self._medium, self._runtime = medium, medium.runtime
        self._due = _LEAST_GAP

    def take_if_due(self) -> None:
        medium, events = self._medium, len(self._runtime.log)
        if events < self._due:
            return
        claimed = [lease.pheromone for lease in medium.claims.open.values()]
        stored = [*medium.pheromones.matching(), *claimed, *medium.pheromones.evaporated]
        checkpoint = Checkpoint(
            events,
            [(each.written, each.created, each.emitted_at) for each in stored],
            [each.serial for each in claimed],
            [(each.written, each.created_at) for each in medium.traces.matching()],
        )
        self._runtime.checkpoints.append(self._runtime.scheduler.now, "", "", "", -1, encode(checkpoint))
        self._due = events + max(_LEAST_GAP, _GAP_FOR_EACH * (len(stored) + len(checkpoint.traces)))


def latest_checkpoint(checkpoints: EventLog, events: int, time: float) -> Checkpoint:
    """The last one taken within the first `events` events, and by `time`."""
    for index in reversed(checkpoints.between(until=time)):
        checkpoint = msgspec.msgpack.decode(checkpoints[index].blob, type=Checkpoint)
        if checkpoint.events <= events:
            return checkpoint
    return Checkpoint()
