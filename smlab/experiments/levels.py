"""Settings as a table of labels: which params vary, and which settings match."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smlab.core.errors import unknown
from smlab.core.runtime import label
from smlab.experiments.designs import Setting


def level(value: Any) -> Any:
    """The value as it stands in an index or on an axis.

    >>> level(0.5), level([1, 2]), level(max)
    (0.5, '[1, 2]', 'max')
    """
    if value is None or (isinstance(value, numbers.Real | str) and not isinstance(value, enum.Enum)):
        return value if value == value else "nan"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(label, value))) + "}"
    return value.name if isinstance(value, enum.Enum) else label(getattr(value, "__name__", value))


class Levels:
    """`columns` has each param's label in each setting: `None` where the setting lacks it."""

    def __init__(self, settings: list[Setting]) -> None:
        self.count = len(settings)
        self.names = list(dict.fromkeys(name for setting in settings for name in setting))
        self._values = {name: [setting.get(name) for setting in settings] for name in self.names}
        self.columns = {name: _labels(values) for name, values in self._values.items()}
        self.varying = [name for name, column in self.columns.items() if len(set(column)) > 1]

    def column(self, name: str) -> list[Hashable]:
        if name not in self.columns:
            raise KeyError(unknown("swept param", name, self.columns))
        return self.columns[name]

    def key(self, setting: int, names: Iterable[str]) -> tuple[Hashable, ...]:
        return tuple(self.columns[name][setting] for name in names)

    def words(self, setting: int, names: Iterable[str]) -> str:
        """Such as "greedy, rate=2". Text speaks for itself."""
        found = ((name, self.columns[name][setting]) for name in names)
        return ", ".join(
            each if isinstance(each, str) else f"{name}={shown(each)}" for name, each in found if each is not None
        )

    def index(self, metric: str | None) -> pd.Index[Any]:
        names = self.varying or self.names
        arrays: list[Any] = [self.columns[name] for name in names]
        if metric is not None:
            names, arrays = [*names, "metric"], [*arrays, [metric] * self.count]
        if len(names) > 1:
            return pd.MultiIndex.from_arrays(arrays, names=names)
        return pd.Index(arrays[0], name=names[0]) if names else pd.RangeIndex(self.count, name="setting")

    def baselines(self, wanted: Mapping[str, Any] | None) -> NDArray[np.int64]:
        """The position of each setting's baseline, or -1 if it has none."""
        if wanted is None:
            return np.zeros(self.count, np.int64)
        if not isinstance(wanted, Mapping):
            raise TypeError(f"baseline must be a dict of params, such as {{'rate': 1}}; not {wanted!r}")
        matches = list(range(self.count))
        for name, value in wanted.items():
            column, sought = self.column(name), level(value)
            same = [each for each in matches if self._values[name][each] is value]
            matches = [each for each in matches if column[each] == sought] or same
        if not matches:
            raise ValueError(f"no setting has {dict(wanted)}, so that cannot be the baseline")
        if len(matches) == 1:
            return np.full(self.count, matches[0])
        rest = [name for name in self.varying if len({self.columns[name][each] for each in matches}) > 1]
        partners = {self.key(each, rest): each for each in reversed(matches)}
        found = np.array([partners.get(self.key(each, rest), -1) for each in range(self.count)])
        if (found >= 0).sum() == len(matches) < self.count:
            raise ValueError(f"{len(matches)} settings have {dict(wanted)}; add {rest[0]!r} to say which is meant")
        return found


def shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _labels(values: list[Any]) -> list[Hashable]:
    """Different things of one name, such as two lambdas, are numbered."""
    namesakes: dict[Hashable, list[object]] = {}
    labels: list[Hashable] = []
    for value in values:
        name = level(value)
        if callable(value) or " at 0x" in repr(value):
            known = namesakes.setdefault(name, [])
            known += [] if value in known else [value]
            name = f"{name} {known.index(value) + 1}" if known.index(value) else name
        labels.append(name)
    return labels
