"""Ready ways to talk. On a board they use `send`, so they feel its delay, loss and partitions."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from smlab.components.component import Component
from smlab.components.data import Identifier, InfoMessage, Message
from smlab.components.locks import AsyncLoopLock
from smlab.components.roles import CommunicationReceiver, CommunicationSender, Letter
from smlab.core.errors import one_of, whole

Peers = str | Iterable[Identifier]


def _checked(peers: Peers) -> str | list[Identifier]:
    if isinstance(peers, str) or not isinstance(peers, Iterable):
        one_of("peers, unless it is a list of ids,", peers, ("all", "neighbours"))
        return peers
    return sorted({whole("each of peers", each) for each in peers})


def _within_reach(component: Component, peers: str | list[Identifier]) -> Sequence[Identifier]:
    """The ids that `peers` stands for now. The agent's own may be among them."""
    if peers == "all":
        return component.agent.link.everyone
    return peers if isinstance(peers, list) else list(component.agent.neighbours)


class DirectSender(CommunicationSender):
    """Sends each queued message to its receiver, once."""

    def send(self, to: Identifier | str, payload: Any) -> None:
        """Queue a `Letter` for an id, or on a board for any agent's name."""
        self.enqueue_messages(Letter(self._agent_id, to, payload))  # type: ignore[arg-type]

    def broadcast(self, payload: Any, peers: Peers = "all") -> None:
        """Queue a `Letter` for each of "all", the "neighbours" in sight, or a list of ids."""
        for peer in _within_reach(self, _checked(peers)):
            self.send(peer, payload)


class DirectReceiver(CommunicationReceiver):
    """Keeps the latest pass's `messages`. An `InfoMessage` also updates what is believed of its sender."""

    messages: Sequence[Message] = ()

    def _update(self, value: list[Message]) -> None:
        self.messages, agent = value, self._agent
        for message in value:
            if isinstance(message, InfoMessage) and (sender := message.sender_id) != agent.id:
                if sender in message.awareness_database:
                    agent.awareness_database[sender] = message.awareness_database[sender]
                if sender in message.knowledge_database:
                    agent.knowledge_database[sender] = message.knowledge_database[sender]


class Bulletin(NamedTuple):
    """What travels between the components of one protocol. Each item is [key, value, version, hops]."""

    protocol_name: str
    items: list[list[Any]]


class _Spreading(CommunicationReceiver):
    """Spreads named values into every agent's `self_knowledge`, a hop a pass. The latest `share` of a key wins."""

    protocol_name: ClassVar[str]

    def __init__(self, agent_id: Identifier, async_loop_lock: AsyncLoopLock | None, peers: Peers) -> None:
        super().__init__(agent_id, async_loop_lock)
        self._peers = _checked(peers)
        self._known: dict[Hashable, list[Any]] = {}
        self._fresh: dict[Hashable, set[object]] = {}  # keys learnt since the last pass, and who has them

    def share(self, key: Hashable, value: Any) -> None:
        """Know this now, and start to spread it at the next pass."""
        time, count, _ = self._known[key][2] if key in self._known else (0.0, 0, 0)
        self._learn([key, value, [max(time, self.agent.link.now), count + 1, self._agent_id], 0])

    def _learn(self, item: list[Any]) -> None:
        key, value, *_ = item
        self._known[key], self._fresh[key], self._agent.self_knowledge[key] = item, set(), value

    def _takes_from_mail(self, payload: object) -> bool:
        return isinstance(payload, Bulletin) and payload.protocol_name == self.protocol_name

    def _update(self, value: list[Letter]) -> None:
        known = self._known
        for letter in value:
            for key, content, version, hops in letter.payload.items:
                if key not in known or version > known[key][2]:
                    self._learn([key, content, version, hops + 1])
                if key in self._fresh and version == known[key][2]:
                    self._fresh[key].add(letter.sender_id)
                    known[key][3] = min(known[key][3], hops + 1)
        if known:
            self._spread()
        self._fresh.clear()

    def _tell(self, peer: Identifier, keys: Iterable[Hashable]) -> None:
        if items := [self._known[key] for key in keys]:
            self._agent.link.transmit(peer, Bulletin(self.protocol_name, items))

    @abstractmethod
    def _spread(self) -> None: ...


class Flooding(_Spreading):
    """Passes each new value on once, to all its `peers`, for at most `hops` hops. What is lost stays lost.

    `peers` is "all", the "neighbours" in sight, or a list of ids. `share(key, value)` starts a flood.
    """

    protocol_name = "flooding"

    def __init__(
        self,
        agent_id: Identifier,
        async_loop_lock: AsyncLoopLock | None = None,
        *,
        peers: Peers = "all",
        hops: int | None = None,
    ) -> None:
        super().__init__(agent_id, async_loop_lock, peers)
        self._hops = math.inf if hops is None else whole("hops", hops, 1)

    def _spread(self) -> None:
        if news := [key for key in self._fresh if self._known[key][3] < self._hops]:
            for peer in _within_reach(self, self._peers):
                if peer != self._agent_id:
                    self._tell(peer, (key for key in news if peer not in self._fresh[key]))


class Gossip(_Spreading):
    """Push gossip: each pass tells all that it has heard to `fanout` random `peers`, so it outlasts loss.

    `peers` is "all", the "neighbours" in sight, or a list of ids. `share(key, value)` starts a rumour.
    """

    protocol_name = "gossip"

    def __init__(
        self,
        agent_id: Identifier,
        async_loop_lock: AsyncLoopLock | None = None,
        *,
        peers: Peers = "all",
        fanout: int = 1,
    ) -> None:
        super().__init__(agent_id, async_loop_lock, peers)
        self._fanout = whole("fanout", fanout, 1)

    def _spread(self) -> None:
        reach = _within_reach(self, self._peers)
        drawn = self._agent.link.rng.sample(reach, min(self._fanout + 1, len(reach)))  # a spare, for itself
        for peer in [each for each in drawn if each != self._agent_id][: self._fanout]:
            self._tell(peer, self._known)
