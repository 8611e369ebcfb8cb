"""Journal entries that have yet to happen again, each at the place that it had in the original run."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable

from smlab.core.journal import BLOCKED, Entry
from smlab.core.scheduler import Scheduler


class Script:
    """Empty on an ordinary board. Entries are not activities, so they move nothing in the order of the run."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.entries: deque[Entry] = deque()
        self._perform: Callable[[Entry], object] | None = None
        self._scheduler = scheduler

    def begin(self, entries: Iterable[Entry], perform: Callable[[Entry], object]) -> None:
        self.entries, self._perform = deque(entries), perform

    def next_time(self) -> float:
        return self.entries[0].time if self.entries else math.inf

    def follow(self, limit: int) -> None:
        """Perform the next entry if its moment has come, or else run at most `limit` activities towards it.

        In a run that has diverged, an entry from mid-instant still comes at its time, if not at its step.
        """
        scheduler, entry = self._scheduler, self.entries[0]
        due = scheduler.next_time()
        reached = not entry.settled and scheduler.now >= entry.time and scheduler.steps >= entry.steps
        if entry.operation == BLOCKED:  # it was written during the activity that it has to stop
            reached = due >= entry.time and scheduler.steps >= entry.steps - 1
            limit = 1
        if reached or due > entry.time:
            scheduler.now = max(scheduler.now, entry.time)
            assert self._perform
            self._perform(self.entries.popleft())
        elif entry.settled:
            scheduler.advance(entry.time, limit)
        elif due < entry.time:
            scheduler.advance(math.nextafter(entry.time, 0), limit)
        else:
            scheduler.advance(entry.time, max(1, min(limit, entry.steps - scheduler.steps)))
