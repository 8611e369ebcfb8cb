"""Live widgets, static pictures and rich reprs.

A *scene* works out from the log what to draw at a time, as a plain *frame*. A *view* keeps a widget showing
its scene's latest frame. The widget libraries load when the first view is made.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from smlab.views.reprs import register_formatters, unregister_formatters
from smlab.views.shown import close_all, show

if TYPE_CHECKING:
    from smlab.views.controls import Controls
    from smlab.views.flow_scene import FlowScene
    from smlab.views.live import FlowView, TrailsView
    from smlab.views.trails_scene import TrailsScene

_LAZY = {
    "Controls": "controls",
    "FlowScene": "flow_scene",
    "FlowView": "live",
    "TrailsScene": "trails_scene",
    "TrailsView": "live",
}

__all__ = [
    "Controls",
    "FlowScene",
    "FlowView",
    "TrailsScene",
    "TrailsView",
    "close_all",
    "register_formatters",
    "show",
    "unregister_formatters",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
