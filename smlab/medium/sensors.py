"""The index by which a write finds the scents that it can affect, and no others."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol

from smlab.core.activities import NO_CAUSE
from smlab.medium.pheromone import Pheromone

ANY = "*"


class Watcher(Protocol):
    deaf_below: float  # a write that leaves nothing this strong cannot matter to it

    def before_write(self) -> None: ...
    def after_write(self, event: int, arrival: bool) -> None: ...


class Sensor:
    """State that follows the writes to some (trail, name) pairs, for the scents that share it."""

    def __init__(self, key: Hashable, signals: Iterable[tuple[str, str]]) -> None:
        self.key = key
        self.signals = tuple(dict.fromkeys(signals))
        self.watchers: dict[Watcher, None] = {}
        self.wary: dict[Watcher, None] = {}  # those of them that a removal can matter to
        self.last_write = NO_CAUSE
        self.removed_at = -1.0  # the time of the latest removal

    def minding_removals(self) -> Iterable[Watcher]:
        return self.wary

    def drop(self, pheromone: Pheromone) -> bool:
        """The pheromone is about to change or go. Says whether that concerns this sensor."""
        return False

    def put(self, pheromone: Pheromone) -> bool:
        """The pheromone is there, in a new state."""
        return False

    def emitted(self, trail: str, type: str, time: float, offered: float, added: float) -> bool:
        """There was an emit, which offered one intensity and added another."""
        return False

    def inscribed(self, key: str, value: bytes | None) -> None:
        """The trace of this key has a new value, or has been erased."""

    def idle(self) -> bool:
        """Whether it would be no loss to retire it."""
        return not self.watchers


class Sensors:
    """Sensors by trail and name, where a name is a pheromone's type or a trace's key."""

    def __init__(self) -> None:
        self.by_key: dict[Hashable, Sensor] = {}
        self.by_trail: dict[str, dict[str, list[Sensor]]] = {}

    def add(self, sensor: Sensor) -> None:
        self.by_key[sensor.key] = sensor
        for trail, name in sensor.signals:
            self.by_trail.setdefault(trail, {}).setdefault(name, []).append(sensor)

    def retire(self, sensor: Sensor) -> None:
        """Stop feeding the sensor, unless a scent still needs it."""
        if sensor.watchers or self.by_key.get(sensor.key) is not sensor:
            return
        del self.by_key[sensor.key]
        for trail, name in sensor.signals:
            names = self.by_trail[trail]
            names[name].remove(sensor)
            if not names[name]:
                del names[name]
            if not names:
                del self.by_trail[trail]

    def on(self, trail: str, name: str) -> Sequence[Sensor]:
        names = self.by_trail.get(trail)
        if names is None:
            return ()
        if ANY not in names:
            return names.get(name, ())
        return list(dict.fromkeys([*names.get(name, ()), *names[ANY]]))


def prepare(sensors: Iterable[Sensor], removal: bool = False) -> None:
    """Let scents catch up with the clock before a write hides what time did."""
    for sensor in sensors:
        for watcher in sensor.minding_removals() if removal else sensor.watchers:
            if not watcher.deaf_below:  # time does nothing to those
                watcher.before_write()


def announce(touched: dict[Sensor, bool], event: int, strength: float = 1.0, removal: bool = False) -> None:
    """Evaluate each affected scent once. `touched` says whether something arrived for each sensor."""
    arrivals: dict[Watcher, bool] = {}
    for sensor in touched:
        sensor.last_write = event
        for watcher in sensor.minding_removals() if removal else sensor.watchers:
            if strength >= watcher.deaf_below:
                arrivals[watcher] = touched[sensor] or arrivals.get(watcher, False)
    if arrivals:
        for watcher, arrival in arrivals.items():
            watcher.after_write(event, arrival)
