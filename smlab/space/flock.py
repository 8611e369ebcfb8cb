"""A swarm as plain state: a row for each agent, and the stepping of them all."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from smlab.space.states import Payload, State

if TYPE_CHECKING:
    from smlab.space.program import Binding, Program

DTYPES = {"int": np.int64, "float": np.float64, "bool": np.bool_}
WORD = 8


class Outcome(NamedTuple):
    """What one step came to."""

    checksum: int  # of every row, and of every write to a field
    counts: dict[str, float]
    reports: dict[str, Payload]
    error: Exception | None
    culprit: int  # the index of the agent that raised the error


class Flock(State):
    """Every attribute takes a whole word, so the rows can be copied and summed with no padding to upset that."""

    kind = "swarm"

    def __init__(self, name: str, snapshot: Payload) -> None:
        super().__init__(name, snapshot)
        self.attributes: dict[str, str] = snapshot["attributes"]
        self.size: int = snapshot["size"]
        self.key: int = snapshot["key"]
        self.program_id: int = snapshot["program"]
        self.fields: list[str] = snapshot["fields"]
        self.params: dict[str, float] = snapshot["params"]
        self.totals: dict[str, float] = snapshot["totals"]
        self.steps: int = snapshot["steps"]  # the last that was taken; `start` is step 0
        self.words = np.zeros(self.size * len(self.attributes), np.int64)
        self.nbytes = self.words.nbytes
        self.rows = self.words.view(row_dtype(self.attributes))
        if "words" in snapshot:
            self.words[:] = snapshot["words"]
        else:
            self.rows["index"] = np.arange(self.size)
            for attribute, values in snapshot["initial"].items():
                self.rows[attribute] = values
        self._binding: Binding | None = None

    def snapshot(self) -> Payload:
        parts = ("period", "attributes", "size", "key", "fields", "params", "totals", "steps", "words")
        return {"program": self.program_id, **{name: getattr(self, name) for name in parts}}

    def bind(
        self, program: Program, states: Mapping[str, State], now: float, params: dict[str, float] | None = None
    ) -> Binding:
        """The program, joined to these rows and to the fields as they are now, and to any new params."""
        layers: list[Any] = [states[name] for name in self.fields]
        grids = [layer.catch_up(now) for layer in layers]
        if self._binding is None or self._binding.grids != grids or params is not None:
            params = self.params if params is None else params
            self._binding, self.params = program.bind(self.rows, layers, params), params
        return self._binding

    def step(self, program: Program, states: Mapping[str, State], now: float, *, live: bool) -> Outcome:
        """Run the next step. After an error, the agents before the culprit have moved and the rest have not."""
        binding = self.bind(program, states, now)
        layers = binding.layers
        for layer in layers:
            layer.checksum[0] = 0
        self.steps += 1
        error = binding.run(self.key, self.steps, now, live)
        writes = [layer.checksum.item() for layer in layers]
        for layer, written in zip(layers, writes, strict=True):
            if written:
                layer.logged_as = -1
        self.logged_as = -1
        counts, reports = binding.collect()
        for name, count in counts.items():
            self.totals[name] = self.totals.get(name, 0.0) + count
        checksum = binding.checksum(self.words) ^ zlib.crc32(struct.pack(f"<{len(writes)}d", *writes))
        return Outcome(checksum, counts, reports, error, binding.current)


def row_dtype(attributes: Mapping[str, str]) -> Any:
    count = len(attributes)
    formats = [DTYPES[kind] for kind in attributes.values()]
    offsets = [*range(0, WORD * count, WORD)]
    return np.dtype({"names": [*attributes], "formats": formats, "offsets": offsets, "itemsize": WORD * count})
