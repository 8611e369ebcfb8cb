"""Between a board's calls and results, and the plain data that stands for them on the wire."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from smlab.core.errors import texts
from smlab.medium import models
from smlab.medium.conditions import as_condition
from smlab.medium.decay import as_decay
from smlab.medium.sniffing import SniffResult
from smlab.medium.triggers import TriggerPayload
from smlab.sbp.wire import MAX_LIMIT

M = TypeVar("M", bound=models.Model)

_LISTS = ("trails", "types", "keys", "include", "context_trails")
_RESULTS: dict[str, type[models.Model]] = {
    "emit": models.EmitResult,
    "evaporate": models.EvaporateResult,
    "inspect": models.InspectResult,
    "inscribe": models.InscribeResult,
    "erase": models.EraseResult,
    "register_scent": models.RegisterScentResult,
    "deregister_scent": models.DeregisterScentResult,
}
_signature = functools.cache(inspect.signature)


def params_of(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call to one of a board's or an agent's methods, by name and in SBP's forms."""
    try:
        _, *given = _signature(method).bind(None, *args, **kwargs).arguments.items()
    except TypeError as error:
        raise TypeError(f"{method.__name__}() {error}") from None
    params: dict[str, Any] = {"intensity": 1.0} if method.__name__ == "emit" else {}
    for name, value in given:
        if value is None:
            params[name] = None
        elif name in _LISTS or (name == "tags" and method.__name__ in ("emit", "inscribe")):
            params[name] = list(texts(name, value))
        elif name in ("tags", "decay", "condition"):
            check: Any = {"tags": models.tag_filter, "decay": as_decay, "condition": as_condition}[name]
            params[name] = (model := check(value)) and model.model_dump(exclude_none=True)
        else:
            params[name] = value.value if name in ("severity", "state") and isinstance(value, enum.Enum) else value
    return params


def strictly(params: dict[str, Any]) -> dict[str, Any]:
    """For other servers, which take no nulls and no unlimited reads, and may take only whole milliseconds."""
    unlimited = {"limit": MAX_LIMIT} if params.get("limit", 0) is None else {}
    return {name: _whole_times(name, value) for name, value in params.items() if value is not None} | unlimited


def _whole_times(name: str, value: Any) -> Any:
    if name in ("decay", "condition", "conditions", "steps"):
        if isinstance(value, list):
            return [_whole_times(name, each) for each in value]
        return {key: _whole_times(key, each) for key, each in value.items()}
    return int(value) if name.endswith("_ms") and isinstance(value, float) and value.is_integer() else value


def result_of(operation: str, fields: Any) -> Any:
    """What the board's own method would have given."""
    if operation == "sniff":
        result = SniffResult(fields["timestamp"], _snapshots(fields["pheromones"]), [])
        groups = fields.get("aggregates") or {}
        result.aggregates = {name: _model(models.AggregateStats, each) for name, each in groups.items()}
        return result
    if operation == "read":
        return models.ReadResult(fields["timestamp"], [_model(models.Trace, each) for each in fields["traces"]])
    return _model(_RESULTS[operation], fields) if operation in _RESULTS else fields


class RemoteTrigger(TriggerPayload):
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.scent_id, self.time = fields["scent_id"], fields.get("time", fields["triggered_at"] / 1000)
        self.context_pheromones = _snapshots(fields.get("context_pheromones") or [])
        self.condition_snapshot = fields.get("condition_snapshot") or {}
        self.activation_payload = fields.get("activation_payload", {})
        self.value = self.condition_snapshot.get(self.scent_id, {}).get("value", float("nan"))


def _snapshots(rows: list[dict[str, Any]]) -> list[models.PheromoneSnapshot]:
    return [_model(models.PheromoneSnapshot, row) for row in rows]


def _model(cls: type[M], fields: Mapping[str, Any]) -> M:
    """Other servers may add fields, and leave out empty ones."""
    return cls(*(fields.get(name, [] if name == "tags" else None) for name in cls.__struct_fields__))
