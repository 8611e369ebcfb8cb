"""SBP's models, under the reference client's names. Times are milliseconds."""

from __future__ import annotations

from typing import Any

from msgspec import field

from smlab.core.errors import number
from smlab.medium.conditions import (
    CompositeCondition,
    PatternCondition,
    RateCondition,
    ScentCondition,
    ThresholdCondition,
    TraceCondition,
)
from smlab.medium.decay import (
    FLOOR,
    DecayModel,
    ExponentialDecay,
    ImmortalDecay,
    LinearDecay,
    StepDecay,
    exponential_decay,
    immortal,
    linear_decay,
    step_decay,
)
from smlab.medium.models import (
    AggregateStats,
    DeregisterScentResult,
    EmitResult,
    EraseResult,
    EvaporateResult,
    InscribeResult,
    InspectResult,
    Model,
    PheromoneSnapshot,
    ReadResult,
    RegisterScentResult,
    TagFilter,
    Tags,
    Trace,
)
from smlab.medium.sniffing import SniffResult
from smlab.medium.traces import TRACE_MAX_VALUE_SIZE
from smlab.medium.triggers import TriggerPayload

__all__ = [
    "TRACE_MAX_VALUE_SIZE",
    "AggregateStats",
    "CompositeCondition",
    "DecayModel",
    "DeregisterScentParams",
    "DeregisterScentResult",
    "EmitParams",
    "EmitResult",
    "EraseParams",
    "EraseResult",
    "EvaporateParams",
    "EvaporateResult",
    "ExponentialDecay",
    "ImmortalDecay",
    "InscribeParams",
    "InscribeResult",
    "InspectParams",
    "InspectResult",
    "LinearDecay",
    "PatternCondition",
    "Pheromone",
    "PheromoneSnapshot",
    "RateCondition",
    "ReadParams",
    "ReadResult",
    "RegisterScentParams",
    "RegisterScentResult",
    "ScentCondition",
    "SniffParams",
    "SniffResult",
    "StepDecay",
    "TagFilter",
    "ThresholdCondition",
    "Trace",
    "TraceCondition",
    "TriggerPayload",
    "exponential_decay",
    "immortal",
    "linear_decay",
    "step_decay",
]


class Pheromone(Model, frozen=True, kw_only=True):
    """A pheromone as the protocol describes its storage. Readers get a `PheromoneSnapshot`."""

    id: str
    trail: str
    type: str
    emitted_at: int
    last_reinforced_at: int
    initial_intensity: float
    decay_model: DecayModel
    payload: Any = field(default_factory=dict)
    source_agent: str | None = None
    tags: list[str] = field(default_factory=list)
    ttl_floor: float = FLOOR


# Each of these holds one operation's arguments: `client.emit(**params.model_dump())`.


class EmitParams(Model, frozen=True, kw_only=True):
    trail: str
    type: str
    intensity: float
    decay: DecayModel | None = None
    payload: Any = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    merge_strategy: str = "reinforce"
    source_agent: str | None = None

    def __post_init__(self) -> None:
        number("intensity", self.intensity, 0, 1)


class SniffParams(Model, frozen=True, kw_only=True):
    trails: list[str] | None = None
    types: list[str] | None = None
    min_intensity: float = 0
    max_age_ms: float | None = None
    tags: Tags = None
    limit: int = 100
    include_evaporated: bool = False


class EvaporateParams(Model, frozen=True, kw_only=True):
    trail: str | None = None
    types: list[str] | None = None
    older_than_ms: float | None = None
    below_intensity: float | None = None
    tags: Tags = None


class InspectParams(Model, frozen=True, kw_only=True):
    include: list[str] | None = None


class RegisterScentParams(Model, frozen=True, kw_only=True):
    scent_id: str
    condition: ScentCondition
    agent_endpoint: str | None = None
    cooldown_ms: float = 0
    activation_payload: Any = field(default_factory=dict)
    trigger_mode: str = "level"
    hysteresis: float = 0
    max_execution_ms: float = 30_000
    context_trails: list[str] | None = None


class DeregisterScentParams(Model, frozen=True, kw_only=True):
    scent_id: str


class InscribeParams(Model, frozen=True, kw_only=True):
    trail: str
    key: str
    value: Any
    tags: list[str] = field(default_factory=list)
    source_agent: str | None = None


class ReadParams(Model, frozen=True, kw_only=True):
    trails: list[str] | None = None
    keys: list[str] | None = None
    tags: Tags = None
    prefix: str | None = None
    limit: int = 100


class EraseParams(Model, frozen=True, kw_only=True):
    trail: str | None = None
    keys: list[str] | None = None
    tags: Tags = None
    older_than_ms: float | None = None
