"""The Stigmergic Blackboard Protocol's Python API. A program for `sbp` runs with `smlab.sbp` in its imports.

>>> from smlab.sbp import SbpClient
>>> with SbpClient(local=True) as client:
...     _ = client.inscribe("docs", "greeting", {"text": "hello"})
...     client.read("docs").traces[0].value
{'text': 'hello'}
"""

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
from smlab.sbp import types
from smlab.sbp.agent import SbpAgent, run_agent
from smlab.sbp.client import AsyncSbpClient, SbpClient, SbpError
from smlab.sbp.types import *  # noqa: F403

__all__ = [
    "AsyncSbpClient",
    "SbpAgent",
    "SbpClient",
    "SbpError",
    "and_",
    "avg_gte",
    "count_gte",
    "exists",
    "heartbeat_stale",
    "high_load",
    "max_gte",
    "not_",
    "or_",
    "pattern",
    "quorum",
    "rate",
    "run_agent",
    "sum_gte",
    "threshold",
    "trace_equals",
    "trace_exists",
    "trace_not_exists",
    "unless_paused",
    "with_cooldown_guard",
]
__all__ += types.__all__
