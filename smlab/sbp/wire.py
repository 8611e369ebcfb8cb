"""What a client and a server agree on: error codes, keys, and the two ways in which values travel."""

from __future__ import annotations

import dataclasses
import enum
import importlib
from collections import deque
from collections.abc import Mapping
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self

import msgspec

from smlab.core.payloads import Codec

PROTOCOL_VERSION = "0.1"
JSON = "application/json"
PACKED = "application/vnd.smlab+msgpack"  # payloads as a board freezes them, so NumPy arrays keep their types
OPERATIONS = (
    *("emit", "sniff", "evaporate", "inspect", "inscribe", "read", "erase"),
    *("register_scent", "deregister_scent"),
)
MAX_BATCH = 1_000  # calls
MAX_LIMIT = 10_000  # rows that one sniff or read may ask for

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND = -32700, -32600, -32601
INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603
RATE_LIMITED, UNAUTHORISED = -32004, -32005
NOT_JOINED = -32010  # the server does not know this agent, which may join again
ENDED = -32011  # the board has crashed, removed or replaced it

Classes = Mapping[str, type]

# What component agents send to each other.
_OWN_CLASSES = {
    "smlab.components.communication": ("Bulletin",),
    "smlab.components.data": ("AwarenessVector", "InfoMessage", "Message", "StateObservation", "TimeSeries"),
    "smlab.components.roles": ("Letter",),
}


class SbpError(Exception):
    """An error that a blackboard server sent back, with its JSON-RPC code."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(code, message, data)
        self.code, self.message, self.data = code, message, data

    def __str__(self) -> str:
        return f"SBP error {self.code}: {self.message}"


class Secret(str):
    """Text that holds a key. It shows and is saved as `public`, but prints and formats in full."""

    public: str

    def __new__(cls, whole: str, public: str) -> Self:
        secret = super().__new__(cls, whole)
        secret.public = public
        return secret

    def __repr__(self) -> str:
        return f"<{self.public or 'a token'}, with the secret hidden>"

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self.public,)

    def __deepcopy__(self, memo: object) -> Self:
        return self


ForkingPickler.register(Secret, lambda secret: (str, (str(secret),)))  # a child process does need it


class _WireCodec(Codec):
    def name_of(self, cls: type) -> str:
        return f"{cls.__module__}:{cls.__name__}" if cls.__module__ in _OWN_CLASSES else cls.__name__


def pack(message: object) -> bytes:
    return _WireCodec().freeze(message)


def unpack(data: bytes, classes: Classes) -> Any:
    """A record of a class that is neither smlab's nor among `classes` becomes a dict, and an enum its value."""

    def find(name: str) -> Any:
        module, _, own = name.partition(":")
        if own in _OWN_CLASSES.get(module, ()):
            return getattr(importlib.import_module(module), own)
        return classes.get(name, _plain)

    codec = Codec()
    codec.find_class = find
    return codec.thaw(data)


def _plain(*content: object, **fields: object) -> object:
    return content[0] if content else fields


def is_data_class(cls: object) -> bool:
    """Whether this is a dataclass, a named tuple or an enum."""
    return isinstance(cls, type) and (
        dataclasses.is_dataclass(cls) or issubclass(cls, enum.Enum) or hasattr(cls, "_fields")
    )


def to_json(message: object) -> bytes:
    """The nearest JSON: arrays and sets become lists, and NaN null.

    >>> to_json({(1, 2): range(3)})
    b'{"(1, 2)":[0,1,2]}'
    """
    try:
        return _encode_json(message)
    except TypeError:
        return _encode_json(_with_text_keys(message))


def _simpler(value: Any) -> object:
    if hasattr(value, "tolist"):
        return (value.astype(str) if value.dtype.char in "gG" else value).tolist() if value.size else []
    return list(value) if isinstance(value, range | deque) else str(value)


def _with_text_keys(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return [*map(_with_text_keys, value)] if isinstance(value, list | tuple | deque) else value


_encode_json = msgspec.json.Encoder(enc_hook=_simpler).encode
