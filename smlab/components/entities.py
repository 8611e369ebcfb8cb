"""Bodies, and the models that move them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smlab.components.data import Array, Identifier, array


class DynamicalModel(ABC):
    """Turns a control input into motion. The first `control_input` fixes the shape of all later ones."""

    def __init__(self, ID: Identifier, control_input: Array) -> None:
        self._ID = ID
        self._control_input = array("control_input", control_input)

    @property
    def id(self) -> Identifier:
        return self._ID

    @property
    def control_input_shape(self) -> tuple[int, ...]:
        return self._control_input.shape

    @property
    def control_input(self) -> Array:
        return self._control_input

    @control_input.setter
    def control_input(self, value: Array) -> None:
        if array("control_input", value).shape != self._control_input.shape:
            raise ValueError(
                f"{type(self).__name__} takes an input of shape {self.control_input_shape}, not {value.shape}"
            )
        self._control_input = value

    @property
    def subinputs_dict(self) -> Mapping[str, Any]:
        """The parts of the control input, by name."""
        return {}

    def initialise(self, *args: Any, **kwargs: Any) -> None:  # noqa: B027
        """Connect to the simulator. It is for the entity's `initialise` to call."""

    def halt(self) -> None:
        """Called on a board when the agent crashes or ends. By default it zeroes the control input."""
        self.control_input = np.zeros_like(self._control_input)

    @abstractmethod
    def step(self) -> None:
        """Apply the control input for one step."""


class _Inert(DynamicalModel):
    """The model of an entity that has none. Each has its own, so that two such entities are never equal."""

    def __init__(self) -> None:
        super().__init__(-1, np.zeros(0))

    def __repr__(self) -> str:
        return "<none>"

    def step(self) -> None:
        pass


@dataclass(frozen=True)
class Entity:
    """A thing in an environment. An agent's entity has the agent's id; any other keeps -1."""

    id: Identifier = -1
    model: DynamicalModel = field(default_factory=_Inert)

    def initialise(self) -> None:
        """Put the entity in the simulator. It is for the environment's `_add_entity` to call."""

    def step(self) -> None:
        self.model.step()
