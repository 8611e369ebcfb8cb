"""Lets compiled code use plain Python objects, so that their methods are written once for both.

An object is packed into words: its numbers, the addresses of its memoryviews, and the objects that it holds.
Compiled code sees one pointer to those words, which costs no reference counting. Its text attributes become
part of its type.
"""

# Numba's extension API is only partly typed.
# mypy: disable-error-code="no-untyped-call, untyped-decorator, call-arg, override"

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, overload_method, register_model

Names = tuple[str, ...]
_WORD = 8


class Refused(Exception):
    """Compiled code called a `_refuse_` method. Running the same code uncompiled tells why."""


class StructType(types.Type):
    """`members` gives the type and offset of each attribute, and `texts` the value of each that is text."""

    sizes: Names = ()

    def __init__(self, name: str, members: dict[str, tuple[Any, int]], texts: dict[str, tuple[str, ...]]) -> None:
        self.members, self.texts = members, texts
        super().__init__(name)

    @property
    def key(self) -> object:
        return self.name, tuple(self.members.items()), tuple(self.texts.items())


_struct_types: dict[type, type[StructType]] = {}


def compilable(cls: type, *, literal: Names = (), sizes: Names = (), skip: Names = ()) -> type[StructType]:
    """Make a class's methods callable from compiled code.

    Those in `literal` take text that is known by then. The attributes in `sizes` are from 1 up to 2**31,
    which saves checks.
    """
    struct = _struct_types[cls] = type(f"{cls.__name__}Type", (StructType,), {"sizes": sizes})
    register_model(struct)(models.OpaqueModel)
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("__") and name not in skip:
            body = _refuse if name.startswith("_refuse_") else method
            offer = functools.wraps(body)(lambda *args, _body=body, **kwargs: _body)
            options = {"forceinline": True, "no_cfunc_wrapper": True}
            overload_method(struct, name, jit_options=options, prefer_literal=name in literal)(offer)
    return struct


def _refuse(self: object, *reasons: object) -> None:
    raise Refused


class Packed:
    """The words of an object, which it keeps alive. `type` is what `unpack` needs to read them."""

    def __init__(self, value: object) -> None:
        self.value = value
        words: list[int] = []
        self.type = _pack(value, words)
        self.words = np.array(words, np.int64)

    def view(self, attribute: str) -> Any:
        """A number among the words, to change between calls of compiled code."""
        member, offset = self.type.members[attribute]
        return self.words[offset // _WORD :][:1].view(member.name).data


def _pack(value: object, words: list[int]) -> StructType:
    start, texts = len(words), {}
    members: dict[str, tuple[Any, int]] = {}
    for name, part in vars(value).items():
        offset = (len(words) - start) * _WORD
        if isinstance(part, tuple):
            texts[name] = part
        elif isinstance(part, memoryview):
            array = np.asarray(part)
            members[name] = types.CPointer(from_dtype(array.dtype)), offset
            words.append(array.ctypes.data)
        elif isinstance(part, int):
            members[name] = types.int64, offset
            words.append(part)
        elif isinstance(part, float):
            members[name] = types.float64, offset
            words.append(int(np.float64(part).view(np.int64)))
        elif not isinstance(part, str):
            members[name] = _pack(part, words), offset
    return _struct_types[type(value)](type(value).__name__, members, texts)


def unpacker(struct: StructType) -> Any:
    """For compiled code: a function from `Packed.words` to the object."""

    @intrinsic
    def unpack(typing_context: Any, words: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = context.make_array(words)(context, builder, args[0]).data
            return builder.bitcast(data, context.get_value_type(struct))

        return struct(words), build

    return unpack


@infer_getattr
class _Members(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.members[name][0] if name in struct.members else None


@lower_getattr_generic(StructType)
def _load(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    member, offset = struct.members[name]
    address = builder.gep(pointer, [context.get_constant(types.intp, offset)])
    if isinstance(member, StructType):
        return address
    loaded = builder.load(builder.bitcast(address, context.get_value_type(member).as_pointer()))
    loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it may stay in a register
    if name in struct.sizes:
        loaded.set_metadata("range", builder.module.add_metadata([loaded.type(1), loaded.type(1 << 31)]))
    return loaded
