"""Sweeps: one model, run under many settings and seeds, with fair comparisons between them."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from smlab.experiments import baselines
from smlab.experiments.designs import grid, latin_hypercube, sobol
from smlab.experiments.metrics import mean_of

if TYPE_CHECKING:
    from smlab.experiments.results import SweepResult
    from smlab.experiments.sweeps import sweep

_LAZY = {"SweepResult": "results", "sweep": "sweeps"}  # they need pandas, which a worker may not

__all__ = ["SweepResult", "baselines", "grid", "latin_hypercube", "mean_of", "sobol", "sweep"]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
