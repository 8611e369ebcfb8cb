"""Noticing that a cell changed an object in place, and making the same change to a replay's copy."""

from __future__ import annotations

import itertools
import random
import sys
from collections import deque
from collections.abc import Callable
from operator import is_
from types import CellType, SimpleNamespace
from typing import Any, NamedTuple

from smlab.core.ownership import is_users
from smlab.core.params import Params

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
MOST_ITEMS = 100_000  # watched in one object; past them, only a change of length is seen
_CONTAINER = 10  # items that one more container counts as
_GRAPH_PARTS = ("graph", "_node", "_adj", "_pred")  # the rest of a networkx graph is caches

Path = tuple[Any, ...]


class Patch(NamedTuple):
    """A change to the part of an object that `path` leads to. Applying it twice does no harm."""

    path: Path
    removed: Any  # keys or members; for a sequence, the length that it keeps
    added: Any  # items or members; for an array or a random generator, its whole state


class Snapshot:
    """A shallow copy of each container within an object, nearest first."""

    def __init__(self, root: object, is_opaque: Callable[[object], object]) -> None:
        self.root = root
        self._parts: list[tuple[Any, Path, Any]] = []
        queue: deque[tuple[Any, Path]] = deque([(root, ())])
        seen, room = {id(root)}, MOST_ITEMS
        while queue and room > 0:
            value, path = queue.popleft()
            if (inner := contents(value)) is None:
                continue
            size = inner.nbytes // 128 if _is_array(inner) else len(inner)
            if size > room:
                self._parts.append((value, path, len(inner)))
                continue
            room -= size + _CONTAINER
            self._parts.append((value, path, _shallow(inner)))
            if isinstance(inner, dict | list | deque | tuple) and not _is_generator(value):
                for key, item in inner.items() if isinstance(inner, dict) else enumerate(inner):
                    if not (type(item) in ATOMS or id(item) in seen or isinstance(item, type) or is_opaque(item)):
                        seen.add(id(item))
                        queue.append((item, (*path, key)))

    def changed(self) -> bool:
        return any(not _same(value, old) for value, _, old in self._parts)

    def patches(self) -> list[Patch]:
        """For the parts that changed and are still where they were. Any other is in its parent's patch."""
        changed = [(value, path, old) for value, path, old in self._parts if not _same(value, old)]
        return [
            Patch(path, *_difference(value, old))
            for value, path, old in changed
            if _follow(self.root, path) is value
        ]


def apply(root: object, patch: Patch) -> None:
    """In a run that has diverged the part may be gone, and then there is nothing to change."""
    target, (_, removed, added) = _follow(root, patch.path), patch
    inner = contents(target)
    if inner is None:
        return
    if isinstance(target, random.Random):
        target.setstate(added)
    elif _is_generator(target):
        target.bit_generator.state = added
    elif _is_array(target):
        target[...] = added
    elif isinstance(inner, set):
        inner.difference_update(list(inner) if removed is None else removed)
        inner.update(added)
    elif isinstance(inner, dict):
        _apply_to_mapping(target, inner, list(inner) if removed is None else removed, added)
    else:
        while len(inner) > removed:
            inner.pop()
        inner.extend(added)


def _apply_to_mapping(target: Any, inner: dict[Any, Any], removed: list[Any], added: dict[Any, Any]) -> None:
    by_attribute = contents(target) is not inner  # a view that was made for us, of a class, a cell or a graph
    for key in [key for key in removed if key in inner]:
        delattr(target, key) if by_attribute else inner.pop(key)
    for key, value in added.items():
        setattr(target, key, value) if by_attribute else inner.__setitem__(key, value)


def contents(value: Any) -> Any:
    """The container that holds the object's state; `None` if it is not of a kind that can be watched."""
    cls = type(value)
    if issubclass(cls, dict | list | set | deque | tuple) or _is_array(value):
        return value
    if cls is CellType:
        return cell_state(value)
    if cls is Params:
        return value.current
    if _is_generator(value):
        return value.getstate() if cls is random.Random else value.bit_generator.state
    if issubclass(cls, type):
        names = [name for name in vars(value) if not name.startswith(("__", "_abc"))]
        return {name: vars(value)[name] for name in names} if is_users(value) else None
    if "networkx" in sys.modules and issubclass(cls, sys.modules["networkx"].Graph):
        return {name: vars(value)[name] for name in _GRAPH_PARTS if name in vars(value)}
    return getattr(value, "__dict__", None) if cls is SimpleNamespace or is_users(cls) else None


def cell_state(cell: CellType) -> dict[str, object]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:  # its variable has no value yet
        return {}


def _shallow(inner: Any) -> Any:
    if isinstance(inner, dict):
        return dict(inner)
    return inner.copy() if isinstance(inner, set) or _is_array(inner) else tuple(inner)


def _same(value: Any, old: Any) -> bool:
    new: Any = value if type(value) is dict else contents(value)
    if type(old) is int:
        return len(new) == old
    if len(new) != len(old):
        return False
    if new is not value and _is_generator(value):
        return repr(new) == repr(old)  # some kinds keep arrays in their state
    if type(old) is dict:
        return not old or (all(map(is_, new.values(), old.values())) and all(map(is_, new, old)))
    if type(old) is tuple:
        return all(map(is_, new, old))
    return bool(new == old if type(old) is set else new.shape == old.shape and new.tobytes() == old.tobytes())


def _difference(value: Any, old: Any) -> tuple[Any, Any]:
    new = contents(value)
    if _is_array(new) or _is_generator(value):
        return None, _shallow(new)
    if isinstance(new, set):
        return (None, set(new)) if type(old) is int else (old - new, new - old)
    if not isinstance(new, dict):
        kept = 0 if type(old) is int else sum(itertools.takewhile(bool, map(is_, new, old)))
        return kept, list(new)[kept:]
    staying = [] if type(old) is int else [key for key in old if key in new]
    if type(old) is int or list(new)[: len(staying)] != staying:
        return None, dict(new)
    added = {key: item for key, item in new.items() if key not in old or old[key] is not item}
    return [key for key in old if key not in new], added


def _follow(root: Any, path: Path) -> Any:
    for key in path:
        inner = contents(root)
        present = key in inner if isinstance(inner, dict) else inner is not None and key < len(inner)
        root = inner[key] if present else None
    return root


def _is_array(value: Any) -> bool:
    return "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray and value.ndim > 0


def _is_generator(value: object) -> bool:
    numpy = sys.modules.get("numpy.random")
    return type(value) is random.Random or (numpy is not None and type(value) is numpy.Generator)
