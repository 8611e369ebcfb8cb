"""The agent that `board.add` makes of a process."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

from smlab.agent import Agent
from smlab.core.errors import number, whole
from smlab.decisions.witnesses import Mind
from smlab.medium.mail import Message

if TYPE_CHECKING:
    from smlab.decisions.process import DecisionProcess

_SETTINGS = ("period", "max_cycles", "state")


class ProcessAgent(Agent):
    """Runs its own copy of a process, one cycle at once and then one each `period` seconds, until it is done.

    `board.add` takes `period`, `max_cycles` and a starting `state`. Other keywords are the process's arguments.
    """

    def __init__(self, original: DecisionProcess[Any], pattern: DecisionProcess[Any]) -> None:
        self._process = Mind.of(self).copies[original] = pattern._spawn()
        self._inbox: deque[Message] = deque()
        self._period = 1.0
        self._max_cycles: int | None = None

    @property
    def process(self) -> DecisionProcess[Any]:
        return self._process

    @property
    def inbox(self) -> deque[Message]:
        """The messages that had come by the start of this cycle, oldest first, until an operator takes them."""
        return self._inbox

    @property
    def max_cycles(self) -> int | None:
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, cycles: int | None) -> None:
        self._max_cycles = None if cycles is None else whole("max_cycles", cycles)

    @property
    def period(self) -> float:
        """Seconds from one cycle to the next. An operator may set it."""
        return self._period

    @period.setter
    def period(self, seconds: float) -> None:
        self._period = number("period", seconds)

    @property
    def state(self) -> Any:
        """The state of the agent's process."""
        return self.process.state

    @state.setter
    def state(self, state: Any) -> None:
        self.process.state = state

    async def run(self) -> None:
        engine, unread = self.process._engine, self._actor.mailbox.messages
        limit = engine.limit(self._max_cycles)
        engine.open(await self._arguments())
        try:
            while engine.ending or engine.cycle < limit:
                if unread:
                    await self._collect_mail()
                engine.advance()
                if engine.done:
                    return
                await self.sleep(self._period)
        finally:
            engine.close()

    async def _arguments(self) -> dict[str, Any]:
        """Operators cannot wait, so promised arguments are waited for here."""
        await self.await_data()
        return {key: self.attribute(key) for key in self.spec["attributes"] if key not in _SETTINGS}

    async def _collect_mail(self) -> None:
        while self._actor.mailbox.messages and (message := await self.receive()):
            self._inbox.append(message)
