"""A swarm's `start` and `step` together, and their binding to rows, fields and params."""

from __future__ import annotations

import numbers
import re
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from smlab.core.params import Params
from smlab.space import kernels
from smlab.space.rules import Loop, Rule
from smlab.space.states import Layer, Payload
from smlab.space.structs import Packed
from smlab.space.world import DRAW_BITS, RESERVED, World


class Program:
    """It is given only the fields and params whose names are in its code."""

    def __init__(self, start: FunctionType | None, step: FunctionType, compiled: bool) -> None:
        self.start = None if start is None else Rule(start, compiled)
        self.step = Rule(step, compiled)
        self.rules = [rule for rule in (self.start, self.step) if rule is not None]
        self.counts, self.reports = self._names_given_to("count"), self._names_given_to("report")
        self._mentions = {name for rule in self.rules for name in rule.parts.mentions()}
        self._params = sorted(self._mentions) if "params" in self._mentions else []

    def fields_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _attribute(name) in self._mentions - RESERVED]

    def params_among(self, params: Params) -> dict[str, float]:
        """True and False become 1 and 0."""
        found = {name: params[name] for name in self._params if name in params.current}
        return {
            name: int(value) if isinstance(value, numbers.Integral | np.bool_) else float(value)
            for name, value in found.items()
            if isinstance(value, int | float | numbers.Real | np.bool_)
        }

    def bind(self, rows: Any, layers: list[Layer], params: Mapping[str, float]) -> Binding:
        return Binding(self, rows, layers, params)

    def _names_given_to(self, method: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for rule in self.rules for name in rule.parts.names_given_to(method)))


class Binding:
    """Making one compiles the program, unless this process has done so for the same types."""

    checksum = staticmethod(kernels.checksum)

    def __init__(self, program: Program, rows: Any, layers: list[Layer], params: Mapping[str, float]) -> None:
        self.layers, self.grids = layers, [layer.grid for layer in layers]
        self._program, self._rows = program, rows
        grids = {_attribute(layer.name): layer.grid for layer in layers}
        self._world = World(len(rows), grids, params, program.counts, program.reports)
        self._packed = Packed(self._world)
        self._now, self._key = self._packed.view("now"), self._packed.view("_key")
        self._loops: dict[Rule, Loop] = {
            rule: rule.loop(rows, self._packed) for rule in program.rules if rule.compiled
        }

    @property
    def current(self) -> int:
        """The index of the agent that ran last."""
        return self._world._draws[0] >> DRAW_BITS

    def run(self, key: int, step: int, now: float, live: bool, plain_from: int | None = None) -> Exception | None:
        """Step each agent in turn, and give the error that stopped that, if any.

        With `plain_from`, that agent runs uncompiled, and is the last.
        """
        __tracebackhide__ = True
        rule, world, rows = self._program.step if step else self._program.start, self._world, self._rows
        world.now = self._now[0] = float(now)
        world._key = self._key[0] = kernels.bits(key, step)
        try:
            if rule is not None and rule.compiled:
                self._loops[rule](rows, self._packed.words, len(rows) if plain_from is None else plain_from)
                if plain_from is not None:
                    rule.interpret(rows, world, range(plain_from, plain_from + 1), live=False)
            elif rule is not None:
                rule.interpret(rows, world, range(len(rows)), live=live)
        except Exception as error:
            return error
        return None

    def collect(self) -> tuple[dict[str, float], dict[str, Payload]]:
        """Take the step's counts and reports."""
        world, rows, counts = self._world, self._rows, self._program.counts
        tallies, reports = world._tallies.tolist(), {}
        for slot in range(len(tallies)):
            world._tallies[slot] = 0.0
        for slot, name in enumerate(self._program.reports):
            if tallies[len(counts) + slot]:
                values = np.asarray(world._reported).reshape(-1, len(rows))[slot]
                who = np.flatnonzero(~np.isnan(values))
                reports[name] = {"agents": who, "x": rows["x"][who], "y": rows["y"][who], "values": values[who]}
                values[who] = np.nan
        return dict(zip(counts, tallies, strict=False)), reports


def _attribute(name: str) -> str:
    """What a rule calls a field: "to-food" is `world.to_food`."""
    return re.sub(r"\W", "_", name)
