"""The compiled loops that do not depend on users' code. Importing this loads Numba, and compiles them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from smlab.space.grid import WALL

TRACE = 1e-30  # a level below it becomes 0, so fields do fade out, and never reach slow subnormal numbers


@njit(inline="always")
def _relaxed(level: float, around: float, exits: Any, keep: float, share: float) -> float:
    count = np.float64(np.int32(exits))
    level = keep * (level * (1.0 - share * count) + share * around)
    return level if (level >= TRACE) & (count != WALL) else 0.0


@njit("void(f8[::1], u1[:, ::1], f8, f8, b1, i8)", cache=True, error_model="numpy")
def spread(store: Any, exits: Any, keep: float, diffusion: float, wrap: bool, ticks: int) -> None:
    """Diffuse and evaporate in place. A cell gives a quarter of `diffusion` to each open neighbour.

    `store` is flat: a spare row, the field's rows, another spare, and two for results that wait until the row
    that needs the old levels is done. Obstacles hold 0, so they add nothing to a sum of neighbours.
    Indexes are unsigned, and nothing is sliced, because that lets the loops be vectorised.
    """
    width, height, one = np.uint64(exits.shape[0]), np.uint64(exits.shape[1]), np.uint64(1)
    sides, share, end = exits.ravel(), diffusion / 4, width * height + height
    fresh, waiting = store[end + height : end + height + height], store[end + height + height :]
    for _ in range(ticks):
        for y in range(height if wrap else np.uint64(0)):
            store[y], store[end + y] = store[end - height + y], store[height + y]
        for x in range(width):
            first = x * height + height
            last = first + height - one
            for y in range(height):
                cell = first + y
                around = (store[cell - one] + store[cell + one]) + (store[cell - height] + store[cell + height])
                fresh[y] = _relaxed(store[cell], around, sides[cell - height], keep, share)
            for cell in (first, last):  # again, now with the right neighbours
                left = store[cell - one] if cell != first else store[last] if wrap else 0.0
                right = store[cell + one] if cell != last else store[first] if wrap else 0.0
                around = (left + right) + (store[cell - height] + store[cell + height])
                fresh[cell - first] = _relaxed(store[cell], around, sides[cell - height], keep, share)
            for y in range(height if x else np.uint64(0)):
                store[first - height + y] = waiting[y]
            fresh, waiting = waiting, fresh
        for y in range(height):
            store[end - height + y] = waiting[y]


@njit("i8(i8[::1])", cache=True)
def checksum(words: Any) -> int:
    """Changes with any word, and with their order."""
    total = 0
    for index in range(len(words)):
        total += (words[index] ^ (words[index] >> 32)) * (2 * index + 1)
    return total


@njit("i8(i8, i8)", cache=True, forceinline=True)
def bits(key: int, counter: int) -> int:
    """SplitMix64's output at a position of the stream that starts at `key`."""
    z = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]
