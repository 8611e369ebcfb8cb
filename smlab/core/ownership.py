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
from typing import Any

_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


def is_users(definition: Any) -> bool:
    """Whether a class or function comes from a notebook, a script or a module that is not installed."""
    name = getattr(definition, "__module__", None)
    if name == "__main__" or name not in sys.modules:
        return name is not None and name != "builtins"
    return _is_users_file(getattr(sys.modules[name], "__file__", None))


@functools.cache
def _is_users_file(file: str | None) -> bool:
    if file is None or not file.endswith(".py"):
        return False
    path = Path(file)
    return {"site-packages", "dist-packages"}.isdisjoint(path.parts) and not any(
        map(path.is_relative_to, _LIBRARIES)
    )


@functools.lru_cache(4096)
def globals_read(code: CodeType) -> tuple[str, ...]:
    """The global names that the code, or code within it, looks up."""
    names = [each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    names += [name for inner in code.co_consts if isinstance(inner, CodeType) for name in globals_read(inner)]
    return tuple(dict.fromkeys(names))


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
        if isinstance(member, list | dict | set):
            return None
        if isinstance(member, FunctionType) and is_users(member):
            names = [member.__globals__.get(name, builtins) for name in globals_read(member.__code__)]
            cells = [cell.cell_contents for cell in member.__closure__ or () if "empty" not in repr(cell)]
            if not all(_is_fixed(each) for each in (*names, *cells)):
                return None
    return shape


def _is_fixed(value: object) -> bool:
    if isinstance(value, type):
        return not is_users(value) or issubclass(value, enum.Enum | tuple) or dataclasses.is_dataclass(value)
    return isinstance(value, ModuleType) or (callable(value) and not is_users(value))


def _members(cls: type) -> Iterator[object]:
    for base in filter(is_users, cls.__mro__):
        for name, member in vars(base).items():
            member = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            code = getattr(inspect.unwrap(member), "__code__", None) if isinstance(member, FunctionType) else None
            generated = code is not None and name.startswith("__") and code.co_filename == "<string>"
            if not (generated or name.startswith("__annotate")) and (code or not name.startswith("_")):
                yield member
    if dataclasses.is_dataclass(cls):
        yield from (field.default_factory for field in dataclasses.fields(cls))
