"""A run's parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from smlab.core.errors import text, unknown


class Params(Mapping[str, Any]):
    """A read-only mapping that notes which names the run has read, so a change to an unread one can be reported."""

    def __init__(self, counts_reads: Callable[[], bool]) -> None:
        self.counts_reads = counts_reads  # whether the caller is part of the run
        self.current: dict[str, Any] = {}  # for looking, which is not a read
        self.read: set[str] = set()
        self.unread: dict[str, float] = {}  # changed since last read, and when to say so

    def change(self, values: Mapping[str, Any]) -> None:
        self.current.update({text("a param's name", name): value for name, value in values.items()})

    def __getitem__(self, name: str) -> Any:
        if name not in self.current:
            raise KeyError(unknown("param", name, self.current))
        return self.get(name)

    def get(self, name: str, default: Any = None) -> Any:
        if (name not in self.read or name in self.unread) and self.counts_reads():
            self.read.add(name)
            self.unread.pop(name, None)
        return self.current.get(name, default)

    def __contains__(self, name: object) -> bool:
        return name in self.current

    def __iter__(self) -> Iterator[str]:
        return iter(self.current)

    def __len__(self) -> int:
        return len(self.current)

    def __setitem__(self, name: str, value: object) -> NoReturn:
        raise TypeError(f"params are read-only; use board.set_params({name}=...)")

    def __repr__(self) -> str:
        return repr(self.current)
