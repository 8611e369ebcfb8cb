"""Scenes that are shown together."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from smlab.board import Board
from smlab.views.events_scene import EventsScene
from smlab.views.flow_scene import FlowScene
from smlab.views.inspector_scene import InspectorScene
from smlab.views.measures_scene import MeasuresScene
from smlab.views.scene import Scene
from smlab.views.space_scene import SpaceScene
from smlab.views.timeline_scene import TimelineScene
from smlab.views.trails_scene import TrailsScene

Scenes = dict[str, Scene[Any]]  # by the name of the module in extensions/widgets that paints each
_AFTERGLOW = 1.5  # real seconds that an edge stays lit in play
_DASHBOARD_LANES = 12


def trails_scenes(board: Board, trails: Iterable[str] | str | None, window: float | None) -> Scenes:
    return {"trails": TrailsScene(board, trails, window=window), "space": SpaceScene(board, trails)}


def dashboard_scenes(board: Board, topics: bool, window: float | None) -> Scenes:
    return {
        "flow": FlowScene(board, topics=topics),
        "timeline": TimelineScene(board, window=window, lanes=_DASHBOARD_LANES),
        **trails_scenes(board, None, window),
        "inspector": InspectorScene(board),
        "events": EventsScene(board),
        "measures": MeasuresScene(board),
    }


def link(scenes: Scenes, t: float, subject: str | int | None) -> None:
    """Prepare the scenes for a frame: one subject, one time axis, and an afterglow that suits the speed."""
    flow, inspector = scenes.get("flow"), scenes.get("inspector")
    trails, timeline = scenes.get("trails"), scenes.get("timeline")
    if isinstance(flow, FlowScene):
        speed = flow.board.driver.speed
        flow.afterglow = _AFTERGLOW * speed if speed < math.inf else max(_AFTERGLOW, t / 20)
    if isinstance(inspector, InspectorScene):
        inspector.subject = subject
    if isinstance(trails, TrailsScene) and isinstance(timeline, TimelineScene):
        trails.window = timeline.span(t)


encode = msgspec.json.Encoder().encode
