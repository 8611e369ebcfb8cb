"""The files that ship beside the code: the widgets' front end and the notebooks."""

from __future__ import annotations

import functools
import importlib.util
import json
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
IN_CHECKOUT = not (PACKAGE / "_bundled").is_dir()  # where a wheel carries the checkout's folders
ROOT = PACKAGE.parent if IN_CHECKOUT else PACKAGE / "_bundled"
NOTEBOOKS = ROOT / "notebooks"
WIDGETS = ROOT / "extensions" / "widgets"


@functools.cache
def module(entry: str = "widget.js") -> str:
    """The front end as one ES module. No server has its files, so the loader imports them from their text."""
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted(WIDGETS.glob("*.js"))}
    loader = sources.pop("loader.js")
    return f"{loader}\nexport default await load({json.dumps(sources)}, {json.dumps(entry)});\n"


@functools.cache
def styles() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(WIDGETS.glob("*.css")))


def bokehjs() -> bytes:
    """The installed BokehJS with its plotting API, found without the cost of importing bokeh."""
    spec = importlib.util.find_spec("bokeh")
    assert spec is not None and spec.origin is not None
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return b"\n".join((folder / name).read_bytes() for name in ("bokeh.min.js", "bokeh-api.min.js"))
