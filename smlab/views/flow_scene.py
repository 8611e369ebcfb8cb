"""Who talks to whom at a given time."""

from __future__ import annotations

import heapq
import itertools
import math
import operator
from collections import Counter
from collections.abc import Hashable

import msgspec

from smlab.board import Board
from smlab.core.errors import whole
from smlab.history.flow import OUTSIDE, count_flows
from smlab.views import palette
from smlab.views.cast import Cast
from smlab.views.ring import Ring, downstream
from smlab.views.scene import Scene, counted

FOLD = 16
MAX_EDGES = 2_000
_MAX_LISTED = 12  # edges in the text
_SHADES = 6  # how finely a long stretch of the log is timed, in parts of the afterglow

Key = tuple[str, str]  # a node's kind and name


class Node(msgspec.Struct):
    name: str
    kind: str  # agent, group, trail or outside
    x: float  # from -1 to 1, and y points up
    y: float
    states: dict[str, int]  # how many of its agents are in each


class Edge(msgspec.Struct, array_like=True):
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
        self._cast = Cast(self._log)
        self._folded: dict[str, Key] = {}  # the node of each agent in a folded group
        self._counts: Counter[tuple[Key, Key]] = Counter()
        self._last: dict[tuple[Key, Key], float] = {}
        self._others: dict[Key, None] = {}  # trails, and writers that are not agents
        self._places: dict[Hashable, tuple[float, float]] = {}

    def _read(self, ids: range, goal: float) -> None:
        if self._cast.read(ids) and self._refold():
            self._counts.clear()
            self._last.clear()
            ids = range(ids.stop)
        first, last = self._log[ids.start].time, self._log[ids.stop - 1].time
        cuts = []
        if last - first > self.afterglow / _SHADES:
            moments = (goal - self.afterglow * shade / _SHADES for shade in range(_SHADES, 0, -1))
            cuts = [self._log.between(None, moment).stop for moment in moments if first <= moment < last]
        for start, stop in itertools.pairwise([ids.start, *cuts, ids.stop]):
            if start < stop:
                self._tally(range(start, stop))

    def _refold(self) -> bool:
        """Fold the large groups, and say whether traffic that is already counted now belongs elsewhere."""
        groups, sizes = self._cast.groups, Counter(self._cast.groups.values())
        before = self._folded
        self._folded = {name: node for name, node in before.items() if name not in groups}
        self._folded.update({name: ("group", group) for name, group in groups.items() if sizes[group] > self._fold})
        counted_nodes = {node for pair in self._counts for node in pair} if before != self._folded else set()
        return any(
            before.get(name, ("agent", name)) in counted_nodes for name, _ in before.items() ^ self._folded.items()
        )

    def _tally(self, ids: range) -> None:
        when, folded, known = self._log[ids.stop - 1].time, self._folded, self._cast.known
        for (writer, reader, kind, trail), count in count_flows(self._log, ids).items():
            source = folded.get(writer) or (
                ("agent", writer) if writer in known else ("outside", writer or OUTSIDE)
            )
            target = folded.get(reader) or ("agent", reader)
            if self._topics and trail:
                source, target = (
                    (source, ("trail", trail)) if kind in ("emit", "inscribe") else (("trail", trail), target)
                )
            if not target[1]:
                continue
            if (pair := (source, target)) not in self._counts:
                self._others.update((node, None) for node in pair if node[0] in ("trail", "outside"))
            self._counts[pair] += count
            if count > 0:
                self._last[pair] = when

    def _frame(self, t: float) -> FlowFrame:
        states: dict[Key, dict[str, int]] = {}
        for name in self._cast.groups:
            tally, state = states.setdefault(self._folded.get(name) or ("agent", name), {}), self._cast.state(name)
            tally[state] = tally.get(state, 0) + 1
        keys = [*states, *self._others]
        if self._places.keys() != set(keys):
            self._seat(keys)
        nodes = [
            Node(key[1], key[0], *self._places[key], dict(sorted(states.get(key, {}).items()))) for key in keys
        ]
        index = {key: place for place, key in enumerate(keys)}
        pairs = [
            pair for pair, count in self._counts.items() if count > 0 and pair[0] in index and pair[1] in index
        ]
        caption = f"{counted(len(self._cast.groups), 'agent')}, {counted(len(pairs), 'link')}"
        if len(pairs) > MAX_EDGES:
            pairs = heapq.nlargest(MAX_EDGES, pairs, key=self._last.__getitem__)
            caption += f" (the latest {MAX_EDGES:,} are drawn)"
        edges = [Edge(index[pair[0]], index[pair[1]], self._counts[pair], self._heat(pair, t)) for pair in pairs]
        edges.sort(key=operator.attrgetter("source", "target"))
        shown = {state for tally in states.values() for state in tally}
        colours = {state: colour for state, colour in palette.STATES.items() if state in shown}
        return FlowFrame(t, nodes, edges, colours, palette.TRAFFIC, caption)

    def _seat(self, keys: list[Key]) -> None:
        groups = {key: self._cast.groups.get(key[1], key) if key[0] == "agent" else key for key in keys}
        traffic: Counter[tuple[Hashable, Hashable]] = Counter()
        for (source, target), count in self._counts.items():
            if source in groups and target in groups and source[0] != "outside":
                traffic[groups[source], groups[target]] += count
        rank = {group: place for place, group in enumerate(downstream(groups.values(), traffic))}
        keys = sorted(keys, key=lambda key: rank[groups[key]])
        self._places = {
            **self._outer.seat({key: groups[key] for key in keys if key[0] != "trail"}),
            **self._inner.seat({key: key for key in keys if key[0] == "trail"}),
        }

    def _heat(self, pair: tuple[Key, Key], t: float) -> float:
        age = (t - self._last[pair]) / self.afterglow
        return math.ceil(100 * (1 - age)) / 100 if age < 1 else 0.0
