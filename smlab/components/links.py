"""An agent's link to time, chance and its peers, and the in-memory one that serves when there is no board."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from smlab.board import current_board
from smlab.components.data import Identifier
from smlab.core.payloads import Codec
from smlab.core.streams import Streams

if TYPE_CHECKING:
    from numpy.random import Generator

Mail = list[tuple[Identifier | str | None, Any]]  # senders and payloads; an outsider goes by its name


class Link(Protocol):
    @property
    def now(self) -> float: ...
    @property
    def rng(self) -> random.Random: ...
    @property
    def np_rng(self) -> Generator: ...
    @property
    def everyone(self) -> Sequence[Identifier]:
        """The agents of this world, itself included."""

    def transmit(self, to: Identifier, payload: object) -> None:
        """Send a private copy."""

    def collect(self, wanted: Callable[[object], bool]) -> Mail:
        """Take the wanted payloads, but none sent at this very instant: the agents' order must not matter."""


class LocalNetwork:
    """Links agents with no delay and no loss. A coordinator keeps its time."""

    def __init__(self, seed: int | None = None) -> None:
        """With no seed it takes the current board's, or 0: building a world must not spoil a seeded run."""
        self.streams = Streams(getattr(current_board(), "seed", 0) if seed is None else seed)
        self.links: dict[Identifier, LocalLink] = {}
        self.everyone: list[Identifier] = []
        self.clock: Callable[[], float] | None = None  # set while loops run
        self.time = 0.0
        self.round: int | None = None  # `None` while agents are stepped by hand, when all mail is due at once
        self._codec: Codec | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_codec": None}

    def link(self, agent_id: Identifier) -> LocalLink:
        if agent_id not in self.links:
            self.everyone.append(agent_id)
            self.links[agent_id] = LocalLink(self, agent_id)
        return self.links[agent_id]

    def now(self) -> float:
        return self.time if self.clock is None else self.clock()

    def copy(self, payload: object) -> Any:
        """As a board would, so that what can be sent is the same with and without one."""
        codec = self._codec = self._codec or Codec()
        return codec.thaw(codec.freeze(payload))


class LocalLink:
    def __init__(self, network: LocalNetwork, agent_id: Identifier) -> None:
        self.network, self._id = network, agent_id
        self._inbox: list[tuple[object, Identifier, object]] = []

    @property
    def now(self) -> float:
        return self.network.now()

    @property
    def rng(self) -> random.Random:
        return self.network.streams.python(str(self._id))

    @property
    def np_rng(self) -> Generator:
        return self.network.streams.numpy(str(self._id))

    @property
    def everyone(self) -> Sequence[Identifier]:
        return self.network.everyone

    def transmit(self, to: Identifier, payload: object) -> None:
        network = self.network
        if to not in network.links:
            raise no_such_agent(to, network.everyone)
        network.links[to]._inbox.append(((network.round, self.now), self._id, network.copy(payload)))

    def collect(self, wanted: Callable[[object], bool]) -> Mail:
        instant = None if self.network.round is None else (self.network.round, self.now)
        taken: Mail = []
        inbox, self._inbox = self._inbox, []
        for sent, sender, payload in inbox:
            if sent != instant and wanted(payload):
                taken.append((sender, payload))
            else:
                self._inbox.append((sent, sender, payload))
        return taken


def no_such_agent(agent_id: object, known: Iterable[Identifier]) -> KeyError:
    ids = list(known)
    shown = ", ".join(map(str, ids[:8])) + (f" and {len(ids) - 8} more" if len(ids) > 8 else "")
    return KeyError(f"no agent has the id {agent_id!r}; " + (f"there is {shown}" if ids else "there are none"))
