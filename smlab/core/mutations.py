"""Noticing that a cell changed an object in place, and making the same change to a replay's copy."""

from __future__ import annotations

import itertools
import random
import sys
import zlib
from collections import deque
from collections.abc import Callable
from types import CellType, SimpleNamespace
from typing import Any

from smlab.core.ownership import is_users

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_MOST_PARTS = 1_000  # a change deeper in a large object goes unseen here; the replay's check then finds it
_MOST_BYTES = 1 << 20


def fingerprint(root: object, is_opaque: Callable[[object], object]) -> list[object] | None:
    """Equal while the object is unchanged. `None` for a kind of object that cannot be refilled."""
    if contents(root) is None:
        return None
    marks: list[object] = []
    queue: deque[Any] = deque([root])
    while queue and len(marks) < _MOST_PARTS:
        value = queue.popleft()
        if type(value) in ATOMS:
            marks += (type(value), value)
            continue
        marks.append(id(value))
        inner = None if is_opaque(value) or (isinstance(value, type) and value is not root) else contents(value)
        if isinstance(value, random.Random):
            marks.append(hash(inner))
        elif _is_array(inner):
            marks += (value.shape, zlib.crc32(value.tobytes()) if value.nbytes <= _MOST_BYTES else None)
        elif inner is not None or isinstance(value, tuple):
            inner = value if inner is None else inner
            parts = itertools.chain.from_iterable(inner.items()) if isinstance(inner, dict) else inner
            marks.append(len(inner))
            queue += itertools.islice(parts, max(0, _MOST_PARTS - len(queue)))
    return marks


def contents(value: Any) -> Any:
    """What `refill` needs, which may be the object itself; `None` if it is not of a kind that it knows."""
    cls = type(value)
    if issubclass(cls, list | dict | set | deque) or _is_array(value):
        return value
    if cls is CellType:
        return cell_state(value)
    if cls is random.Random:
        return value.getstate()
    if issubclass(cls, type):
        names = [name for name in vars(value) if not name.startswith(("__", "_abc"))]
        return {name: vars(value)[name] for name in names} if is_users(value) else None
    return getattr(value, "__dict__", None) if cls is SimpleNamespace or is_users(cls) else None


def copy_of_contents(value: Any) -> Any:
    """`contents` in a new container, which a pickle therefore holds in full."""
    inner = contents(value)
    return inner.copy() if _is_array(inner) else dict(inner) if isinstance(inner, dict) else tuple(inner)


def refill(target: Any, new: Any) -> None:
    if isinstance(target, random.Random):
        target.setstate(new)
    elif _is_array(target):
        target[...] = new
    elif isinstance(target, type | CellType):
        for name, value in new.items():
            setattr(target, name, value)
    else:
        inner = contents(target)
        inner.clear()
        if isinstance(inner, dict):
            for key, value in new.items():  # a Counter's `update` would add
                inner[key] = value
        else:
            (inner.update if isinstance(inner, set) else inner.extend)(new)


def cell_state(cell: CellType) -> dict[str, object]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:  # its variable has no value yet
        return {}


def _is_array(value: object) -> bool:
    return "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray
