"""smcore's way to start an agent, for programs that never mention a board."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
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
    parser.add_argument("--blackboard", help="ignored: the board is in this process")
    arguments, _ = parser.parse_known_args(argv)
    try:
        return msgspec.json.decode(arguments.spec, type=dict[str, Any]), arguments.blackboard
    except msgspec.DecodeError as error:
        raise ValueError(f"--spec must be a JSON object: {error}") from None


class Launcher:
    """These use the current board, or else one that the process shares. A subclass may take any of the names."""

    _find_board: ClassVar[Callable[[], Any]]  # set where boards are defined
    default_args = staticmethod(default_args)

    def launch(self) -> None:
        """Add the agent to a board, and run that until the agent ends or nothing is left to do."""
        board, ended = self._join_board()
        board.run(stop_when=ended)

    async def start(self) -> None:
        """`launch`, awaited. Agents that are started together, as by `asyncio.gather`, run together."""
        board, ended = self._join_board()
        await asyncio.sleep(0)
        await board.arun(stop_when=ended)

    def _join_board(self) -> tuple[Any, Callable[[Any], bool]]:
        board = Launcher._find_board()
        life = board.add(self)._actor
        return board, lambda _: life.ended
