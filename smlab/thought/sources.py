"""Users' files: text, and Python modules that a configuration names."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

from smlab.thought.errors import ConfigError

MAX_BYTES = 16 << 20


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark, and with any line endings."""
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{path.name} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ConfigError(
            f"{path.name}, line {line}: this is not UTF-8; save the file as UTF-8", line=line
        ) from None


def run_module(path: Path) -> dict[str, Any]:
    """The names that a Python file defines. It stays out of `sys.modules`, so a journal keeps its code."""
    spec = importlib.util.spec_from_file_location(f"<{path.stem}>", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # dataclasses look themselves up here
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[spec.name]
    return vars(module)
