"""Reads a magic's line as the arguments of a Python signature.

| Parameter                    | On the line                       |
|------------------------------|-----------------------------------|
| `name` (positional)          | `NAME`, optional with a default   |
| `*names`                     | `[NAMES...]`                      |
| `n`, `half_life` (keyword)   | `-n 3`, `--half-life 20`          |
| `topics: bool` (keyword)     | `--topics`                        |
| `**rest`                     | `key=value...`                    |

A parameter annotated `str` takes its word as text. Any other takes a Python expression over the notebook's
names, in which a bare word that names nothing there is text. Spaces go inside quotes or brackets.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from inspect import Parameter
from typing import Any

from IPython.core.error import UsageError

from smlab.core.errors import unknown

_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.""", re.DOTALL)
_OPTION = re.compile(r"(--?[^\W\d][\w-]*)(?:=(.*))?", re.DOTALL)
_KEYWORD = re.compile(r"([^\W\d]\w*)=(.*)", re.DOTALL)
_BARE_WORD = re.compile(r"(\w+)[\w-]*")
_QUOTED = re.compile(r"""[fr]?["']|\(""")
_EXPANSION = re.compile(r"\$\{?([^\W\d][\w.]*)\}?|\{([^\W\d][\w.]*)\}")


class Syntax:
    """One magic's line.

    >>> import inspect
    >>> def agent(name: str, /, *, n: int = 1, **attributes): ...
    >>> syntax = Syntax("%%agent", list(inspect.signature(agent).parameters.values()))
    >>> syntax.usage
    '%%agent NAME [-n N] [key=value...]'
    >>> syntax.parse("cook -n 3 pace=2*RATE mood=calm  # three of them", {"RATE": 4})
    (['cook'], {'n': 3, 'pace': 8, 'mood': 'calm'})
    """

    def __init__(self, name: str, parameters: Sequence[Parameter]) -> None:
        self.name = name
        self.usage = " ".join([name, *map(_usage, parameters)])
        self._positional = [each for each in parameters if each.kind < Parameter.VAR_POSITIONAL]
        self._more = [each for each in parameters if each.kind is Parameter.VAR_POSITIONAL]
        self._options = {_flag(each.name): each for each in parameters if each.kind is Parameter.KEYWORD_ONLY}
        by_key = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        self._keys = {each.name: each for each in parameters if each.kind in by_key}
        self._takes_keywords = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)

    def parse(self, line: str, namespace: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments, or a one-line `UsageError`."""
        try:
            words = list(_words(line))
            if any(word.startswith("=") for word in words):
                raise UsageError("write key=value with no spaces around the =")
            return self._parse(iter(words), namespace)
        except UsageError as error:
            problem = str(error) if str(error).endswith("?") else f"{error}."
            raise UsageError(f"{problem} Usage: {self.usage}") from None

    def _parse(self, words: Iterator[str], namespace: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for word in words:
            if _OPTION.fullmatch(word) or _KEYWORD.fullmatch(word):
                key, value = self._named(word, words, namespace)
                if key in kwargs:
                    raise UsageError(f"{key} is given twice")
                kwargs[key] = value
            elif waiting := self._positional[len(args) :] or self._more:
                args.append(_value(word, waiting[0], namespace))
            else:
                hint = "; put a value that has spaces in quotes or brackets" if args or kwargs else ""
                raise UsageError(f"unexpected {word!r}{hint}")
        if twice := [
            each.name for each in self._positional[: len(args)] if each.name in kwargs.keys() & self._keys
        ]:
            raise UsageError(f"{twice[0]} is given twice")
        left = [*self._positional[len(args) :], *self._options.values()]
        missing = [each for each in left if each.name not in kwargs.keys() & self._keys]
        if required := [_usage(each) for each in missing if each.default is Parameter.empty]:
            raise UsageError(f"{required[0]} is missing")
        return args, kwargs

    def _named(self, word: str, words: Iterator[str], namespace: dict[str, Any]) -> tuple[str, Any]:
        """An option or a `key=value`. An option may be written either way."""
        key, equals, given = word.partition("=")
        dashed = key.startswith("-")
        option = self._keys.get(key.lstrip("-").replace("-", "_"))
        if option is None and (dashed or not self._takes_keywords):
            raise UsageError(unknown("option", key, self._options) if self._options else f"unexpected {key!r}")
        if option is not None and not equals:
            if _is(option, "bool"):
                return option.name, True
            given = next(words, "")
        if not given or (not equals and _OPTION.fullmatch(given)):
            raise UsageError(f"{key} needs a value")
        return key if option is None else option.name, _value(given, option, namespace)


def _words(line: str) -> Iterator[str]:
    """Split at the spaces outside quotes and brackets, up to any comment."""
    word, depth = "", 0
    for piece in _PIECE.findall(line):
        if piece == "#":
            break
        if piece in ("'", '"'):
            raise UsageError(f"a {piece} is never closed")
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if depth > 0 or not piece.isspace():
            word += piece
        elif word:
            yield word
            word = ""
    if depth:
        raise UsageError("the brackets do not match")
    if word:
        yield word


def _value(word: str, parameter: Parameter | None, namespace: dict[str, Any]) -> Any:
    if expansion := _EXPANSION.fullmatch(word):
        raise UsageError(
            f"{word} is not expanded; for the notebook's value, write ({expansion[1] or expansion[2]})"
        )
    if parameter is not None and _is(parameter, "str") and not _QUOTED.match(word):
        return word
    if (bare := _BARE_WORD.fullmatch(word)) and bare[1] not in namespace and not _is_python_value(word):
        if parameter is not None and (_is(parameter, "int") or _is(parameter, "float")):
            if word == "inf":
                return float(word)
            raise UsageError(f"{parameter.name} must be a number, and {word!r} is neither one nor a notebook name")
        return word
    try:
        return eval(word, namespace)
    except Exception as error:  # the expression is the user's own
        reason = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
        raise UsageError(
            f"cannot evaluate {word} ({type(error).__name__}: {reason}); quote it if it is text"
        ) from None


def _is_python_value(word: str) -> bool:
    try:
        ast.literal_eval(word)
    except (ValueError, SyntaxError):
        return False
    return True


def _is(parameter: Parameter, type_name: str) -> bool:
    """Whether it is annotated with this type, perhaps in a union."""
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
    return type_name in str(annotation).split(" | ")


def _flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def _usage(parameter: Parameter) -> str:
    shown = parameter.name.upper()
    if parameter.kind is Parameter.VAR_KEYWORD:
        return "[key=value...]"
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return f"[{shown}...]"
    if parameter.kind is Parameter.KEYWORD_ONLY:
        shown = _flag(parameter.name) + ("" if _is(parameter, "bool") else f" {shown}")
    return shown if parameter.default is Parameter.empty else f"[{shown}]"
