"""Bringing a local worker up to date: it outlives a sweep, and the notebook moves on meanwhile."""

from __future__ import annotations

import importlib
import os
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

from smlab.core.ownership import is_users_file

_entered: uuid.UUID | None = None


class Surroundings(NamedTuple):
    sweep: uuid.UUID
    folder: Path
    path: list[str]
    environment: dict[str, str]

    @classmethod
    def here(cls) -> Surroundings:
        return cls(uuid.uuid4(), Path.cwd(), sys.path[:], dict(os.environ))

    def enter(self) -> None:
        """Also forgets the user's own modules, whose files may have been edited."""
        global _entered
        if _entered == self.sweep:
            return
        _entered = self.sweep
        os.chdir(self.folder)
        sys.path[:] = self.path
        os.environ.update(self.environment)
        for name, module in list(sys.modules.items()):
            if not name.startswith("__") and is_users_file(getattr(module, "__dict__", {}).get("__file__")):
                del sys.modules[name]
        importlib.invalidate_caches()
