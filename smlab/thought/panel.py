"""What a facilitator sees of its conversation."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from smlab.thought.thinkers import Speaker, as_speaker
from smlab.thought.turn import Scope
from smlab.thought.waiting import together
from smlab.thought.xlog import XLog


class Panel:
    """A conversation's `thinkers`, and the ways to give them the floor. Each way gives the new wisdom."""

    def __init__(self, thinkers: Sequence[Speaker], scope: Scope) -> None:
        self.name, self.thinkers = scope.conversation, list(thinkers)
        self.log = XLog(scope.log, scope.conversation)
        self._scope = scope

    @property
    def round(self) -> int:
        """What thinkers see as `turn.round`. It starts at 1, and a facilitator that repeats sets it."""
        return self._scope.round

    @round.setter
    def round(self, number: int) -> None:
        self._scope.round = number

    async def consult(self, thinker: Any, wisdom: Any) -> Any:
        """Give one thinker a turn."""
        __tracebackhide__ = True
        return await as_speaker(thinker).speak(self._scope, wisdom)

    async def in_order(self, wisdom: Any, thinkers: Iterable[Any] | None = None) -> Any:
        """Pass the wisdom from each thinker to the next; by default, through the whole panel."""
        __tracebackhide__ = True
        for thinker in self.thinkers if thinkers is None else thinkers:
            wisdom = await self.consult(thinker, wisdom)
        return wisdom

    async def at_once(self, wisdom: Any, thinkers: Iterable[Any] | None = None) -> list[Any]:
        """Give each the same wisdom, and list their answers in their order. None hears another.

        If one fails, the rest are cancelled.
        """
        __tracebackhide__ = True
        earlier = dict(self._scope.responses)
        branches = [(self.branch(), thinker) for thinker in (self.thinkers if thinkers is None else thinkers)]
        answers = await together(branch.consult(thinker, wisdom) for branch, thinker in branches)
        for branch, _ in branches:
            for name, response in branch._scope.responses.items():
                if response is not earlier.get(name):
                    self._scope.remember(name, response)
        return answers

    def branch(self, item: int | None = None) -> Panel:
        """A panel whose turns this one does not hear. `item` becomes their `turn.item`."""
        scope = self._scope
        item = scope.item if item is None else item
        return Panel(self.thinkers, dataclasses.replace(scope, item=item, responses=dict(scope.responses)))
