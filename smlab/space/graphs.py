"""Trails on the edges of a graph."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from smlab.board import Board, current_agent
from smlab.core.errors import number
from smlab.core.runtime import label
from smlab.medium.journalling import exclusive
from smlab.space.handle import Blueprint, Handle, amount_of, fading, levels_of
from smlab.space.states import Floats, Network

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[Any, ...]


def add_graph(
    board: Board,
    name: str,
    graph: nx.Graph[Any],
    *,
    evaporation: float | None = None,
    half_life: float | None = None,
    initial: float = 0.0,
    weight: str = "weight",
    positions: Mapping[Any, ArrayLike] | None = None,
    period: float = 1.0,
) -> GraphTrails:
    """Put pheromone on the edges of any networkx graph, in place of any graph of that name.

    The share `evaporation` is lost at the end of each `period`. The edge attribute `weight` is its length, by
    default 1. Views draw the nodes at `positions`, or at their `pos` attributes. The graph itself is left alone.

    >>> import networkx as nx, smlab
    >>> trails = add_graph(smlab.Board(seed=1), "paths", nx.star_graph(2), initial=1)
    >>> trails.deposit((0, 2), 2)
    >>> trails.odds(0)
    {(0, 1): 0.25, (0, 2): 0.75}
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise TypeError(f"graph must be a networkx graph, not {type(graph).__name__}")
    places = {node: index for index, node in enumerate(graph)}
    if len(nodes := dict.fromkeys(map(plain, graph))) < len(places):
        raise ValueError(
            "each node needs a name of its own: make them numbers, text or tuples, or give them a repr"
        )
    options = {"keys": True} if graph.is_multigraph() else {}
    edges = list(graph.edges(data=weight, default=1.0, **options))
    snapshot = fading(evaporation, half_life, period)
    snapshot.update(
        directed=graph.is_directed(),
        nodes=[*nodes],
        ends=np.array([(places[edge[0]], places[edge[1]]) for edge in edges], np.int32).reshape(-1, 2),
        keys=[plain(edge[2]) for edge in edges] if options else None,
        lengths=np.array([number(f"the {weight} of edge {edge[:-1]!r}", edge[-1]) for edge in edges]),
        positions=_positions(graph, positions),
        held=amount_of(initial, "initial"),
    )
    Blueprint(Network, snapshot).add_to(board, name)
    return GraphTrails(board, name)


def graph(board: Board, name: str) -> GraphTrails:
    """The graph trails of this name, on a running board or on one from `smlab.at`."""
    return GraphTrails.on(board, name)


