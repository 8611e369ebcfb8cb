"""The compiled loops of Ant System."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit


@njit("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[:, ::1], f8[::1])", cache=True, error_model="numpy")
def build_tours(appeal: Any, distances: Any, draws: Any, tours: Any, lengths: Any) -> None:
    """Each ant starts anywhere, and picks among the cities left in proportion to their appeal."""
    ants, size = tours.shape
    left, reach = np.empty(size, np.uint32), np.empty(size)
    for ant in range(ants):
        for city in range(size):
            left[city] = city
        pick, length, here = min(int(draws[ant, 0] * size), size - 1), 0.0, 0
        for step in range(size):
            count = size - step
            if step:
                row, total = appeal[here], 0.0
                for place in range(count):
                    total += row[left[place]]
                    reach[place] = total
                pick, mark = 0, draws[ant, step] * total
                for place in range(count):  # counting has no branch to guess wrong, and is vectorised
                    pick += reach[place] <= mark
                if pick == count:  # every appeal has underflowed
                    pick = int(np.argmin(distances[here][left[:count]]))
                length += distances[here, left[pick]]
            tours[ant, step] = here = int(left[pick])
            left[pick] = left[count - 1]
        lengths[ant] = length + distances[here, tours[ant, 0]]


@njit("void(f8[:, ::1], i8[:, ::1], f8[::1], b1)", cache=True)
def reinforce(trails: Any, tours: Any, amounts: Any, both_ways: bool) -> None:
    for ant in range(len(tours)):
        here = tours[ant, -1]
        for there in tours[ant]:
            trails[here, there] += amounts[ant]
            if both_ways:
                trails[there, here] += amounts[ant]
            here = there
