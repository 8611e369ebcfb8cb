"""What a handler is given when its scent fires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import msgspec

from smlab.medium.models import Dumpable, PheromoneSnapshot, milliseconds
from smlab.medium.pheromone import Pheromone
from smlab.medium.sniffing import Ranked, Thaw, rank, snapshots

Recall = Callable[[], list[Pheromone]]


class Firing(msgspec.Struct):
    """One moment at which a scent fired, shared by the triggers of all its handlers."""

    scent_id: str
    time: float
    value: float
    activation: bytes
    matches: Sequence[Recall]
    context: Sequence[Recall]
    thaw: Thaw


class TriggerPayload(Dumpable):
    """The board as it was when the scent fired. Fields are worked out when first read, so unused ones are free."""

    def __init__(self, firing: Firing) -> None:
        self.scent_id = firing.scent_id
        self.time = firing.time  # seconds
        self.value = firing.value  # the aggregate or rate; for a composite, its number of true children
        self._firing = firing

    @property
    def triggered_at(self) -> int:
        """The time in milliseconds."""
        return milliseconds(self.time)

    @cached_property
    def context_pheromones(self) -> list[PheromoneSnapshot]:
        """Everything live on the scent's `context_trails`, or else the condition's matches; strongest first."""
        return snapshots(self._ranked(self._firing.context), self.time, self._firing.thaw)

    @cached_property
    def condition_snapshot(self) -> dict[str, dict[str, Any]]:
        """The `value` and the matches' `pheromone_ids`, under the scent's id."""
        ids = [each.id for _, _, each in self._ranked(self._firing.matches)]
        return {self.scent_id: {"value": self.value, "pheromone_ids": ids}}

    @cached_property
    def activation_payload(self) -> Any:
        """A private copy of what the scent was registered with."""
        return self._firing.thaw(self._firing.activation)

    def _fields(self) -> dict[str, Any]:
        return {
            "scent_id": self.scent_id,
            "triggered_at": self.triggered_at,
            "condition_snapshot": self.condition_snapshot,
            "context_pheromones": self.context_pheromones,
            "activation_payload": self.activation_payload,
        }

    def _ranked(self, sources: Sequence[Recall]) -> Ranked:
        return rank({each.serial: each for recall in sources for each in recall()}.values(), self.time)

    def __repr__(self) -> str:
        return f"<Trigger {self.scent_id!r} at t={self.time:g}, value {self.value:g}>"