class GraphTrails(Handle):
    """An edge is (u, v), or (u, v, key) in a multigraph. In an undirected graph, both ways share one trail.

    A node that is not a number, text or a tuple of those is known by its text, which is what the log can hold.
    """

    _kind = Network.kind

    def __repr__(self) -> str:
        counts = f"{len(self._network().nodes):,} nodes, {len(self._network().ends):,} edges"
        return f"<GraphTrails {self.name!r} at t={self.board.now:g}: {counts}, total {self.values.sum():.6g}>"

    @property
    def edges(self) -> list[Edge]:
        return self._network().edges()

    @property
    @exclusive
    def values(self) -> Floats:
        """A copy of each edge's level, in the order of `edges`."""
        return self._network().levels(self.board.now)

    def levels(self) -> dict[Edge, float]:
        """Each edge's level, as `networkx.set_edge_attributes` takes them."""
        return dict(zip(self.edges, self.values.tolist(), strict=True))

    @exclusive
    def level(self, edge: Edge) -> float:
        level = self._network().level(index := self._index(edge), self.board.now)
        self._note_read({"edge": index, "level": level})
        return level

    def length(self, edge: Edge) -> float:
        return float(self._network().lengths[self._index(edge)])

    def deposit(self, edge: Edge, amount: float = 1.0) -> None:
        self._write("deposit", {"edges": [self._index(edge)], "amount": amount_of(amount)})

    def deposit_path(self, nodes: Iterable[Hashable], amount: float = 1.0) -> None:
        """Add `amount` to each edge along the nodes."""
        edges = [self._index(edge) for edge in itertools.pairwise(nodes)]
        self._write("deposit", {"edges": edges, "amount": amount_of(amount)})

    def fill(self, values: ArrayLike) -> None:
        """Set every level, from a number or from an array in the order of `edges`."""
        shape = (len(self._network().ends),)
        self._write("fill", {"values": levels_of("values", values, shape, lambda index: self.edges[index[0]])})

    @exclusive
    def odds(
        self, node: Hashable, *, alpha: float = 1, beta: float = 0, baseline: float = 0, avoid: Collection[Any] = ()
    ) -> dict[Edge, float]:
        """The chance of each edge from the node: in proportion to (baseline + level)^alpha / length^beta.

        Edges to the nodes in `avoid` are left out. If no edge has any pheromone, only length counts.
        """
        alpha, beta, baseline = number("alpha", alpha), number("beta", beta), number("baseline", baseline)
        network, now, shunned = self._network(), self.board.now, set(map(plain, avoid))
        exits = {edge: index for edge, index in self._exits(node).items() if edge[1] not in shunned}
        if not exits:
            return {}
        pulls = _relative([baseline + network.level(index, now) for index in exits.values()], alpha)
        lengths = [network.lengths.item(index) for index in exits.values()]
        nearness = _relative([min(lengths) / length if length else 1.0 for length in lengths], beta)
        weights = [pull * near for pull, near in zip(pulls, nearness, strict=True)]
        weights = weights if any(weights) else nearness
        total = math.fsum(weights)
        return {edge: weight / total for edge, weight in zip(exits, weights, strict=True)}

    def choose(
        self, node: Hashable, *, alpha: float = 1, beta: float = 0, baseline: float = 0, avoid: Collection[Any] = ()
    ) -> Edge | None:
        """An edge from the node, by its `odds`; `None` at a dead end. `edge[1]` is where it leads.

        An agent draws from its own stream, and the choice is logged with the odds, for `why`.
        """
        if not (odds := self.odds(node, alpha=alpha, beta=beta, baseline=baseline, avoid=avoid)):
            return None
        if (agent := current_agent()) is not None:
            return agent.choose(odds, odds.values())
        return self.board.rng(f"graph:{self.name}").choices([*odds], [*odds.values()])[0]

    def _network(self) -> Network:
        network: Network = self._state()
        return network

    def _exits(self, node: Hashable) -> dict[Edge, int]:
        if (exits := self._network().exits.get(plain(node))) is None:
            raise KeyError(f"graph {self.name!r} has no node {node!r}")
        return exits

    def _index(self, edge: Edge) -> int:
        with contextlib.suppress(LookupError, TypeError):  # the usual case
            return self._network().exits[edge[0]][edge]
        if not isinstance(edge, tuple | list) or len(edge) < 2:
            raise TypeError(f"an edge is a tuple, (u, v) or (u, v, key); not {edge!r}")
        exits, wanted = self._exits(edge[0]), plain(tuple(edge))
        if wanted in exits:
            return exits[wanted]
        parallel = [each for each in exits if each[:2] == wanted]
        if len(parallel) == 1:
            return exits[parallel[0]]
        raise KeyError(
            f"graph {self.name!r} has {len(parallel)} edges {edge!r}; give one's key too, as in {parallel[0]!r}"
            if parallel
            else f"graph {self.name!r} has no edge {edge!r}"
        )


def _relative(values: list[float], power: float) -> list[float]:
    """Scaled by the largest, so that no power overflows."""
    largest = max(values)
    return [(value / largest) ** power if largest else 1.0 for value in values]


def plain(node: Any) -> Any:
    """The node as the log holds it."""
    if type(node) in (int, str, float, bool, bytes):
        return node
    if isinstance(node, tuple):
        return tuple(map(plain, node))
    if isinstance(node, frozenset):  # whose own text depends on PYTHONHASHSEED
        return "{" + ", ".join(sorted(map(label, node))) + "}"
    return node.item() if isinstance(node, np.number | np.str_) else label(node)


def _positions(graph: nx.Graph[Any], given: Mapping[Any, ArrayLike] | None) -> Floats | None:
    places: Mapping[Any, Any] = dict(graph.nodes(data="pos")) if given is None else given
    found: list[Any] = [places.get(node) for node in graph]
    if all(np.shape(place) == (2,) for place in found) and np.isfinite(array := np.array(found, float)).all():
        return array.reshape(-1, 2)
    if given is not None:
        raise ValueError("positions must give each node a finite (x, y)")
    return None
