"""How each supported library type splits into plainer values, and joins again. Tags are a stored format."""

from __future__ import annotations

import collections
import datetime as dt
import decimal
import fractions
import functools
import pathlib
import re
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Sequence
from typing import Any

# NumPy parses dtype strings with `compile`, and zoneinfo opens files, so neither gets unchecked text.
_DTYPE = re.compile(r"[<>|](?:[biufcSU]\d{1,9}|[mM]8(?:\[\d{0,9}[a-zA-Z]{1,2}\])?)")
_zones = functools.cache(zoneinfo.available_timezones)
_FACTORIES: dict[str | None, Any] = {
    None: None,
    **{cls.__name__: cls for cls in (int, float, str, list, dict, set)},
}
_ARRAY, _NUMPY_SCALAR = 6, 7


def _split_defaultdict(value: Any) -> Sequence[object]:
    for name, factory in _FACTORIES.items():
        if value.default_factory is factory:
            return name, dict(value)
    raise TypeError(f"a payload cannot hold a defaultdict of {value.default_factory!r}; pass dict(...) of it")


def _join_zone(key: str) -> zoneinfo.ZoneInfo:
    if key not in _zones():
        raise ValueError(f"{key!r} is not a time zone")
    return zoneinfo.ZoneInfo(key)


def _split_zone(zone: zoneinfo.ZoneInfo) -> Sequence[object]:
    if zone.key not in _zones():
        raise TypeError("a payload cannot hold a time zone that has no IANA name")
    return (zone.key,)


def _split_offset(zone: dt.timezone) -> Sequence[object]:
    offset, name = zone.utcoffset(None), zone.tzname(None)
    return (offset,) if name == dt.timezone(offset).tzname(None) else (offset, name)


_Rule = tuple[type, Callable[[Any], Sequence[object]], Callable[..., object]]
_RULES: dict[int, _Rule] = {
    8: (tuple, tuple, lambda *items: items),
    9: (complex, lambda z: (z.real, z.imag), complex),
    10: (bytearray, lambda data: (bytes(data),), lambda data: bytearray(memoryview(data))),
    11: (range, lambda r: (r.start, r.stop, r.step), range),
    12: (
        collections.deque,
        lambda queue: (list(queue), queue.maxlen),
        lambda items, most: collections.deque(list.copy(items), most),
    ),
    13: (collections.OrderedDict, lambda d: ([list(pair) for pair in d.items()],), collections.OrderedDict),
    14: (collections.Counter, lambda d: (dict(d),), lambda d: collections.Counter(dict(d))),
    15: (collections.defaultdict, _split_defaultdict, lambda f, d: collections.defaultdict(_FACTORIES[f], d)),
    16: (dt.date, lambda day: (day.year, day.month, day.day), dt.date),
    17: (
        dt.time,
        lambda t: (t.fold, t.hour, t.minute, t.second, t.microsecond, t.tzinfo),
        lambda fold, *parts: dt.time(*parts, fold=fold),
    ),
    18: (dt.datetime, lambda moment: (moment.date(), moment.timetz()), dt.datetime.combine),
    19: (dt.timedelta, lambda span: (span.days, span.seconds, span.microseconds), dt.timedelta),
    20: (dt.timezone, _split_offset, dt.timezone),
    21: (zoneinfo.ZoneInfo, _split_zone, _join_zone),
    22: (decimal.Decimal, lambda value: (str(value),), decimal.Decimal),
    23: (
        fractions.Fraction,
        lambda value: value.as_integer_ratio(),
        lambda top, bottom: fractions.Fraction(top, bottom),
    ),
    24: (uuid.UUID, lambda value: (value.bytes,), lambda data: uuid.UUID(bytes=data)),
    25: (type(pathlib.Path()), lambda path: (path.as_posix(),), pathlib.Path),
}
_TAGS = {rule[0]: tag for tag, rule in _RULES.items()}


def split(value: Any, max_bytes: int) -> tuple[int, Sequence[object]] | None:
    """The value's tag and parts, or `None` if its type has no rule here."""
    if tag := _TAGS.get(type(value)):
        return tag, _RULES[tag][1](value)
    np = sys.modules.get("numpy")  # nobody holds an array before NumPy is loaded
    if np is None or not (type(value) is np.ndarray or isinstance(value, np.generic)):
        return None
    array = np.asarray(value)
    if not _DTYPE.fullmatch(array.dtype.str):
        raise TypeError(f"a payload cannot hold a NumPy array of dtype {array.dtype}")
    if array.nbytes > max_bytes:
        raise ValueError(f"payload holds an array of {array.nbytes >> 20} MiB; the limit is {max_bytes >> 20} MiB")
    tag = _ARRAY if type(value) is np.ndarray else _NUMPY_SCALAR
    return tag, (array.dtype.str, list(array.shape), array.tobytes())


def join(tag: int, parts: Sequence[Any]) -> object:
    """The value that `split` gave these parts for."""
    if tag in _RULES:
        return _RULES[tag][2](*parts)
    if tag not in (_ARRAY, _NUMPY_SCALAR):
        raise ValueError(f"unknown payload tag {tag}")
    import numpy as np

    dtype, shape, data = parts
    if not _DTYPE.fullmatch(dtype):
        raise ValueError(f"{dtype!r} is not a supported dtype")
    array = np.frombuffer(data, dtype).reshape(list.copy(shape)).copy()
    return array if tag == _ARRAY else array[()]
