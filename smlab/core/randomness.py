"""Noticing draws from the global random generators, which no seed of a board governs."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Iterator

from smlab.core.errors import warn


class Randomness:
    def __init__(self) -> None:
        self.drawn = False

    @contextlib.contextmanager
    def watched(self, alone: Callable[[], object] = lambda: True) -> Iterator[None]:
        """Warn, once, if the block draws. `alone` says that no other thread is likely to be drawing."""
        before = _states() if not self.drawn and alone() else None
        yield
        if before and alone() and _states()[: len(before)] != before:
            self.drawn = True
            warn(
                "this run drew from the global random or np.random, so its seed does not repeat it; "
                "use self.rng, self.np_rng or board.rng(name)"
            )


def _states() -> list[object]:
    states: list[object] = [random.getstate()]
    if "numpy.random" in sys.modules:
        _, key, *position = sys.modules["numpy.random"].get_state()
        states.append((key.tobytes(), position))
    return states
