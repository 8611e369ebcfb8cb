"""Regions of fields, mirrored as ordinary pheromones, so that any scent or condition can watch them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from smlab.board import Board
from smlab.medium.decay import FLOOR, immortal
from smlab.space.states import Layer, tick_time

AGGREGATIONS = {"max": np.max, "sum": np.sum, "avg": np.mean}


@dataclass
class Region:
    layer: Layer
    name: str
    cells: Any
    aggregation: str
    scale: float
    intensity: float = 0.0


class Watches:
    """A watched field is looked at after each write, and on each tick for as long as it holds enough to matter."""

    def __init__(self, board: Board) -> None:
        self.regions: dict[str, dict[str, Region]] = {}
        self._board, self._scheduler = board, board.runtime.scheduler
        self._ticking: set[Layer] = set()

    def add(
        self, layer: Layer, name: str, x: float, y: float, radius: float, aggregation: str, scale: float
    ) -> None:
        cells, regions = layer.disc(x, y, radius), self.regions.setdefault(layer.name, {})
        before = regions[name].intensity if name in regions else 0.0
        regions[name] = Region(layer, name, cells, aggregation, scale, before)
        self._look(layer)

    def forget(self, field: str) -> None:
        for region in self.regions.pop(field, {}).values():
            self._mirror(region, 0.0)

    def update(self, fields: list[str], cause: int) -> None:
        activity = self._scheduler.current
        earlier, activity.cause = activity.cause, cause
        for field in fields:
            if field in self.regions:
                self._look(next(iter(self.regions[field].values())).layer)
        activity.cause = earlier

    def _look(self, layer: Layer) -> None:
        layer.catch_up(self._scheduler.now)
        regions = [region for region in self.regions.get(layer.name, {}).values() if region.layer is layer]
        for region in regions:
            level = AGGREGATIONS[region.aggregation](layer.cells[region.cells])  # type: ignore[operator]
            self._mirror(region, float(level) / region.scale)
        if not (regions and layer.fades) or layer in self._ticking:
            return
        if layer.cells.sum() >= FLOOR * min(region.scale for region in regions):
            self._ticking.add(layer)
            self._scheduler.at(tick_time(layer.ticks + 1, layer.period), self._tick, layer)

    def _tick(self, layer: Layer) -> None:
        self._ticking.remove(layer)
        self._look(layer)

    def _mirror(self, region: Region, level: float) -> None:
        intensity = 0.0 if level < FLOOR else min(level, 1.0)
        if intensity != region.intensity:
            region.intensity = intensity
            self._board.emit(region.layer.name, region.name, intensity, decay=immortal(), merge_strategy="replace")
