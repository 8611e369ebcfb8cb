"""Random streams keyed by (seed, name), so that one stream's draws never move another's."""

from __future__ import annotations

import hashlib
import random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator


class Streams:
    """Makes each stream on first use: a `random.Random` weighs 2.5 kB."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._python: dict[str, random.Random] = {}
        self._numpy: dict[str, Generator] = {}
        self._draws: dict[tuple[str, ...], int] = {}

    def python(self, name: str) -> random.Random:
        if name not in self._python:
            self._python[name] = random.Random(self._key("python", name))
        return self._python[name]

    def numpy(self, name: str) -> Generator:
        if name not in self._numpy:
            from numpy.random import default_rng

            self._numpy[name] = default_rng(self._key("numpy", name))
        return self._numpy[name]

    def uniform(self, *name: str) -> float:
        """The next draw in [0, 1) of a stream that is only a counter, for when there are very many."""
        self._draws[name] = draw = self._draws.get(name, 0) + 1
        return (self._key("counter", draw, *name) >> 75) / (1 << 53)

    def rewind(self, name: str) -> None:
        """Start the streams of this name from their beginning."""
        self._python.pop(name, None)
        self._numpy.pop(name, None)

    def _key(self, *name: object) -> int:
        return int.from_bytes(hashlib.blake2b(ascii((self._seed, *name)).encode(), digest_size=16).digest())
