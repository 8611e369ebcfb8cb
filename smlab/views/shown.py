"""The views on display, so that running a cell again replaces its view."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol


class View(Protocol):
    def close(self) -> None: ...


_shown: dict[Hashable, View] = {}


def show(view: View, key: Hashable) -> None:
    """Display the view, and close the one that was last shown under this key."""
    from IPython.display import display

    previous, _shown[key] = _shown.get(key), view
    if previous is not None and previous is not view:
        previous.close()
    display(view)  # type: ignore[no-untyped-call]


def close(key: Hashable) -> None:
    """Close the view that was last shown under this key, if any."""
    if key in _shown:
        _shown.pop(key).close()


def close_all() -> None:
    """Close every view that `show` displayed."""
    while _shown:
        _shown.popitem()[1].close()
