"""Pickling users' code by value, so that it loads into private namespaces.

A plain cloudpickle round trip hands back the very same classes, and cuts functions off from each other's globals
and closures. Saved runs refer to the public functions here by name, so those must stay.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from cloudpickle import cloudpickle

from smlab.core.mutations import ATOMS, cell_state
from smlab.core.ownership import data_shape, is_users

_FUNCTION_PARTS = ("__defaults__", "__kwdefaults__", "__qualname__", "__module__", "__doc__", "__dict__")
_CLASS_MAKERS = (cloudpickle._make_skeleton_class, cloudpickle._make_skeleton_enum)
_CACHED: Any = type(functools.cache(len))
_SECRET_NAME = re.compile(r"(API|ACCESS|AUTH|HF|GH|GITHUB)_?(KEY|TOKEN)|SECRET|PASSW", re.IGNORECASE)
_SECRET_TEXT = re.compile(r"(sk-|hf_|gsk_|ghp_|AIza)[\w-]{20,}", re.ASCII)


class Reference(NamedTuple):
    """Stands for something that the loader provides."""

    kind: str  # see `Restorer.find`
    key: Any


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`refer` says what is not to be copied, and `namespace_of` stands for a function's globals."""

    def __init__(
        self,
        file: io.BytesIO,
        refer: Callable[[object], Reference | None],
        namespace_of: Callable[[FunctionType], Reference],
        originals: list[type],
    ) -> None:
        super().__init__(file)
        self.definitions: list[object] = []  # the classes, functions, cells and their contents that it has copied
        self.secrets: set[str] = set()  # text that looks like a key, which a saved run must blank
        self._refer, self._namespace_of, self._originals = refer, namespace_of, originals
        # A saved run gets shared, so it names a secret from the environment instead of holding it.
        self._environment = {value: name for name, value in os.environ.items() if is_secret(name, value)}

    def persistent_id(self, value: Any) -> object:
        if type(value) is str and value in self._environment:
            return "environment", self._environment[value]
        if type(value) in ATOMS:
            if type(value) is str and _SECRET_TEXT.fullmatch(value):
                self.secrets.add(value)
            return None
        reference = value if type(value) is Reference else self._refer(value)
        return None if reference is None else tuple(reference)

    def uncopyable_variable(self) -> str | None:
        """After a failed dump, the innermost variable of a closure whose value cannot be pickled, if any."""
        variables = {
            id(cell): name
            for function in self.definitions
            if type(function) is FunctionType
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        }
        for cell in [each for each in reversed(self.definitions) if type(each) is CellType]:
            content = cell_state(cell).get("cell_contents")
            if isinstance(content, type | FunctionType):  # its own variables have been tried
                continue
            try:
                Pickler(io.BytesIO(), self._refer, self._namespace_of, []).dump(content)
            except Exception:  # pickling runs arbitrary __reduce__ methods
                return variables.get(id(cell))
        return None

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CellType:  # by identity, so that closures go on sharing their variables
            self.definitions.append(value)
            self.definitions += cell_state(value).values()
            return new_cell, (), cell_state(value), None, None, fill
        if type(value) is functools.cached_property:  # which holds a lock
            return functools.cached_property, (value.func,), {"attrname": value.attrname}, None, None, fill
        if type(value) is _CACHED and is_users(value):  # which pickles as its name
            self.definitions.append(value)
            return new_cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is FunctionType and (is_users(value) or not cloudpickle._should_pickle_by_reference(value)):
            self.definitions.append(value)
            parts = (
                value.__code__,
                self._namespace_of(value),
                value.__name__,
                value.__closure__,
                value.__code__.co_filename,
            )
            return new_function, parts, {name: getattr(value, name) for name in _FUNCTION_PARTS}, None, None, fill
        mine = issubclass(type(value), type) and is_users(value)
        reduced = cloudpickle._dynamic_class_reduce(value) if mine else super().reducer_override(value)
        if not (isinstance(reduced, tuple) and reduced[0] in _CLASS_MAKERS):
            return reduced
        self.definitions.append(value)
        make, (*parts, _tracking_id, extra), state = reduced[:3]  # without that id, loading builds a new class
        if sys.version_info >= (3, 14):  # annotations are lazy there, and cloudpickle leaves them out
            with contextlib.suppress(NameError):
                state[0]["__annotations__"] = dict(value.__annotations__)
        original = None
        if (shape := data_shape(value)) is not None:
            original = Reference("original", (len(self._originals), value.__module__, value.__qualname__, shape))
            self._originals.append(value)
        return (
            new_class,
            (original, make, (*parts, None, extra)),
            (original, value.__qualname__, state),
            None,
            None,
            fill_class,
        )


def is_secret(name: str, value: object) -> bool:
    """Whether a variable's name and value are those of a key or a password."""
    return type(value) is str and len(value) >= 12 and " " not in value and bool(_SECRET_NAME.search(name))


def new_cell() -> CellType:
    return CellType()


def new_function(
    code: CodeType, namespace: dict[str, Any], name: str, closure: Any, file: str = ""
) -> FunctionType:
    return FunctionType(_in_file(code, file) if file else code, namespace, name, None, closure)


def _in_file(code: CodeType, file: str) -> CodeType:
    """cloudpickle drops the name, without which a fork's traceback cannot show the cell's lines."""
    inner = tuple(_in_file(each, file) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=file, co_consts=inner)


def new_cached(function: FunctionType, options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def new_class(original: type | None, make: Callable[..., type], parts: tuple[Any, ...]) -> type:
    return make(*parts) if original is None else original


def fill(target: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def fill_class(cls: type, parts: tuple[type | None, str, Any]) -> None:
    original, name, state = parts
    if original is None:
        cloudpickle._class_setstate(cls, state)
        cls.__qualname__ = name  # which is in the log, for a payload's class
