"""The cities of a travelling salesman problem, from a matrix or a graph."""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np

from smlab.core.errors import number
from smlab.space.states import Floats

MAX_CITIES = 10_000


class Cities:
    """Where two cities have no edge, or an infinite one, their distance is that of the shortest path."""

    def __init__(self, distances: Any, weight: str) -> None:
        nx = sys.modules.get("networkx")  # nobody holds a graph before networkx is loaded
        is_graph = nx is not None and isinstance(distances, nx.Graph)
        if hasattr(distances, "__len__") and len(distances) > MAX_CITIES:
            raise ValueError(f"there are {len(distances):,} cities, and the limit is {MAX_CITIES:,}")
        self.matrix = _of_graph(distances, weight) if is_graph else _of_matrix(distances)
        self.names: list[Any] = list(distances if is_graph else range(len(self.matrix)))
        if len(self.names) < 2:
            raise ValueError(f"a tour needs at least 2 cities, not {len(self.names)}")
        np.fill_diagonal(self.matrix, 0)
        self._via: Any = None
        if np.isinf(self.matrix).any():
            self._fill_gaps()
        self.matrix = np.ascontiguousarray(self.matrix)
        self.symmetric = bool(np.allclose(self.matrix, self.matrix.T, rtol=1e-9, atol=0))

    def route(self, tour: list[int]) -> list[int]:
        """The closed walk along real edges that the tour stands for."""
        route = tour[:1]
        for start, end in itertools.pairwise([*tour, tour[0]]):
            leg = [end]
            while self._via is not None and (before := int(self._via[start, leg[-1]])) != start:
                leg.append(before)
            route += reversed(leg)
        return route

    def _fill_gaps(self) -> None:
        from scipy.sparse import csgraph

        edges = csgraph.csgraph_from_dense(self.matrix, null_value=np.inf)
        self.matrix, self._via = csgraph.shortest_path(edges, return_predecessors=True)
        if np.isinf(self.matrix).any():
            start, end = (self.names[index] for index in np.argwhere(np.isinf(self.matrix))[0])
            raise ValueError(f"the graph is disconnected: there is no way from {start!r} to {end!r}")


def _of_matrix(distances: Any) -> Floats:
    try:
        matrix = np.array(distances, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"distances must be a square matrix of numbers, or a networkx graph: {error}") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        hint = "; for coordinates, use scipy.spatial.distance.cdist(points, points)" if matrix.ndim == 2 else ""
        raise ValueError(f"distances must be a square matrix, not of shape {matrix.shape}{hint}")
    np.fill_diagonal(matrix, 0)
    if not (fine := matrix >= 0).all():
        start, end = np.argwhere(~fine)[0]
        raise ValueError(f"distances must not be negative or NaN, but [{start}, {end}] is {matrix[start, end]}")
    return matrix


def _of_graph(graph: Any, weight: str) -> Floats:
    places = {node: index for index, node in enumerate(graph)}
    matrix = np.full((len(places), len(places)), np.inf)
    weighted = any(weight in data for *_, data in graph.edges(data=True))
    for u, v, length in graph.edges(data=weight, default=None if weighted else 1.0):
        if not (type(length) is float and length >= 0):
            length = number(f"the {weight} of edge {(u, v)!r}", length, 0, np.inf)
        matrix[places[u], places[v]] = min(length, matrix[places[u], places[v]])
    return matrix if graph.is_directed() else np.minimum(matrix, matrix.T)
