"""Direct messages, and the network that may delay, lose or block them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from smlab.core.activities import Waiters
from smlab.core.errors import text, unknown
from smlab.core.runtime import Runtime
from smlab.medium.journalling import Writer, visit

if TYPE_CHECKING:
    from smlab.medium.medium import Medium


class Message(msgspec.Struct, gc=False):
    sender: str | None  # None if a cell or a setup sent it
    payload: Any
    id: int  # of its event
    sent_at: float


class Mailbox:
    __slots__ = ("messages", "open", "waiters")

    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        self.waiters = Waiters()
        self.open = True  # false once its agent has ended or crashed


class Mail:
    """Also the directory: every agent has a mailbox, and may belong to a group."""

    def __init__(self, runtime: Runtime) -> None:
        self.boxes: dict[str, Mailbox] = {}
        self.groups: dict[str, dict[str, None]] = {}
        self._runtime, self._scheduler = runtime, runtime.scheduler
        self._delay = (0.0, 0.0)
        self._loss = 0.0
        self._sides: dict[str, int] = {}
        self.faulty = False

    def members(self, name: str) -> list[str]:
        """The agent of this name, or the agents of this group."""
        if (name := text("an agent's name", name)) in self.boxes:
            return [name]
        if name in self.groups:
            return list(self.groups[name])
        raise KeyError(unknown("agent", name, [*self.groups, *self.boxes]))

    def route(self, sender: str, to: str, message: Message) -> None:
        """Pass a message through the network, which spares those from outside and those to oneself."""
        if not sender or sender == to:
            self._arrive(to, message)
            return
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
        box = self.boxes.get(to)
        if box is None or not box.open:
            self._drop(to, message, "undeliverable")
        else:
            box.messages.append(message)
            box.waiters.wake()

    def _drop(self, to: str, message: Message, why: str) -> None:
        self._runtime.log.append(self._scheduler.now, "fault", to, why, message.id, b"")

    def shape(self, delay: tuple[float, float], loss: float) -> None:
        self._delay, self._loss = delay, loss
        self.faulty = bool(delay[1] or loss or self._sides)

    def partition(self, sides: Iterable[Iterable[str]]) -> None:
        """Let messages pass only within a side. Agents on no side form one more."""
        places: dict[str, int] = {}
        for index, side in enumerate(sides):
            for name in side:
                if places.setdefault(name, index) != index:
                    raise ValueError(f"agent {name!r} is on two sides of the partition")
        self._sides = places
        self.shape(self._delay, self._loss)


class Sender(Writer):
    """`send`, for `Board` and `Agent`. It is one frame on purpose: each further call would cost it 5%."""

    _medium: Medium

    def send(self, to: str, payload: Any = None) -> None:
        """Send a private copy of the payload to the agent named `to`, or to each agent of that group."""
        runtime, mail = self._runtime, self._medium.mail
        scheduler = runtime.scheduler
        activity = scheduler.current
        actor = activity.actor
        if actor.dead or (actor is not self._actor and (self._actor or not runtime.inside)):
            visit(self, Sender.send, (to, payload), {})
            return
        box = mail.boxes.get(to) if type(to) is str else None
        if box is None:
            for member in mail.members(text("to", to)):
                Sender.send(self, member, payload)
            return
        codec = runtime.codec
        blob = codec.freeze(payload)
        private = payload.copy() if type(payload) is dict and codec.was_flat else codec.thaw(blob)
        event = runtime.log.append(scheduler.now, "message", actor.name, to, activity.cause, blob)
        message = Message(actor.name or None, private, event, scheduler.now)
        if mail.faulty or not box.open:
            mail.route(actor.name, to, message)
        else:
            box.messages.append(message)
            box.waiters.wake()
