"""What a sweep gives: a table of runs, comparisons between settings, figures, and any run's board."""

from __future__ import annotations

import html
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from smlab.board import Board
from smlab.core import journal
from smlab.core.errors import ReplayError, listed, number, texts, unknown, whole
from smlab.core.payloads import Codec
from smlab.experiments import charts
from smlab.experiments.designs import Setting
from smlab.experiments.freezing import Frozen
from smlab.experiments.intervals import Floats, estimate
from smlab.experiments.levels import Levels, level
from smlab.experiments.plans import Run
from smlab.experiments.runs import Outcome

if TYPE_CHECKING:
    from bokeh.plotting import figure

_MOMENTS = 200  # at which a measure over time is drawn
_NUMBERS = (numbers.Real, np.bool_, type(None))


class Row(NamedTuple):
    setting: int  # positions in `settings` and `seeds`
    seed: int
    outcome: Outcome


class SweepResult:
    """`frame` has a row for each finished run: its params, `seed`, its metrics, and `error`, which is usually None.

    `reused` counts the runs that came from the store, and `interrupted` says whether some never ran.
    """

    def __init__(
        self,
        frozen: Frozen,
        settings: list[Setting],
        seeds: list[int],
        metrics: list[str],
        outcomes: Mapping[int, Outcome],
        reused: int,
    ) -> None:
        thaw = Codec().thaw
        self.settings: list[Setting] = [
            thaw(variant.params.data) if variant.params.form == journal.DATA else setting
            for variant, setting in zip(frozen.variants, settings, strict=True)
        ]
        self.seeds, self.metrics, self.reused, self.kept = seeds, metrics, reused, frozen.plan.measures
        self.rows = [Row(*divmod(row, len(seeds)), outcomes[row]) for row in sorted(outcomes)]
        self.interrupted = len(self.rows) < len(settings) * len(seeds)
        self._frozen, self._levels = frozen, Levels(self.settings)
        found = [[None] * len(metrics) if row.outcome.error else thaw(row.outcome.metrics) for row in self.rows]
        self._values = {name: [each[place] for each in found] for place, name in enumerate(metrics)}
        self.frame = pd.DataFrame(
            {
                **{
                    name: _column([self.settings[r.setting].get(name) for r in self.rows])
                    for name in self._levels.names
                },
                "seed": _column([seeds[row.seed] for row in self.rows]),
                **{name: _column(values) for name, values in self._values.items()},
                "error": pd.Series([row.outcome.error for row in self.rows], dtype=object),
            }
        )

    def __repr__(self) -> str:
        return self._summary(lambda title: f"{title}\n", pd.DataFrame.to_string).rstrip()

    def _repr_html_(self) -> str:
        summary = self._summary(lambda title: f"<p>{html.escape(title)}</p>", pd.DataFrame.to_html)
        return f'<div class="tex2jax_ignore mathjax_ignore">{summary}</div>'

    def _summary(self, heading: Callable[[str], str], table: Callable[..., Any]) -> str:
        """It says nothing of time or of the store, so it is the same whenever the results are."""
        failed = sum(row.outcome.error is not None for row in self.rows)
        facts = {"settings": len(self.settings), "seeds": len(self.seeds), "runs": len(self.rows), "failed": failed}
        title = f"Sweep of {self._frozen.plan.name!r}{', interrupted' * self.interrupted}. "
        title += ", ".join(f"{name}: {count:,}" for name, count in facts.items())
        if not self._numeric():
            return heading(title)
        means = self.compare()[["runs", "mean", "low", "high"]]
        return heading(title) + str(table(means, max_rows=30, float_format="{:.4g}".format))

    def describe(self, row: int) -> str:
        """A run's params and seed, in words."""
        setting, seed, _ = self._row(row)
        named = {**self.settings[setting], "seed": self.seeds[seed]}
        return ", ".join(f"{name}={level(value)}" for name, value in named.items())

    def compare(
        self,
        metric: str | Iterable[str] | None = None,
        *,
        baseline: Mapping[str, Any] | None = None,
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """Each setting's mean, and its mean difference from a baseline seed by seed, with t intervals.

        The index holds the params that vary, and the metric unless one was named. `runs` gave a number and
        `failed` did not finish; `mean`, `low` and `high` are over the runs; `diff`, `diff_low` and `diff_high`
        are over the `pairs` of runs that share a seed. The baseline is the first setting, or the one that has
        these params. If several have them, each setting is compared with the one that matches it in the rest.
        """
        names = self._numeric() if metric is None else list(texts("metric", metric))
        if not names:
            raise ValueError("no metric gives numbers, so there is nothing to compare; see frame")
        against, confidence = self._levels.baselines(baseline), _confidence(confidence)
        failures = [row.setting for row in self.rows if row.outcome.error]
        failed, tables = np.bincount(np.array(failures, int), minlength=len(self.settings)), []
        for name in names:
            values = self._matrix(name)
            with np.errstate(invalid="ignore"):
                differences = values - np.where(against[:, None] < 0, np.nan, values[against])
            runs, *means = estimate(values, confidence)
            pairs, *diffs = estimate(differences, confidence)
            columns = ("runs", "failed", "mean", "low", "high", "diff", "diff_low", "diff_high", "pairs")
            table = pd.DataFrame(dict(zip(columns, (runs, failed, *means, *diffs, pairs), strict=True)))
            tables.append(table.set_axis(self._levels.index(None if isinstance(metric, str) else name)))
        return pd.concat(tables)

    def measures(self, name: str | Iterable[str] | None = None) -> pd.DataFrame:
        """The points that `measures=` kept: row, time, agent, name, value. `row` joins them to `frame`."""
        if not self.kept:
            raise ValueError("this sweep kept no measures; give sweep measures=True, or their names")
        thaw, wanted = Codec().thaw, texts("name", name)
        points = [
            (index, *point)
            for index, row in enumerate(self.rows)
            for point in (thaw(row.outcome.measures) if row.outcome.measures else ())
            if not wanted or point[2] in wanted
        ]
        return pd.DataFrame(points, columns=["row", "time", "agent", "name", "value"])

    def plot(
        self, metric: str | None = None, *, x: str | None = None, y: str | None = None, confidence: float = 0.95
    ) -> figure:
        """A Bokeh figure of a metric's means and intervals; by default, the first metric's.

        With `x`, there is a line for each combination of the other params. With `y` too, or for a grid of two
        params, it is a heatmap.
        """
        metric = next(iter(self._numeric() or self.metrics), "") if metric is None else metric
        means = estimate(self._matrix(metric), _confidence(confidence))
        return _draw(charts.of_means(self._levels, means, metric, x, y, confidence))

    def plot_measure(self, name: str, *, confidence: float = 0.95) -> figure:
        """A Bokeh figure of a kept measure over time: for each setting, the mean over seeds in its interval's band.

        A value holds until the agent's next, and a run's value is the mean over the agents that have measured it.
        """
        points = self.measures(name)
        if points.empty:
            raise KeyError(unknown("kept measure", name, self.measures()["name"].unique()))
        if not pd.api.types.is_numeric_dtype(points["value"]):
            raise TypeError(f"measure {name!r} does not hold numbers")
        times = np.linspace(0, points["time"].max(), _MOMENTS)
        values = np.full((len(self.settings), _MOMENTS, len(self.seeds)), np.nan)
        for index, run in points.groupby("row"):
            setting, seed, _ = self._row(index)
            held = [_held(each, times) for _, each in run.groupby("agent", dropna=False)]
            values[setting, :, seed] = estimate(np.array(held).T, 0.5).mean
        bands = [estimate(each, _confidence(confidence)) for each in values]
        return _draw(charts.over_time(self._levels, times, bands, name, confidence))

    def open(self, row: int, *, until: float | None = None) -> Board:
        """That row's board, run again from the code as it was then, to its end or to time `until`.

        A run that raised raises here, with its traceback. External calls get the answers that they got then.
        """
        __tracebackhide__ = True
        setting, seed, outcome = self._row(row)
        if outcome.runaway and until is None:
            raise ValueError(
                f"row {row} would hang or kill this process too, so open it with until=. {outcome.error}"
            )
        plan, variants, originals = self._frozen
        run = Run(plan, variants[setting], self.seeds[seed], outcome.answers, originals[setting])
        run.build()
        run.advance(None if until is None else number("until", until))
        if until is None and not run.board.digest().startswith(outcome.digest):
            raise ReplayError(
                f"row {row} came out differently when run again. Likely cause: the code depends on something that "
                "the seed does not govern, such as the global random, the real time, a file, or the order of a set"
            )
        run.board.runtime.journal.ancestors = {}  # so that a cell run on it shares its copies, as on a fork
        return run.board

    def _row(self, row: Any) -> Row:
        if not -len(self.rows) <= whole("row", row, -(1 << 63)) < len(self.rows):
            raise IndexError(f"no row {row}; the frame has {len(self.rows):,}, numbered from 0")
        return self.rows[int(row)]

    def _numeric(self) -> list[str]:
        return [name for name, values in self._values.items() if all(isinstance(v, _NUMBERS) for v in values)]

    def _matrix(self, metric: str) -> Floats:
        """By setting and seed, with NaN where there is no value."""
        if metric not in self.metrics:
            raise KeyError(unknown("metric", metric, self.metrics))
        if metric not in (numeric := self._numeric()):
            raise TypeError(
                f"metric {metric!r} does not give numbers" + f"; {listed(numeric)} does" * bool(numeric)
            )
        matrix = np.full((len(self.settings), len(self.seeds)), np.nan)
        matrix[[row.setting for row in self.rows], [row.seed for row in self.rows]] = np.array(
            self._values[metric], float
        )
        return matrix


def _draw(chart: charts.Means | charts.Heatmap) -> figure:
    from smlab.experiments.figures import draw

    return draw(chart)


def _column(values: list[Any]) -> pd.Series[Any]:
    """Numbers with gaps are floats with NaN; containers stay whole."""
    column = pd.Series(np.fromiter(values, object, len(values)), dtype=object)
    gappy = any(each is None for each in values) and all(isinstance(each, _NUMBERS) for each in values)
    return column.astype(float) if gappy else column.infer_objects()


def _confidence(confidence: float) -> float:
    if not 0 < number("confidence", confidence, 0, 1) < 1:
        raise ValueError(f"confidence must be above 0 and below 1, not {confidence!r}")
    return confidence


def _held(points: pd.DataFrame, times: Floats) -> Floats:
    """One agent's latest value at each time; NaN before its first."""
    values: Floats = np.append(np.nan, points["value"].to_numpy(float))
    return values[np.searchsorted(points["time"].to_numpy(), times, side="right")]
