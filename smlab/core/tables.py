"""The log as pandas tables."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smlab.core.runtime import Runtime


def events_table(runtime: Runtime, parts: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> pd.DataFrame:
    """What the log's `scan` or `pick` found, with private copies of their payloads."""
    log, thaw = runtime.log, runtime.codec.thaw
    found: list[NDArray[Any]] = [np.empty(0, np.int64)]
    chunks = [log.rows(0, 0)]
    payloads: list[object] = []
    for chunk_ids, chunk in parts:
        found.append(chunk_ids)
        chunks.append(chunk)
        payloads += [thaw(blob) if blob else None for blob in log.blobs(chunk_ids)]
    rows = np.concatenate(chunks)
    names = np.array([name or None for name in log.names], object)
    return pd.DataFrame(
        {
            "id": np.concatenate(found),
            "time": rows["time"],
            **{column: pd.Series(names[rows[column]], dtype=object) for column in ("kind", "agent", "topic")},
            "cause": pd.arrays.IntegerArray(rows["cause"].astype(np.int64), rows["cause"] < 0),
            "payload": pd.Series(np.fromiter(payloads, object, len(payloads)), dtype=object),
        }
    )


def measures_table(runtime: Runtime, **wanted: Collection[str]) -> pd.DataFrame:
    """Matching measures, a row a point."""
    events = events_table(runtime, runtime.log.scan(None, kind=["measure"], **wanted))
    table = events[["time", "agent", "topic", "payload"]].rename(columns={"topic": "name", "payload": "value"})
    return table.assign(value=table["value"].infer_objects())
