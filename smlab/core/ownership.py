"""Which code is the user's, and so is copied for replay, and which of their classes only describe data."""

from __future__ import annotations

import builtins
import dataclasses
import dis
import enum
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


def is_users(definition: Any) -> bool:
    """Whether a class or function comes from a notebook, a script or a module that is not installed."""
    name = getattr(definition, "__module__", None)
    if name == "__main__" or name not in sys.modules:
        return name is not None and name != "builtins"
    return is_users_file(getattr(sys.modules[name], "__file__", None))


@functools.cache
def is_users_file(file: str | None) -> bool:
    if file is None or not file.endswith(".py"):
        return False
    path = Path(file)
    return {"site-packages", "dist-packages"}.isdisjoint(path.parts) and not any(
        map(path.is_relative_to, _LIBRARIES)
    )


def is_users_module(module: ModuleType) -> bool:
    return module.__name__ != "__main__" and is_users_file(vars(module).get("__file__"))


def is_written(function: FunctionType) -> bool:
    """Whether the user wrote it, rather than `dataclass` or the compiler."""
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    special = function.__name__.startswith("__")
    return is_users(function) and not (special and (code.co_filename == "<string>" or "annotate" in code.co_name))


class Names(NamedTuple):
    """What some code, and the code within it, does with names."""

    read: tuple[str, ...]  # globals
    assigned: tuple[str, ...]  # globals
    attributes: tuple[str, ...]


@functools.lru_cache(4096)
def names_in(code: CodeType) -> Names:
    steps = list(dis.get_instructions(code))
    inner = [names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    found = []
    for index, operations in enumerate(
        [("LOAD_GLOBAL", "LOAD_NAME"), ("STORE_GLOBAL",), ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")]
    ):
        own = [step.argval for step in steps if step.opname in operations]
        found.append(tuple(dict.fromkeys([*own, *(name for each in inner for name in each[index])])))
    return Names(*found)


def data_shape(cls: type) -> list[str] | None:
    """The fields or members of a class that a replay can share with the notebook; otherwise `None`.

    That is an enum, a record or an exception with no state of its own, whose code reads no notebook variable.
    Sharing it keeps `payload is Colour.RED` and `isinstance` true in a fork.
    """
    if issubclass(cls, enum.Enum):
        shape = [f"{name}={member.value!r}" for name, member in cls.__members__.items()]
    elif dataclasses.is_dataclass(cls):
        shape = [field.name for field in dataclasses.fields(cls)]
    elif issubclass(cls, BaseException):
        shape = []
    elif fields := getattr(cls, "_fields", None) or getattr(cls, "__struct_fields__", None):
        shape = list(fields)
    else:
        return None
    for member in _members(cls):
        stateful = callable(member) and not isinstance(member, FunctionType | type) and not _is_fixed(member)
        if stateful or isinstance(member, list | dict | set):
            return None
        if isinstance(member, FunctionType) and is_written(member):
            names = [member.__globals__.get(name, builtins) for name in names_in(member.__code__).read]
            cells = [cell.cell_contents for cell in member.__closure__ or () if "empty" not in repr(cell)]
            if not all(_is_fixed(each) for each in (*names, *cells)):
                return None
    return shape


def _is_fixed(value: object) -> bool:
    if isinstance(value, type):
        return not is_users(value) or issubclass(value, enum.Enum | tuple) or dataclasses.is_dataclass(value)
    if isinstance(value, ModuleType):
        return not is_users_module(value)
    unbound = isinstance(getattr(value, "__self__", None), ModuleType | type | None)  # unlike count().__next__
    return callable(value) and unbound and not is_users(value) and not isinstance(value, functools.partial)


def _members(cls: type) -> Iterator[object]:
    for base in filter(is_users, cls.__mro__):
        for name, member in vars(base).items():
            member = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            if isinstance(member, FunctionType) or not name.startswith("_"):
                yield member
    if dataclasses.is_dataclass(cls):
        yield from (field.default_factory for field in dataclasses.fields(cls))
