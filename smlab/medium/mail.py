"""Direct messages, and the network that may delay, lose or block them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec

from smlab.core.activities import Task
from smlab.core.errors import text, unknown
from smlab.core.runtime import Runtime


class Message(msgspec.Struct, gc=False):
    sender: str | None  # None if a cell or a setup sent it
    payload: Any
    id: int  # of its event
    sent_at: float


class Mailbox:
    __slots__ = ("messages", "open", "waiters")

    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        self.waiters: list[Task] = []
        self.open = True  # false once its agent has ended or crashed


class Mail:
    """Also the directory: every agent has a mailbox, and may belong to a group."""

    def __init__(self, runtime: Runtime) -> None:
        self.boxes: dict[str, Mailbox] = {}
        self.groups: dict[str, dict[str, None]] = {}
        self._runtime, self._scheduler = runtime, runtime.scheduler
        self._append, self._freeze, self._thaw = runtime.log.append, runtime.codec.freeze, runtime.codec.thaw
        self._delay = (0.0, 0.0)
        self._loss = 0.0
        self._sides: dict[str, int] = {}
        self._faulty = False

    def members(self, name: str) -> list[str]:
        """The agent of this name, or the agents of this group."""
        if text("an agent's name", name) in self.boxes:
            return [name]
        if name in self.groups:
            return list(self.groups[name])
        raise KeyError(unknown("agent", name, [*self.groups, *self.boxes]))

    def send(self, to: str, payload: object) -> None:
        scheduler = self._scheduler
        activity = scheduler.current
        box = self.boxes.get(to) if type(to) is str else None
        if box is None:
            for member in self.members(text("to", to)):
                self.send(member, payload)
            return
        blob, sender, now = self._freeze(payload), activity.actor.name, scheduler.now
        message = Message(
            sender or None,
            self._thaw(blob),
            self._append(now, "message", sender, to, activity.cause, blob),
            now,
        )
        if self._faulty and sender and sender != to:
            self._transmit(sender, to, message)
        else:
            self._deliver(box, to, message)

    def _transmit(self, sender: str, to: str, message: Message) -> None:
        # Each link draws from its own streams, partitioned or not, so that paired runs lose the same messages.
        streams, (low, high) = self._runtime.streams, self._delay
        lost = self._loss and streams.uniform("loss", sender, to) < self._loss
        delay = low if low == high else low + (high - low) * streams.uniform("delay", sender, to)
        if self._sides.get(sender) != self._sides.get(to):
            self._drop(to, message, "partitioned")
        elif lost:
            self._drop(to, message, "lost")
        elif delay:
            self._scheduler.at(self._scheduler.now + delay, self._arrive, to, message)
        else:
            self._arrive(to, message)

    def _arrive(self, to: str, message: Message) -> None:
        self._deliver(self.boxes.get(to), to, message)

    def _deliver(self, box: Mailbox | None, to: str, message: Message) -> None:
        if box is None or not box.open:
            self._drop(to, message, "undeliverable")
            return
        box.messages.append(message)
        if box.waiters:
            self._scheduler.wake_all(box.waiters)

    def _drop(self, to: str, message: Message, why: str) -> None:
        self._append(self._scheduler.now, "fault", to, why, message.id, b"")

    def shape(self, delay: tuple[float, float], loss: float) -> None:
        self._delay, self._loss = delay, loss
        self._faulty = bool(delay[1] or loss or self._sides)

    def partition(self, sides: Iterable[Iterable[str]]) -> None:
        """Let messages pass only within a side. Agents on no side form one more."""
        places: dict[str, int] = {}
        for index, side in enumerate(sides):
            for name in side:
                if places.setdefault(name, index) != index:
                    raise ValueError(f"agent {name!r} is on two sides of the partition")
        self._sides = places
        self.shape(self._delay, self._loss)
