"""Models that move in a plane."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from smlab.components.data import Identifier
from smlab.components.entities import DynamicalModel
from smlab.core.errors import number


class PlanarModel(DynamicalModel):
    """Name the `states`, starting with x and y, and the `inputs`; then write `advance`."""

    states: ClassVar[tuple[str, ...]]
    inputs: ClassVar[tuple[str, ...]]

    def __init__(self, ID: Identifier) -> None:
        super().__init__(ID, np.zeros(len(self.inputs)))
        self._state: Sequence[float] = (0.0,) * len(self.states)
        self._time_step = 0.0  # the plane sets it

    @property
    def subinputs_dict(self) -> dict[str, float]:
        return dict(zip(self.inputs, self._control_input.tolist(), strict=True))

    @abstractmethod
    def advance(self, state: Sequence[float], control: Sequence[float], seconds: float) -> Sequence[float]:
        """The state after holding the control for that long."""

    def step(self) -> None:
        control = self._control_input.tolist()
        if not all(map(math.isfinite, control)):
            raise ValueError(f"the control input of agent {self.id} is {control}, which is not finite")
        self._state = self.advance(self._state, control, self._time_step)


class SingleIntegrator(PlanarModel):
    """A point whose control is its velocity, scaled down to `max_speed`."""

    states, inputs = ("x", "y"), ("vx", "vy")

    def __init__(self, ID: Identifier, max_speed: float = math.inf) -> None:
        super().__init__(ID)
        self.max_speed = number("max_speed", max_speed, 0, math.inf)

    def advance(self, state: Sequence[float], control: Sequence[float], seconds: float) -> Sequence[float]:
        (x, y), (vx, vy) = state, control
        if (speed := math.hypot(vx, vy)) > self.max_speed:
            seconds *= self.max_speed / speed
        return x + vx * seconds, y + vy * seconds


class Unicycle(PlanarModel):
    """A vehicle that drives along its heading and turns, in exact arcs. Headings are radians, from -π to π."""

    states, inputs = ("x", "y", "heading"), ("speed", "turn_rate")

    def __init__(self, ID: Identifier, max_speed: float = math.inf, max_turn_rate: float = math.inf) -> None:
        super().__init__(ID)
        self.max_speed = number("max_speed", max_speed, 0, math.inf)
        self.max_turn_rate = number("max_turn_rate", max_turn_rate, 0, math.inf)

    def advance(self, state: Sequence[float], control: Sequence[float], seconds: float) -> Sequence[float]:
        x, y, heading = state
        speed = min(max(control[0], -self.max_speed), self.max_speed)
        half_turn = min(max(control[1], -self.max_turn_rate), self.max_turn_rate) * seconds / 2
        chord = speed * seconds * (math.sin(half_turn) / half_turn if half_turn else 1.0)
        return (
            x + chord * math.cos(heading + half_turn),
            y + chord * math.sin(heading + half_turn),
            math.remainder(heading + 2 * half_turn, math.tau),
        )
