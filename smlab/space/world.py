"""What a swarm's rule gets as `world`. Like `Grid`, it runs both as it is and compiled."""

# Numba's extension API is only partly typed.
# mypy: disable-error-code="no-untyped-call, call-arg, import-untyped"

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from llvmlite.ir import FunctionType
from numba import types
from numba.extending import intrinsic, overload, overload_method

from smlab.core.errors import unknown
from smlab.space.grid import Grid, usually
from smlab.space.kernels import bits
from smlab.space.structs import compilable

_LARGEST = 1e308
DRAW_BITS = 32  # of the counter of draws; the rest hold the agent's index


class RuleParams:
    """The board's numeric params, as `params.speed` or `params["speed"]`."""

    def __init__(self, values: Mapping[str, float]) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(unknown("numeric param", name, vars(self)))


class World:
    """Has each field by its name, `params`, the time as `now`, and the swarm's `size`.

    A draw depends on the seed, the swarm's name, the step, the agent and its earlier draws in that step.
    """

    def __init__(
        self,
        size: int,
        grids: Mapping[str, Grid],
        params: Mapping[str, float],
        counts: tuple[str, ...],
        reports: tuple[str, ...],
    ) -> None:
        self.now, self.size, self.params = 0.0, size, RuleParams(params)
        self._key, self._draws = 0, np.zeros(1, np.int64).data
        self._names = counts + reports
        self._tallies: Any = np.zeros(len(self._names)).data
        self._first_report = len(counts)
        self._reported: Any = np.full(len(reports) * size, np.nan).data
        vars(self).update(grids)

    def random(self) -> float:
        """A number from 0 up to 1."""
        self._draws[0] += 1
        drawn: int = bits(self._key, self._draws[0])
        return (drawn & 0x1F_FFFF_FFFF_FFFF) * 2.0**-53

    def uniform(self, low: float, high: float) -> float:
        """A number from `low` up to `high`."""
        return low + (high - low) * self.random()

    def randrange(self, stop: int) -> int:
        """A whole number from 0 to `stop` - 1."""
        if stop < 1:
            self._refuse_range(stop)
        return int(self.random() * stop)

    def gauss(self, mean: float = 0.0, deviation: float = 1.0) -> float:
        """A normally distributed number."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
        return mean + deviation * radius * math.cos(math.tau * self.random())

    def choose(self, weights: Sequence[float]) -> int:
        """The index of one of a tuple of weights, with odds in proportion to them."""
        odds, total, lowest = _floats(weights), 0.0, 0.0
        for weight in odds:
            total += weight
            lowest = min(lowest, weight)
        if not usually((total > 0) & (total <= _LARGEST) & (lowest >= 0)):
            self._refuse_weights(odds)
        mark, reached, index = self.random() * total, 0.0, 0
        for weight in odds:
            reached += weight
            index += reached <= mark  # no branch, which would be guessed wrong half the time
        return min(index, len(odds) - 1)

    def count(self, name: str, amount: float = 1.0) -> None:
        """Add to a sum over the swarm, which becomes a measure after each step."""
        self._tallies[self._slot(name)] += amount

    def report(self, name: str, value: float = 1.0) -> None:
        """Put something notable in the log, with this agent's index and place. Its last value in a step counts."""
        slot = self._slot(name)
        if slot < self._first_report or math.isnan(value):
            self._refuse_report(value)
        self._tallies[slot] = 1.0
        self._reported[(slot - self._first_report) * self.size + (self._draws[0] >> DRAW_BITS)] = float(value)

    def _slot(self, name: str) -> int:
        if name not in self._names:
            raise ValueError(NAME_IN_PLACE)
        return self._names.index(name)

    def _refuse_range(self, stop: int) -> NoReturn:
        raise ValueError(f"randrange needs a stop of 1 or more, not {stop!r}")

    def _refuse_weights(self, weights: Sequence[float]) -> NoReturn:
        raise ValueError(f"weights must be finite, none negative and not all 0; not {weights!r}")

    def _refuse_report(self, value: float) -> NoReturn:
        raise ValueError(f"a report needs a name that no count has, and a value that is a number; not {value!r}")


RESERVED = frozenset({"now", "size", "params", *vars(World)})
NAME_IN_PLACE = 'write the name of a count or report in the call itself, as in world.count("delivered")'


def _floats(weights: Sequence[float]) -> Sequence[float]:
    return tuple(map(float, weights))


def _bare(function: Any) -> Any:
    """Numba wants an overload's signature to equal its lambda's, annotations included."""
    function.__annotations__ = {}
    return function


compilable(Grid, sizes=("width", "height"))
_ParamsType = compilable(RuleParams)
_WorldType = compilable(World, literal=("count", "report"), skip=("_slot",))


@overload_method(_WorldType, "_slot", prefer_literal=True)
@_bare
def _compiled_slot(self: Any, name: Any) -> Any:
    if getattr(name, "literal_value", None) not in self.texts["_names"]:
        return None
    slot = self.texts["_names"].index(name.literal_value)
    return lambda self, name: slot


@overload(operator.getitem, prefer_literal=True)
@_bare
def _compiled_param(params: Any, name: Any) -> Any:
    if isinstance(params, _ParamsType) and getattr(name, "literal_value", None) in params.members:
        return lambda params, name: getattr(params, name)
    return None


@intrinsic
def _cast_to_floats(typing_context: Any, weights: Any) -> Any:
    floats = types.UniTuple(types.float64, len(weights))
    return floats(floats), lambda context, builder, signature, args: args[0]


@overload(_floats)
@_bare
def _compiled_floats(weights: Any) -> Any:
    """Only a tuple of one type can be looped over."""
    if isinstance(weights, types.BaseTuple):
        return lambda weights: _cast_to_floats(weights)
    return lambda weights: weights


@intrinsic
def _expected(typing_context: Any, condition: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bit = args[0].type
        expect = builder.module.declare_intrinsic("llvm.expect", [bit], FunctionType(bit, [bit, bit]))
        return builder.call(expect, [args[0], bit(1)])

    return types.boolean(types.boolean), build


@overload(usually, inline="always")
@_bare
def _compiled_usually(condition: Any) -> Any:
    return lambda condition: _expected(condition)
