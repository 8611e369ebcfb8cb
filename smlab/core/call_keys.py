"""Telling whether two external calls are the same call, so that the answer to one serves for the other."""

from __future__ import annotations

import dis
import functools
import hashlib
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from smlab.core.mutations import ATOMS, cell_state
from smlab.core.ownership import is_users
from smlab.core.payloads import Codec


def name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def key_of(agent: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Only a hash, so that a secret among the arguments is never stored."""
    digest = hashlib.sha256(ascii((agent, name_of(function))).encode())
    for argument in (*_bound(function), *args, *(part for pair in sorted(kwargs.items()) for part in pair)):
        try:
            digest.update(Codec().freeze(argument, True))
        except (TypeError, ValueError):
            plain = type(argument) is SimpleNamespace or is_users(type(argument))
            state = getattr(argument, "__dict__", {}) if plain else {}
            settings = [(name, value) for name, value in state.items() if type(value) in ATOMS]
            digest.update(ascii((type(argument).__qualname__, settings if _is_passive(argument) else ())).encode())
    return digest.hexdigest()


def _is_passive(argument: object) -> bool:
    """An object with methods of its own may be changed by the call, which a replay skips."""
    return not any(
        isinstance(each, FunctionType) and name != "__init__" for name, each in vars(type(argument)).items()
    )


def _bound(function: Any) -> Iterator[object]:
    """What the function carries with it, except for what it might itself change."""
    if isinstance(function, functools.partial):
        yield from (
            *_bound(function.func),
            *function.args,
            *(part for pair in sorted(function.keywords.items()) for part in pair),
        )
    elif isinstance(function, FunctionType) and is_users(function):
        code = function.__code__
        yield from (code.co_code, *(each for each in code.co_consts if type(each) in ATOMS), *code.co_names)
        yield from (each for each in function.__defaults__ or () if type(each) in ATOMS)
        assigned, used = _uses(code)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            value = cell_state(cell).get("cell_contents")
            if name in assigned:
                continue
            if type(value) in ATOMS or type(value) is tuple or (code.co_name == "<lambda>" and name not in used):
                yield value
            elif code.co_name == "<lambda>":  # such as `self`, in `lambda: ask(self.question)`
                state = getattr(value, "__dict__", {})
                yield [state[each] for each in code.co_names if type(state.get(each, code)) in ATOMS]


@functools.lru_cache(1024)
def _uses(code: CodeType) -> tuple[set[str], set[str]]:
    """The closure variables that the code assigns, and those whose attributes or methods it takes."""
    steps = list(dis.get_instructions(code))
    pairs = itertools.pairwise(steps)
    used = {a.argval for a, b in pairs if a.opname == "LOAD_DEREF" and b.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    return {step.argval for step in steps if step.opname == "STORE_DEREF"}, used
