"""Writing a run's tables and its flow graph for other programs."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from smlab.board import Board
from smlab.core.errors import one_of
from smlab.core.storage import replacing
from smlab.history.flow import flow_graph

_PART = 100_000  # events converted at once
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export(board: Board, path: str | os.PathLike[str], table: str = "events") -> None:
    """Write the "events" or the "measures" as .parquet or .csv, or the flow graph as .graphml.

    Payloads become JSON. A measure's number goes in `value`, and anything else in `text`. In CSV, text that a
    spreadsheet would take for a formula gets a leading apostrophe.
    """
    target = Path(path).expanduser()
    one_of("the file's ending", target.suffix.lower(), _WRITERS)
    one_of("table", table, ("events", "measures"))
    with replacing(target) as draft:
        _WRITERS[target.suffix.lower()](board, draft, table)


def _parts(board: Board, table: str) -> Iterator[pd.DataFrame]:
    for start in range(0, len(board.runtime.log) or 1, _PART):
        events = board.events("measure" if table == "measures" else None, ids=range(start, start + _PART))
        payloads: Any = events.pop("payload")
        texts: Any
        if table == "events":
            texts = [None if each is None else _json(each) for each in payloads]
            part = events.assign(payload=texts)
        else:
            numbers = [each if isinstance(each, int | float) else None for each in payloads]
            texts = [
                None if isinstance(each, int | float) else each if type(each) is str else _json(each)
                for each in payloads
            ]
            part = events[["time", "agent"]].assign(
                name=events["topic"], value=pd.array(numbers, "float64"), text=texts
            )
        yield part.astype(dict.fromkeys(part.columns.difference(["id", "time", "cause", "value"]), "string"))


def _json(value: object) -> str:
    try:
        return json.dumps(
            msgspec.to_builtins(value, str_keys=True, enc_hook=_plain), ensure_ascii=False, separators=(",", ":")
        )
    except TypeError:  # a key that JSON has no form for, such as a tuple
        return json.dumps(repr(value), ensure_ascii=False)


def _plain(value: Any) -> object:
    if isinstance(value, tuple | list | frozenset):  # msgspec asks about these only as keys
        raise TypeError
    return value.tolist() if hasattr(value, "tolist") else list(value) if hasattr(value, "__iter__") else str(value)


def _write_csv(board: Board, path: Path, table: str) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells Excel that it is UTF-8
        for index, part in enumerate(_parts(board, table)):
            for column in {"kind", "agent", "topic", "name", "text"}.intersection(
                part.columns
            ):  # JSON cannot be a formula
                part[column] = part[column].str.replace(_FORMULA, "'", regex=True)
            part.to_csv(file, header=not index, index=False, lineterminator="\r\n")


def _write_parquet(board: Board, path: Path, table: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    parts = (pa.Table.from_pandas(part, preserve_index=False) for part in _parts(board, table))
    first = next(parts)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def _write_graphml(board: Board, path: Path, table: str) -> None:
    import networkx as nx

    graph = flow_graph(board)
    for *_, edge in graph.edges(data=True):
        edge.update(edge.pop("kinds"))  # GraphML has no nested values
    nx.write_graphml(nx.relabel_nodes(graph, lambda name: _NOT_XML.sub("\ufffd", name)), path)


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".graphml": _write_graphml}
