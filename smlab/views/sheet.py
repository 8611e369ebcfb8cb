"""A white sheet to draw a still picture on."""

from __future__ import annotations

import functools
import io
import itertools
import math
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

WIDTH = 760
INK, FAINT, EDGE, GRID = "#24292f", "#656d76", "#aab1b9", "#e6e9ec"
_SCALE = 3  # drawn this large, then halved, since Pillow does not smooth lines
_MAX_NAME = 22
_MAX_BYTES = 100_000  # a notebook holds it as base64, which is a third more
_SHAPES = {  # how many corners each has, and where the first is
    "circle": (16, 3.2),
    "dot": (6, 1.2),
    "triangle": (3, -4j),
    "inverted_triangle": (3, 4j),
    "diamond": (4, 4j),
    "square": (4, 2 + 2j),
}

Point = complex  # x + y * 1j, with y pointing down


class Sheet:
    def __init__(self, height: int) -> None:
        self._image = Image.new("RGB", (WIDTH * _SCALE, height * _SCALE), "white")
        self._pen = ImageDraw.Draw(self._image, "RGBA")

    def line(self, points: Sequence[Point], colour: str, width: float = 1, alpha: float = 1) -> None:
        self._pen.line(_scaled(points), _tint(colour, alpha), round(width * _SCALE))

    def shape(self, points: Sequence[Point], colour: str, alpha: float = 1) -> None:
        self._pen.polygon(_scaled(points), _tint(colour, alpha))

    def disc(self, centre: Point, radius: float, colour: str, start: float = 0, end: float = 1) -> None:
        """A disc, or the slice of it between two shares of a turn."""
        corner = radius * (1 + 1j)
        self._pen.pieslice(_scaled([centre - corner, centre + corner]), 360 * start - 90, 360 * end - 90, colour)

    def text(self, at: Point, text: str, anchor: str = "lm", colour: str = INK, size: int = 12) -> float:
        """Write one line, and give its width."""
        text, font = " ".join(text.split()), _font(size)
        self._pen.text(_scaled([at])[0], text, colour, font, anchor, stroke_width=4, stroke_fill="white")
        return float(font.getlength(text)) / _SCALE

    def upright_text(self, at: Point, text: str) -> None:
        mask = Image.new("L", (100 * _SCALE, 16 * _SCALE))
        ImageDraw.Draw(mask).text((50 * _SCALE, 8 * _SCALE), text, 255, _font(11), "mm")
        [(x, y)] = _scaled([at - (8 + 50j)])
        self._pen.bitmap((round(x), round(y)), mask.rotate(90, expand=True), FAINT)

    def marker(self, at: Point, shape: str, colour: str) -> None:
        """One of Bokeh's shapes, by its name, or a short "bar"."""
        if shape in ("x", "bar"):
            for reach in (3 + 3j, 3 - 3j) if shape == "x" else (5,):
                self.line([at - reach, at + reach], *((INK, 2) if shape == "x" else (colour, 7)))
        else:
            corners, first = _SHAPES[shape]
            self.shape([at + first * 1j ** (4 * corner / corners) for corner in range(corners)], colour)

    def legend(self, at: Point, colours: dict[str, str], shapes: dict[str, str] | None = None) -> None:
        for name, colour in colours.items():
            self.marker(at, "circle" if shapes is None else shapes.get(name, "bar"), colour)
            at += 22 + self.text(at + 8, shortened(name), colour=FAINT, size=11)

    def png(self) -> bytes:
        return _png(self._image.reduce(2))


def stacked(pictures: list[bytes]) -> bytes:
    """One PNG of several, each below the last."""
    if len(pictures) == 1 and len(pictures[0]) <= _MAX_BYTES:
        return pictures[0]
    width, images = WIDTH * _SCALE // 2, [Image.open(io.BytesIO(each)).convert("RGB") for each in pictures]
    images = [each.resize((width, each.height * width // each.width), Image.Resampling.NEAREST) for each in images]
    whole = Image.new("RGB", (width, sum(each.height for each in images)))
    for image, top in zip(images, itertools.accumulate((each.height for each in images), initial=0), strict=False):
        whole.paste(image, (0, top))
    return _png(whole)


def _png(image: Image.Image) -> bytes:
    """A picture that is too busy to be small is drawn coarser."""
    file = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG")
    if file.tell() <= _MAX_BYTES:
        return file.getvalue()
    return _png(image.resize((image.width * 2 // 3, image.height * 2 // 3), Image.Resampling.BOX))


def ticks(start: float, end: float, most: int = 8) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((end - start) / most))
    step = next(unit * size for size in (1, 2, 5, 10) if (end - start) / (unit * size) <= most)
    return [place * step for place in range(math.ceil(start / step), math.floor(end / step) + 1)]


def shortened(name: str) -> str:
    return name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 3] + "..."


def _scaled(points: Sequence[Point]) -> list[tuple[float, float]]:
    return [(point.real * _SCALE, point.imag * _SCALE) for point in points]


def _tint(colour: str, alpha: float) -> tuple[int, ...]:
    return (*ImageColor.getrgb(colour), round(255 * alpha))


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size * _SCALE)
