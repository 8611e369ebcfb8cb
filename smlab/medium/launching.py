"""smcore's way to start an agent, for programs that never mention a board."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import msgspec


def default_args(
    agent_filename: str | None = None, argv: Sequence[str] | None = None
) -> tuple[dict[str, Any], str | None]:
    """The spec and the address that `--spec JSON` and `--blackboard HOST:PORT` give. Other flags are ignored.

    >>> default_args(argv=["--spec", '{"attributes": {"dwell": 3}}'])
    ({'attributes': {'dwell': 3}}, None)
    """
    import argparse

    parser = argparse.ArgumentParser(agent_filename, allow_abbrev=False)
    parser.add_argument("--spec", default="{}", help="the agent's name and attributes, as JSON")
    parser.add_argument(
        "--blackboard", help="a served board, as HOST:PORT or a URL; without it, the agent runs here"
    )
    arguments, _ = parser.parse_known_args(argv)
    try:
        return msgspec.json.decode(arguments.spec, type=dict[str, Any]), arguments.blackboard
    except msgspec.DecodeError as error:
        raise ValueError(f"--spec must be a JSON object: {error}") from None


class Launcher:
    """These use the board served at the agent's address. With none: the current board, or else a shared one.

    A subclass may take any of the names.
    """

    _find_board: ClassVar[Callable[[], Any]]  # set where boards are defined
    _connect: ClassVar[Callable[[str], Any]]  # set by the package
    _address: str | None = None
    default_args = staticmethod(default_args)

    def launch(self) -> None:
        """Add the agent to a board, and run that until the agent ends or nothing is left to do."""
        with self._on_board() as (board, ended):
            board.run(stop_when=ended)

    async def start(self) -> None:
        """`launch`, awaited. Agents that are started together, as by `asyncio.gather`, run together."""
        with self._on_board() as (board, ended):
            await asyncio.sleep(0)
            await board.arun(stop_when=ended)

    @contextlib.contextmanager
    def _on_board(self) -> Iterator[tuple[Any, Callable[[Any], bool]]]:
        address = self._address
        with Launcher._connect(address) if address else contextlib.nullcontext(Launcher._find_board()) as board:
            life = board.add(self)._actor
            yield board, lambda _: life.ended
