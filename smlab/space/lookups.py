"""Makes `DIRECTIONS[heading]` a load from a table.

Numba indexes a tuple with a jump for each item. The processor guesses those wrong, which triples a rule's time.
"""

# Numba's extension API is only partly typed.
# mypy: disable-error-code="no-untyped-call, call-arg, call-overload"

from __future__ import annotations

import functools
from typing import Any

import numba
import numpy as np
from numba.core import compiler, compiler_machinery, ir, ir_utils, untyped_passes
from numba.np.unsafe.ndarray import to_fixed_tuple

_jit = numba.njit(boundscheck=True, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class RuleCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UseTables, untyped_passes.InlineInlinables)
        passes.finalize()
        return [passes]


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UseTables(compiler_machinery.FunctionPass):
    _name = "smlab_use_tables"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for block in function.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                read = statement.value
                if isinstance(read, ir.Expr) and read.op == "getitem":
                    items = ir_utils.guard(_constant, function, read.value)
                    if lookup := _lookup(items):
                        callee = block.scope.redefine("$lookup", read.loc)
                        block.body.insert(
                            next(place for place, each in enumerate(block.body) if each is statement),
                            ir.Assign(ir.Global("lookup", lookup, read.loc), callee, read.loc),
                        )
                        statement.value = ir.Expr.call(callee, [read.index], (), read.loc)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


def _constant(function: Any, variable: Any) -> object:
    """Numba builds a tuple that is written in place from its items."""
    made = ir_utils.get_definition(function, variable)
    if isinstance(made, ir.Expr) and made.op == "build_tuple":
        return tuple(_constant(function, item) for item in made.items)
    return ir_utils.find_const(function, variable)


def _lookup(items: object) -> Any:
    """A compiled stand-in for indexing a tuple of numbers, or of equally long tuples of them; else `None`."""
    if type(items) is not tuple or not items:
        return None
    nested = all(type(row) is tuple and row and len(row) == len(items[0]) for row in items)
    numbers = [each for row in items for each in row] if nested else items
    if not all(isinstance(each, int | float | np.number) for each in numbers):
        return None
    table = np.array(items)
    return _table(table.tobytes(), table.dtype, table.shape)


@functools.lru_cache(256)
def _table(data: bytes, dtype: Any, shape: tuple[int, ...]) -> Any:
    table, length = np.frombuffer(data, dtype).reshape(shape), shape[-1]
    if len(shape) == 1:
        return _jit(lambda index: table[index + 0])  # adding makes an int of a bool
    return _jit(lambda index: to_fixed_tuple(table[index + 0], length))
