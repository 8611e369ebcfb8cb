"""Copies of users' code, and of the notebook names that it uses, as they were at each moment of a run."""

from __future__ import annotations

import contextlib
import copy
import io
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import NamedTuple

from smlab.core import mutations
from smlab.core.mutations import ATOMS, Snapshot
from smlab.core.ownership import is_users_module, names_in
from smlab.core.pickling import Pickler, Reference, is_secret
from smlab.core.restoring import Namespace, Restorer, SpaceKey

Name = tuple[SpaceKey, str]
ABSENT = object()
_MOST_WATCHED = 300  # the latest shared objects are the ones checked for changes in place


class CannotCopy(Exception):
    """Something cannot be pickled; the message says why."""

    def __init__(self, error: Exception, part: Hashable | None, variable: str | None = None) -> None:
        super().__init__(f"{error} (in the variable {variable!r})" if variable else str(error))
        self.part = part


class Knowledge(NamedTuple):
    """A live view of what a recorder knows of the notebook. Unlike the recorder, it does not hold the board."""

    shared: list[object]  # which keeps the ids in `positions` valid
    positions: dict[int, int]
    namespaces: dict[SpaceKey, Namespace]
    bindings: dict[Name, object]
    owned: set[Name]
    last_seen: dict[int, Snapshot]
    refer: Callable[[], Callable[[object], Hashable | None] | None]  # `None` once the board is gone


