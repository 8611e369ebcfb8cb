"""The agent that `board.add` makes of a process."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

from smlab.agent import Agent
from smlab.core.errors import number
from smlab.decisions.witnesses import Mind
from smlab.medium.mail import Message

if TYPE_CHECKING:
    from smlab.decisions.process import DecisionProcess


class ProcessAgent(Agent):
    """Runs its own copy of a process, one cycle at once and then one each `period` seconds, until it is done.

    Keywords of `board.add` other than `period` and `state` are the process's arguments. Messages wait in `inbox`.
    """

    def __init__(self, original: DecisionProcess[Any], pattern: DecisionProcess[Any]) -> None:
        self.process = Mind.of(self).copies[original] = pattern._spawn()
        self.inbox: deque[Message | None] = deque()
        self._period = 1.0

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
        engine.open(await self._arguments())
        try:
            while True:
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
        return {key: self.attribute(key) for key in self.spec["attributes"] if key not in ("period", "state")}

    async def _collect_mail(self) -> None:
        while self._actor.mailbox.messages:
            self.inbox.append(await self.receive())
