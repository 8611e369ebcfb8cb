"""Loading a `Recorder`'s pickles into private namespaces."""

from __future__ import annotations

import builtins
import functools
import importlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

from smlab.core import mutations
from smlab.core.ownership import data_shape

Namespace = dict[str, Any]
SpaceKey = int | tuple[int, int]  # a namespace of this series, or (series, namespace) of an earlier one


class Restorer:
    """Loads one series, in its order. It runs code, so give it only what you trust."""

    def __init__(self, resolve: Callable[[Any], object], originals: Sequence[type] = ()) -> None:
        self.shared: list[object] = []
        self.positions: dict[int, int] = {}  # in `shared`, by id
        self.refused: dict[str, str] = {}  # names left unbound, and why
        self.earlier: Mapping[int, Restorer] = {}  # by series
        self._resolve, self._originals = resolve, originals
        self._modules: dict[int, ModuleType] = {}

    def load(self, data: bytes) -> Any:
        unpickler, value = Unpickler(io.BytesIO(data), self.find), None
        while True:
            match unpickler.load():
                case ["value", given]:
                    value = given
                case ["share", *shared]:
                    self._share(shared)
                    return value
                case ["adopt", space, name]:
                    self._share([self.adopted(space, name)])
                case ["patch", target, patches]:
                    self.patch(target, patches)
                case ["bind", space, name, bound]:
                    self.namespace(space)[name] = bound
                case ["import", space, name, module]:
                    self.namespace(space)[name] = getattr(importlib.import_module(module), name)
                case ["delete", space, name]:
                    self.namespace(space).pop(name, None)
                case ["refuse", space, name, reason]:
                    self.namespace(space).pop(name, None)
                    self.refused[name] = reason

    def adopted(self, space: SpaceKey, name: str) -> object:
        """What this run's own code has made under a name."""
        return self.namespace(space).get(name)

    def patch(self, target: object, patches: list[Any]) -> None:
        for patch in patches:
            mutations.apply(target, patch)

    def namespace(self, space: SpaceKey) -> Namespace:
        return vars(self.module(space))

    def keys_of(self, namespace: Namespace) -> list[int]:
        return [space for space, module in self._modules.items() if vars(module) is namespace]

    def modules_named(self, name: object) -> list[ModuleType]:
        return [module for module in self._modules.values() if vars(module).get("__name__") == name]

    def module(self, space: SpaceKey) -> ModuleType:
        """A private module. For an attribute that was not copied, it asks the real one."""
        if isinstance(space, tuple):
            return self.earlier[space[0]].module(space[1])
        if space not in self._modules:
            self._modules[space] = module = ModuleType("__main__")
            vars(module).update(__builtins__=builtins, __getattr__=functools.partial(_real_attribute, vars(module)))
        return self._modules[space]

    def _share(self, values: list[object]) -> None:
        for value in values:
            if type(value) not in mutations.ATOMS:
                self.positions[id(value)] = len(self.shared)
            self.shared.append(value)

    def find(self, kind: str, key: Any) -> object:
        match kind:
            case "namespace":
                return self.namespace(key)
            case "module":
                return self.module(key)
            case "shared":
                return self.earlier[key[0]].shared[key[1]] if isinstance(key, tuple) else self.shared[key]
            case "environment":
                return os.environ.get(key, "")
            case "original":
                return self._originals[key[0]] if self._originals else _same_class(*key[1:])
            case "member":
                return getattr(self._resolve(""), *key)
        return self._resolve(key)


def _real_attribute(namespace: Namespace, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module(namespace["__name__"]), name)


def _same_class(module: str, name: str, shape: list[str]) -> type | None:
    """A data class of that name and shape that this process has already defined."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) and data_shape(found) == shape else None


class Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, find: Callable[[str, Any], object]) -> None:
        super().__init__(file)
        self._find = find

    def persistent_load(self, pid: Any) -> object:
        return self._find(*pid)
