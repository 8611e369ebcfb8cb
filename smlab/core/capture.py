"""Copies of users' code, and of the notebook names that it uses, as they were at each moment of a run.

A plain cloudpickle round trip hands back the very same classes, and cuts functions off from each other's
globals. Here each pickle can refer to what earlier ones held, and loads into private namespaces.
"""

from __future__ import annotations

import builtins
import io
import pickle
from collections.abc import Callable, Hashable
from types import CellType, CodeType, FunctionType
from typing import Any

from cloudpickle import cloudpickle

Namespace = dict[str, Any]
_ABSENT = object()
_ATOMS = frozenset({type(None), bool, int, float, str, bytes, tuple})
_FUNCTION_PARTS = ("__defaults__", "__kwdefaults__", "__qualname__", "__module__", "__doc__", "__dict__")


class CannotCopy(Exception):
    """Something that the code uses cannot be pickled; the message names it."""


class Recorder:
    """Pickles a run's code. `refer` gives a key for the board and its agents, which are never copied."""

    def __init__(self, refer: Callable[[object], Hashable | None]) -> None:
        self._refer = refer
        self._shared: list[object] = []  # what later pickles refer to: classes, functions, cells, globals
        self._positions: dict[int, int] = {}
        self._namespaces: list[Namespace] = []
        self._bindings: dict[tuple[int, str], object] = {}  # each name in use, as the run last knew it

    def rebound(self) -> bool:
        """Whether a name in use has been assigned since `settle`."""
        return bool(self._changes())

    def settle(self) -> None:
        """Accept the names as they stand: what the run's own code assigned, a replay will assign too."""
        self._bindings.update(self._changes())

    def dump(self, value: object) -> bytes:
        """Pickle the value, then each name that its code uses and that is new or was assigned again."""
        file = io.BytesIO()
        pickler = _Pickler(file, self)
        pickler.write(value, "an argument, or a variable that its code closes over,")
        while changes := self._changes():
            self._bindings.update(changes)
            for (namespace, name), bound in changes.items():
                if bound is _ABSENT:
                    pickler.write((namespace, name), name)
                else:
                    pickler.write((namespace, name, bound), f"the notebook name {name!r}")
                    if type(bound) not in _ATOMS:
                        pickler.fresh.append(bound)
        fresh = list({id(each): each for each in pickler.fresh if id(each) not in self._positions}.values())
        pickler.dump(fresh)
        for each in fresh:
            self._positions[id(each)] = len(self._shared)
            self._shared.append(each)
        return file.getvalue()

    def _changes(self) -> dict[tuple[int, str], object]:
        return {
            key: bound
            for key, known in self._bindings.items()
            if (bound := self._namespaces[key[0]].get(key[1], _ABSENT)) is not known
        }

    def _track(self, function: FunctionType) -> _NamespaceKey:
        spaces = self._namespaces
        index = next((i for i, each in enumerate(spaces) if each is function.__globals__), len(spaces))
        if index == len(spaces):
            spaces.append(function.__globals__)
        for name in ("__name__", "__package__", *cloudpickle._extract_code_globals(function.__code__)):
            self._bindings.setdefault((index, name), _ABSENT)
        return _NamespaceKey(index)


class Restorer:
    """Loads a `Recorder`'s pickles, in their order. It runs code, so give it only what you trust."""

    def __init__(self, resolve: Callable[[Any], object]) -> None:
        self._resolve = resolve
        self._shared: list[object] = []
        self._namespaces: dict[int, Namespace] = {}

    def load(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data), self._find)
        value = unpickler.load()
        while isinstance(part := unpickler.load(), tuple):
            namespace, name, *bound = part
            if bound:
                self._namespace(namespace)[name] = bound[0]
            else:
                self._namespace(namespace).pop(name, None)
        self._shared += part
        return value

    def _find(self, kind: str, key: Any) -> object:
        if kind == "namespace":
            return self._namespace(key)
        return self._shared[key] if kind == "shared" else self._resolve(key)

    def _namespace(self, index: int) -> Namespace:
        return self._namespaces.setdefault(index, {"__builtins__": builtins})


class _NamespaceKey(int):
    """Stands for a function's globals in a pickle."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, recorder: Recorder) -> None:
        super().__init__(file)
        self.fresh: list[object] = []
        self._recorder = recorder

    def write(self, value: object, what: str) -> None:
        try:
            self.dump(value)
        except Exception as error:  # pickling runs arbitrary __reduce__ methods
            raise CannotCopy(f"{what} cannot be copied: {error}") from None

    def persistent_id(self, value: object) -> object:
        if type(value) in _ATOMS:
            return None
        if type(value) is _NamespaceKey:
            return "namespace", int(value)
        if (position := self._recorder._positions.get(id(value))) is not None:
            return "shared", position
        key = self._recorder._refer(value)
        return None if key is None else ("board", key)

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CellType:  # by identity, so that closures go on sharing their variables
            self.fresh.append(value)
            filled = cloudpickle._get_cell_contents(value) is not cloudpickle._empty_cell_value
            return _new_cell, (), {"cell_contents": value.cell_contents} if filled else {}, None, None, _fill
        if type(value) is FunctionType and not cloudpickle._should_pickle_by_reference(value):
            self.fresh.append(value)
            parts = (value.__code__, self._recorder._track(value), value.__name__, value.__closure__)
            return (
                _new_function,
                parts,
                {name: getattr(value, name) for name in _FUNCTION_PARTS},
                None,
                None,
                _fill,
            )
        reduced = super().reducer_override(value)
        if isinstance(reduced, tuple) and reduced[0] in _CLASS_MAKERS:
            self.fresh.append(value)
            *parts, _tracking_id, extra = reduced[1]  # without its id, loading builds a new class
            return reduced[0], (*parts, None, extra), *reduced[2:]
        return reduced


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, find: Callable[[str, Any], object]) -> None:
        super().__init__(file)
        self._find = find

    def persistent_load(self, pid: Any) -> object:
        return self._find(*pid)


_CLASS_MAKERS = (cloudpickle._make_skeleton_class, cloudpickle._make_skeleton_enum)


def _new_cell() -> CellType:
    return CellType()


def _new_function(code: CodeType, namespace: Namespace, name: str, closure: Any) -> FunctionType:
    return FunctionType(code, namespace, name, None, closure)


def _fill(target: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)
