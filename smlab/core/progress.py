"""A progress bar that appears only once a run has taken a while."""

from __future__ import annotations

import math
import time
from typing import Any

from smlab.core.runtime import Runtime

DELAY = 2.0  # real seconds


class Progress:
    """Counts simulated seconds. It leaves nothing behind, and stays silent when stderr is a file or a pipe."""

    def __init__(self, runtime: Runtime, until: float) -> None:
        self._runtime, self._until = runtime, until
        self._start = runtime.scheduler.now
        self._show_at = time.monotonic() + DELAY
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self) -> None:
        if time.monotonic() < self._show_at:
            return
        done = self._runtime.scheduler.now - self._start
        if self._bar is None:
            from tqdm.auto import tqdm

            total = self._until - self._start if self._start < self._until < math.inf else None
            self._bar = tqdm(total=total, initial=done, unit=" sim s", unit_scale=True, leave=False, disable=None)
        self._bar.set_postfix_str(f"{len(self._runtime.log):,} events", refresh=False)
        self._bar.n = done
        self._bar.refresh()
        self._show_at = time.monotonic() + 0.2
