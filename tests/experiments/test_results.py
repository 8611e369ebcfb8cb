import io
import json

import numpy as np
import pytest
from bokeh.embed import json_item
from bokeh.models import Plot
from PIL import Image
from scipy import stats

import smlab
from smlab.experiments import grid, latin_hypercube
from smlab.views.sweep_figures import png


def noisy(board):
    """Its "y" has mean a + b, from noise that settings share and noise that they do not."""
    a, b = board.params["a"], board.params.get("b", 0)
    board.params.get("kind")
    board.inscribe("out", "y", a + b + board.rng("shared").gauss(0, 3) + board.rng(f"{a} {b}").gauss(0, 1))


Y = {"y": lambda board: board.read("out").traces[0].value}


def drawn(figure, glyph):
    return [each.data_source.data for each in figure.renderers if type(each.glyph).__name__ == glyph]


def test_intervals_are_scipys(sweep):
    result = sweep(noisy, {"a": [0, 1]}, seeds=8, metrics=Y)
    first, second = (result.frame.y[result.frame.a == a].to_numpy() for a in (0, 1))
    row = result.compare("y", confidence=0.9).loc[1]
    assert (row["mean"], row["diff"]) == pytest.approx((second.mean(), second.mean() - first.mean()))
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(second, 0).confidence_interval(0.9))
    assert (row.diff_low, row.diff_high) == pytest.approx(stats.ttest_rel(second, first).confidence_interval(0.9))


def test_intervals_cover_the_known_answer_19_times_in_20(sweep):
    def trials(board):  # 400 independent experiments, as metrics of one sweep
        a = board.params["a"]
        noise = board.runtime.streams.numpy
        board.inscribe("out", "y", a + noise("shared").normal(0, 3, 400) + noise(str(a)).normal(0, 1, 400))

    metrics = {f"y{i}": lambda board, i=i: board.read("out").traces[0].value[i] for i in range(400)}
    table = sweep(trials, {"a": [0, 2]}, seeds=5, metrics=metrics).compare().loc[2]
    for low, high in [(table.low, table.high), (table.diff_low, table.diff_high)]:
        assert stats.binomtest(int(((low < 2) & (high > 2)).sum()), 400, 0.95).pvalue > 0.01
    assert (table.diff_high - table.diff_low).mean() < 0.6 * (table.high - table.low).mean()


def test_a_partial_baseline_matches_each_setting_in_the_rest(sweep):
    result = sweep(noisy, {"a": [0, 100], "b": [0, 1000]}, metrics=Y)
    assert result.compare("y", baseline={"a": 100})["diff"].round(-2).tolist() == [-100, -100, 0, 0]
    assert result.compare("y", baseline={"a": 100, "b": 0})["diff"].round(-2).tolist() == [-100, 900, 0, 1000]
    with pytest.raises(ValueError, match="no setting has"):
        result.compare(baseline={"a": 7})
    with pytest.raises(KeyError, match="no metric named 'z'"):
        result.compare("z")


def test_an_ambiguous_baseline_is_refused(sweep):
    result = sweep(noisy, grid(kind="x", a=0, b=[1, 2]) + grid(kind="z", a=5), metrics=Y)
    with pytest.raises(ValueError, match="add 'b' to say which"):
        result.compare(baseline={"kind": "x"})


def test_one_seed_gives_a_mean_but_no_interval(sweep):
    row = sweep(noisy, {"a": [0]}, seeds=1, metrics=Y).compare("y").iloc[0]
    assert np.isfinite(row["mean"]) and np.isnan(row.low)


def test_one_param_plots_means_and_intervals(sweep):
    result = sweep(noisy, {"a": [3, 1, 2]}, metrics=Y)
    [data], table = drawn(result.plot(), "Segment"), result.compare("y").sort_index()
    assert [list(data[name]) for name in ("x", "mean", "low")] == [[1, 2, 3], list(table["mean"]), list(table.low)]


def test_two_params_plot_a_heatmap_or_lines(sweep):
    result = sweep(noisy, {"a": [1, 2, 3], "b": [0, 5]}, metrics=Y)
    [cells] = drawn(result.plot(), "Rect")
    assert list(cells["mean"]) == list(result.compare("y")["mean"]) and list(cells["y"]) == [0, 1] * 3
    assert len(drawn(result.plot(x="a"), "Line")) == 2


@pytest.mark.parametrize(
    "params",
    [
        {"a": [1]},
        {"a": [0.1, 1, 10, 100]},
        {"a": [1, 2], "b": [0, 5]},
        {"a": [1, 2], "b": [0, 5], "kind": ["$$x$$", "<b>"]},
        grid(kind="x", a=0, b=[1, 2]) + grid(kind="z", a=5),
        latin_hypercube(20, {"a": (0.01, 9), "b": (0, 1)}, log="a"),
    ],
)
@pytest.mark.parametrize("seeds", [1, 2])
def test_any_design_has_a_figure_and_a_picture(sweep, params, seeds):
    figure = sweep(noisy, params, seeds=seeds, metrics=Y).plot()
    assert isinstance(figure, Plot) and '"TeX"' not in json.dumps(json_item(figure))
    assert len(Image.open(io.BytesIO(png(figure._smlab_chart))).getcolors()) > 10


def test_measures_over_time_are_kept_and_drawn_in_bands(sweep):
    class Counter(smlab.Agent):
        @smlab.every(1)
        def count(self):
            self.measure("level", self.now * self.params["rate"] + self.board.seed + 2 * self.index)
            self.measure("other", 0)

    result = sweep(lambda b: b.add(Counter, 2), {"rate": [1, 2]}, until=10, measures="level")
    points = result.measures()
    assert len(points) == 6 * 2 * 10 and set(points.name) == {"level"}
    assert points[points.row == 4].value.tolist() == result.open(4).measures("level").value.tolist()
    figure = result.plot_measure("level")
    assert [data["mean"][-1] for data in drawn(figure, "Line")] == [12, 22]
    assert drawn(figure, "VArea")[0]["y2"][-1] == pytest.approx(12 + stats.t.ppf(0.975, 2) / 3**0.5)
    assert png(figure._smlab_chart).startswith(b"\x89PNG")
    with pytest.raises(KeyError, match="did you mean 'level'"):
        result.plot_measure("levle")
