"""The plumbing that the views share: a box that closes all it holds, and a canvas that shows frames."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import anywidget
import ipywidgets
import msgspec
import traitlets

from smlab.views import assets

_PAGE_START = 1.0  # seconds that a page needs before it can hear a new widget's messages


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A box that owns its children."""

    def close(self) -> None:
        """Stop following the board, and free every comm."""
        if self.comm is not None:
            parts = list(_parts(self))
            super().close()
            for part in parts:
                part.close()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """With the whole repr, which ipywidgets would cut short."""
        widget = super()._repr_mimebundle_(**kwargs) if self.comm is not None else {}
        return {**widget, "text/plain": repr(self)}


def _parts(widget: Any) -> Iterator[Any]:
    """The widgets below this one. Each layout and style is a widget too, with a comm of its own."""
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if part is not None:
            yield part
            yield from _parts(part)


class Canvas(anywidget.AnyWidget):
    """Shows frames with one of the modules in extensions/widgets. The latest is kept, for a page that reloads."""

    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    frame = traitlets.Bytes().tag(sync=True)
    behind = traitlets.Bool().tag(sync=True)  # the frame is of an earlier time than the board's
    _library_sent: ClassVar[bool] = False

    def __init__(self, module: str, frame: object, on_painted: Callable[[float], object]) -> None:
        super().__init__(
            _esm=assets.source(module), _css=assets.source("views.css"), frame=msgspec.json.encode(frame)
        )
        self._on_painted, self._made_at = on_painted, time.monotonic()
        self.on_msg(self._on_message)

    def show(self, frame: object, behind: bool) -> None:
        """Send the frame, unless the page has it already."""
        self.frame, self.behind = msgspec.json.encode(frame), behind
        if not Canvas._library_sent and time.monotonic() - self._made_at > _PAGE_START:
            self._send_library()  # the page's request may be stuck behind the cell that runs the board

    def _on_message(self, _: object, content: Any, buffers: object) -> None:
        if content == "bokeh":
            self._send_library()
        else:
            self._on_painted(content["painted"])

    def _send_library(self) -> None:
        Canvas._library_sent = True
        self.send("bokeh", [assets.bokehjs()])
