"""A rule's functions, cut loose from the notebook, so that a later assignment there cannot change a run."""

from __future__ import annotations

import copy
import dis
import hashlib
import linecache
import random
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from smlab.space.handle import Handle

_LIBRARIES = ("numpy", "scipy", "numba")
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


class RuleError(SyntaxError):
    """A swarm's rule cannot be compiled. Like any `SyntaxError`, it points at the line."""

    @classmethod
    def at(cls, filename: str, line: int, message: str) -> RuleError:
        return cls(message, (filename, line, None, linecache.getline(filename, line) or None))


class Functions:
    """Copies of some functions, and of the plain functions that they call, each with globals of its own.

    `keep` gives the copy of any other value that they use, and `wrap` what stands for each function.
    """

    def __init__(self, keep: Callable[[Any], Any], wrap: Callable[[FunctionType], Any] = lambda f: f) -> None:
        self.copies: dict[FunctionType, Any] = {}
        self._keep, self._wrap = keep, wrap
        self._values: list[Hashable] = []

    def add(self, function: FunctionType) -> Any:
        if function not in self.copies:
            code, namespace = function.__code__, {"__name__": function.__module__}
            cells = tuple(CellType() for _ in code.co_freevars)
            twin = FunctionType(code, namespace, function.__name__, function.__defaults__, cells)
            twin.__kwdefaults__ = function.__kwdefaults__
            self.copies[function] = self._wrap(twin)
            self._values.append((code, _fingerprint(function.__defaults__)))
            closure = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
            used: dict[str, Any] = {}
            for instruction, following, line in instructions(code):
                name = instruction.argval
                if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
                    value = function.__globals__[name]
                elif instruction.opname == "LOAD_DEREF" and name in closure:
                    value = closure[name].cell_contents
                else:
                    continue
                if problem := _objection(name, value, following.argval):
                    raise RuleError.at(code.co_filename, line, problem)
                if name not in used:
                    used[name] = self._copy(value)
                    self._values.extend(_module_values(value, code.co_names, set()))
            for name, cell in zip(code.co_freevars, cells, strict=True):
                cell.cell_contents = used.pop(name, None)
            namespace.update(used)
        return self.copies[function]

    @property
    def key(self) -> Hashable:
        """Equal for the same code with the same values."""
        return tuple(self._values)

    def mentions(self) -> set[str]:
        """Every attribute and string in the code."""
        return {each.argval for each, _, _ in self._instructions() if isinstance(each.argval, str)}

    def names_given_to(self, method: str) -> tuple[str, ...]:
        """Each "name" in a call of `anything.method("name", ...)`."""
        found = (
            following.argval
            for each, following, _ in self._instructions()
            if each.opname in ("LOAD_METHOD", "LOAD_ATTR") and each.argval == method
            if following.opname == "LOAD_CONST" and isinstance(following.argval, str)
        )
        return tuple(dict.fromkeys(found))

    def _instructions(self) -> Iterator[tuple[dis.Instruction, dis.Instruction, int]]:
        for function in self.copies:
            yield from instructions(function.__code__)

    def _copy(self, value: Any) -> Any:
        value = getattr(value, "py_func", value)  # one that the user compiled already
        if isinstance(value, FunctionType) and (value.__module__ or "").partition(".")[0] not in _LIBRARIES:
            twin = self.add(value)
            self._values.append(list(self.copies).index(value))
            return twin
        self._values.append(_fingerprint(value))
        return self._keep(value)


def instructions(code: CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction, int]]:
    """Each instruction, the one after it, and its line; in nested code too."""
    found = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for each, following in zip(found, found[1:], strict=False):  # noqa: RUF007
        yield each, following, (each.positions and each.positions.lineno) or code.co_firstlineno
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def constant(value: Any) -> Any:
    """The value as compiled code can hold it: lists become tuples, and arrays read-only copies."""
    if type(value) in (list, tuple):
        return tuple(map(constant, value))
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


def shared(value: Any) -> Any:
    """For debugging: a list stays the notebook's own, so that a rule can append to it."""
    return constant(value) if isinstance(value, np.ndarray) else value


def private(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list | dict | set) else shared(value)


def _objection(name: str, value: Any, attribute: object) -> str | None:
    if isinstance(value, Handle):
        return f"a rule finds a field in its second argument: write world.{value.name}, not {name}"
    if isinstance(value, ModuleType) and value is np and attribute == "random":
        value = np.random
    if value is random or value is np.random or isinstance(getattr(value, "__self__", value), _GENERATORS):
        return "the seed would not repeat this; use world.random(), uniform(), randrange(), gauss() or choose()"
    return None


def _module_values(value: Any, names: tuple[str, ...], seen: set[ModuleType]) -> Iterator[Hashable]:
    """Numba also builds in what it reads from a module, as in `settings.RATE`."""
    if isinstance(value, ModuleType) and value not in seen:
        seen.add(value)
        for member in (vars(value)[name] for name in names if name in vars(value)):
            yield _fingerprint(member)
            yield from _module_values(member, names, seen)


def _fingerprint(value: Any) -> tuple[Any, ...]:
    if isinstance(value, list | tuple):
        return type(value), *map(_fingerprint, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    return type(value), repr(value)
