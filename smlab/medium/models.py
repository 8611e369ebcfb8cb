"""What SBP's operations give back, with the protocol's field names. Times are milliseconds."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import force_setattr

from smlab.core.errors import one_of, texts

M = TypeVar("M", bound="Model")


class Dumpable:
    """Answers to pydantic's `model_dump` and `model_dump_json`, as the reference client's models do."""

    __slots__ = ()

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError

    def model_dump(self, *, mode: str = "python", exclude_none: bool = False) -> dict[str, Any]:
        """The fields, as plain data. With `mode="json"`, they have only JSON's types."""
        if mode != "python":
            one_of("mode", mode, ("python", "json"))
            return msgspec.json.decode(self.model_dump_json(exclude_none=exclude_none), type=dict)
        fields = self._fields().items()
        return {name: _dump(value, exclude_none) for name, value in fields if value is not None or not exclude_none}

    def model_dump_json(self, *, indent: int | None = None, exclude_none: bool = False) -> str:
        """The fields, as JSON. A payload that JSON cannot hold raises `TypeError`."""
        compact = msgspec.json.encode(self.model_dump(exclude_none=exclude_none)).decode()
        return compact if indent is None else msgspec.json.format(compact, indent=indent)


class Model(msgspec.Struct, Dumpable, frozen=True):
    """An immutable record."""

    def _fields(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


def _dump(value: object, exclude_none: bool) -> object:
    if isinstance(value, Model):
        return value.model_dump(exclude_none=exclude_none)
    if type(value) is dict:
        return {key: _dump(item, exclude_none) for key, item in value.items()}
    if type(value) is list:
        return [_dump(item, exclude_none) for item in value]
    return value


def from_tagged(name: str, value: Any, models: Mapping[str, type[M]]) -> M:
    """The argument as one of the models: itself, or built from a dict by its "type"."""
    if type(value) in models.values():
        return cast(M, value)
    if not isinstance(value, Mapping):
        example = next(iter(models.values())).__name__
        raise TypeError(f"{name} must be a model such as {example}, or its dict, not {type(value).__name__}")
    one_of(f"{name}'s type", value.get("type"), models)
    try:
        return models[value["type"]](**value)
    except TypeError as error:
        error.add_note(f"in {name}, whose fields are {', '.join(models[value['type']].__struct_fields__)}")
        raise


class TagFilter(Model, frozen=True):
    """Keeps what has `any` of some tags, `all` of others and `none` of the rest. An empty list asks nothing."""

    any: Sequence[str] | None = None
    all: Sequence[str] | None = None
    none: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            force_setattr(self, name, list(texts(name, getattr(self, name))) or None)

    def accepts(self, tags: Collection[str]) -> bool:
        return (
            (not self.any or any(tag in tags for tag in self.any))
            and all(tag in tags for tag in self.all or ())
            and not any(tag in tags for tag in self.none or ())
        )


Tags = TagFilter | Mapping[str, Sequence[str]] | Sequence[str] | None


def tag_filter(tags: Tags) -> TagFilter | None:
    """The argument as a filter, or `None` if it asks nothing. A plain list asks for all of its tags."""
    if tags is None:
        return None
    if isinstance(tags, Mapping):
        for key in tags:
            one_of("each key of tags", key, TagFilter.__struct_fields__)
        tags = TagFilter(**tags)
    elif not isinstance(tags, TagFilter):
        tags = TagFilter(all=texts("tags", tags))
    return tags if tags.any or tags.all or tags.none else None


class PheromoneSnapshot(Model, frozen=True, gc=False):
    id: str
    trail: str
    type: str
    current_intensity: float
    payload: Any
    age_ms: int
    tags: list[str]


class AggregateStats(Model, frozen=True):
    count: int
    sum_intensity: float
    max_intensity: float
    avg_intensity: float


class EmitResult(Model, frozen=True, gc=False):
    pheromone_id: str
    action: str  # created, reinforced, replaced or merged
    new_intensity: float
    previous_intensity: float | None = None


class EvaporateResult(Model, frozen=True):
    evaporated_count: int
    trails_affected: list[str]


class RegisterScentResult(Model, frozen=True):
    scent_id: str
    status: str  # registered or updated
    current_condition_state: dict[str, bool]


class DeregisterScentResult(Model, frozen=True):
    scent_id: str
    status: str  # deregistered or not_found


class InspectResult(Model, frozen=True):
    timestamp: int
    trails: list[dict[str, Any]] | None = None
    scents: list[dict[str, Any]] | None = None
    stats: dict[str, Any] | None = None
    traces: list[dict[str, Any]] | None = None


class Trace(Model, frozen=True):
    id: str
    trail: str
    key: str
    value: Any
    created_at: int
    updated_at: int
    version: int
    source_agent: str | None
    tags: list[str]


class InscribeResult(Model, frozen=True):
    trace_id: str
    action: str  # created or updated
    version: int


class ReadResult(Model, frozen=True):
    timestamp: int
    traces: list[Trace]  # latest update first


class EraseResult(Model, frozen=True):
    erased_count: int
    trails_affected: list[str]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
