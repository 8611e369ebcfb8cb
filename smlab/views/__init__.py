"""Live widgets, static pictures and rich reprs.

A *scene* works out from the log what to draw at a time, as a plain *frame*. A *view* keeps a widget showing
its scene's latest frame. The widget libraries load when the first view is made.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from smlab.views.reprs import register_formatters, unregister_formatters
from smlab.views.shown import close, close_all, show

if TYPE_CHECKING:
    from smlab.views.events_scene import EventsScene
    from smlab.views.export import export_html
    from smlab.views.flow_scene import FlowScene
    from smlab.views.inspector_scene import InspectorScene
    from smlab.views.live import (
        Controls,
        Dashboard,
        EventsView,
        FlowView,
        InspectorView,
        MeasuresView,
        TimelineView,
        TrailsView,
    )
    from smlab.views.measures_scene import MeasuresScene
    from smlab.views.space_pictures import save_gif
    from smlab.views.space_scene import SpaceScene
    from smlab.views.timeline_scene import TimelineScene
    from smlab.views.trails_scene import TrailsScene

_LAZY = {
    "Controls": "live",
    "Dashboard": "live",
    "EventsScene": "events_scene",
    "EventsView": "live",
    "FlowScene": "flow_scene",
    "FlowView": "live",
    "InspectorScene": "inspector_scene",
    "InspectorView": "live",
    "MeasuresScene": "measures_scene",
    "MeasuresView": "live",
    "TimelineScene": "timeline_scene",
    "TimelineView": "live",
    "TrailsScene": "trails_scene",
    "TrailsView": "live",
    "SpaceScene": "space_scene",
    "export_html": "export",
    "save_gif": "space_pictures",
}

__all__ = [
    "Controls",
    "Dashboard",
    "EventsScene",
    "EventsView",
    "FlowScene",
    "FlowView",
    "InspectorScene",
    "InspectorView",
    "MeasuresScene",
    "MeasuresView",
    "SpaceScene",
    "TimelineScene",
    "TimelineView",
    "TrailsScene",
    "TrailsView",
    "close",
    "close_all",
    "export_html",
    "register_formatters",
    "save_gif",
    "show",
    "unregister_formatters",
]


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
