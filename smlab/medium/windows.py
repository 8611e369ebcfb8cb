"""Sensors over a sliding window of emits. An emit counts from its moment to `window` seconds later, inclusive."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Hashable, Sequence

from smlab.core.runtime import Runtime
from smlab.medium.conditions import PatternStep
from smlab.medium.sensors import ANY, Sensor


class Window(Sensor):
    def __init__(self, key: Hashable, signals: Sequence[tuple[str, str]], window_ms: float) -> None:
        super().__init__(key, signals)
        self.seconds = window_ms / 1000

    def leaves_at(self, time: float) -> float:
        return math.nextafter(time + self.seconds, math.inf)

    def recall(self, runtime: Runtime) -> None:
        """Take in the emits that came before the sensor did, from the log."""
        log, trails = runtime.log, [trail for trail, _ in self.signals]
        for event in log.select(log.between(runtime.scheduler.now - self.seconds), kind=["emit"], topic=trails):
            emit = runtime.codec.thaw(event.blob)
            offered, added = (
                emit.get("offered", emit["intensity"]),
                emit["intensity"] - emit.get("previous", 0.0),
            )
            watched = any(trail == event.topic and type in (ANY, emit["type"]) for trail, type in self.signals)
            if watched and self.emitted(event.topic, emit["type"], event.time, offered, added):
                self.last_write = event.id


class RateWindow(Window):
    """The emits of one trail and type."""

    def __init__(self, key: Hashable, trail: str, type: str, window_ms: float) -> None:
        super().__init__(key, [(trail, type)], window_ms)
        self.emits: deque[tuple[float, float]] = deque()  # when each leaves, and what it added
        self.added = 0.0

    def emitted(self, trail: str, type: str, time: float, offered: float, added: float) -> bool:
        self.slide(time)
        self.emits.append((self.leaves_at(time), added))
        self.added += added
        return True

    def slide(self, now: float) -> None:
        while self.emits and self.emits[0][0] <= now:
            added = self.emits.popleft()[1]
            self.added = self.added - added if self.emits else 0.0


class PatternWindow(Window):
    """Keeps the latest start of any full match, which is all that decides until when the pattern holds."""

    def __init__(self, key: Hashable, steps: Sequence[PatternStep], window_ms: float, ordered: bool) -> None:
        super().__init__(key, [(step.trail, step.signal_type) for step in steps], window_ms)
        self.holds_before = -math.inf
        self._steps, self._ordered = steps, ordered
        self._starts = [-math.inf] * len(steps)  # ordered: the latest start of a match of each prefix
        self._matched: list[tuple[float, list[int]]] = []  # unordered: the emits worth keeping, newest first

    def emitted(self, trail: str, type: str, time: float, offered: float, added: float) -> bool:
        fits = [
            index
            for index, step in enumerate(self._steps)
            if step.trail == trail and step.signal_type in (ANY, type) and offered >= step.min_intensity
        ]
        if fits:
            start = self._extend(fits, time) if self._ordered else self._rematch(fits, time)
            self.holds_before = self.leaves_at(start) if start > -math.inf else start
        return bool(fits)

    def _extend(self, fits: list[int], time: float) -> float:
        for index in reversed(fits):  # backwards, so that one emit serves one step
            self._starts[index] = self._starts[index - 1] if index else time
        return self._starts[-1]

    def _rematch(self, fits: list[int], time: float) -> float:
        """Match emits to steps, newest first. An emit that finds no step now never will."""
        emits = [(time, fits), *self._matched]
        taken: dict[int, int] = {}

        def place(emit: int, tried: set[int]) -> bool:
            for step in emits[emit][1]:
                if step not in tried:
                    tried.add(step)
                    if step not in taken or place(taken[step], tried):
                        taken[step] = emit
                        return True
            return False

        self._matched = [emits[emit] for emit in range(len(emits)) if place(emit, set())]
        return self._matched[-1][0] if len(taken) == len(self._steps) else -math.inf
