"""One pheromone, and the record of an emit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec

from smlab.medium.decay import CONSTANT, FLOOR, Curve, DecayModel


class Pheromone(msgspec.Struct, eq=False, gc=False):
    """Between two of its changes, its intensity follows `curve` down from `level`."""

    serial: int
    id: str
    trail: str
    type: str
    identity: bytes  # the payload, frozen with its keys sorted
    payload: msgspec.Raw
    tags: tuple[str, ...]
    decay: DecayModel
    emitted_at: float
    created: int  # the ids of its first and its latest emit
    written: int = -1
    initial: float = 0.0
    since: float = 0.0
    curve: Curve = CONSTANT
    level: float = 0.0
    steps_at: float = math.inf  # the next step of a step decay
    live: bool = False
    rises: bool = False  # a later step will raise it
    filed_at: float = math.inf  # its place in the store's agenda
    filed_early: bool = False  # so early that reinforcing it, unless very weakly, needs no new place
    ended: float = math.inf  # on a selection's copy: the version at which it left

    def intensity(self, now: float) -> float:
        return self.curve.intensity(self.level, now - self.since)

    @property
    def changes_at(self) -> float:
        """When it next steps, or else when it evaporates."""
        if self.curve is not self.decay:
            return self.steps_at
        return self.curve.expiry(self.level, self.since) if self.level >= FLOOR else self.since

    def within(self, trails: Sequence[str], types: Sequence[str]) -> bool:
        return (not trails or self.trail in trails) and (not types or self.type in types)

    def settle(self, now: float) -> None:
        """Work out its state at `now` from its latest emit."""
        decay = self.decay
        if decay.type == "step":
            self.curve = CONSTANT
            self.level, self.steps_at, self.rises = decay.stage(self.initial, self.since, now)
            self.live = self.level >= FLOOR
            return
        self.curve, self.rises = decay, False
        self.level = level = self.initial
        self.live = level >= FLOOR and (now == self.since or now < decay.expiry(level, self.since))


class Emitted(msgspec.Struct, omit_defaults=True, gc=False):
    """The payload of an `emit` event: the pheromone as the emit left it."""

    pheromone: int  # its serial
    type: str
    action: str
    intensity: float  # after merging
    decay: DecayModel
    payload: msgspec.Raw
    tags: tuple[str, ...] = ()
    previous: float | None = None  # its intensity before a merge
    offered: float | None = None  # what was emitted, where merging made it something else
