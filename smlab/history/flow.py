"""Who influences whom, counted from the log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from smlab.board import Board
from smlab.core.log import EventLog

if TYPE_CHECKING:
    import networkx as nx

OUTSIDE = "(notebook)"
_CAUSED = ("trigger", "claim", "promise", "perceive")  # a read of the one write that is its cause
_LISTED = ("sniff", "read")  # a read of the writes that its payload lists
_DROPS = ("lost", "partitioned", "undeliverable")
_TRAIL_WRITES = ("emit", "inscribe")

Flow = tuple[str, str, str, str]  # writer, reader, kind, trail; each name is empty where there is none


class Flows(NamedTuple):
    """Flows of one kind, in order. Names are codes in the log's `symbols`, or -1 for none."""

    kind: str
    times: NDArray[Any]
    writers: NDArray[Any]
    readers: NDArray[Any]
    trails: NDArray[Any]
    weight: int


class _Read(msgspec.Struct):
    seen: list[int]


_decode_read = msgspec.msgpack.Decoder(_Read).decode


def flow_graph(board: Board, *, topics: bool = False, outside: bool = False) -> nx.DiGraph[str]:
    """A graph over agent names, with an edge from writer to reader.

    An edge's `count` adds up its messages, promises, triggers, claims and reads, and `kinds` breaks it down.
    A message that was lost does not count. With `topics`, what passes through a trail goes by a node for that
    trail: its own name, or "trail:name" if an agent has that. With `outside`, writes from cells and setup code
    come from a node "(notebook)". Each node has a `kind`: "agent", "trail" or "outside".

    >>> import smlab
    >>> class Echo(smlab.Agent):
    ...     async def run(self):
    ...         self.send("echo-1", "hi") if self.index == 0 else await self.receive()
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(Echo, n=2)
    >>> board.run()
    >>> list(flow_graph(board).edges(data="count"))
    [('echo-0', 'echo-1', 1)]
    """
    import networkx as nx

    flows = count_flows(board.runtime.log)
    agents = dict.fromkeys([*board.agents, *(name for flow in flows for name in flow[:2] if name)])
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(agents, kind="agent")
    for (writer, reader, kind, trail), count in flows.items():
        ends = [(writer or OUTSIDE, "agent" if writer else "outside"), (reader, "agent")]
        if topics and trail:
            node = (f"trail:{trail}" if trail in agents else trail, "trail")
            ends = [ends[0], node] if kind in _TRAIL_WRITES else [node, ends[1]]
        if not ends[1][0] or (ends[0][1] == "outside" and not outside):
            continue
        graph.add_nodes_from((name, {"kind": role}) for name, role in ends)
        if not graph.has_edge(source := ends[0][0], target := ends[1][0]):
            graph.add_edge(source, target, count=0, kinds={})
        edge = graph.edges[source, target]
        edge["count"] += count
        edge["kinds"][kind] = edge["kinds"].get(kind, 0) + count
    return graph


def count_flows(log: EventLog, ids: range | None = None) -> Counter[Flow]:
    """The flows among these events, or all. Counts for adjoining ranges add up to the count for both."""
    flows: Counter[Flow] = Counter()
    names, size = ["", *log.names], len(log.names) + 1
    for kind, _, writers, readers, trails, weight in scan_flows(log, ids):
        pairs, pair_codes = np.unique((writers + 1) * size + readers + 1, return_inverse=True)
        keys, counts = np.unique(pair_codes * size + trails + 1, return_counts=True)
        columns = (*divmod(pairs[keys // size], size), keys % size, counts)
        for writer, reader, trail, count in zip(*(column.tolist() for column in columns), strict=True):
            flows[names[writer], names[reader], kind, names[trail]] += weight * count
    return Counter({flow: count for flow, count in flows.items() if count})


def scan_flows(log: EventLog, ids: range | None = None) -> Iterator[Flows]:
    """Each flow. A write to a trail has no reader, and a dropped message weighs -1 where it is dropped."""

    def flows(kind: str, rows: NDArray[Any], writers: Any, readers: Any, trails: Any, weight: int = 1) -> Flows:
        writers, readers, trails = (each.astype(np.int64) for each in np.broadcast_arrays(writers, readers, trails))
        return Flows(kind, rows["time"], writers, readers, trails, weight)

    def reads(kind: str, rows: NDArray[Any], writes: NDArray[Any]) -> Flows:
        rows, written = rows.compress(writes >= 0), log.take(writes[writes >= 0])
        return flows(kind, rows, written["agent"], rows["agent"], -1 if kind == "promise" else written["topic"])

    for found, chunk in log.scan(ids, kind=("message", "fault", *_CAUSED, *_LISTED, *_TRAIL_WRITES)):
        for code in np.unique(chunk["kind"]).tolist():
            kind, rows = log.names[code], chunk.compress(chunk["kind"] == code)
            if kind == "message":
                yield flows(kind, rows, rows["agent"], rows["topic"], -1)
            elif kind == "fault":
                drops = rows[np.isin(rows["topic"], [log.symbols.get(why, -1) for why in _DROPS])]
                lost = log.take(drops["cause"])
                yield flows("message", drops, lost["agent"], lost["topic"], -1, -1)
            elif kind in _TRAIL_WRITES:
                yield flows(kind, rows, rows["agent"], -1, rows["topic"])
            elif kind in _CAUSED:
                yield reads(kind, rows, rows["cause"])
            else:
                seen = [_decode_read(blob).seen for blob in log.blobs(found[chunk["kind"] == code])]
                writes = np.fromiter((write for each in seen for write in each), np.int64)
                yield reads(kind, np.repeat(rows, [len(each) for each in seen]), writes)
