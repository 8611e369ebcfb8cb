"""Giving a fork new code that shares state with the code that it has replayed.

A fork's agents use private copies of the notebook's objects. A cell that is run again on the fork would reach the
parent's instead, and change them. So such code is copied into the fork's namespace.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Hashable, Mapping
from types import CellType, FunctionType, ModuleType
from typing import Any

from smlab.core import mutations
from smlab.core.capture import ABSENT, CannotCopy, Knowledge, Recorder
from smlab.core.ownership import is_users, is_written
from smlab.core.pickling import Pickler, Reference
from smlab.core.restoring import Namespace, Restorer, Unpickler


class Graft:
    """`ancestors` wrote the series that `restorers` have loaded on the fork, whose own is `recorder`."""

    def __init__(
        self,
        ancestors: Mapping[int, Knowledge],
        restorers: Mapping[int, Restorer],
        recorder: Recorder,
        refer: Callable[[object], Hashable | None],
    ) -> None:
        self._pairs = [(ancestors[series], restorers[series]) for series in ancestors if series in restorers]
        self._recorder, self._refer = recorder, refer
        self._copies: dict[int, object] = {}
        self._loose: list[object] = []

    def adapt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments as the fork should have them. Code that shares no state is left as it is."""
        reach = Recorder(self._refer)
        try:
            reach.dump([each for each in (*args, *kwargs.values()) if _is_code(each)])
            if not self._shares_state(reach):
                return args, kwargs
            for (space, name), value in reach.bindings.items():
                private = self._private(reach.namespaces[space])
                if (
                    private is not None
                    and value is not ABSENT
                    and not self._is_the_runs(reach.namespaces[space], name)
                ):
                    self._recorder.assign(private, name, self._copy(value))
            return tuple(map(self._copy, args)), {key: self._copy(value) for key, value in kwargs.items()}
        except CannotCopy:
            return args, kwargs

    def _shares_state(self, reach: Recorder) -> bool:
        functions = [each for each in reach.shared if isinstance(each, FunctionType) and is_written(each)]
        cells = [cell for function in functions for cell in function.__closure__ or ()]
        values = [*reach.bindings.values(), *(cell for cell in cells if not _holds_code(cell))]
        changeable = (each for each in values if mutations.contents(each) is not None and not _is_code(each))
        if any(name in (self._private(reach.namespaces[space]) or ()) for space, name in reach.assignable):
            return True
        names = [(reach.namespaces[space], name) for space, name in reach.bindings]
        return any(self._counterpart(each) is not None for each in changeable) or any(
            self._is_the_runs(*each) for each in names
        )

    def _is_the_runs(self, namespace: Namespace, name: str) -> bool:
        """Whether the parent's own code assigned the name last, so that the fork has its own value for it."""
        return any(
            (space, name) in recorder.owned
            and recorder.bindings[space, name] is namespace.get(name)
            and name in restorer.namespace(space)
            for recorder, restorer in self._pairs
            for space, known in recorder.namespaces.items()
            if known is namespace
        )

    def _private(self, namespace: Namespace) -> Namespace | None:
        for recorder, restorer in self._pairs:
            for space, known in recorder.namespaces.items():
                if known is namespace and isinstance(space, int):
                    return restorer.namespace(space)
        return None

    def _counterpart(self, value: object) -> object:
        for recorder, restorer in self._pairs:
            if (position := recorder.positions.get(id(value), len(restorer.shared))) < len(restorer.shared):
                return restorer.shared[position]
        return self._copies.get(id(value))

    def _copy(self, value: object) -> Any:
        """Code is copied, and known objects become the fork's. Anything else stays the notebook's own."""
        if (known := self._counterpart(value)) is not None or not _is_code(value):
            return value if known is None else known
        file, originals = io.BytesIO(), list[type]()
        pickler = Pickler(file, self._reference, self._globals_of, originals)
        try:
            pickler.dump(value)
            pickler.dump(pickler.definitions[:])
        except Exception as error:  # pickling runs arbitrary __reduce__ methods
            raise CannotCopy(error, None) from None
        file.seek(0)
        finders: dict[str, Any] = {
            "loose": self._loose.__getitem__,
            "original": lambda key: originals[key[0]],
            "environment": os.getenv,
        }
        unpickler = Unpickler(file, lambda kind, key: finders[kind](key))
        copied = unpickler.load()
        self._copies.update(zip(map(id, pickler.definitions), unpickler.load(), strict=True))
        return copied

    def _reference(self, value: object) -> Reference | None:
        known = self._counterpart(value)
        stays = isinstance(value, ModuleType) or self._refer(value) is not None
        if known is None and not (stays or (type(value) is CellType and not _holds_code(value))):
            return None
        return self._as_is(value if known is None else known)

    def _globals_of(self, function: FunctionType) -> Reference:
        private = self._private(function.__globals__)
        return self._as_is(function.__globals__ if private is None else private)

    def _as_is(self, value: object) -> Reference:
        self._loose.append(value)
        return Reference("loose", len(self._loose) - 1)


def _is_code(value: object) -> bool:
    if isinstance(value, type | FunctionType):
        return is_users(value)
    return hasattr(type(value), "__smlab_agent__") or hasattr(type(value), "__smlab_add__")


def _holds_code(cell: CellType) -> bool:
    return isinstance(mutations.cell_state(cell).get("cell_contents"), type | FunctionType | ModuleType)
