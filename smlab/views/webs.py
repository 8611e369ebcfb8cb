"""Graph trails as lines, each as strong as its pheromone."""

from __future__ import annotations

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from smlab.space.states import Floats, Network

MAX_LINES = 3_000
_MAX_LABELS = 24
_MAX_SPRUNG = 1_500  # nodes; more go on a ring, since laying them out would take too long


class Web(msgspec.Struct):
    """`points` are within 0 to 1, y up, to be stretched to `aspect`. The other lists have an item for each line."""

    name: str
    points: list[list[float]]
    aspect: float
    labels: list[str]
    edges: list[int]  # its index in the graph; the weakest come first
    ends: list[list[int]]
    strengths: list[float]  # from 0 to 1
    bends: list[float]  # how far its middle lies to the left, as a share of its length
    peak: float
    caption: str


class Layout:
    """What stays the same as trails change."""

    def __init__(self, network: Network) -> None:
        self._network = network
        points = _place(network) if network.positions is None else network.positions
        span = np.ptp(points, axis=0) if len(points) else np.ones(2)
        flat = span <= span.max() * 1e-6
        self._aspect = 2.5 if flat.any() else float(np.clip(span[0] / span[1], 0.4, 4))
        scaled = (points - points.min(axis=0, initial=np.inf)) / np.where(flat, 1, span)
        self._points = np.where(flat, 0.5, scaled).round(4).tolist()
        self._labels = [str(node) for node in network.nodes] if len(points) <= _MAX_LABELS else []
        self._bends = _bends(network.ends)

    def fits(self, network: Network) -> bool:
        mine = self._network
        same = ("ends", "lengths", "positions")
        return network is mine or (
            network.nodes == mine.nodes and all(np.array_equal(getattr(network, x), getattr(mine, x)) for x in same)
        )

    def web(self, levels: Floats, top: float) -> Web:
        ends, shown = self._network.ends, np.argsort(levels, kind="stable")[-MAX_LINES:]
        caption = f"{len(self._points):,} nodes, {len(ends):,} edges"
        if len(ends) > MAX_LINES:
            shown = shown[levels[shown] >= top / 255]
            caption += f", the strongest {len(shown):,} shown"
        return Web(
            self._network.name,
            self._points,
            self._aspect,
            self._labels,
            shown.tolist(),
            ends[shown].tolist(),
            (levels[shown] / top).round(3).tolist(),
            self._bends[shown].tolist(),
            peak := float(levels.max(initial=0)),
            f"{caption}, peak {peak:.3g}",
        )


def _place(network: Network) -> Any:
    import networkx as nx

    size = len(network.nodes)
    lengths = np.zeros((size, size) if 2 < size <= _MAX_SPRUNG else (0, 0))
    if lengths.size and len(network.ends) >= size * (size - 1) / 2:
        lengths[*network.ends.T] = lengths[*network.ends.T[::-1]] = network.lengths
        if len(np.unique(network.lengths)) > 2 and np.count_nonzero(lengths) > 0.9 * size * (size - 1):
            return _unfold(lengths / lengths.max())
    graph: Any = nx.empty_graph(size)
    if not lengths.size:
        return np.array([*nx.circular_layout(graph).values()], float).reshape(-1, 2)[:: -1 if size == 2 else 1]
    graph.add_edges_from(network.ends.tolist())
    return np.array([*nx.spring_layout(graph, seed=1, iterations=min(50, 15_000 // size)).values()])


def _unfold(distances: Floats) -> Any:
    """Classical scaling, which recovers a map from the distances between its cities."""
    squares = distances**2
    values, vectors = np.linalg.eigh((squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2)
    return vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))


def _bends(ends: Any) -> Floats:
    """Edges between the same two nodes fan out."""
    _, pair, counts = np.unique(np.sort(ends, axis=1), axis=0, return_inverse=True, return_counts=True)
    bends, seen = np.zeros(len(ends)), Counter[int]()
    for edge in np.flatnonzero(counts[pair] > 1).tolist():
        place = seen[pair[edge]] / (counts[pair[edge]] - 1) - 0.5
        bends[edge] = 0.3 * place * (1 if ends[edge, 0] < ends[edge, 1] else -1)
        seen[pair[edge]] += 1
    return bends
