"""Live views."""

from __future__ import annotations

from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.core.magic import magics_class

from smlab import views
from smlab.magics.base import SmlabMagics, magic, require_board

_shown: WeakKeyDictionary[ExecutionResult, Counter[str]] = WeakKeyDictionary()  # by one run of one cell


@magics_class
class ViewMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        views.register_formatters(shell)

    def close(self) -> None:
        views.close_all()
        views.unregister_formatters(self.shell)

    @magic
    def flow(self, *, topics: bool = False) -> None:
        """Show who talks to whom, live, with recent traffic lit.

        With --topics, trails are nodes too.
        """
        show(self.shell, "%flow", views.FlowView(require_board(), topics=topics))

    @magic
    def trails(self, *trails: str, window: float | None = None) -> None:
        """Show the intensity of each trail, or of those named, live, as it is reinforced and decays.

        --window is how many seconds to look back.

            %trails orders --window 60
        """
        show(self.shell, "%trails", views.TrailsView(require_board(), list(trails) or None, window=window))


def show(shell: InteractiveShell, magic_name: str, view: Any) -> None:
    """Display a view in place of the one from this cell's last run. One cell may show several."""
    run = shell.displayhook.exec_result
    if run is None:
        views.show(view, magic_name)
    else:
        count = _shown.setdefault(run, Counter())
        count[magic_name] += 1
        views.show(view, f"{run.info.cell_id or run.info.raw_cell} {magic_name} {count[magic_name]}")
