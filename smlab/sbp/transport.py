"""The seam between a client and wherever its blackboard is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from smlab.sbp.listeners import Listener
from smlab.sbp.local import LocalTransport

DEFAULT_URL = "http://localhost:3000"
Calls = Sequence[tuple[str, dict[str, Any]]]


class Transport(Protocol):
    """One client's connection. Its methods may be called from any thread."""

    blocks: bool  # whether calls wait for I/O, so that an async client has to make them on another thread

    def call(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Perform the `Board` method of this name, and give its result."""

    def batch(self, calls: Calls) -> list[Any]:
        """Perform each operation with its keyword arguments, in order, and stop at the first that fails."""

    def subscribe(self, scent_id: str, listener: Listener) -> None:
        """Pass the scent's triggers to the listener, in place of this connection's earlier one."""

    def unsubscribe(self, scent_id: str) -> None:
        """Stop passing them."""

    def close(self) -> None:
        """End this connection's subscriptions, and nobody else's."""


def open_transport(url: str, key: str | None, agent_id: str | None, timeout: float, local: bool) -> Transport:
    if local:
        return LocalTransport(agent_id)
    from smlab.sbp.remote import RemoteTransport  # httpx is slow to load

    return RemoteTransport(url, key, agent_id, timeout)
