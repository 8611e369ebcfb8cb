"""A run as one HTML file: the dashboard, with its frames worked out in advance."""

from __future__ import annotations

import base64
import gzip
import html
import os
import string
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from smlab.board import Board
from smlab.core.errors import whole
from smlab.core.storage import replacing
from smlab.views import assets, panels
from smlab.views.cast import Cast
from smlab.views.controls import Bar
from smlab.views.events_scene import ROWS, row_of
from smlab.views.focus import Focus
from smlab.views.inspector_scene import InspectorScene
from smlab.views.scene import counted, require_board

MOMENTS = 200
MAX_EVENTS = 3_000  # in the table, each with its explanation
MAX_AGENTS = 12  # that can be inspected
_FEW = 50  # events that are explained where there are more, since each explanation may take a while
_TO_A_MOMENT = ("time", "events", "params")  # the fields of the bar that change with the time


def export_html(
    board: Board,
    path: str | os.PathLike[str],
    *,
    moments: int = MOMENTS,
    topics: bool = False,
    window: float | None = None,
) -> None:
    """Write the board's dashboard as one file that can be scrubbed and played with no kernel and no network.

    It holds the panels at `moments` evenly spaced times. Of a long log it keeps the latest events before each.
    """
    text = page(board, panels.dashboard_scenes(require_board(board), topics, window), whole("moments", moments, 2))
    with replacing(Path(path).expanduser()) as draft:
        draft.write_text(text, encoding="utf-8")


def page(board: Board, scenes: panels.Scenes, moments: int = MOMENTS) -> str:
    """The text of the file, from a dashboard's scenes, which are used up."""
    with board.runtime.lock:
        run = _record(board, moments, scenes)
    facts = f"seed {board.seed}, {board.now:g} s, {counted(len(board.runtime.log), 'event')}"
    return string.Template((assets.WIDGETS / "export.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(board.name),
        facts=facts,
        styles=assets.styles(),
        run=_packed(panels.encode(run)),
        library=_packed(assets.bokehjs()),
        module=base64.b64encode(assets.module("offline.js").encode()).decode(),
    )


def _record(board: Board, count: int, scenes: panels.Scenes) -> dict[str, Any]:
    """What offline.js plays. Each distinct frame is kept once, in `texts`."""
    log, texts = board.runtime.log, dict[bytes, int]()
    del scenes["inspector"], scenes["events"]
    focus, cast, inspector, complete = Focus(board), Cast(log), InspectorScene(board), len(log) <= MAX_EVENTS
    bar, times = Bar(focus, {}), np.unique(np.linspace(0, board.now, count)).tolist()
    inspector.shows_variables = False  # which may hold secrets, and the file is for sharing

    def kept(frame: object) -> int:
        return texts.setdefault(panels.encode(frame), len(texts))

    def inspected(subject: str | int | None, t: float, explains: bool) -> int:
        inspector.subject, inspector.explains = subject, explains or complete
        return kept(inspector.at(t))

    for scene in scenes.values():
        scene.at()  # so that the agents are seated with all their traffic known
    moments: list[dict[str, Any]] = []
    ids = set(range(len(log)) if complete else ())
    for t in times:
        focus.time = t
        state = bar.frame(t)
        ids.update(range(state.events)[-max(ROWS, MAX_EVENTS // count) :])
        panels.link(scenes, t, None)
        frames = {name: kept(scene.at(t)) for name, scene in scenes.items()}
        moments.append(
            {"time": t, "bar": {field: getattr(state, field) for field in _TO_A_MOMENT}, "panels": frames}
        )
    cast.read(range(len(log)))
    for subject in [None, *(log.names[agent] for agent in list(cast.groups)[:MAX_AGENTS])]:
        for t, moment in zip(times, moments, strict=True):
            moment.setdefault("subjects", []).append((subject, inspected(subject, t, t == board.now)))
    explained = set(sorted(ids)[-_FEW:])
    return {
        "bar": msgspec.structs.replace(state, read_only=True, forkable=False, playing=False),
        "moments": moments,
        "rows": ROWS,
        "events": [row_of(board, log[event]) for event in sorted(ids)],
        "accounts": {event: inspected(event, board.now, event in explained) for event in sorted(ids)},
        "texts": [text.decode() for text in texts],
    }


def _packed(data: bytes) -> str:
    """As base64, in which nothing that users wrote can be markup."""
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()
