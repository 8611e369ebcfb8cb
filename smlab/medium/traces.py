"""Traces: records that never decay, one for each trail and key."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter

import msgspec

from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.medium.models import InscribeResult, TagFilter, Trace, milliseconds
from smlab.medium.sensors import Sensor, Sensors, announce, prepare

TRACE_MAX_VALUE_SIZE = 1_048_576  # bytes, once frozen
_written = attrgetter("written")


class Inscription(msgspec.Struct, gc=False):
    """A trace as stored."""

    serial: int
    trail: str
    key: str
    value: bytes
    tags: tuple[str, ...]
    author: str
    version: int
    created_at: float
    updated_at: float
    written: int  # the id of its latest inscribe


class TraceSensor(Sensor):
    """The keys of the traces that one condition is about, and of those among them whose value passes its test."""

    def __init__(self, key: Hashable, trail: str, name: str, test: Callable[[bytes], bool] | None) -> None:
        super().__init__(key, [(trail, name)])
        self.present: set[str] = set()
        self.passing: set[str] = set()
        self._test = test

    def inscribed(self, key: str, value: bytes | None) -> None:
        self.present.discard(key)
        self.passing.discard(key)
        if value is not None:
            self.present.add(key)
            if self._test is not None and self._test(value):
                self.passing.add(key)


class Traces:
    def __init__(self, runtime: Runtime) -> None:
        self.sensors = Sensors()
        self.by_trail: dict[str, dict[str, Inscription]] = {}  # each table in the order of its updates
        self._runtime = runtime
        self._serials = itertools.count()

    def inscribe(self, author: str, trail: str, key: str, value: object, tags: tuple[str, ...]) -> InscribeResult:
        runtime, now = self._runtime, self._runtime.scheduler.now
        frozen = runtime.codec.freeze(value)
        if len(frozen) > TRACE_MAX_VALUE_SIZE:
            raise ValueError(f"value takes {len(frozen):,} bytes; a trace holds {TRACE_MAX_VALUE_SIZE:,} at most")
        sensors = self.sensors.on(trail, key)
        prepare(sensors)
        old = self.by_trail.get(trail, {}).get(key)
        serial, version, created_at = (
            (old.serial, old.version + 1, old.created_at) if old else (next(self._serials), 1, now)
        )
        blob = encode({"trace": serial, "key": key, "version": version, "value": msgspec.Raw(frozen), "tags": tags})
        event = runtime.log.append(now, "inscribe", author, trail, runtime.scheduler.current.cause, blob)
        inscription = Inscription(serial, trail, key, frozen, tags, author, version, created_at, now, event)
        table = self.by_trail.setdefault(trail, {})
        table.pop(key, None)
        table[key] = inscription
        for sensor in sensors:
            sensor.inscribed(key, frozen)
        announce(dict.fromkeys(sensors, True), event)
        return InscribeResult(f"t{serial}", "updated" if old else "created", version)

    def matching(
        self, trails: Sequence[str] = (), keys: Sequence[str] = (), tags: TagFilter | None = None
    ) -> Iterator[Inscription]:
        """Latest update first, and found only as they are asked for. An empty filter keeps everything."""

        def latest(table: dict[str, Inscription]) -> Iterable[Inscription]:
            if keys:
                return sorted((table[key] for key in keys if key in table), key=_written, reverse=True)
            return reversed(table.values())

        tables = [self.by_trail.get(trail, {}) for trail in trails] if trails else self.by_trail.values()
        found = heapq.merge(*map(latest, tables), key=_written, reverse=True)
        return (each for each in found if tags is None or tags.accepts(each.tags))

    def erase(self, doomed: Sequence[Inscription]) -> None:
        """Erase these traces as one write, with an event for each trail."""
        sensors = {sensor: False for each in doomed for sensor in self.sensors.on(each.trail, each.key)}
        prepare(sensors)
        keys: dict[str, list[str]] = {}
        for each in doomed:
            keys.setdefault(each.trail, []).append(each.key)
            del self.by_trail[each.trail][each.key]
            if not self.by_trail[each.trail]:
                del self.by_trail[each.trail]
            for sensor in self.sensors.on(each.trail, each.key):
                sensor.inscribed(each.key, None)
        events = [self._runtime.record("erase", trail, encode({"keys": keys[trail]})) for trail in keys]
        if events:
            announce(sensors, events[-1])

    def snapshot(self, trace: Inscription) -> Trace:
        times = milliseconds(trace.created_at), milliseconds(trace.updated_at)
        value, author = self._runtime.codec.thaw(trace.value), trace.author or None
        return Trace(
            f"t{trace.serial}", trace.trail, trace.key, value, *times, trace.version, author, [*trace.tags]
        )
