"""Who talks to whom at a given time."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Hashable
from typing import Any

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import whole
from smlab.history.flow import OUTSIDE
from smlab.views import palette
from smlab.views.cast import STATES, Cast
from smlab.views.columns import Column
from smlab.views.ring import Ring, downstream
from smlab.views.scene import Scene, counted
from smlab.views.traffic import Traffic

FOLD = 16
MAX_EDGES = 2_000
_MAX_LISTED = 12  # edges in the text

Key = tuple[str, str]  # a node's kind and name


class Node(msgspec.Struct):
    name: str
    kind: str  # agent, group, trail or outside
    x: float  # from -1 to 1, and y points up
    y: float
    states: dict[str, int]  # how many of its agents are in each


class Edge(msgspec.Struct, array_like=True, gc=False):
    source: int  # places in the frame's nodes
    target: int
    count: int
    heat: float  # 1 just after traffic, fading to 0


class FlowFrame(msgspec.Struct):
    time: float
    nodes: list[Node]
    edges: list[Edge]
    colours: dict[str, str]  # of the states on show
    traffic: str  # the colour of a lit edge
    caption: str

    def __str__(self) -> str:
        busiest = heapq.nlargest(_MAX_LISTED, self.edges, key=lambda edge: edge.count)
        lines = [f"{self.nodes[e.source].name} -> {self.nodes[e.target].name}: {e.count:,}" for e in busiest]
        more = [f"and {len(self.edges) - len(busiest):,} more"] if len(self.edges) > len(busiest) else []
        return "\n  ".join([self.caption, *lines, *more])


class FlowScene(Scene[FlowFrame]):
    """The edges of `flow_graph` among those present. A group of more than `fold` agents is one node.

    An edge stays lit for `afterglow` simulated seconds.

    >>> import smlab
    >>> class Caller(smlab.Agent):
    ...     @smlab.every(1)
    ...     def call(self):
    ...         self.send(f"caller-{1 - self.index}")
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(Caller, n=2)
    >>> board.run(10)
    >>> print(FlowScene(board).at(3))
    2 agents, 2 links
      caller-0 -> caller-1: 3
      caller-1 -> caller-0: 3
    """

    def __init__(self, board: Board, *, topics: bool = False, fold: int = FOLD) -> None:
        self.afterglow = 2.0
        self._topics, self._fold = bool(topics), whole("fold", fold, 1)
        self._outer, self._inner = Ring(1.0), Ring(0.42)
        super().__init__(board)

    def _forget(self) -> None:
        self._cast, self._traffic = Cast(self._log), Traffic(self._log, self._topics)
        self._numbers: dict[Key, int] = {}  # of every node that there has been
        self._keys: list[Key] = []
        self._nodes = np.zeros(0, np.int64)  # the number of each end's node
        self._counted = np.zeros(0, bool)  # the ends that a tally may hold
        self._folding: object = None  # what `_nodes` was worked out from
        self._places: dict[Hashable, tuple[float, float]] = {}
        self._seated_at = 0.0

    def _read(self, ids: range) -> None:
        self._cast.read(ids)
        self._traffic.read(ids)

    def _frame(self, t: float) -> FlowFrame:
        agents, groups, states = self._cast.present(t)
        self._refold(groups)
        _, pairs, counts, lasts = self._traffic.tally(t, self._nodes)
        sources, targets = pairs >> 32, pairs & 0xFFFFFFFF
        census: dict[int, dict[str, int]] = {}
        cells, sizes = np.unique(self._nodes[2 * agents] * len(STATES) + states, return_counts=True)
        for cell, size in zip(cells.tolist(), sizes.tolist(), strict=True):
            census.setdefault(cell // len(STATES), {})[STATES[cell % len(STATES)]] = size
        linked = np.flatnonzero(np.bincount(np.r_[sources, targets])).tolist()
        shown = [*census, *(node for node in linked if self._keys[node][0] in ("trail", "outside"))]
        index = np.full(len(self._keys), -1)
        index[shown] = range(len(shown))
        drawn = np.flatnonzero((counts > 0) & (index[sources] >= 0) & (index[targets] >= 0))
        caption = f"{counted(len(agents), 'agent')}, {counted(len(drawn), 'link')}"
        if len(drawn) > MAX_EDGES:
            drawn = np.sort(drawn[np.argpartition(lasts[drawn], -MAX_EDGES)[-MAX_EDGES:]])
            caption += f" (the latest {MAX_EDGES:,} are drawn)"
        heats = np.ceil(100 * (1 - (t - lasts[drawn]) / self.afterglow).clip(0)) / 100
        columns = index[sources[drawn]], index[targets[drawn]], counts[drawn].astype(int), heats
        edges = list(map(Edge, *(column.tolist() for column in columns)))
        keys = [self._keys[node] for node in shown]
        self._seat(t, keys, edges)
        nodes = [
            Node(key[1], key[0], *self._places[key], census.get(node, {}))
            for node, key in zip(shown, keys, strict=True)
        ]
        colours = {STATES[state]: palette.STATES[STATES[state]] for state in np.unique(states).tolist()}
        return FlowFrame(t, nodes, edges, colours, palette.TRAFFIC, caption)

    def _refold(self, groups: Column) -> None:
        """Give each end its node. What a folded group's former members did stays the group's."""
        names, ends = self._log.names, self._traffic.ends
        codes, sizes = np.unique(groups, return_counts=True)
        folded = set(codes[sizes > self._fold].tolist())
        folding = folded, len(self._cast.groups), np.count_nonzero(ends), len(names)
        if folding == self._folding:
            return
        nodes = np.zeros(2 * len(names), np.int64)
        for end in [*(2 * agent for agent in self._cast.groups), *np.flatnonzero(ends).tolist()]:
            name, group = names[end // 2], self._cast.groups.get(end // 2)
            if end % 2 or group is None:
                key = ("trail", name) if end % 2 else ("outside", name or OUTSIDE)
            else:
                key = ("group", names[group]) if group in folded else ("agent", name)
            nodes[end] = self._numbers.setdefault(key, len(self._numbers))
        counted_ends = np.flatnonzero(self._counted)
        if (nodes[counted_ends] != self._nodes[counted_ends]).any():
            self._traffic.regroup()
        self._nodes, self._keys, self._folding = nodes, list(self._numbers), folding
        self._counted = ends.copy()

    def _seat(self, t: float, keys: list[Key], edges: list[Edge]) -> None:
        """Going back in time frees no seats, so that going forward again moves nobody."""
        rewound, self._seated_at = t < self._seated_at, max(t, self._seated_at)
        if self._places.keys() >= set(keys) and (rewound or len(self._places) == len(keys)):
            return
        symbols = self._log.symbols
        guests: list[Any] = [*keys, *(self._places if rewound else ())]
        groups = {key: self._cast.groups[symbols[key[1]]] if key[0] == "agent" else key for key in guests}
        traffic: Counter[tuple[Hashable, Hashable]] = Counter()
        for edge in edges:
            if keys[edge.source][0] != "outside":
                traffic[groups[keys[edge.source]], groups[keys[edge.target]]] += edge.count
        rank = {group: place for place, group in enumerate(downstream(groups.values(), traffic))}
        guests = sorted(groups, key=lambda key: rank[groups[key]])
        self._places = {
            **self._outer.seat({key: groups[key] for key in guests if key[0] != "trail"}),
            **self._inner.seat({key: key for key in guests if key[0] == "trail"}),
        }
