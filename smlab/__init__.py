"""smlab: a Jupyter-native laboratory for multi-agent coordination."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from smlab.agent import Agent
from smlab.board import Board, current_agent, current_board
from smlab.core.errors import AgentBlocked, LivelockError, NotAwaitedError, ReplayError, RunFileError, SmlabWarning
from smlab.medium.builders import (
    and_,
    avg_gte,
    count_gte,
    exists,
    heartbeat_stale,
    high_load,
    max_gte,
    not_,
    or_,
    pattern,
    quorum,
    rate,
    sum_gte,
    threshold,
    trace_equals,
    trace_exists,
    trace_not_exists,
    unless_paused,
    with_cooldown_guard,
)
from smlab.medium.claims import Claim
from smlab.medium.conditions import (
    CompositeCondition,
    PatternCondition,
    RateCondition,
    ThresholdCondition,
    TraceCondition,
)
from smlab.medium.decay import (
    ExponentialDecay,
    ImmortalDecay,
    LinearDecay,
    StepDecay,
    exponential_decay,
    immortal,
    linear_decay,
    step_decay,
)
from smlab.medium.launching import Launcher, default_args
from smlab.medium.mail import Message
from smlab.medium.models import TagFilter
from smlab.medium.reactions import every, when
from smlab.medium.results import AgentState, Log, Promise, PromiseState, Result, ResultType
from smlab.medium.triggers import TriggerPayload

if TYPE_CHECKING:
    from smlab.experiments.sweeps import sweep
    from smlab.history.absences import why_not
    from smlab.history.diffs import diff
    from smlab.history.explanations import why
    from smlab.history.exports import export
    from smlab.history.files import load, save
    from smlab.history.flow import flow_graph
    from smlab.history.forks import check_determinism, fork
    from smlab.history.past import at
    from smlab.server import serve

__version__ = "0.1.0"

# These need heavy libraries, so each loads on first use.
_LAZY = {
    "flow_graph": "smlab.history.flow",
    "why_not": "smlab.history.absences",
    "diff": "smlab.history.diffs",
    "why": "smlab.history.explanations",
    "export": "smlab.history.exports",
    "load": "smlab.history.files",
    "save": "smlab.history.files",
    "check_determinism": "smlab.history.forks",
    "fork": "smlab.history.forks",
    "at": "smlab.history.past",
    "sweep": "smlab.experiments.sweeps",
    "serve": "smlab.server",
    "load_ipython_extension": "smlab.magics",
    "unload_ipython_extension": "smlab.magics",
}
_PACKAGES = ("components", "decisions", "experiments", "sbp", "server", "space", "thought", "views")

__all__ = [
    "Agent",
    "AgentBlocked",
    "AgentState",
    "Board",
    "Claim",
    "CompositeCondition",
    "ExponentialDecay",
    "ImmortalDecay",
    "LinearDecay",
    "LivelockError",
    "Log",
    "Message",
    "NotAwaitedError",
    "PatternCondition",
    "Promise",
    "PromiseState",
    "RateCondition",
    "ReplayError",
    "Result",
    "ResultType",
    "RunFileError",
    "SmlabWarning",
    "StepDecay",
    "TagFilter",
    "ThresholdCondition",
    "TraceCondition",
    "TriggerPayload",
    "and_",
    "at",
    "avg_gte",
    "check_determinism",
    "count_gte",
    "current_agent",
    "current_board",
    "default_args",
    "diff",
    "every",
    "exists",
    "exponential_decay",
    "export",
    "flow_graph",
    "fork",
    "heartbeat_stale",
    "high_load",
    "immortal",
    "linear_decay",
    "load",
    "max_gte",
    "not_",
    "or_",
    "pattern",
    "quorum",
    "rate",
    "save",
    "serve",
    "step_decay",
    "sum_gte",
    "sweep",
    "threshold",
    "trace_equals",
    "trace_exists",
    "trace_not_exists",
    "unless_paused",
    "when",
    "why",
    "why_not",
    "with_cooldown_guard",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    if name in _PACKAGES:
        return importlib.import_module(f"smlab.{name}")
    raise AttributeError(f"module 'smlab' has no attribute {name!r}")


Launcher._connect = staticmethod(lambda address: __getattr__("server").connect(address))


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
