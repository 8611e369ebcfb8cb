"""Filling an empty medium with what its log says was there at its time."""

from __future__ import annotations

from typing import Any

import msgspec

from smlab.checkpoints import latest_checkpoint
from smlab.core.activities import Actor
from smlab.core.log import Event
from smlab.medium.claims import Lease
from smlab.medium.decay import as_decay
from smlab.medium.medium import Medium
from smlab.medium.pheromone import Pheromone
from smlab.medium.pheromones import MAX_REMEMBERED_PAYLOAD
from smlab.medium.scents import Scent, ScentSpec
from smlab.medium.traces import Inscription

_STORE_KINDS = ("emit", "claim", "release", "lapse", "complete", "evaporate", "inscribe", "erase")


class _Emit(msgspec.Struct):
    pheromone: int
    type: str
    intensity: float
    decay: dict[str, Any]
    payload: msgspec.Raw
    tags: tuple[str, ...] = ()


class _Inscribe(msgspec.Struct):
    trace: int
    key: str
    version: int
    value: msgspec.Raw
    tags: tuple[str, ...]


class _Subject(msgspec.Struct):
    """What any of the store's events is about."""

    pheromone: int = -1
    pheromones: list[int] = []
    key: str = ""
    keys: list[str] = []


_decode_emit = msgspec.msgpack.Decoder(_Emit).decode
_decode_inscribe = msgspec.msgpack.Decoder(_Inscribe).decode
_decode_subject = msgspec.msgpack.Decoder(_Subject).decode


def pheromone_of(emit: Event, now: float, created: int = -1, emitted_at: float = 0.0) -> Pheromone:
    """The pheromone as this emit left it, decayed until `now`."""
    record = _decode_emit(emit.blob)
    serial, payload, decay = record.pheromone, record.payload.copy(), as_decay(record.decay)
    pheromone = Pheromone(
        serial,
        f"p{serial}",
        emit.topic,
        record.type,
        bytes(payload),
        payload,
        record.tags,
        decay,
        emitted_at,
        created,
    )
    pheromone.written, pheromone.initial, pheromone.since = emit.id, record.intensity, emit.time
    pheromone.settle(now)
    return pheromone


def rebuild_store(medium: Medium) -> None:
    """The pheromones, claims and traces: those of the last checkpoint, and then the events since."""
    log, now = medium.runtime.log, medium.runtime.scheduler.now
    checkpoint = latest_checkpoint(medium.runtime.checkpoints, len(log), now)
    births: dict[Any, list[Any]] = {
        each[0]: list(each[1:]) for each in (*checkpoint.pheromones, *checkpoint.traces)
    }
    pheromones: dict[int, tuple[Event, list[Any]]] = {}  # the latest write of each, and its birth
    traces: dict[tuple[str, str], tuple[Event, list[Any]]] = {}
    claimed = set(checkpoint.claimed)
    for event in (
        *log.events(log.pick(sorted(births))),
        *log.select(range(checkpoint.events, len(log)), kind=_STORE_KINDS),
    ):
        subject = _decode_subject(event.blob)
        serial, trace = subject.pheromone, (event.topic, subject.key)
        if event.kind == "emit":
            birth = pheromones[serial][1] if serial in pheromones else births.get(event.id, [event.id, event.time])
            pheromones[serial] = event, birth
        elif event.kind == "inscribe":
            traces[trace] = event, traces[trace][1] if trace in traces else births.get(event.id, [event.time])
        elif event.kind == "claim":
            claimed.add(serial)
        else:
            claimed.discard(serial)
            for gone in [serial] if event.kind == "complete" else subject.pheromones:
                del pheromones[gone]
            for key in subject.keys:
                del traces[event.topic, key]
    faded = []
    for serial, (event, birth) in sorted(pheromones.items()):
        pheromone = pheromone_of(event, now, *birth)
        if serial in claimed:
            medium.claims.open[serial] = Lease(Actor(), pheromone, 0.0)
        elif pheromone.live or pheromone.rises:
            medium.pheromones.catalogue.add(pheromone)
        elif len(pheromone.identity) <= MAX_REMEMBERED_PAYLOAD:
            faded.append(pheromone)
    medium.pheromones.evaporated += faded
    for (trail, key), (event, [created_at]) in sorted(traces.items(), key=lambda each: each[1][0].id):
        record = _decode_inscribe(event.blob)
        medium.traces.by_trail.setdefault(trail, {})[key] = Inscription(
            *(record.trace, trail, key, bytes(record.value), record.tags, event.agent, record.version),
            *(created_at, event.time, event.id),
        )


def rebuild_scents(medium: Medium) -> None:
    """The scents, with when each last fired. They have no handlers, and never start."""
    runtime, scents = medium.runtime, medium.scents
    registered: dict[str, Event] = {}
    for event in runtime.log.select(kind=("scent", "unscent")):
        registered.pop(event.topic, None)
        if event.kind == "scent":
            registered[event.topic] = event
    fired: dict[int, tuple[int, float]] = {}  # by the code of the scent's id
    for ids, rows in runtime.log.scan(kind=["trigger"], topic=registered):
        fired.update(
            zip(rows["topic"].tolist(), zip(ids.tolist(), rows["time"].tolist(), strict=True), strict=True)
        )
    for scent_id, event in registered.items():
        scents.by_id[scent_id] = scent = Scent(scents, scent_id, ScentSpec(**runtime.codec.thaw(event.blob)), b"")
        trigger, time = fired.get(runtime.log.symbols[scent_id], (-1, 0.0))
        if trigger > event.id:
            scent.fired_at, scent.cool_at = time, time + scent.spec.cooldown_ms / 1000
