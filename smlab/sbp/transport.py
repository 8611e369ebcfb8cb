"""The seam between a client and wherever its blackboard is."""

from __future__ import annotations

from typing import Any, Protocol

from smlab.sbp.listeners import Listener
from smlab.sbp.local import LocalTransport

DEFAULT_URL = "http://localhost:3000"


class SbpError(Exception):
    """An error that a blackboard server sent back, with its JSON-RPC code."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(code, message, data)
        self.code, self.message, self.data = code, message, data

    def __str__(self) -> str:
        return f"SBP error {self.code}: {self.message}"


class Transport(Protocol):
    """One client's connection. Its methods may be called from any thread."""

    blocks: bool  # whether calls wait for I/O, so that an async client has to make them on another thread

    def call(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Perform the `Board` method of this name, and give its result."""

    def subscribe(self, scent_id: str, listener: Listener) -> None:
        """Pass the scent's triggers to the listener, in place of this connection's earlier one."""

    def unsubscribe(self, scent_id: str) -> None:
        """Stop passing them."""

    def close(self) -> None:
        """End this connection's subscriptions, and nobody else's."""


def open_transport(url: str, agent_id: str | None, timeout: float, local: bool) -> Transport:
    if local:
        return LocalTransport(agent_id)
    raise NotImplementedError(
        "smlab.sbp cannot reach a blackboard by URL; pass local=True to use one in this process"
    )
