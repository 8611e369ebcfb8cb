"""Fields of one shape as one picture, with the agents that are on them."""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from PIL import Image, ImageChops, ImageColor

from smlab.space.flock import Flock
from smlab.space.states import Layer

COLOURS = ("#ff9d1c", "#3d9bff", "#e86bc8", "#ffe45c", "#4fe3e3")  # for pheromones, which glow through each other
SOLIDS = ("#35d07f", "#c9a6ff", "#ff6b5e", "#d8c9a3")  # for what stays put, such as food, which is drawn on top
BACKGROUND, _OBSTACLE = "#0b0e14", "#5b626c"
MAX_DOTS = 3_000
_MAX_SIDE = 512  # pixels; a pixel of a larger field shows the strongest of its cells
_CRISP = 128 * 128  # pixels up to which the picture is lossless


class Key(msgspec.Struct):
    name: str
    colour: str
    peak: float


class Walker(msgspec.Struct):
    name: str
    x: float
    y: float


class Heatmap(msgspec.Struct):
    """In `image`, y points up. `dots` holds a sample of the swarms' agents: 16 bits across, then 16 bits up."""

    width: int
    height: int
    keys: list[Key]
    image: bytes
    dots: bytes
    walkers: list[Walker]
    caption: str


def heatmap(
    layers: Sequence[Layer], keys: list[Key], tops: list[float], flocks: Sequence[Flock], walkers: list[Walker]
) -> Heatmap:
    """Each layer is brightest at its `top`."""
    width, height = layers[0].cells.shape
    total = sum(flock.size for flock in flocks)
    stride = math.ceil(total / MAX_DOTS) or 1
    dots = [_dots(flock, stride, width, height, any(layer.wrap for layer in layers)) for flock in flocks]
    caption = f"{width} × {height}" + (f", {total + len(walkers):,} agents" if total + len(walkers) > 1 else "")  # noqa: RUF001
    caption += f", 1 in {stride} shown" if stride > 1 else ""
    return Heatmap(width, height, keys, _image(layers, keys, tops), b"".join(dots), walkers, caption)


def _image(layers: Sequence[Layer], keys: list[Key], tops: list[float]) -> bytes:
    stride = math.ceil(max(layers[0].cells.shape) / _MAX_SIDE)
    image = None
    for layer, key, top in sorted(zip(layers, keys, tops, strict=True), key=lambda each: not each[0].fades):
        shares = (_shrunk(layer.cells, stride) * (1 / top)).astype(np.float32)
        glow = _upright((np.sqrt(shares) * 255.5).astype(np.uint8))
        image = image or Image.new("RGB", glow.size, BACKGROUND)
        if layer.fades:
            glow.putpalette(_ramp(key.colour))
            image = ImageChops.screen(image, glow.convert("RGB"))
        else:
            image.paste(key.colour, mask=glow)
    assert image is not None
    for layer in layers:
        if layer.grid._walled:
            image.paste(_OBSTACLE, mask=_upright(_shrunk(layer.obstacles, stride)))
    file = io.BytesIO()
    if math.prod(image.size) <= _CRISP:
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=92, subsampling=0)  # a tenth of the time and of the bytes
    return file.getvalue()


@functools.cache
def _ramp(colour: str) -> bytes:
    """From black through the colour, and on towards white."""
    full = np.array(ImageColor.getrgb(colour))
    channels = [np.interp(np.arange(256), [0, 170, 255], [0, value, (value + 2 * 255) / 3]) for value in full]
    return np.column_stack(channels).astype(np.uint8).tobytes()


def _shrunk(cells: Any, stride: int) -> Any:
    for axis in (0, 1) if stride > 1 else ():
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], stride), axis)
    return cells


def _upright(cells: Any) -> Image.Image:
    return Image.fromarray(cells).transpose(Image.Transpose.ROTATE_90)


def _dots(flock: Flock, stride: int, width: int, height: int, wrap: bool) -> bytes:
    rows = flock.rows[::stride]
    centred = [rows[axis] + (0.5 if flock.attributes[axis] == "int" else 0.0) for axis in "xy"]
    shares = np.column_stack(centred) / (width, height)
    shares = shares[np.isfinite(shares).all(axis=1)] % (1 if wrap else np.inf)
    return bytes((shares[(shares < 1).all(axis=1)] * 0xFFFF).astype("<u2").tobytes())
