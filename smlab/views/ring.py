"""Seats round an oval, where no straight edge passes through a node and a newcomer moves nobody."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np

_ASPECT = 2.2  # about that of the picture, so that seats look evenly spaced
_AISLE = 1.8  # between groups, in seats
_TIGHTEST = 0.4  # of an even share; any closer, and all are seated afresh

_angles = np.linspace(0, 2 * np.pi, 361)
_lengths = np.r_[0, np.cumsum(np.hypot(_ASPECT * np.diff(np.cos(_angles)), np.diff(np.sin(_angles))))]


class Ring:
    """A seat is a share of the way round, clockwise from the left."""

    def __init__(self, radius: float) -> None:
        self._radius = radius
        self._seats: dict[Hashable, float] = {}

    def seat(self, groups: Mapping[Hashable, Hashable]) -> dict[Hashable, tuple[float, float]]:
        """The x and y of each of these guests, given with their groups. Anybody else gives up their seat."""
        seats = self._seats = {guest: seat for guest, seat in self._seats.items() if guest in groups}
        newcomers = [guest for guest in groups if guest not in seats]
        if newcomers and not (seats and self._squeeze_in(newcomers, len(groups))):
            self._spread(groups)
        angles = np.interp([self._seats[guest] % 1 for guest in groups], _lengths / _lengths[-1], _angles)
        places = (self._radius * np.c_[-np.cos(angles), np.sin(angles)]).round(4)
        return {guest: (x, y) for guest, (x, y) in zip(groups, places.tolist(), strict=True)}

    def _squeeze_in(self, newcomers: list[Hashable], total: int) -> bool:
        taken = sorted(seat % 1 for seat in self._seats.values())
        width, start = max((round(b - a, 9), a) for a, b in itertools.pairwise([*taken, taken[0] + 1]))
        spacing = width / (len(newcomers) + 1)
        self._seats.update({guest: start + spacing * place for place, guest in enumerate(newcomers, 1)})
        return spacing >= _TIGHTEST / total

    def _spread(self, groups: Mapping[Hashable, Hashable]) -> None:
        order = list(groups.values())
        gaps = [1 if a == b else _AISLE for a, b in zip(order, [*order[1:], order[0]], strict=True)]
        shares = np.cumsum([0, *gaps]) / sum(gaps)
        first_group = shares[: order.count(order[0])]
        self._seats = dict(zip(groups, (shares - first_group.mean()).tolist(), strict=False))


def downstream(groups: Iterable[Hashable], traffic: Counter[tuple[Hashable, Hashable]]) -> Iterator[Hashable]:
    """The groups in an order that reads from the sources on, each followed by whoever hears from it most.

    >>> list(downstream(["cook", "waiter", "guest"], Counter({("guest", "cook"): 5, ("cook", "waiter"): 4})))
    ['guest', 'cook', 'waiter']
    """
    surplus = dict.fromkeys(groups, 0)
    listeners: dict[Hashable, list[Hashable]] = {}
    for (source, target), count in traffic.most_common():
        surplus[source] += count
        surplus[target] -= count
        listeners.setdefault(source, []).append(target)
    for group in sorted(surplus, key=surplus.__getitem__, reverse=True):
        while group in surplus:
            del surplus[group]
            yield group
            group = next((each for each in listeners.get(group, ()) if each in surplus), None)
