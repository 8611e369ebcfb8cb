"""smlab's own exceptions and warnings, and the checks that word argument errors alike."""

from __future__ import annotations

import difflib
import math
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]


class SmlabWarning(UserWarning):
    """Something that may make a run's result wrong or unrepeatable."""


class LivelockError(RuntimeError):
    """Agents kept each other busy without the clock moving."""


class NotAwaitedError(RuntimeError):
    """An agent called a coroutine, such as `self.sleep`, and dropped it."""


class ReplayError(RuntimeError):
    """A replay could not reproduce the original run. `event` is the id of the first that differs, if known."""

    def __init__(self, message: str, event: int | None = None) -> None:
        super().__init__(message)
        self.event = event


class RunFileError(OSError):
    """A run's file cannot be read or written; the message names the file and the cause."""


class AgentBlocked(KeyboardInterrupt):
    """An interrupt had to stop an agent that would not give way."""


def is_internal(frame: FrameType) -> bool:
    """Whether the frame runs smlab's own code."""
    return frame.f_code.co_filename.startswith(_PACKAGE)


def warn(message: str) -> None:
    """Issue a `SmlabWarning` from the nearest line that is not smlab's."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and (is_internal(frame) or frame.f_globals.get("__name__") == "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SmlabWarning, stacklevel=level)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that there is no such thing, and offer the nearest names."""
    names = list(known)
    if near := difflib.get_close_matches(str(name), names[:5000], n=3):
        likeness = [difflib.SequenceMatcher(None, each, str(name)).ratio() for each in near]
        near = [each for each, ratio in zip(near, likeness, strict=True) if ratio > likeness[0] - 0.08]
        return f"no {what} named {name!r}; did you mean {' or '.join(map(repr, near))}?"
    return f"no {what} named {name!r}; " + (f"there is {listed(names)}" if names else "there are none")


def listed(names: Collection[str], most: int = 8) -> str:
    """The first few names, quoted."""
    shown = ", ".join(repr(name) for name, _ in zip(names, range(most), strict=False))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def number(
    name: str, value: object, low: float = 0.0, high: float = sys.float_info.max, *, positive: bool = False
) -> float:
    """The argument as a float within its range; NaN is in no range."""
    if type(value) not in (float, int) and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    result = float(value)  # type: ignore[arg-type]
    if low <= result <= high and not (positive and result <= 0):
        return result
    if high < sys.float_info.max:
        wanted = f"between {low:g} and {high:g}"
    else:
        finite = "a number" if high == math.inf else "a finite number"
        wanted = finite + (" above 0" if positive else "" if low < -1e300 else f" of {low:g} or more")
    raise ValueError(f"{name} must be {wanted}, not {value!r}")


def whole(name: str, value: object, low: int = 0) -> int:
    """The argument as an int of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < low:
        raise ValueError(f"{name} must be {low} or more, not {value!r}")
    return int(value)


def text(name: str, value: object) -> str:
    """The argument as a plain, non-empty string."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    if not value:
        raise ValueError(f"{name} must not be empty")
    if not value.isascii() and value.encode(errors="replace").decode() != value:  # a lone surrogate
        raise ValueError(f"{name} must be valid Unicode, not {value!r}")
    return str.__str__(value)


def texts(name: str, values: str | Iterable[str] | None) -> tuple[str, ...]:
    """The argument as distinct strings. A lone string counts as one, never as its letters."""
    if values is None:
        return ()
    if isinstance(values, str):
        return (text(name, values),)
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a string or a list of strings, not {type(values).__name__}")
    checked = dict.fromkeys(text(f"each of {name}", value) for value in values)
    return tuple(sorted(checked) if isinstance(values, set | frozenset) else checked)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an argument that is not among its choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}, not {value!r}")
