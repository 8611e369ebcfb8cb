"""A hash of code and all that it uses, which is the same in any process that has run the same cells.

Pickles cannot serve: they hold cells' file names and line numbers, the order of sets, and accidents of identity.
"""

from __future__ import annotations

import dis
import hashlib
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from pickle import PicklingError
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from cloudpickle import cloudpickle

from smlab.board import Board
from smlab.core import journal
from smlab.core.mutations import ATOMS, cell_state
from smlab.core.ownership import is_users, is_users_file, names_in
from smlab.core.payloads import Codec
from smlab.experiments.plans import Loader, Plan, Variant

_CODE_PARTS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_name"),
)
_IMMATERIAL = frozenset(
    {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__smlab_source__", "_abc_impl"}
    | {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"}
)


def run_keys(plan: Plan, variants: list[Variant]) -> list[bytes]:
    """For each setting, a hash of all but the seed that its runs depend on."""
    shared, keys, thaw = b"", [], Codec().thaw
    for variant in variants:
        if variant.params.form == journal.DATA:
            shared = shared or _plan_key(plan, variant, with_params=False)
            keys.append(fingerprint((shared, sorted(thaw(variant.params.data).items()))))
        else:
            keys.append(_plan_key(plan, variant, with_params=True))
    return keys


def _plan_key(plan: Plan, variant: Variant, with_params: bool) -> bytes:
    """Each cell counts as it is when called, and again with the names as they are once the run starts."""
    board = Board(seed=0)
    loader = Loader(board, [*plan.entries, *variant], plan.notes)
    params = loader[-2] if with_params else None
    when_called = [fingerprint(loader[index]) for index in plan.cells]
    judges = loader[-1]
    calls = [(plan.entries[index][1:3], loader[index]) for index in (*plan.cells, *plan.interventions)]
    moments = [
        (entry.time, entry.steps, entry.settled) for entry in map(plan.entries.__getitem__, plan.interventions)
    ]
    rules = (plan.name, plan.on_error, plan.until, plan.measures, sys.version_info[:2], _release("smlab"))
    return fingerprint((when_called, calls, loader.unapplied, moments, params, judges, rules))


def fingerprint(value: object) -> bytes:
    """Users' code counts by what it does and reads, and a library's by its name and version.

    >>> fingerprint(lambda: {"a", "b"}) == fingerprint(lambda: {"a", "b"}) != fingerprint(lambda: {"a", "c"})
    True
    """
    return _digest(value, {})


def _digest(root: object, seen: dict[int, tuple[int, object]]) -> bytes:
    digest = hashlib.sha256()
    stack: list[Any] = [root]
    while stack:
        value = stack.pop()
        cls = type(value)
        if cls in ATOMS:
            data = value if cls is bytes else (hex(value) if cls is int else ascii(value)).encode()
            digest.update(b"%b %d " % (cls.__name__.encode(), len(data)))
            digest.update(data)
        elif id(value) in seen:
            digest.update(b"again %d " % seen[id(value)][0])
        else:
            if cls not in (tuple, frozenset, CodeType):  # whether equal ones are one object is an accident
                seen[id(value)] = len(seen), value
            parts = [*(_unordered(value, seen) if cls in (set, frozenset) else _parts(value))]
            digest.update(b"%b %d " % (cls.__name__.encode(), len(parts)))
            stack += reversed(parts)
    return digest.digest()


def _unordered(values: set[object], seen: dict[int, tuple[int, object]]) -> Iterator[object]:
    yield from sorted(_digest(each, {} if type(each) in ATOMS else dict(seen)) for each in values)


def _parts(value: Any) -> Iterator[object]:
    cls = type(value)
    if cls in (list, tuple):
        yield from value
    elif cls is dict:
        yield from value.items()
    elif cls is CodeType:
        yield from (getattr(value, part) for part in _CODE_PARTS)
        imports = (each.argval for each in dis.get_instructions(value) if each.opname == "IMPORT_NAME")
        yield from (source for name in imports for source in _sources(name))
    elif cls is CellType:
        yield from cell_state(value).values()
    elif cls is FunctionType or issubclass(cls, type):
        yield from _definition(value)
    elif issubclass(cls, ModuleType):
        yield from (value.__name__, _release(value.__name__), *_sources(value.__name__))
        if sys.modules.get(value.__name__) is not value:  # a private copy of what the code uses of it
            yield sorted(each for each in _members(value) if each[0] != "__getattr__")
    elif cls.__module__.startswith("numba.") and hasattr(value, "py_func"):  # its pickle has a random id
        yield from (value.py_func, getattr(value, "targetoptions", None))
    elif cls is not Board:
        yield from _reduced(value)


def _definition(value: Any) -> Iterator[object]:
    yield from (value.__module__, value.__qualname__)
    if not is_users(value) and (value.__module__ == "builtins" or cloudpickle._should_pickle_by_reference(value)):
        yield _release(value.__module__)
    elif isinstance(value, type):
        yield from (type(value), value.__bases__, _members(value))
    else:
        code, names = value.__code__, value.__globals__
        yield from (
            code,
            value.__defaults__,
            value.__kwdefaults__,
            value.__closure__,
            value.__doc__,
            _members(value),
        )
        yield from ((name, names[name]) for name in names_in(code).read if name in names)


def _members(owner: object) -> list[tuple[str, object]]:
    return [(name, member) for name, member in vars(owner).items() if name not in _IMMATERIAL]


def _reduced(value: Any) -> Iterator[object]:
    """What pickle would write of it. What cannot be pickled, such as a module's lock, counts by its type."""
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except (TypeError, PicklingError):
        yield type(value)
        return
    if isinstance(reduced, str):
        yield from (reduced, getattr(value, "__module__", None), getattr(value, "__wrapped__", None))
    elif isinstance(value, set | frozenset):
        yield from (type(value), set(value), *reduced[2:])
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)


def _sources(module: str) -> list[bytes]:
    """The files of a module or package of the user's own, of which a run may import any part."""
    top = module.partition(".")[0]
    origin = getattr(sys.modules.get(top), "__file__", None) or getattr(PathFinder.find_spec(top), "origin", None)
    if origin is None or top == "__main__" or not is_users_file(origin) or not (file := Path(origin)).exists():
        return []
    return [
        each.read_bytes() for each in (sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file])
    ]


def _release(module: str | None) -> str:
    return str(getattr(sys.modules.get((module or "").partition(".")[0]), "__version__", ""))
