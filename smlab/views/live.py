"""The live views. Each is an ipywidget, and all the views of a board share one time and one selection."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from smlab.board import Board
from smlab.core.errors import number, texts, unknown
from smlab.views import panels
from smlab.views.controls import Ranges
from smlab.views.events_scene import ROWS, EventsScene
from smlab.views.flow_scene import FOLD, FlowScene
from smlab.views.focus import focus_of
from smlab.views.inspector_scene import InspectorScene
from smlab.views.measures_scene import MeasuresScene
from smlab.views.scene import require_board
from smlab.views.timeline_scene import LANES, TimelineScene
from smlab.views.widgets import View

Names = str | Iterable[str] | None


class Dashboard(View):
    """Every panel, under the controls and a slider for each param. `ranges` gives sliders' (low, high) ends."""

    def __init__(
        self, board: Board, *, topics: bool = False, window: float | None = None, ranges: Ranges | None = None
    ) -> None:
        ends = _checked(require_board(board), ranges or {})
        super().__init__(board, lambda board: panels.dashboard_scenes(board, topics, window), ranges=ends)

    def __repr__(self) -> str:
        frames = self.frames()
        lines = [f"{name}: {frames[name]}" for name in frames if name not in ("inspector", "events")]
        return "\n".join([f"Dashboard of board {self.board.name!r} at t={self.focus.shown:g}", *lines])


class Controls(View):
    """The control bar alone: play, step, speed and the scrubber, with the error if one stopped the board."""

    _rate: ClassVar[float] = 10

    def __init__(self, board: Board) -> None:
        super().__init__(board, lambda board: {})

    def __repr__(self) -> str:
        board = self.board
        doing = f"playing at speed {board.driver.speed:g}" if board.playing else "paused"
        if (error := board.driver.play_error) is not None:
            doing = f"play stopped on {error!r}"
        return f"<Controls of board {board.name!r}: {doing}>"


class FlowView(View):
    """Who talks to whom: an arrow from each writer to each reader, lit by recent traffic.

    With `topics`, trails are nodes too. A group of more than `fold` agents is one node.
    """

    def __init__(self, board: Board, *, topics: bool = False, fold: int = FOLD, controls: bool = True) -> None:
        super().__init__(board, lambda board: {"flow": FlowScene(board, topics=topics, fold=fold)}, controls)


class TrailsView(View):
    """Each pheromone's intensity over the last `window` seconds, with the thresholds that scents watch."""

    def __init__(
        self, board: Board, trails: Names = None, *, window: float | None = None, controls: bool = True
    ) -> None:
        named = texts("trails", trails)
        super().__init__(board, lambda board: panels.trails_scenes(board, named, window), controls)


class TimelineView(View):
    """A lane for each of these agents or groups, with its statuses, claims, actions and faults."""

    def __init__(
        self,
        board: Board,
        agents: Names = None,
        *,
        window: float | None = None,
        lanes: int = LANES,
        controls: bool = True,
    ) -> None:
        named = texts("agents", agents)
        super().__init__(
            board, lambda board: {"timeline": TimelineScene(board, named, window=window, lanes=lanes)}, controls
        )


class MeasuresView(View):
    """A plot of each of these measures, from the start of the run."""

    def __init__(self, board: Board, names: Names = None, *, controls: bool = True) -> None:
        named = texts("names", names)
        super().__init__(board, lambda board: {"measures": MeasuresScene(board, named)}, controls)


class EventsView(View):
    """The log, latest first. Each word of `filter` must be part of an event's kind, agent or topic."""

    def __init__(self, board: Board, filter: str = "", *, rows: int = ROWS, controls: bool = True) -> None:
        super().__init__(board, lambda board: {"events": EventsScene(board, filter, rows=rows)}, controls)


class InspectorView(View):
    """The agent or event that was last clicked in any of the board's views, starting with `subject`."""

    def __init__(self, board: Board, subject: str | int | None = None, *, controls: bool = True) -> None:
        focus = focus_of(board)
        if subject is not None:
            focus.select(subject)
        super().__init__(board, lambda board: {"inspector": InspectorScene(board)}, controls)


def _checked(board: Board, ranges: Ranges) -> Ranges:
    for name, ends in ranges.items():
        if name not in board.params:
            raise KeyError(unknown("param", name, board.params.current))
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise TypeError(f"the range of {name} must be a pair such as (0, 10), not {ends!r}")
        number(f"the top of {name}'s range", ends[1], number(f"the bottom of {name}'s range", ends[0], -1e300))
    return ranges
