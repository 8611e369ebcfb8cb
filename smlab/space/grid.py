"""What an agent can do with a field. Ordinary agents run this code as it is, and swarms run it compiled."""

from __future__ import annotations

import math
from typing import Any, NoReturn, Protocol

WALL = 255  # in `_exits`, which otherwise counts a cell's open neighbours
MAX_AMOUNT = 1e100  # so that no sum of deposits overflows
_FARTHEST = 1e15  # beyond it, a float cannot tell one cell from the next


def usually(condition: bool) -> bool:
    """Tells the compiler which way to lay a branch out."""
    return condition


class Located(Protocol):
    x: Any
    y: Any


class Grid:
    """A field as a rule sees it. Cell (i, j) covers i <= x < i + 1 and j <= y < j + 1.

    `_exits`, `_cells` and `_sum` become bare pointers when compiled, so every index comes from `_find`.
    """

    def __init__(self, name: str, cells: Any, exits: Any, checksum: Any, wrap: bool) -> None:
        self.name = name
        self.width: int = cells.shape[0]
        self.height: int = cells.shape[1]
        self._wrap, self._walled = wrap, bool((exits == WALL).any())
        self._cells, self._exits, self._sum = cells.reshape(-1).data, exits.reshape(-1).data, checksum.data

    def sample(self, x: float, y: float) -> float:
        """The level at a place. Beyond a closed edge, this raises `IndexError`."""
        level: float = self._cells[self._cell(x, y)]
        return level

    def sense(self, agent: Located, dx: float, dy: float) -> float:
        """The level at an offset from the agent; 0 beyond a closed edge."""
        cell = self._find(agent.x + dx, agent.y + dy)
        return 0.0 if cell < 0 else self._cells[cell]

    def is_open(self, x: float, y: float) -> bool:
        """Whether the place is neither an obstacle nor beyond a closed edge."""
        return self._passable(self._find(x, y))

    def gradient(self, x: float, y: float) -> tuple[float, float]:
        """The slope along x and along y, by central differences. A wall counts as level with the place."""
        here = self.sample(x, y)
        across = self._beside(x + 1, y, here) - self._beside(x - 1, y, here)
        along = self._beside(x, y + 1, here) - self._beside(x, y - 1, here)
        return across / 2, along / 2

    def uphill(self, x: float, y: float) -> tuple[int, int]:
        """The step to the strongest of the eight neighbours, or (0, 0) if none is stronger than here."""
        highest, best_dx, best_dy = self.sample(x, y), 0, 0
        for dx in range(-1, 2):
            for dy in range(-1, 2):
                level = self._beside(x + dx, y + dy, 0.0)
                if level > highest:
                    highest, best_dx, best_dy = level, dx, dy
        return best_dx, best_dy

    def move(self, agent: Located, dx: float, dy: float) -> bool:
        """Add to the agent's `x` and `y`, unless it would land on an obstacle or beyond a closed edge."""
        x, y = agent.x + dx, agent.y + dy
        if not self.is_open(x, y):
            return False
        if not usually(self._holds(x, y)):
            x, y = x % self.width % self.width, y % self.height % self.height  # -1e-20 % 8 is 8.0
        agent.x, agent.y = x, y
        if agent.x != x or agent.y != y:
            self._refuse_fraction(dx, dy)
        return True

    def deposit(self, x: float, y: float, amount: float = 1.0) -> None:
        """Add to the level at a place. What falls on an obstacle is lost."""
        cell = self._cell(x, y)
        if not usually((amount >= 0) & (amount <= MAX_AMOUNT)):
            self._refuse_amount(amount)
        if self._passable(cell):
            self._cells[cell] += amount
            self._sum[0] += amount * (cell + 1.0)

    def take(self, x: float, y: float, amount: float = 1.0) -> float:
        """Remove up to this much, and give what there was to take."""
        cell = self._cell(x, y)
        if not amount >= 0:
            self._refuse_amount(amount)
        taken: float = min(float(amount), self._cells[cell])
        self._cells[cell] -= taken
        self._sum[0] += taken * (cell + 1.5)
        return taken

    def _holds(self, x: float, y: float) -> bool:
        return ((x >= 0) & (x < self.width)) & ((y >= 0) & (y < self.height))

    def _find(self, x: float, y: float) -> int:
        """The index of the cell; -1 beyond a closed edge."""
        if usually(self._holds(x, y)):
            return int(x) * self.height + int(y)
        if not (-_FARTHEST < x < _FARTHEST and -_FARTHEST < y < _FARTHEST):
            self._refuse_place(x, y)
        if not self._wrap:
            return -1
        return math.floor(x) % self.width * self.height + math.floor(y) % self.height

    def _cell(self, x: float, y: float) -> int:
        cell = self._find(x, y)
        if cell < 0:
            self._refuse_place(x, y)
        return cell

    def _passable(self, cell: int) -> bool:
        return cell >= 0 and not (self._walled and self._exits[cell] == WALL)

    def _beside(self, x: float, y: float, otherwise: float) -> float:
        cell = self._find(x, y)
        return self._cells[cell] if self._passable(cell) else otherwise

    def _refuse_place(self, x: float, y: float) -> NoReturn:
        raise IndexError(f"({x:g}, {y:g}) is outside field {self.name!r}, which is {self.width} by {self.height}")

    def _refuse_amount(self, amount: float) -> NoReturn:
        raise ValueError(f"an amount for field {self.name!r} must be between 0 and {MAX_AMOUNT:g}, not {amount!r}")

    def _refuse_fraction(self, dx: float, dy: float) -> NoReturn:
        raise TypeError(f"x and y are whole numbers, so they cannot move by ({dx:g}, {dy:g}); declare them float")
