"""Running a rule over every agent of a swarm: compiled, or as plain Python with the same results."""

# Numba's extension API is only partly typed.
# mypy: disable-error-code="no-untyped-call, call-overload"

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import ir

from smlab.space import functions
from smlab.space.diagnoses import explain, undeclared
from smlab.space.functions import Functions, RuleError
from smlab.space.lookups import RuleCompiler
from smlab.space.structs import Packed, unpacker
from smlab.space.world import DRAW_BITS, World

_KEPT = 64  # compiled loops, so that a fork or a sweep compiles each once in a process

Loop = Callable[[Any, Any, int], None]
_loops: dict[Hashable, Loop] = {}


class Rule:
    """One function of (agent, world), with the notebook's names as they were when this was made."""

    def __init__(self, function: FunctionType, compiled: bool) -> None:
        self.compiled = compiled
        self.parts = Functions(functions.private)
        self._private = self.parts.add(function)
        self._live = Functions(functions.shared).add(function)

    def loop(self, rows: Any, world: Packed) -> Loop:
        """The compiled `loop(rows, world.words, stop)`. Raises `RuleError`."""
        key = self.parts.key, rows.dtype, world.type
        _loops[key] = loop = _loops.pop(key, None) or _compile(self._private, rows, world)
        if len(_loops) > _KEPT:
            del _loops[next(iter(_loops))]
        return loop

    def interpret(self, rows: Any, world: World, indexes: range, *, live: bool) -> None:
        """Run it uncompiled. Unless `live`, it touches none of the notebook's lists."""
        __tracebackhide__ = True
        function, agent_class = self._live if live else self._private, _agent_class(rows.dtype)
        for index, values in zip(indexes, rows[indexes.start : indexes.stop].tolist(), strict=True):
            agent = agent_class(values)
            world._draws[0] = index << DRAW_BITS
            try:
                function(agent, world)
            finally:
                rows[index] = tuple(vars(agent).values())


@functools.cache
def _agent_class(dtype: Any) -> type:
    """Stands for one row, and stores values as compiled code does."""
    kinds = {name: type(dtype[name].type().item()) for name in dtype.names}

    class Agent:
        def __init__(self, values: Iterable[object]) -> None:
            vars(self).update(zip(kinds, values, strict=True))

        def __setattr__(self, name: str, value: Any) -> None:
            if name not in kinds:
                raise AttributeError(undeclared(name, kinds))
            if problem := _bad_assignment(name, kinds[name] is int and isinstance(value, float | np.floating)):
                raise TypeError(problem)
            vars(self)[name] = kinds[name](value)

        def __repr__(self) -> str:
            return f"<agent {vars(self)}>"

    return Agent


def _compile(function: FunctionType, rows: Any, world: Packed) -> Any:
    options = {"boundscheck": True, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    parts = Functions(functions.constant, numba.njit(pipeline_class=RuleCompiler, **options))
    step, unpack = parts.add(function), unpacker(world.type)

    def loop(rows: Any, words: Any, stop: int) -> None:
        world = unpack(words)
        for index in range(stop):
            world._draws[0] = index << DRAW_BITS
            step(rows[index], world)

    try:
        step.compile((numba.from_dtype(rows.dtype), world.type))
    except Exception as error:  # Numba lets plain exceptions through, for code that it cannot read
        raise explain(error, parts, rows.dtype.names) from None
    for compiled in parts.copies.values():
        _check_assignments(compiled)
    signature = (numba.typeof(rows), numba.typeof(world.words), numba.int64)
    return numba.njit(signature, nogil=True, no_cfunc_wrapper=True)(loop).overloads[signature].entry_point


def _check_assignments(compiled: Any) -> None:
    """Numba would quietly drop the fraction of a number that is stored in an int."""
    for result in compiled.overloads.values():
        typed = result.type_annotation
        for statement in (each for block in typed.blocks.values() for each in block.find_insts(ir.SetAttr)):
            declared = typed.typemap[statement.target.name].typeof(statement.attr)
            fraction = isinstance(typed.typemap[statement.value.name], numba.types.Float)
            if problem := _bad_assignment(statement.attr, fraction and isinstance(declared, numba.types.Integer)):
                raise RuleError.at(statement.loc.filename, statement.loc.line, problem)


def _bad_assignment(name: str, drops_fraction: bool) -> str | None:
    if name == "index":
        return "an agent's index cannot be changed"
    return (
        f"{name} is an int, but is given a float; declare `{name}: float`, or use int()" if drops_fraction else None
    )
