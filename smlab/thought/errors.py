"""What a thought process raises. Each error survives pickling with its attributes."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from smlab.core.errors import listed, unknown


class ThoughtError(RuntimeError):
    """A thought process has no answer. `wisdom` is the last that it had."""

    def __init__(self, message: str, *, wisdom: Any = None) -> None:
        super().__init__(message)
        self.wisdom = wisdom


class ThinkerError(ThoughtError):
    """The thinker named `thinker` raised, ran out of time or gave no wisdom. Its own error is the cause."""

    def __init__(self, message: str, *, thinker: str = "", wisdom: Any = None) -> None:
        super().__init__(message, wisdom=wisdom)
        self.thinker = thinker


class ValidationError(ThoughtError):
    """`answer-until-valid` used all its rounds. `validation_message` is the last complaint."""

    def __init__(self, message: str, *, validation_message: str = "", wisdom: Any = None) -> None:
        super().__init__(message, wisdom=wisdom)
        self.validation_message = validation_message


class ModelError(RuntimeError):
    """A language model gave no usable reply."""


class ConfigError(ValueError):
    """A fault in a configuration. `line` is its line number, where it has one."""

    def __init__(self, message: str, *, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def unknown_among(what: str, name: object, known: Collection[str]) -> str:
    """Say that there is no such thing, and list the known ones even when one of them is a near miss."""
    message = unknown(what, name, known)
    if message.endswith("?"):
        return f"{message} The known ones are {listed(known, 40)}"
    return f"no {what} named {name!r}; the known ones are {listed(known, 40)}" if known else message
