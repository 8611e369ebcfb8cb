"""Sweeping the current board."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class

import smlab
from smlab.magics.base import SmlabMagics, magic, require_board

_FIGURE = "bokeh.plotting._figure.figure"  # by name, so that Bokeh loads only when it is used


@magics_class
class SweepMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        formatters: Any = shell.display_formatter
        self._formatter = formatters.mimebundle_formatter
        self._formatter.for_type(_FIGURE, _show_figure)

    def close(self) -> None:
        self._formatter.pop(_FIGURE, None)

    @magic
    def sweep(
        self,
        model: Any = None,
        /,
        *,
        seeds: int | list[int] = 10,
        until: float | None = None,
        stop_when: Any = None,
        metrics: Any = None,
        settings: Any = None,
        measures: Any = False,
        n_jobs: int = -1,
        store: str | None = None,
        timeout: float | None = None,
        interventions: bool | None = None,
        no_interventions: bool = False,
        no_progress: bool = False,
        **params: Any,
    ) -> object:
        """Run the current board's cells again under many params and seeds, and compare the results.

        Each key=value is a param and its values, and every combination is run. MODEL is another board, or a
        function of a board. The result has `frame`, `compare()`, `plot()` and `open(row)`.

        --seeds          a count or a list; by default, 10
        --until          when each run ends; by default, at the time that the board has reached
        --stop-when      a function of the board that ends a run
        --metrics        a function of the board, or a list or a dict of them; by default, each measure's mean
        --settings       a list of dicts, such as a sample, each of which meets every combination
        --measures       the names of time series to keep, or True for all
        --n-jobs         how many workers; by default, one on each core
        --store          a file that keeps finished runs, so that they are not run again
        --timeout        the real seconds after which a run counts as failed
        --interventions  repeat what cells did to the board after time 0; --no-interventions leaves it out

            result = %sweep pace=[1, 2, 4] --seeds 20 --until 100 --metrics meals
        """
        from smlab.experiments.designs import grid, settings_of

        model = require_board() if model is None else model
        board = model if isinstance(model, smlab.Board) else None
        if interventions and no_interventions:
            raise UsageError("%sweep: give either --interventions or --no-interventions")
        if board is not None and board.now and until is None and stop_when is None:
            until = board.now
        listed = [{}] if settings is None else settings_of(settings)
        return smlab.sweep(
            model,
            [each | combination for each in listed for combination in grid(params)],
            seeds=seeds,
            until=until,
            stop_when=stop_when,
            metrics=_means(board) if metrics is None else _named(metrics),
            n_jobs=n_jobs,
            store=store,
            timeout=timeout,
            measures=measures,
            interventions=False if no_interventions else interventions,
            progress=not no_progress,
        )


def _show_figure(figure: object) -> object:
    """Other figures than a sweep's are left to Bokeh."""
    if not hasattr(figure, "_smlab_chart"):
        return None
    from smlab.views.sweep_figures import bundle

    return bundle(figure)


def _named(metrics: Any) -> Mapping[str, Callable[[smlab.Board], object]]:
    """Functions go by their own names, and any other word is a measure, whose mean is taken."""
    from smlab.experiments.metrics import mean_of

    if isinstance(metrics, Mapping):
        return metrics
    given = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    names = [each if isinstance(each, str) else getattr(each, "__name__", "metric").strip("<>") for each in given]
    if len(set(names)) < len(names):
        raise UsageError("%sweep: two metrics have one name; give a dict, such as {'meals': count_meals}")
    return {name: mean_of(each) if isinstance(each, str) else each for name, each in zip(names, given, strict=True)}


def _means(board: smlab.Board | None) -> Mapping[str, Callable[[smlab.Board], object]]:
    points = () if board is None else board.measures().groupby("name", sort=False)["value"]
    names = [name for name, values in points if values.infer_objects().dtype.kind in "biuf"]
    if not names:
        raise UsageError("%sweep needs --metrics, a function of the board, since nothing has been measured yet")
    return _named(names)
