"""Giving a fork new code that shares state with the code that it has replayed.

A fork's agents use private copies of the notebook's objects. A cell that is run again on the fork would reach the
parent's instead, and change them. So such code is copied into the fork's namespace.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import io
import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from types import CellType, FunctionType, ModuleType
from typing import Any

from smlab.core import mutations
from smlab.core.capture import ABSENT, CannotCopy, Knowledge, Recorder
from smlab.core.mutations import Snapshot
from smlab.core.ownership import is_users, is_users_file
from smlab.core.pickling import Pickler, Reference
from smlab.core.restoring import Namespace, Restorer, Unpickler

Carried = dict[
    int, tuple[Snapshot, Snapshot]
]  # by id: as the parent last saw it, and as its edits were last carried

_UNWATCHED_STATE = (Iterator, asyncio.Queue, asyncio.Event, asyncio.Lock, asyncio.Semaphore, asyncio.Condition)


class Graft:
    """`ancestors` wrote the series that `restorers` have loaded on the fork, whose own is `recorder`."""

    def __init__(
        self,
        ancestors: Mapping[int, Knowledge],
        restorers: Mapping[int, Restorer],
        recorder: Recorder,
        refer: Callable[[object], Hashable | None],
        carried: Carried,
    ) -> None:
        self._pairs = [(ancestors[series], restorers[series]) for series in ancestors if series in restorers]
        self._restorers = restorers
        self._recorder, self._refer, self._carried = recorder, refer, carried
        self._copies: dict[int, object] = {}
        self._loose: list[object] = []
        self._made = {  # by the id of what the parent's code assigned, where the fork has its own
            id(value): (restorer.namespace(space), name)
            for known, restorer in self._pairs
            for space, name in known.owned
            if mutations.contents(value := known.bindings[space, name]) is not None
            and type(value) is not tuple  # equal constants are one object
            and name in restorer.namespace(space)
        }

    def adapt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments as the fork should have them. Code that shares no state is left as it is."""
        try:
            given = [each for each in (*args, *kwargs.values()) if _is_code(each) or self._member(each) is not None]
            reach, state = self._survey(given)
            if not (state or self._shares_names(reach)):
                return args, kwargs
            for each in (*state, *(cls for cls in reach.shared if isinstance(cls, type))):
                self._carry_edits(each)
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

    def _survey(self, value: object) -> tuple[Recorder, list[object]]:
        """The names that the value's code uses, and the state within its reach of which the fork has its own."""
        state: dict[int, object] = {}

        def notice(each: object) -> Hashable | None:
            if (key := self._refer(each)) is not None:
                return key
            if self._member(each) is not None:
                state[id(each)] = each
                return ""
            if (own := self._counterpart(each)) is not None and own is not each and _has_state(each):
                state[id(each)] = each
            return None

        reach = Recorder(notice)
        reach.dump(value)
        return reach, list(state.values())

    def _leads_to_state(self, value: object) -> bool:
        try:
            return bool(self._survey(value)[1])
        except CannotCopy:
            return False

    def _shares_names(self, reach: Recorder) -> bool:
        return any(
            name in (self._private(reach.namespaces[space]) or ()) for space, name in reach.assignable
        ) or any(self._is_the_runs(reach.namespaces[space], name) for space, name in reach.bindings)

    def _carry_edits(self, value: object) -> None:
        """What cells have changed in place since the parent last ran is changed in the fork's copy too, once."""
        if (own := self._counterpart(value)) is None:
            return
        for known, _ in self._pairs:
            if (seen := known.last_seen.get(id(value))) is None:
                continue
            before, since = self._carried.get(id(value), (None, seen))
            if patches := (since if before is seen else seen).patches():
                if id(value) in self._made:
                    self._recorder.adopt(*self._made[id(value)])
                self._recorder.watch(own)
                for patch in self._duplicate(patches):
                    mutations.apply(own, patch)
                self._carried[id(value)] = seen, Snapshot(value, self._member)
            return

    def _is_the_runs(self, namespace: Namespace, name: str) -> bool:
        """Whether the parent's own code assigned the name last, so that the fork has its own value for it.

        Where that is not known, as for a file, the board's value stands if it has state or the notebook has none.
        """
        if self._recorded_module(namespace) is None:
            private = self._private(namespace) or {}
            return name in private and (
                name not in namespace or (_has_state(private[name]) and not _is_code(private[name]))
            )
        return any(
            (space, name) in recorder.owned
            and recorder.bindings[space, name] is namespace.get(name)
            and name in restorer.namespace(space)
            for recorder, restorer in self._pairs
            for space, known in recorder.namespaces.items()
            if known is namespace
        )

    def _private(self, namespace: Namespace) -> Namespace | None:
        return None if (module := self._private_module(namespace)) is None else vars(module)

    def _private_module(self, namespace: Namespace) -> ModuleType | None:
        name = namespace.get("__name__")
        users = name == "__main__" or is_users_file(namespace.get("__file__"))
        namesakes = (
            each for restorer in self._restorers.values() if users for each in restorer.modules_named(name)
        )
        return self._recorded_module(namespace) or next(namesakes, None)

    def _recorded_module(self, namespace: Namespace) -> ModuleType | None:
        for recorder, restorer in self._pairs:
            for space, known in recorder.namespaces.items():
                if known is namespace and isinstance(space, int):
                    return restorer.module(space)
        return None

    def _counterpart(self, value: object) -> object:
        for recorder, restorer in self._pairs:
            if (position := recorder.positions.get(id(value), len(restorer.shared))) < len(restorer.shared):
                return restorer.shared[position]
        if id(value) in self._made:
            namespace, name = self._made[id(value)]
            return namespace[name]
        if type(value) is ModuleType:
            return self._private_module(vars(value))
        return self._copies.get(id(value), self._member(value))

    def _member(self, value: object) -> object:
        """For an ancestor's board, agent or params, the fork's, as in the code that it has replayed."""
        for known, restorer in self._pairs:
            if (refer := known.refer()) is not None and (key := refer(value)) is not None:
                with contextlib.suppress(KeyError):  # the fork has no such agent
                    return restorer.find("member" if type(key) is tuple else "board", key)
        return None

    def _copy(self, value: object) -> Any:
        """Known objects become the fork's. Code, and what leads to them, is copied. The rest is the notebook's."""
        if (known := self._counterpart(value)) is not None:
            return known
        if type(value) in mutations.ATOMS or not (_is_code(value) or self._leads_to_state(value)):
            return value
        self._copies[id(value)] = copied = self._duplicate(value)
        return copied

    def _duplicate(self, value: object) -> Any:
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
        if known is None and type(value) is CellType:
            stays = not (_holds_code(value) or self._leads_to_state(value))
        if known is None and not stays:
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
    if isinstance(value, functools.partial):
        return _is_code(value.func)
    return any(hasattr(type(value), mark) for mark in ("__smlab_agent__", "__smlab_add__", "_actor"))


def _has_state(value: object) -> bool:
    if isinstance(value, type):
        provided = {name for base in value.__mro__ if not is_users(base) for name in vars(base)}
        own = [each for name, each in (mutations.contents(value) or {}).items() if name not in provided]
        return any(not (callable(each) or hasattr(each, "__get__")) for each in own)
    if type(value) is CellType:
        return not _holds_code(value)
    return isinstance(value, _UNWATCHED_STATE) or (mutations.contents(value) is not None and not _is_code(value))


def _holds_code(cell: CellType) -> bool:
    return isinstance(mutations.cell_state(cell).get("cell_contents"), type | FunctionType | ModuleType)
