"""Live views."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.core.magic import magics_class

from smlab import views
from smlab.board import Board
from smlab.magics.base import SmlabMagics, magic, registered, require_board

_shown: WeakKeyDictionary[ExecutionResult, Counter[object]] = WeakKeyDictionary()  # by one run of one cell


@magics_class
class ViewMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        views.register_formatters(shell)

    def close(self) -> None:
        views.close_all()
        views.unregister_formatters(self.shell)

    @magic
    def dashboard(
        self, *, topics: bool = False, window: float | None = None, export: str | None = None, **params: Any
    ) -> None:
        """Show the flow, timeline, trails, measures and events, with a scrubber and an inspector.

        Each of the board's params gets a slider; key=(low, high) sets its ends.

        --topics  trails are nodes of the flow too
        --window  how many seconds the timeline and the trails look back
        --export  write it instead to an HTML file, which needs no kernel

            %dashboard rate=(0, 5)
            %dashboard --export run.html
        """
        board = require_board()
        if export is None:
            show(self.shell, "%dashboard", views.Dashboard(board, topics=topics, window=window, ranges=params))
            return
        try:
            views.export_html(board, export, topics=topics, window=window)
        except OSError as error:
            raise UsageError(f"%dashboard: cannot write {export} ({error.strerror or error})") from None
        print(f"Wrote {export}")

    @magic
    def flow(self, *, topics: bool = False) -> None:
        """Show who talks to whom, live, with recent traffic lit.

        With --topics, trails are nodes too.
        """
        show(self.shell, "%flow", views.FlowView(require_board(), topics=topics))

    @magic
    def trails(self, *trails: str, window: float | None = None, gif: str | None = None) -> None:
        """Show the intensity of each trail, field and graph, or of those named, live.

        --window  how many seconds to look back
        --gif     write the fields and graphs instead to an animation of the run

            %trails orders --window 60
        """
        if gif is None:
            show(self.shell, "%trails", views.TrailsView(require_board(), list(trails) or None, window=window))
        else:
            views.save_gif(require_board(), gif, list(trails) or None)
            print(f"Wrote {gif}")

    @magic
    def timeline(self, *agents: str, window: float | None = None) -> None:
        """Show a lane for each agent, or for the agents and groups named, with statuses, claims and faults.

        --window is how many seconds to look back.

            %timeline cook waiter --window 60
        """
        show(self.shell, "%timeline", views.TimelineView(require_board(), list(agents) or None, window=window))


def show(shell: InteractiveShell, magic_name: str, view: Any) -> None:
    """Display a view in place of the one from this cell's last run. A cell has one control bar for each board."""
    view.focus.on_switch = partial(_make_current, shell)
    run = shell.displayhook.exec_result
    if run is None:
        views.show(view, magic_name)
        return
    count = _shown.setdefault(run, Counter())
    count.update([magic_name, id(view.board)])
    key = f"{run.info.cell_id or run.info.raw_cell} {magic_name} {count[magic_name]}"
    view.controls = count[id(view.board)] == 1 or magic_name == "%dashboard"
    if view.controls or view.scenes:
        views.show(view, key)
    else:
        views.close(key)
        view.close()


def _make_current(shell: InteractiveShell, board: Board) -> None:
    """A view has turned to a fork, or back. The notebook follows, but keeps any other use of the board's name."""
    from smlab.magics.boards import BoardMagics

    free = board.name.isidentifier() and isinstance(shell.user_ns.get(board.name, board), Board)
    for group in registered(shell):
        if isinstance(group, BoardMagics):
            group.make_current(board, board.name if free else "board")
