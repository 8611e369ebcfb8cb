"""The files that ship beside the code: the widgets' front end and the notebooks."""

from __future__ import annotations

import base64
import functools
import importlib.util
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
IN_CHECKOUT = not (PACKAGE / "_bundled").is_dir()  # where a wheel carries the checkout's folders
ROOT = PACKAGE.parent if IN_CHECKOUT else PACKAGE / "_bundled"
NOTEBOOKS = ROOT / "notebooks"
WIDGETS = ROOT / "extensions" / "widgets"
_SIBLING = re.compile(r'(?<=from ")\./([\w-]+\.js)(?=";)')


@functools.cache
def source(name: str) -> str:
    """A front-end file. No server has a module's siblings, so each is imported from a data URL."""

    def inline(sibling: re.Match[str]) -> str:
        return "data:text/javascript;base64," + base64.b64encode(source(sibling[1]).encode()).decode()

    return _SIBLING.sub(inline, (WIDGETS / name).read_text(encoding="utf-8"))


def bokehjs() -> bytes:
    """The installed BokehJS with its plotting API, found without the cost of importing bokeh."""
    spec = importlib.util.find_spec("bokeh")
    assert spec is not None and spec.origin is not None
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return b"\n".join((folder / name).read_bytes() for name in ("bokeh.min.js", "bokeh-api.min.js"))
