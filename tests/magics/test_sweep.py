import os
import signal

import pytest
from jupyter_client.manager import start_new_kernel

COOK = """
%%agent cook
async def run(self):
    for _ in range(3):
        await self.sleep(pause() + self.rng.random())
        self.measure("meal", self.now)
        served.append(self.name)
"""
CELLS = [
    "served, SCALE = [], 1\ndef pause():\n    return SCALE * pace",
    "%board shop --seed 1 pace=1",
    "%%setup world\npace = board.params['pace']",
    COOK,
]


@pytest.fixture
def shop(notebook):
    for cell in [*CELLS, "%advance 30"]:
        notebook.run(cell)
    return notebook


def test_by_default_it_averages_each_measure_up_to_now(shop):
    shop.run("result = %sweep pace=[1, 2] --n-jobs 1  # ten seeds")
    result = shop["result"]
    assert result.compare("meal")["diff"].tolist() == pytest.approx([0, 2])
    assert len(result.frame) == 20 and result.open(1).digest() == shop["shop"].digest()
    assert shop.run("result").startswith("Sweep of 'shop'. settings: 2, seeds: 10, runs: 20, failed: 0\n")


def test_running_the_notebook_again_changes_nothing(shop):
    shop.run("first = %sweep pace=[1, 2] --n-jobs 1")
    for cell in [*CELLS, "%advance 30", "second = %sweep pace=[1, 2] --n-jobs 1"]:
        shop.run(cell)
    assert shop["second"].frame.equals(shop["first"].frame)


def test_metrics_see_the_runs_own_copies_of_notebook_names(shop):
    shop.run("def meals(board):\n    return len(served)")
    shop.run("result = %sweep pace=[1, 20] --seeds [1, 2] --metrics [meals, 'meal'] --n-jobs 2")
    assert shop["result"].frame.meals.tolist() == [3, 3, 1, 1] and len(shop["served"]) == 3


def test_notebook_names_have_their_latest_values(shop):
    shop.run("before = %sweep --n-jobs 1\nSCALE = 3\nafter = %sweep --n-jobs 1")
    assert (shop["after"].frame.meal - shop["before"].frame.meal).tolist() == pytest.approx([4] * 10)


def test_a_renamed_cell_is_one_cell(shop):
    shop.run(COOK.replace("cook", "chef"), cell_id="a")
    shop.run("%advance 1")
    shop.run(COOK.replace("cook", "baker"), cell_id="a")
    shop.run("result = %sweep --n-jobs 1")
    assert list(shop["result"].open(0).agents) == ["cook", "baker"]


def test_settings_meet_every_combination(notebook):
    notebook.run("def model(board):\n    board.measure('y', board.params['a'] * board.params['b'] + board.seed)")
    notebook.run("result = %sweep model b=[1, 10] --settings [{'a': 2}, {'a': 3}] --seeds 1 --metrics y --n-jobs 1")
    assert notebook["result"].frame.y.tolist() == [2, 20, 3, 30]
    assert "needs --metrics" in notebook.fail("%sweep model")


def test_a_later_write_needs_a_decision(shop):
    shop.run("%emit orders open")
    assert "UsageError: %sweep: board 'shop' was changed from outside" in shop.fail("%sweep")
    for option, emits in [("--interventions", 1), ("--no-interventions", 0), ("interventions=False", 0)]:
        shop.run(f"result = %sweep {option} --seeds 2 --n-jobs 1")
        assert len(shop["result"].open(0).events("emit")) == emits


def test_a_figure_shows_as_a_widget_with_a_small_picture(kernel):
    for cell in [*CELLS, "%advance 30", "result = %sweep pace=[1, 2] --n-jobs 1 --no-progress"]:
        kernel.run(cell)
    assert kernel.run("result.plot()") == "<Figure of meal: mean over seeds, with its 95% interval>"
    [data] = [m["content"]["data"] for m in kernel.messages[kernel.last] if m["msg_type"] == "execute_result"]
    assert set(data) == {"text/plain", "image/png", "application/vnd.jupyter.widget-view+json"}
    assert len(data["image/png"]) < 40_000
    assert "figure(" in kernel.run("from bokeh.plotting import figure\nfigure()")


SLOW = "%%setup slow\nimport time\ntime.sleep(0.05)"


def test_interrupt_keeps_the_finished_rows_under_a_progress_bar(kernel):
    for cell in [*CELLS, SLOW, "%advance 30", "%sweep --seeds 4 --n-jobs 2"]:
        kernel.run(cell)
    request = kernel.start("result = %sweep --seeds 5000 --n-jobs 2")
    kernel.wait_for(request, "/5000")
    kernel.interrupt()
    succeeded, output = kernel.finish(request)
    assert succeeded and "the sweep was interrupted" in output, output
    assert kernel.run("0 < len(result.frame) < 5000, bool(result.frame.error.isna().all())") == "(True, True)"
    assert kernel.run("again = %sweep --seeds 4 --n-jobs 2\nlen(again.frame)").endswith("4")


def test_a_stored_sweep_resumes_after_its_kernel_is_killed(kernel, tmp_path):
    def fresh_kernel():
        other = type(kernel)(*start_new_kernel(cwd=str(tmp_path), startup_timeout=60))
        for cell in ["%load_ext smlab", *CELLS, SLOW, "%advance 30"]:
            other.run(cell)
        return other

    first = fresh_kernel()
    try:
        first.wait_for(first.start("%sweep --seeds 5000 --n-jobs 1 --store runs.db"), "/5000")
        os.kill(first.manager.provisioner.pid, signal.SIGKILL)
    finally:
        first.client.stop_channels()
        first.manager.shutdown_kernel(now=True)
    second = fresh_kernel()
    try:
        assert second.run("result = %sweep --seeds 3 --n-jobs 1 --store runs.db\nresult.reused") == "3"
    finally:
        second.client.stop_channels()
        second.manager.shutdown_kernel(now=True)


def test_what_a_setup_made_can_be_changed_and_passed_on_by_other_cells(notebook, tmp_path):
    setup = "%%setup world\nnotes = []\nmenu = ['soup'] * board.params['size']"
    agent = "%%agent cook dishes=menu\nasync def run(self):\n    self.measure('dishes', len(self.dishes))"
    for cell in ["%board shop size=1", setup, "notes.append('busy')", agent, "%advance 1"]:
        notebook.run(cell)
    line = f"result = %sweep size=[2, 3] --seeds 1 --n-jobs 1 --store '{tmp_path}'"
    notebook.run(line)
    assert notebook["result"].frame.dishes.tolist() == [2, 3]
    notebook.run(setup + " * 10")
    notebook.run(line)
    assert notebook["result"].frame.dishes.tolist() == [20, 30]


def test_workers_see_the_users_own_module_as_the_notebook_does(notebook, tmp_path, monkeypatch):
    (tmp_path / "shop_knobs.py").write_text("RATE = 1\ndef rate():\n    return RATE\n")
    monkeypatch.syspath_prepend(tmp_path)
    notebook.run("import shop_knobs\ndef model(board):\n    board.measure('y', shop_knobs.rate() + board.seed)")
    for rate in (5, 7):
        notebook.run(
            f"shop_knobs.RATE = {rate}\nresult = %sweep model --seeds 2 --metrics y --n-jobs 2 --store '{tmp_path}'"
        )
        assert notebook["result"].frame.y.tolist() == [rate, rate + 1]
