"""The one widget behind every view: a control bar and some panels, kept in step with a board."""

from __future__ import annotations

import base64
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import anywidget
import traitlets

from smlab.board import Board
from smlab.core.errors import number
from smlab.views import assets, panels, pictures
from smlab.views.controls import Bar, Ranges, act, attempt
from smlab.views.focus import Focus, focus_of
from smlab.views.inspector_scene import LONG_RUN
from smlab.views.pacing import Pacer
from smlab.views.timeline_scene import TimelineScene

if TYPE_CHECKING:
    from bokeh.models import LayoutDOM

_PAGE_START = 1.0  # seconds that a page needs before it can hear a new widget's messages
_READING = 0.015  # real seconds that one frame may spend on the log
_READING_AT_REST = 0.3
_LEISURE = {"inspector": 0.4, "events": 0.25, "measures": 0.2}  # seconds between frames in play: these are read
_LEISURE_SHARE = 0.05  # of real time, at most
_HOLD = 0.1  # seconds that the scrubber must rest in a long run before the inspector follows it


class View(anywidget.AnyWidget):
    """Follows its board until `close()`. Where a run outpaces it, it lags and then catches up.

    All the views of a board share a `focus`. With `controls` false, this one has no control bar.
    """

    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    _frames = traitlets.Dict().tag(sync=True)  # the latest, as JSON, which a page that reloads gets too
    controls = traitlets.Bool(True).tag(sync=True)
    _library_sent: ClassVar[bool] = False
    _rate: ClassVar[float] = 60  # frames a second, at most

    def __init__(
        self,
        board: Board,
        make_scenes: Callable[[Board], panels.Scenes],
        controls: bool = True,
        ranges: Ranges | None = None,
    ) -> None:
        self._make_scenes, self._ranges, self._made_at = make_scenes, ranges, time.monotonic()
        focus = focus_of(board)
        self.scenes = make_scenes(board)
        if focus.time is not None:
            focus.seek(None)
        self._attach(focus)
        with board.runtime.lock:
            for scene in self.scenes.values():
                scene.catch_up(math.inf)
            frames = self._render(board.now, False, {})
        super().__init__(_esm=assets.module(), _css=assets.styles(), _frames=frames, controls=bool(controls))
        self._follow()
        self.on_msg(self._on_message)

    def _attach(self, focus: Focus) -> None:
        self.focus, self._bar, self._subject = focus, Bar(focus, self._ranges), focus.subject
        self._time, self._held_until = focus.time, 0.0
        self._fresh: dict[str, tuple[float, float]] = {}  # each panel's time, and how long play may leave it

    @property
    def board(self) -> Board:
        return self.focus.board

    @property
    def scene(self) -> Any:
        """That of the first panel."""
        return next(iter(self.scenes.values()))

    def __repr__(self) -> str:
        frames = [str(frame) for frame in self.frames().values()]
        return f"{type(self).__name__} of board {self.board.name!r} at t={self.focus.shown:g}: " + "\n".join(frames)

    def frames(self, t: float | None = None) -> dict[str, Any]:
        """What each panel shows at time `t`, as plain data; by default, at the time on show."""
        t = self.focus.shown if t is None else number("t", t, 0, self.board.now)
        with self.board.runtime.lock:
            for scene in self.scenes.values():
                scene.catch_up(math.inf)
            panels.link(self.scenes, t, self.focus.subject)
            frames = {name: scene.frame(t) for name, scene in self.scenes.items()}
        shown = {name: frame for name, frame in frames.items() if not getattr(frame, "empty", False)}
        if "space" in shown and not shown["trails"].charts:
            del shown["trails"]
        return shown or dict(list(frames.items())[:1])

    def png(self, t: float | None = None) -> bytes:
        """A still picture of time `t`; by default, of the time on show."""
        return pictures.of(self.scenes, self.frames(t))

    def figure(self, t: float | None = None) -> LayoutDOM:
        """The same as a plain Bokeh figure, or a column of them, to restyle or export."""
        from smlab.views import figures

        return figures.of(self.frames(t))

    def close(self) -> None:
        """Stop following the board, and free the comms."""
        if hasattr(self, "_pacer") and self.comm is not None:
            self._unfollow()
            self.layout.close()
        super().close()

    def refocus(self, focus: Focus) -> None:
        """The focus has moved, or turned to another board."""
        if focus is not self.focus:
            self._unfollow()
            self.scenes = self._make_scenes(focus.board)
            self._attach(focus)
            self._follow()
        lanes = self.scenes.get("timeline")
        if isinstance(lanes, TimelineScene) and isinstance(focus.subject, str) and focus.subject != self._subject:
            lanes.adjust(agent=focus.subject)
        scrubbed = focus.time not in (None, self._time) and focus.subject == self._subject is not None
        self._held_until = time.monotonic() + _HOLD if scrubbed and len(self.board.runtime.log) > LONG_RUN else 0
        self._subject, self._time, self._fresh = focus.subject, focus.time, {}
        self._pacer.hurry()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """With the whole repr, which ipywidgets would cut short, and a picture for readers without a kernel."""
        data: dict[str, Any] = {"text/plain": repr(self)}
        if self.comm is not None:
            reference = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
            data["application/vnd.jupyter.widget-view+json"] = reference
        if not self.scenes.keys() & pictures.PANELS:
            return data, {}
        return data | {"image/png": base64.b64encode(self.png()).decode()}, {"image/png": {"width": pictures.WIDTH}}

    def _follow(self) -> None:
        self.focus.followers.append(self)
        self._pacer = Pacer(self.board, self._draw, self._rate)

    def _unfollow(self) -> None:
        self.focus.followers.remove(self)
        self._pacer.close()

    def _draw(self) -> bool:
        share = (_READING_AT_REST if self._pacer.resting else _READING) / max(1, len(self.scenes))
        with self.board.runtime.lock:
            reached = min((scene.catch_up(share) for scene in self.scenes.values()), default=math.inf)
            behind = any(scene.behind for scene in self.scenes.values())
            frames = self._render(min(reached, self.focus.shown), behind, self._frames)
        self._frames = frames
        self._pacer.expect_answer()
        if self.scenes and not View._library_sent and time.monotonic() - self._made_at > _PAGE_START:
            self._send_library()  # the page's request may be stuck behind the cell that runs the board
        return behind or self._held_until > 0

    def _render(self, t: float, behind: bool, last: dict[str, bytes]) -> dict[str, bytes]:
        frames, now = {"bar": panels.encode(self._bar.frame(t, behind))}, time.monotonic()
        self._held_until = self._held_until if now < self._held_until else 0
        panels.link(self.scenes, t, self.focus.subject)
        for name, scene in self.scenes.items():
            drawn, until = self._fresh.get(name, (math.nan, 0))
            settled = drawn == t == self.focus.time  # the past stays as it is
            if settled or (self.board.playing and now < until) or (name == "inspector" and self._held_until):
                frames[name] = last[name]
            else:
                began, frames[name] = time.monotonic(), panels.encode(scene.frame(t))
                rest = max(_LEISURE[name], (time.monotonic() - began) / _LEISURE_SHARE) if name in _LEISURE else 0
                self._fresh[name] = t if not behind else math.nan, began + rest
        return frames

    def _on_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        match message:
            case {"want": "bokeh"}:
                self._send_library()
            case {"want": "html"}:
                from smlab.views.export import page

                reply = {"file": f"{self.board.name}.html", "done": message["ticket"]}
                attempt(
                    self.focus, lambda: self.send(reply, [page(self.board, self._make_scenes(self.board)).encode()])
                )
            case {"painted": seconds}:
                self._pacer.answered(seconds)
            case {"adjust": panel, "value": options}:
                attempt(self.focus, lambda: self.scenes[panel].adjust(**options))
                self._fresh.pop(panel, None)
                self._pacer.hurry()
            case {"action": action}:
                act(self.focus, action, message.get("value"))
        if "ticket" in message:
            self.send({"done": message["ticket"]})

    def _send_library(self) -> None:
        View._library_sent = True
        self.send({"library": "bokeh"}, [assets.bokehjs()])
