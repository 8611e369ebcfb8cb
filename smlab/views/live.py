"""The live views: a scene, kept on a canvas, under the board's controls."""

from __future__ import annotations

import base64
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from smlab.board import Board
from smlab.views import pictures
from smlab.views.controls import Controls
from smlab.views.flow_scene import FOLD, FlowScene
from smlab.views.pacing import Pacer
from smlab.views.scene import Scene
from smlab.views.trails_scene import TrailsScene
from smlab.views.widgets import Canvas, Panel

_RATE = 50  # frames a second, at most
_CLOCK_INTERVAL = 0.1
_READING = 0.015  # real seconds that one frame may spend on the log
_READING_AT_REST = 0.08
_AFTERGLOW = 1.5  # real seconds that an edge stays lit in play


class LiveView(Panel):
    """Follows its board until `close()`. Where a run outpaces it, it lags and then catches up."""

    def __init__(self, scene: Scene[Any], module: str, paint: Callable[[Any], bytes]) -> None:
        self.scene, self._paint = scene, paint
        self._canvas = Canvas(module, scene.at(), lambda seconds: self._pacer.answered(seconds))
        self.controls = Controls(scene.board, follow=False)
        self._clock_at = 0.0
        super().__init__([self.controls, self._canvas])
        self._pacer: Pacer = Pacer(scene.board, self._draw, _RATE)

    def __repr__(self) -> str:
        board = self.scene.board
        return f"{type(self).__name__} of board {board.name!r} at t={board.now:g}: {self.scene.at()}"

    def close(self) -> None:
        if hasattr(self, "_pacer"):
            self._pacer.close()
        super().close()

    def png(self, t: float | None = None) -> bytes:
        """A still picture of time `t`; by default, of now."""
        return self._paint(self.scene.at(t))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        picture = base64.b64encode(self.png()).decode()
        return {**super()._repr_mimebundle_(**kwargs), "image/png": picture}, {
            "image/png": {"width": pictures.WIDTH}
        }

    def _draw(self) -> bool:
        frame = self.scene.latest(_READING_AT_REST if self._pacer.resting else _READING)
        self._canvas.show(frame, self.scene.behind)
        self._pacer.expect_answer()
        if not self.scene.board.playing or time.monotonic() - self._clock_at >= _CLOCK_INTERVAL:
            self._clock_at = time.monotonic()
            self.controls.refresh()
        return self.scene.behind


class FlowView(LiveView):
    """Who talks to whom: an arrow from each writer to each reader, lit by recent traffic.

    With `topics`, trails are nodes too. A group of more than `fold` agents is one node.
    """

    scene: FlowScene

    def __init__(self, board: Board, *, topics: bool = False, fold: int = FOLD) -> None:
        scene = FlowScene(board, topics=topics, fold=fold)
        scene.afterglow = _afterglow(board)
        super().__init__(scene, "flow.js", pictures.flow)

    def _draw(self) -> bool:
        self.scene.afterglow = _afterglow(self.scene.board)
        return super()._draw()


class TrailsView(LiveView):
    """Each pheromone's intensity over the last `window` seconds, with the thresholds that scents watch."""

    def __init__(
        self, board: Board, trails: str | Iterable[str] | None = None, *, window: float | None = None
    ) -> None:
        super().__init__(TrailsScene(board, trails, window=window), "trails.js", pictures.trails)


def _afterglow(board: Board) -> float:
    speed = board.driver.speed
    return _AFTERGLOW * speed if speed < math.inf else max(_AFTERGLOW, board.now / 20)
