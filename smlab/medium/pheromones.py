"""The pheromone store: emit, sniff and evaporate, and the hiding that claims need."""

from __future__ import annotations

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush

from msgspec import Raw

from smlab.core.activities import NO_CAUSE
from smlab.core.errors import text
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.medium.catalogue import Catalogue
from smlab.medium.decay import DEFAULT_DECAY, DecayModel
from smlab.medium.models import EmitResult, TagFilter
from smlab.medium.pheromone import Emitted, Pheromone
from smlab.medium.selections import Selection
from smlab.medium.sensors import ANY, Sensor, Sensors, announce, prepare

ACTIONS = {
    "reinforce": "reinforced",
    "replace": "replaced",
    "max": "merged",
    "add": "merged",
    "new": "created",
}
_WEAK = 0.05  # a new pheromone is looked at again when one this weak would evaporate
REMEMBERED = 1_000  # evaporated pheromones that a sniff can still ask for
MAX_REMEMBERED_PAYLOAD = 4_096  # bytes; one with more is forgotten at once
_one_copy = functools.lru_cache(2048)(str)  # sys.intern never frees, on Python 3.12


class Pheromones:
    """Decay costs nothing until somebody looks: each operation first applies the changes that are due.

    The outcome is the same whenever that happens, so a look from a cell cannot change a run.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.sensors = Sensors()
        self.evaporated: deque[Pheromone] = deque(maxlen=REMEMBERED)
        self.catalogue = Catalogue()
        self._runtime, self._scheduler = runtime, runtime.scheduler
        self._serials = itertools.count()
        self._agenda: list[tuple[float, int, Pheromone]] = []  # stale where a time is not `filed_at`
        self._time = 0.0  # how far the agenda has been applied

    def catch_up(self) -> float:
        """Apply every evaporation and step that is due, in order, and give the time."""
        now, agenda = self._scheduler.now, self._agenda
        while agenda and agenda[0][0] <= now:
            self._time, _, pheromone = heappop(agenda)
            if pheromone.filed_at != self._time:
                continue
            pheromone.filed_at, pheromone.filed_early = math.inf, False
            if pheromone.changes_at <= self._time:
                pheromone.settle(self._time)
                for sensor in list(self.sensors.on(pheromone.trail, pheromone.type)):
                    sensor.drop(pheromone)
                    sensor.put(pheromone)
                    if sensor.idle():
                        self.sensors.retire(sensor)
            self._file(pheromone)
        self._time = now
        return now

    def emit(
        self,
        author: str,
        trail: str,
        type: str,
        offered: float,
        decay: DecayModel | None,
        payload: object,
        identity: bytes,
        tags: tuple[str, ...],
        strategy: str,
    ) -> tuple[EmitResult, Raw]:
        """Create or merge, given checked arguments and the payload's canonical form.

        Also gives the pheromone's frozen payload.
        """
        scheduler, log = self._scheduler, self._runtime.log
        now = scheduler.now
        if now != self._time:
            self.catch_up()
        watched = self.sensors.by_trail.get(trail)
        sensors: Sequence[Sensor] = ()
        if watched and (type in watched or ANY in watched):
            prepare(sensors := self.sensors.on(trail, type))
        intensity = offered
        for pheromone in () if strategy == "new" else self.catalogue.twins.get((trail, type, identity), ()):
            if pheromone.live:
                action = ACTIONS[strategy]
                previous = pheromone.level
                if now != pheromone.since:
                    previous = pheromone.curve.intensity(previous, now - pheromone.since)
                if action == "merged":
                    intensity = max(previous, offered) if strategy == "max" else min(1.0, previous + offered)
                elif action == "replaced":
                    pheromone.tags, pheromone.decay, pheromone.filed_early = tags, decay or DEFAULT_DECAY, False
                break
        else:
            if not (trail.isascii() and type.isascii()):  # the caller's quick check lets bad Unicode through
                trail, type = text("trail", trail), text("type", type)
            trail, type = _one_copy(trail), _one_copy(type)  # fewer copies to keep, and to fetch at each merge
            action, previous, frozen = "created", None, self._runtime.codec.freeze(payload)
            serial, stored = next(self._serials), Raw(identity if frozen == identity else frozen)
            pheromone = Pheromone(
                serial, f"p{serial}", trail, type, identity, stored, tags, decay or DEFAULT_DECAY, now, len(log)
            )
            self.catalogue.add(pheromone)
        record = Emitted(
            pheromone.serial, type, action, intensity, pheromone.decay, pheromone.payload, pheromone.tags, previous
        )
        if intensity != offered:
            record.offered = offered
        pheromone.written = log.append(now, "emit", author, trail, scheduler.current.cause, encode(record))
        pheromone.initial = intensity
        pheromone.since = now
        if pheromone.filed_early and intensity >= _WEAK:
            pheromone.level = intensity
        else:
            pheromone.settle(now)
            pheromone.filed_early = pheromone.curve is pheromone.decay and intensity >= _WEAK
            self._file(pheromone)
        if sensors:
            touched = {}
            for sensor in sensors:
                left = sensor.drop(pheromone)
                if sensor.put(pheromone) or sensor.emitted(trail, type, now, offered, intensity - (previous or 0)):
                    touched[sensor] = True
                elif left:
                    touched[sensor] = False
            announce(touched, pheromone.written, 1.0 if pheromone.rises else pheromone.level)
        return EmitResult(pheromone.id, action, intensity, previous), pheromone.payload

    def evaporate(
        self, trails: Sequence[str], types: Sequence[str], doomed: Callable[[Pheromone], bool]
    ) -> list[Pheromone]:
        """Remove those that `doomed` picks as one write, with an event for each trail, and give them."""
        gone = [pheromone for pheromone in self.matching(trails, types) if doomed(pheromone)]
        serials: dict[str, list[int]] = {}
        for pheromone in gone:
            serials.setdefault(pheromone.trail, []).append(pheromone.serial)

        def log() -> int:
            return max(
                self._runtime.record("evaporate", trail, encode({"pheromones": each}))
                for trail, each in serials.items()
            )

        if gone:
            self.remove(gone, log)
        kept = [each for each in self.evaporated if not (each.within(trails, types) and doomed(each))]
        self.evaporated = deque(kept, REMEMBERED)
        return gone

    def remove(self, pheromones: Sequence[Pheromone], log: Callable[[], int]) -> int:
        """Take pheromones off the board as one write, which `log` records. Gives that event's id."""
        sensors = [self.sensors.on(pheromone.trail, pheromone.type) for pheromone in pheromones]
        prepare(dict.fromkeys(itertools.chain.from_iterable(sensors)), removal=True)
        event = log()
        touched: dict[Sensor, bool] = {}
        for pheromone, concerned in zip(pheromones, sensors, strict=True):
            self._delete(pheromone)
            touched.update((sensor, False) for sensor in concerned if sensor.drop(pheromone))
        announce(touched, event, 0.0, removal=True)
        for sensor in touched:
            sensor.removed_at = self._time
            if sensor.idle():
                self.sensors.retire(sensor)
        return event

    def restore(self, pheromone: Pheromone, log: Callable[[], int]) -> None:
        """Put a removed pheromone back, decayed as if it had never left, and wake its watchers."""
        pheromone.settle(self.catch_up())
        sensors = self.sensors.on(pheromone.trail, pheromone.type)
        prepare(sensors)
        event = log()
        self.catalogue.add(pheromone)
        self._file(pheromone)
        announce({sensor: pheromone.live for sensor in sensors if sensor.put(pheromone)}, event)

    def _delete(self, pheromone: Pheromone) -> None:
        self.catalogue.remove(pheromone)
        pheromone.filed_at, pheromone.filed_early = math.inf, False
        if len(self._agenda) > 2 * self.catalogue.count + 16:
            self._agenda[:] = {entry[1]: entry for entry in self._agenda if entry[2].filed_at == entry[0]}.values()
            heapify(self._agenda)

    def _file(self, pheromone: Pheromone) -> None:
        """Note its next change, or free it if it has evaporated for good."""
        if not (pheromone.live or pheromone.rises):
            self._delete(pheromone)
            if len(pheromone.identity) <= MAX_REMEMBERED_PAYLOAD:
                self.evaporated.append(pheromone)
            return
        due = pheromone.curve.expiry(_WEAK, pheromone.since) if pheromone.filed_early else pheromone.changes_at
        if due < pheromone.filed_at:
            pheromone.filed_at = due
            heappush(self._agenda, (due, pheromone.serial, pheromone))

    def matching(self, trails: Sequence[str] = (), types: Sequence[str] = ()) -> list[Pheromone]:
        """Those of these trails and types (empty means all), even if only a later step will make them live."""
        self.catch_up()
        return self.catalogue.matching(trails, types)

    def select(self, trail: str, type: str = ANY, tags: TagFilter | None = None) -> Selection:
        """The selection for this query, kept up to date until it is retired."""
        self.catch_up()
        key = ("selection", trail, type, encode(tags) if tags else None)
        selection = self.sensors.by_key.get(key)
        if not isinstance(selection, Selection):
            selection = Selection(key, trail, type, tags, lambda: self._time)
            found = [each for each in self.matching([trail], () if type == ANY else [type]) if selection.put(each)]
            selection.last_write = max((each.written for each in found), default=NO_CAUSE)
            self.sensors.add(selection)
        return selection
