"""Freezing payloads into MessagePack, and thawing private copies with their types."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.msgpack import Ext

from smlab.core import payload_types

MAX_DEPTH = 100
MAX_BYTES = 256 << 20

encode = msgspec.msgpack.Encoder().encode  # for smlab's own plain data; users' values need `freeze`
_encode_sorted = msgspec.msgpack.Encoder(order="sorted").encode
SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_BIG_INT, _PAIRS, _SET, _FROZENSET, _WRAPPED, _RECORD = range(6)  # payload_types numbers its tags after these


class Codec:
    """One board's freezer. It remembers the classes that it has met, so thawing never imports anything."""

    def __init__(self) -> None:
        self.classes: dict[str, type] = {}
        self.find_class: Callable[[str], type | None] = self.classes.get  # a replay looks further
        self._names: dict[type, str] = {}
        self.was_flat = False  # whether the last value frozen holds only scalars, so that a shallow copy is private
        self.thaw = msgspec.msgpack.Decoder(ext_hook=self._thaw_tagged).decode

    def freeze(self, value: object, canonical: bool = False) -> bytes:
        """The value as bytes. With `canonical`, dicts that differ only in key order give the same bytes.

        Raises `TypeError` for an unsupported type, and `ValueError` for a cyclic or oversized value.
        """
        if type(value) is dict:
            flat = True
            for key in value:
                if type(value[key]) not in SCALARS or type(key) is not str:
                    flat = False
                    break
        else:
            flat = type(value) in SCALARS
        self.was_flat = flat
        if flat:
            try:
                blob = _encode_sorted(value) if canonical else encode(value)
            except OverflowError:  # an int past 64 bits
                pass
            else:
                if len(blob) <= MAX_BYTES:
                    return blob
        return _sized(encode(_Walk(self, canonical).visit(value)))

    def name_of(self, cls: type) -> str:
        """The name that stands for a class. A class that was defined again gets a new one."""
        if cls not in self._names:
            name, version = cls.__qualname__, 1
            while name in self.classes:
                version += 1
                name = f"{cls.__qualname__}#{version}"
            self._names[cls], self.classes[name] = name, cls
        return self._names[cls]

    def class_named(self, name: str) -> type | None:
        if name not in self.classes and (cls := self.find_class(name)):
            self.classes[name] = cls
            self._names.setdefault(cls, name)
        return self.classes.get(name)

    def _thaw_tagged(self, tag: int, data: memoryview) -> object:
        try:
            return int.from_bytes(data, signed=True) if tag == _BIG_INT else self._join(tag, self.thaw(data))
        except msgspec.DecodeError:
            raise
        except Exception as error:  # whatever a constructor makes of bytes from a bad file
            raise msgspec.DecodeError(f"payload is corrupt: {error!r}") from error

    def _join(self, tag: int, parts: object) -> object:
        if type(parts) is not list:
            raise TypeError("its parts are not a list")
        if tag == _PAIRS:
            return dict(parts)
        if tag in (_SET, _FROZENSET):
            return set(parts) if tag == _SET else frozenset(parts)
        if tag not in (_WRAPPED, _RECORD):
            return payload_types.join(tag, parts)
        name, content = parts
        if (cls := self.class_named(name)) is None:
            return _Record(content) if type(content) is dict else content
        return cls(content) if tag == _WRAPPED else _rebuild(cls, content)


class _Record(dict[str, Any]):
    """The fields of an object whose class is not at hand. It hashes, as that object may have, in a set."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


class _Walk:
    """One pass over a nested value, which turns each container into its encoded form."""

    def __init__(self, codec: Codec, canonical: bool) -> None:
        self._codec, self._canonical = codec, canonical
        self._open: set[int] = set()
        self._done: dict[int, tuple[Raw, object]] = {}  # holds each value too, so that ids stay unique
        self._bytes = 0  # a running lower bound, so that a huge value is refused before it is built

    def visit(self, value: Any) -> object:
        cls = type(value)
        if cls in SCALARS:
            if cls is int and not -(1 << 63) <= value < 1 << 64:
                return Ext(_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
            if cls is str or cls is bytes:
                self._count(len(value))
            return value
        key = id(value)
        if key in self._done:
            self._count(len(self._done[key][0]))
            return self._done[key][0]
        if key in self._open:
            raise ValueError(f"payload is cyclic: a {cls.__name__} contains itself")
        if len(self._open) >= MAX_DEPTH:
            raise ValueError(f"payload is nested more than {MAX_DEPTH} levels deep")
        self._open.add(key)
        frozen = Raw(encode(self._container(value, cls)))
        self._open.remove(key)
        self._done[key] = frozen, value
        return frozen

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise _too_large()

    def _container(self, value: Any, cls: type) -> object:
        if cls is list:
            return self._items(value)
        if cls is dict:
            if all(type(key) is str for key in value):
                return {key: self.visit(value[key]) for key in (sorted(value) if self._canonical else value)}
            pairs = [self._items(pair) for pair in value.items()]
            return Ext(_PAIRS, encode(sorted(pairs, key=encode) if self._canonical else pairs))
        if cls is set or cls is frozenset:  # sorted, because their order depends on PYTHONHASHSEED
            return Ext(_SET if cls is set else _FROZENSET, encode(sorted(self._items(value), key=encode)))
        if split := payload_types.split(value, MAX_BYTES):
            return Ext(split[0], encode(self._items(split[1])))
        if isinstance(value, enum.Enum):
            return self._named(_WRAPPED, cls, value.value)
        if getattr(cls, "__smlab_dict__", False):  # a dict subclass which promises that cls(dict) rebuilds it
            return self._named(_WRAPPED, cls, dict(value))
        return self._named(_RECORD, cls, {name: getattr(value, name) for name in _fields(cls)})

    def _items(self, values: Iterable[object]) -> list[object]:
        return [self.visit(value) for value in values]

    def _named(self, tag: int, cls: type, content: object) -> Ext:
        frozen = self.visit(content)
        return Ext(tag, encode([self._codec.name_of(cls), frozen]))


def _fields(cls: Any) -> Iterable[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return list(cls._fields)
    if issubclass(cls, msgspec.Struct):
        return list(cls.__struct_fields__)
    raise TypeError(
        f"a payload cannot hold an instance of {cls.__qualname__}; "
        "use numbers, text, containers, dates, enums, dataclasses or NumPy arrays"
    )


def _rebuild(cls: Any, fields: dict[str, Any]) -> object:
    if not dataclasses.is_dataclass(cls):
        return cls(**fields)
    record = object.__new__(cls)  # type: ignore[arg-type]  # __post_init__ has already had its turn
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def _sized(blob: bytes) -> bytes:
    if len(blob) > MAX_BYTES:
        raise _too_large()
    return blob


def _too_large() -> ValueError:
    return ValueError(f"payload is larger than the limit of {MAX_BYTES >> 20} MiB")
