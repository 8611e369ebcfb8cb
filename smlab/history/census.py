"""Who was on a board, and what they were promised, as its log tells."""

from __future__ import annotations

import dataclasses
from typing import NoReturn

import msgspec

from smlab.board import Board
from smlab.core.log import EventLog
from smlab.medium.results import STATES, AgentState, Promise


@dataclasses.dataclass(frozen=True)
class PastAgent:
    name: str
    group: str
    kind: str  # its class's name
    state: AgentState

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"the log does not hold an agent's variables, such as {name!r}; fork(board, at=...) has them"
        )

    @property
    def index(self) -> int:
        return 0 if self.name == self.group else int(self.name.rpartition("-")[2])


def census(log: EventLog) -> dict[str, PastAgent]:
    """The agents at the end of the log, in the board's order."""
    arrivals: dict[str, tuple[str, str]] = {}
    states: dict[str, AgentState] = {}
    for event in log.select(kind=("hello", "goodbye", "status", "fault")):
        if event.kind == "hello":
            arrivals[event.agent] = event.topic, msgspec.msgpack.decode(event.blob)
            states[event.agent] = AgentState.OK
        elif event.kind == "status":
            states[event.agent] = AgentState[event.topic]
        elif event.topic == "crash":
            states[event.agent] = AgentState.MISSING
        elif event.topic == "removed":
            arrivals.pop(event.agent, None)
    return {name: PastAgent(name, group, kind, states[name]) for name, (group, kind) in arrivals.items()}


def promises_of(board: Board, agent: str) -> dict[str, Promise]:
    """The promises of the agent's latest life, as they stood at the end of the log."""
    promises: dict[str, Promise] = {}
    for event in board.runtime.log.select(kind=("hello", "expect", "promise"), agent=[agent]):
        if event.kind == "hello":
            promises = {}
        elif event.kind == "expect":
            promises[event.topic] = Promise(event.topic, *msgspec.msgpack.decode(event.blob))
        else:
            promises[event.topic].state = STATES[board.medium.results.read(event.id).kind]
            promises[event.topic].delivery = event.id
    return promises
