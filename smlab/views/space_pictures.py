"""Fields and graph trails as still pictures, and as animations."""

from __future__ import annotations

import functools
import io
import os
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from smlab.board import Board
from smlab.core.errors import listed, number, texts, whole
from smlab.space import NotRecorded
from smlab.views import palette
from smlab.views.heatmaps import Heatmap
from smlab.views.space_scene import SpaceFrame, SpaceScene
from smlab.views.webs import Web

WIDTH = 760
MAX_FRAMES = 1_000  # Pillow holds them all until the file is written
_TALLEST, _HEADER, _MARGIN = 512, 28, 24
_INK, _FAINT = "#24292f", "#656d76"
_SMOOTH = 2  # lines are drawn this much larger, and then shrunk

_font = functools.cache(ImageFont.load_default)


def save_gif(
    board: Board,
    path: str | os.PathLike[str],
    names: str | Iterable[str] | None = None,
    *,
    since: float = 0,
    until: float | None = None,
    frames: int = 60,
    fps: float = 12,
) -> Path:
    """Write an animation of the board's fields and graphs, or of those in `names`, at evenly spaced times.

    >>> import smlab, tempfile
    >>> board = smlab.Board(seed=1)
    >>> smlab.space.add_field(board, "ink", 16, diffusion=0.5).deposit(8, 8)
    >>> board.run(20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_gif(board, f"{folder}/ink.gif", frames=5).name
    'ink.gif'
    """
    scene, path = SpaceScene(board, names), Path(path).expanduser()
    until = board.now if until is None else number("until", until, 0, board.now)
    since, duration = number("since", since, 0, until), 1000 / number("fps", fps, 0.1, 50)
    if whole("frames", frames, 1) > MAX_FRAMES:
        raise ValueError(f"frames must be {MAX_FRAMES:,} or fewer, not {frames:,}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to write {path.name!r} in")
    pictures, seen = [], set()
    for t in np.linspace(until, since, frames)[::-1].tolist():
        frame = scene.at(t)
        if frame.notice:
            raise NotRecorded(frame.notice)
        seen.update(frame.names)
        pictures.append(_reduced(draw(frame)))
    if (missing := [name for name in texts("names", names) if name not in seen]) or not seen:
        raise ValueError(f"the board has no field or graph {listed(missing) or 'to animate'}")
    size = WIDTH, max(picture.height for picture in pictures)  # a field may have come late
    first, *rest = (picture if picture.size == size else _padded(picture, size) for picture in pictures)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return path


def png(frame: SpaceFrame) -> bytes:
    file = io.BytesIO()
    picture = draw(frame)
    if not frame.maps:  # a palette would band a heatmap
        picture = picture.quantize(64, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(file, "PNG")
    return file.getvalue()


def draw(frame: SpaceFrame) -> Image.Image:
    panels = [
        (_heatmap(each), {f"{key.name} (peak {key.peak:.3g})": key.colour for key in each.keys}, each.caption)
        for each in frame.maps
    ]
    panels += [(_web(each), {each.name: palette.VERMILION}, each.caption) for each in frame.webs]
    notice = textwrap.wrap(frame.notice or ("" if panels else "No fields or graphs"), 120)
    sheet = Image.new(
        "RGB", (WIDTH, sum(_HEADER + each[0].height for each in panels) + 18 * len(notice) + 6), "white"
    )
    pen, top = ImageDraw.Draw(sheet), 0
    for picture, keys, caption in panels:
        left, middle = 8.0, top + _HEADER / 2
        for label, colour in keys.items():
            pen.circle((left + 4, middle), 4, colour)
            pen.text((left + 13, middle), label := " ".join(label.split())[:40], _INK, _font(12), "lm")
            left += 26 + _font(12).getlength(label)
        summary = f"t = {frame.time:.6g} s, {caption.replace(chr(0xD7), 'x')}"  # the font has no times sign
        fits = left + _font(11).getlength(summary) < WIDTH - 8
        pen.text((WIDTH - 8, middle), summary if fits else summary.partition(",")[0], _FAINT, _font(11), "rm")
        sheet.paste(picture, ((WIDTH - picture.width) // 2, top + _HEADER))
        top += _HEADER + picture.height
    pen.text((8, top + 4), "\n".join(notice), _FAINT, _font(12))
    return sheet


def _fit(aspect: float, tallest: int) -> tuple[int, int]:
    width = min(WIDTH - 16, tallest * aspect)
    return max(8, round(width)), max(8, round(width / aspect))


def _heatmap(heatmap: Heatmap) -> Image.Image:
    width, height = _fit(heatmap.width / heatmap.height, _TALLEST)
    picture = Image.open(io.BytesIO(heatmap.image)).resize((width, height), Image.Resampling.NEAREST)
    pen, dots = ImageDraw.Draw(picture, "RGBA"), np.frombuffer(heatmap.dots, "<u2").reshape(-1, 2) / 0x10000
    side = int(len(dots) < 1000)
    for x, y in (dots * (width, -height) + (0, height)).tolist():
        pen.rectangle((x, y, x + side, y + side), (255, 255, 255, 170))
    for walker in heatmap.walkers:
        pen.circle(
            (walker.x / heatmap.width * width, (1 - walker.y / heatmap.height) * height), 4, "white", "black"
        )
    return picture


def _web(web: Web) -> Image.Image:
    width, height = _fit(web.aspect, 420)
    picture = Image.new("RGB", (width * _SMOOTH, height * _SMOOTH), "white")
    pen = ImageDraw.Draw(picture, "RGBA")
    inner = width - 2 * _MARGIN, height - 2 * _MARGIN
    points = [complex(_MARGIN + x * inner[0], _MARGIN + (1 - y) * inner[1]) * _SMOOTH for x, y in web.points]
    sparse = len(web.edges) < 50
    boldest = 9 if sparse else 3
    for (u, v), strength, bend in zip(web.ends, web.strengths, web.bends, strict=True):
        along = np.linspace(0, 1, 24 if bend else 2)
        curve = points[u] + (points[v] - points[u]) * (along - 4j * bend * along * (1 - along))
        line = [(point.real, point.imag) for point in curve.tolist()]
        if strength < (faint := min(0.5, 60 / len(web.edges))) or sparse:
            pen.line(line, _tint(palette.GREY, faint), _SMOOTH)
        pen.line(
            line,
            _tint(palette.VERMILION, strength**0.5 if sparse else strength),
            round((1 + boldest * strength) * _SMOOTH),
            "curve",
        )
    for index, point in enumerate(points):
        pen.circle((point.real, point.imag), (4 if len(points) <= 100 else 2) * _SMOOTH, _INK)
        if web.labels:
            place, label = (point.real, point.imag - 8 * _SMOOTH), " ".join(web.labels[index].split())[:16]
            pen.text(place, label, _INK, _font(11 * _SMOOTH), "mb", stroke_width=3, stroke_fill="white")
    return picture.reduce(_SMOOTH)


def _tint(colour: str, alpha: float) -> Any:
    return (*ImageColor.getrgb(colour), round(255 * alpha))


def _reduced(picture: Image.Image) -> Image.Image:
    return picture.quantize(255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def _padded(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    sheet = Image.new("RGB", size, "white")
    sheet.paste(picture.convert("RGB"))
    return _reduced(sheet)
