"""Users' values as short text that is the same in every run, since it goes into the log."""

from __future__ import annotations

import dataclasses
import reprlib
from types import SimpleNamespace
from typing import Any

from smlab.core.runtime import label


class _Describer(reprlib.Repr):
    """reprlib bounds the size and sorts sets; this also looks inside records."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 3, 120, 120
        self.maxtuple = self.maxlist = self.maxset = self.maxfrozenset = self.maxdict = self.maxdeque = 10

    def repr_instance(self, value: Any, level: int) -> str:
        cls = type(value)
        if isinstance(value, dict):  # such as a defaultdict of sets
            return f"{cls.__name__}({self.repr_dict(value, level)})"
        if dataclasses.is_dataclass(cls):
            names = [field.name for field in dataclasses.fields(cls) if field.repr]
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            names = list(value._fields)
        elif cls is SimpleNamespace or not any("__repr__" in vars(base) for base in cls.__mro__[:-1]):
            names = [name for name in getattr(value, "__dict__", ()) if not name.startswith("_")]
        else:
            shown = label(repr(value))
            return shown if len(shown) <= self.maxother else shown[: self.maxother] + "..."
        fields = (f"{name}={self.repr1(getattr(value, name, None), level - 1)}" for name in names)
        return f"{cls.__name__}({', '.join(fields) if level > 0 else '...'})"


_describer = _Describer()


def describe(value: object) -> str:
    """
    >>> class Game:
    ...     def __init__(self):
    ...         self.called = {"N40", "B7"}
    >>> describe(Game())
    "Game(called={'B7', 'N40'})"
    """
    return repr(value) if type(value) in (int, float, bool) else _describer.repr(value)
