import contextlib
import os
import time
from pathlib import Path

import joblib
import pytest
from pandas.testing import assert_frame_equal

import smlab
from smlab import SmlabWarning
from smlab.experiments import baselines


@pytest.fixture(scope="module")
def cluster():
    import dask
    import distributed

    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    options = {"client": request.getfixturevalue("cluster")} if request.param == "dask" else {}
    with joblib.parallel_config(backend=request.param, **options):
        yield request.param


def troubled(walk):
    """Seed 1 meets the trouble that the params name."""

    class Trouble(smlab.Agent):
        async def run(self):
            match self.params["trouble"] if self.board.seed == 1 else None:
                case "endless":
                    while True:
                        await self.sleep(1)
                case "spin":
                    while True:
                        pass
                case "sleep":
                    time.sleep(60)
                case "deaf":
                    while True:
                        with contextlib.suppress(BaseException):
                            time.sleep(60)
                case "exit":
                    os._exit(1)

    return lambda board: (walk(board), board.add(Trouble))


def test_workers_give_the_serial_table(sweep, backend):
    def model(board):
        board.add(baselines.Arrivals, count=10)
        board.add(baselines.StigmergicWorker, 3, name="worker", half_life=board.params["half_life"])

    metrics = {"latency": baselines.mean_latency, "digest": lambda b: b.digest(), "pid": lambda b: os.getpid()}
    serial, parallel = (
        sweep(model, {"half_life": [1, 2]}, until=20, metrics=metrics, n_jobs=n).frame for n in (1, 2)
    )
    assert set(serial.pop("pid")) == {os.getpid()} and os.getpid() not in set(parallel.pop("pid"))
    assert_frame_equal(serial, parallel, check_exact=True)


def test_runs_past_their_timeout_are_rows(sweep, walk, backend):
    troubles = ["endless", "spin", *["sleep"] * (backend == "loky")]
    with pytest.warns(SmlabWarning, match=f"{len(troubles)} of"):
        result = sweep(troubled(walk), {"trouble": troubles, "distance": 1}, timeout=0.3, n_jobs=2)
    assert [str(each)[:12] for each in result.frame.error] == ["None", "TimeoutError", "None"] * len(troubles)
    with pytest.raises(ValueError, match="would hang or kill"):
        result.open(1)
    assert result.open(1, until=5).now == 5


def test_a_run_that_kills_its_worker_is_the_only_one_blamed(sweep, walk, backend):
    with pytest.warns(SmlabWarning, match="1 of 12 runs failed.*killed its worker"):
        result = sweep(troubled(walk), {"trouble": [None, "exit"], "distance": 1}, seeds=6, n_jobs=2)
    assert result.frame.index[result.frame.error.notna()].tolist() == [7]


def test_a_run_that_will_not_stop_ends_with_its_worker_even_with_one_job(sweep, walk):
    with pytest.warns(SmlabWarning, match="1 of 3 runs failed.*passed its timeout"):
        result = sweep(troubled(walk), {"trouble": "deaf", "distance": 1}, timeout=0.2, n_jobs=1)
    assert result.frame.time.notna().tolist() == [True, False, True]


def test_warm_workers_follow_the_callers_folder_environment_and_files(sweep, tmp_path, monkeypatch):
    def seen(board):
        import shop_notes

        return [shop_notes.TEXT, Path("note.txt").read_text(), os.environ["SHOP_NOTE"]]

    for text in ("old", "newer"):
        (folder := tmp_path / text).mkdir()
        (folder / "note.txt").write_text(text)
        (folder / "shop_notes.py").write_text(f"TEXT = {text!r}")
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("SHOP_NOTE", text)
        metrics = {"seen": seen, "seed again": lambda b: b.seed}
        assert sweep(lambda b: None, {}, seeds=6, metrics=metrics, n_jobs=2).frame.seen.tolist() == [[text] * 3] * 6