class Recorder:
    """Writes a series of pickles, each of which can refer to what the earlier ones held.

    `refer` gives a key for what is never copied: "" for the board, a name for an agent, or a tuple of the name
    of one of the board's members. `earlier` are the series that a replayed board has loaded.
    """

    def __init__(self, refer: Callable[[object], Hashable | None], earlier: Mapping[int, Restorer] | None = None):
        self.shared: list[object] = []  # classes, functions, cells, and the values of names
        self.positions: dict[int, int] = {}  # in `shared`, by id
        self.originals: list[type] = []  # data classes, which a replay in this process need not copy
        self.namespaces: dict[SpaceKey, Namespace] = {}
        self.bindings: dict[Name, object] = {}  # each name that the code reads, as the run last knew it
        self.owned: set[Name] = set()  # those that the run's own code assigned last
        self.secrets: set[str] = set()
        self._refer, self._earlier = refer, {} if earlier is None else earlier
        self.assignable: dict[Name, object] = {}  # names that the code assigns but has yet to read
        self._modules: list[SpaceKey] = []  # the users' modules that the code holds
        self._attributes: dict[str, None] = {}  # what it may look up on them
        self._snapshots: dict[int, Snapshot] = {}  # by the id of each watched object
        self._last_seen: dict[int, Snapshot] = {}  # those that are not of the board or its agents
        self._kept: list[object] = []

    def branch(self) -> Recorder:
        """A recorder whose pickles follow on from this one's, which is left as it is."""
        twin = copy.copy(self)
        vars(twin).update(
            {key: each.copy() for key, each in vars(self).items() if isinstance(each, list | dict | set)}
        )
        return twin

    def knowledge(self) -> Knowledge:
        refer = weakref.WeakMethod(self._refer)
        return Knowledge(
            self.shared, self.positions, self.namespaces, self.bindings, self.owned, self._last_seen, refer
        )

    def keep_identity(self, value: object) -> None:
        """Have the next pickle share this value, so that a later one refers to the same copy."""
        self._kept.append(value)

    def watch(self, value: object) -> None:
        if mutations.contents(value) is not None and not any(value is each for each in self.originals):
            self._snapshots[id(value)] = Snapshot(value, self._refer)
            if len(self._snapshots) > _MOST_WATCHED:
                del self._snapshots[
                    next(key for key, each in self._snapshots.items() if not self._refer(each.root))
                ]

    def outdated(self) -> bool:
        """Whether anything that the code uses has been assigned or changed since `settle`."""
        self.assignable = {name: self._value(name) for name in self.assignable}
        return bool(self._rebound()) or any(snapshot.changed() for snapshot in self._snapshots.values())

    def settle(self) -> None:
        """Accept things as they stand: what the run's own code did to them, a replay will do too."""
        assigned = {name: value for name, was in self.assignable.items() if (value := self._value(name)) is not was}
        for name, value in {**self._rebound(), **assigned}.items():
            old = self.bindings.get(name)
            if id(old) not in self.positions and self._refer(old) is None:
                self._snapshots.pop(id(old), None)
            self.assignable.pop(name, None)
            self.bindings[name] = value
            self.owned.add(name)
            if id(value) not in self._snapshots and self._refer(value) is None:
                self.watch(value)
        self._refresh()

    @contextlib.contextmanager
    def with_own_board(self) -> Iterator[None]:
        """A name that meant this board goes on meaning it to its code, even once `%fork` gives it to another."""
        strayed = {name: self._value(name) for name, known in self.bindings.items() if self._strayed(name, known)}
        for space, name in strayed:
            self.namespaces[space][name] = self.bindings[space, name]
        try:
            yield
        finally:
            for (space, name), value in strayed.items():
                self.namespaces[space][name] = value

    def dump(self, value: object) -> bytes:
        """Pickle the value, with whatever its code or earlier code uses that is new or has changed.

        A name whose value cannot be copied is left out, and matters only if the replay comes to need it.
        """
        self.assignable = {name: self._value(name) for name in self.assignable}
        refused: dict[Hashable, str] = {}
        while True:
            bindings, owned, kept, count = dict(self.bindings), set(self.owned), self._kept[:], len(self.shared)
            try:
                return self._dump(value, refused)
            except CannotCopy as problem:
                for adopted in self.shared[count:]:
                    del self.positions[id(adopted)]
                del self.shared[count:]
                self.bindings.clear()
                self.bindings.update(bindings)
                self.owned |= owned
                self._kept = [] if problem.part is None else kept
                self._modules = [space for space in self._modules if (space, "__name__") in bindings]
                if problem.part is None:
                    raise
                refused[problem.part] = str(problem)

    def _dump(self, value: object, refused: dict[Hashable, str]) -> bytes:
        file = io.BytesIO()
        pickler = Pickler(file, self._reference, self.track, self.originals)

        def write(step: object, part: Hashable | None = None) -> None:
            try:
                pickler.dump(step)
            except Exception as error:  # pickling runs arbitrary __reduce__ methods
                raise CannotCopy(error, part, pickler.uncopyable_variable() if part is None else None) from None

        for name in sorted(self.owned, key=str):  # the replay has made its own, under the same name
            if self._is_worth_sharing(made := self.bindings[name]) and made is not ABSENT:
                write(("adopt", *name))
                self._share(made)
        write(("value", value))
        for key, snapshot in self._snapshots.items():
            if key not in refused and self._reference(snapshot.root) and (patches := snapshot.patches()):
                write(("patch", snapshot.root, patches), key)
        while rebound := self._rebound():
            self.bindings.update(rebound)
            self.owned -= rebound.keys()
            for name, bound in rebound.items():
                write(self._binding(name, bound, refused), name)
        fresh = {id(each): each for each in (*pickler.definitions, *self._kept) if self._is_worth_sharing(each)}
        write(("share", *fresh.values()))
        for each in fresh.values():
            self._share(each)
            self.watch(each)
        self.secrets |= pickler.secrets
        self._kept.clear()
        self._refresh()
        return file.getvalue()

    def _binding(self, name: Name, bound: object, refused: dict[Hashable, str]) -> tuple[object, ...]:
        if name in refused:
            module = _module_with(name[1], bound)
            return ("import", *name, module) if module else ("refuse", *name, refused[name])
        if bound is ABSENT:
            return "delete", *name
        if is_secret(name[1], bound):
            self.secrets.add(str(bound))
        self._kept.append(bound)
        return "bind", *name, bound

    def _is_worth_sharing(self, value: object) -> bool:
        return type(value) not in ATOMS and self._reference(value) is None

    def _share(self, value: object) -> None:
        self.positions[id(value)] = len(self.shared)
        self.shared.append(value)

    def _refresh(self) -> None:
        for key, snapshot in self._snapshots.items():
            if snapshot.changed():
                self._snapshots[key] = Snapshot(snapshot.root, self._refer)
        self._last_seen.clear()
        self._last_seen.update(
            {key: each for key, each in self._snapshots.items() if self._refer(each.root) is None}
        )

    def _reference(self, value: object) -> Reference | None:
        if (position := self.positions.get(id(value))) is not None:
            return Reference("shared", position)
        for series, restorer in self._earlier.items():
            if (position := restorer.positions.get(id(value))) is not None:
                return Reference("shared", (series, position))
        if type(value) is ModuleType and is_users_module(value):
            if (space := self.key_of(vars(value))) not in self._modules:
                self._modules.append(space)
                self._read(space, "__name__")
                self._read(space, "__file__")  # by which its copy is known for the user's too
            return Reference("module", space)
        key = self._refer(value)
        return None if key is None else Reference("member" if type(key) is tuple else "board", key)

    def _value(self, name: Name) -> object:
        return self.namespaces[name[0]].get(name[1], ABSENT)

    def _strayed(self, name: Name, known: object) -> bool:
        return (now := self._value(name)) is not known and type(now) is type(known) and self._refer(known) == ""

    def _rebound(self) -> dict[Name, object]:
        for space in self._modules:
            for attribute in self._attributes:
                if attribute in self.namespaces[space] and not attribute.startswith("__"):
                    self._read(space, attribute)
        return {
            name: bound
            for name, known in self.bindings.items()
            if (bound := self._value(name)) is not known and not self._strayed(name, known)
        }

    def key_of(self, namespace: Namespace) -> SpaceKey:
        for key, known in self.namespaces.items():
            if known is namespace:
                return key
        places = [(series, key) for series, each in self._earlier.items() for key in each.keys_of(namespace)]
        key = places[0] if places else len(self.namespaces)
        self.namespaces[key] = namespace
        return key

    def track(self, function: FunctionType) -> Reference:
        """Follow the names that the function uses, and give what stands for its globals."""
        space, names = self.key_of(function.__globals__), names_in(function.__code__)
        for name in ("__name__", "__package__", *names.read):
            self._read(space, name)
        for name in names.assigned:
            if (space, name) not in self.bindings:
                self.assignable.setdefault((space, name), self._value((space, name)))
        self._attributes.update(dict.fromkeys(names.attributes))
        return Reference("namespace", space)

    def _read(self, space: SpaceKey, name: str) -> None:
        """A replay's namespace starts empty, unless it is one that an earlier series has filled."""
        self.bindings.setdefault((space, name), ABSENT if type(space) is int else self._value((space, name)))
        self.assignable.pop((space, name), None)

    def expect_assignments(self, function: object) -> None:
        """It is about to run, so the names that it assigns are the run's, even if it leaves them as they were."""
        if isinstance(function, FunctionType):
            space = self.key_of(function.__globals__)
            for name in names_in(function.__code__).assigned:
                if (space, name) in self.assignable:
                    self.assignable[space, name] = object()

    def assign(self, namespace: Namespace, name: str, value: object) -> None:
        """Set a name in an earlier series' namespace, so that the next pickle sets it too."""
        self._read(self.key_of(namespace), name)
        namespace[name] = value

    def adopt(self, namespace: Namespace, name: str) -> None:
        """An earlier series' code has assigned this name, so the next pickle can refer to its value."""
        self.bindings[key := (self.key_of(namespace), name)] = namespace[name]
        self.owned.add(key)


def _module_with(name: str, value: object) -> str | None:
    """A module from which this can be imported instead of copied. The notebook's own objects have none."""
    for module_name, module in list(sys.modules.items()):
        if (
            module_name not in ("__main__", "__mp_main__")
            and getattr(module, "__dict__", {}).get(name, ABSENT) is value
        ):
            return module_name
    return None
