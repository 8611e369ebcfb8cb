"""Copies of users' code, and of the notebook names that it uses, as they were at each moment of a run."""

from __future__ import annotations

import builtins
import functools
import importlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any

from smlab.core import mutations
from smlab.core.ownership import data_shape, globals_read
from smlab.core.pickling import Pickler, Reference, is_secret

Namespace = dict[str, Any]
Name = tuple[int, str]  # a namespace's number, and a name in it
_ABSENT = object()
_MOST_WATCHED = 300  # the latest shared objects are the ones checked for changes in place


class CannotCopy(Exception):
    """Something cannot be pickled; the message says why."""

    def __init__(self, error: Exception, name: Name | None) -> None:
        super().__init__(str(error))
        self.name = name


class Recorder:
    """Writes a series of pickles, each of which can refer to what the earlier ones held.

    `refer` gives a key for the board and its agents, which are never copied.
    """

    def __init__(self, refer: Callable[[object], Hashable | None]) -> None:
        self.shared: list[object] = []  # classes, functions, cells, and the values of names
        self.originals: list[type] = []  # data classes, which a replay in this process need not copy
        self.secrets: set[str] = set()
        self._refer = refer
        self._positions: dict[int, int] = {}
        self._namespaces: list[Namespace] = []
        self._bindings: dict[Name, object] = {}  # each name in use, as the run last knew it
        self._fingerprints: dict[int, list[object] | None] = {}  # by position

    def outdated(self) -> bool:
        """Whether anything that the code uses has been assigned or changed since `settle`."""
        return bool(self._rebound() or self._mutated())

    def settle(self) -> None:
        """Accept things as they stand: what the run's own code did to them, a replay will do too."""
        self._bindings.update(self._rebound())
        for position in self._fingerprints:
            self._fingerprints[position] = mutations.fingerprint(self.shared[position], self._refer)

    def dump(self, value: object) -> bytes:
        """Pickle the value, with whatever its code or earlier code uses that is new or has changed.

        A name whose value cannot be copied is left out, and matters only if the replay comes to need it.
        """
        refused: dict[Name, str] = {}
        while True:
            bindings = dict(self._bindings)
            try:
                return self._dump(value, refused)
            except CannotCopy as problem:
                self._bindings = bindings
                if problem.name is None:
                    raise
                refused[problem.name] = str(problem)

    def _dump(self, value: object, refused: dict[Name, str]) -> bytes:
        file = io.BytesIO()
        pickler = Pickler(file, self._reference, self._track, self.originals)

        def write(part: object, name: Name | None = None) -> None:
            try:
                pickler.dump(part)
            except Exception as error:  # pickling runs arbitrary __reduce__ methods
                raise CannotCopy(error, name) from None

        write(value)
        for position in self._mutated():
            if (-1, str(position)) not in refused:
                changed = self.shared[position]
                write(("refill", changed, mutations.copy_of_contents(changed)), (-1, str(position)))
        values = []
        while rebound := self._rebound():
            self._bindings.update(rebound)
            for name, bound in rebound.items():
                if name in refused:
                    module = _module_with(name[1], bound)
                    write(("import", *name, module) if module else ("refuse", *name, refused[name]))
                elif bound is _ABSENT:
                    write(("delete", *name))
                else:
                    write(("bind", *name, bound), name)
                    values.append(bound)
                    if is_secret(name[1], bound):
                        self.secrets.add(str(bound))
        fresh = {id(each): each for each in (*pickler.definitions, *values) if self._is_worth_sharing(each)}
        write(["share", *fresh.values()])
        for each in fresh.values():
            self._share(each)
        self.secrets |= pickler.secrets
        self.settle()
        return file.getvalue()

    def _is_worth_sharing(self, value: object) -> bool:
        return type(value) not in mutations.ATOMS and self._reference(value) is None

    def _share(self, value: object) -> None:
        self._positions[id(value)] = position = len(self.shared)
        self.shared.append(value)
        if mutations.contents(value) is not None and not any(value is each for each in self.originals):
            self._fingerprints[position] = None
            if len(self._fingerprints) > _MOST_WATCHED:
                del self._fingerprints[next(iter(self._fingerprints))]

    def _reference(self, value: object) -> Reference | None:
        if (position := self._positions.get(id(value))) is not None:
            return Reference("shared", position)
        key = self._refer(value)
        return None if key is None else Reference("board", key)

    def _rebound(self) -> dict[Name, object]:
        return {
            name: bound
            for name, known in self._bindings.items()
            if (bound := self._namespaces[name[0]].get(name[1], _ABSENT)) is not known
        }

    def _mutated(self) -> list[int]:
        known = self._fingerprints.items()
        return [place for place, was in known if mutations.fingerprint(self.shared[place], self._refer) != was]

    def _track(self, function: FunctionType) -> Reference:
        spaces = self._namespaces
        index = next((i for i, each in enumerate(spaces) if each is function.__globals__), len(spaces))
        if index == len(spaces):
            spaces.append(function.__globals__)
        for name in ("__name__", "__package__", *globals_read(function.__code__)):
            self._bindings.setdefault((index, name), _ABSENT)
        return Reference("namespace", index)


class Restorer:
    """Loads a `Recorder`'s pickles, in their order. It runs code, so give it only what you trust."""

    def __init__(self, resolve: Callable[[Any], object], originals: Sequence[type] = ()) -> None:
        self.shared: list[object] = []
        self.refused: dict[str, str] = {}  # names left unbound, and why
        self._resolve, self._originals = resolve, originals
        self._namespaces: dict[int, Namespace] = {}

    def load(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data), self._find)
        value = unpickler.load()
        while True:
            match unpickler.load():
                case ["share", *shared]:
                    self.shared += shared
                    return value
                case ["refill", target, contents]:
                    mutations.refill(target, contents)
                case ["bind", namespace, name, bound]:
                    self._namespace(namespace)[name] = bound
                case ["delete", namespace, name]:
                    self._namespace(namespace).pop(name, None)
                case ["import", namespace, name, module]:
                    self._namespace(namespace)[name] = getattr(importlib.import_module(module), name)
                case ["refuse", namespace, name, reason]:
                    self._namespace(namespace).pop(name, None)
                    self.refused[name] = reason

    def _find(self, kind: str, key: Any) -> object:
        match kind:
            case "namespace":
                return self._namespace(key)
            case "shared":
                return self.shared[key]
            case "environment":
                return os.environ.get(key, "")
            case "original":
                return self._originals[key[0]] if self._originals else _same_class(*key[1:])
        return self._resolve(key)

    def _namespace(self, index: int) -> Namespace:
        return self._namespaces.setdefault(index, {"__builtins__": builtins})


def _module_with(name: str, value: object) -> str | None:
    """A module from which this can be imported instead of copied. The notebook's own objects have none."""
    for module_name, module in list(sys.modules.items()):
        if (
            module_name not in ("__main__", "__mp_main__")
            and getattr(module, "__dict__", {}).get(name, _ABSENT) is value
        ):
            return module_name
    return None


def _same_class(module: str, name: str, shape: list[str]) -> type | None:
    """A data class of that name and shape that this process has already defined."""
    found: Any = functools.reduce(
        lambda within, part: getattr(within, part, None), name.split("."), sys.modules.get(module)
    )
    return found if isinstance(found, type) and data_shape(found) == shape else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, find: Callable[[str, Any], object]) -> None:
        super().__init__(file)
        self._find = find

    def persistent_load(self, pid: Any) -> object:
        return self._find(*pid)
