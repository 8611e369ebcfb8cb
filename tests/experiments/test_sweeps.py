import dataclasses
import enum
import itertools
import random
import threading

import numpy as np
import pandas as pd
import pytest

import smlab
from smlab import SmlabWarning
from smlab.experiments import grid, latin_hypercube, sobol

PACE, VISITS, LOCK = 1, [], threading.Lock()


class Policy(enum.Enum):
    NEAR = 1
    FAR = 2


@dataclasses.dataclass
class Ticket:
    number: int
    issued = 0


class Visitor(smlab.Agent):
    async def run(self):
        await self.sleep(PACE + self.rng.random())
        VISITS.append(self.name)
        Ticket.issued += 1


def test_a_row_is_the_run_that_a_board_would_make(sweep, walk):
    result = sweep(walk, {"distance": [1, 5]}, seeds=[7, 3], metrics={"digest": smlab.Board.digest})
    assert list(result.frame) == ["distance", "seed", "digest", "error"]
    assert list(zip(result.frame.distance, result.frame.seed, strict=True)) == [(1, 7), (1, 3), (5, 7), (5, 3)]
    for row in result.frame.itertuples():
        board = smlab.Board(seed=row.seed, params={"distance": row.distance})
        board.setup(walk)
        board.run()
        assert (row.digest, row.error) == (board.digest(), None) == (result.open(row.Index).digest(), None)


def test_until_and_stop_when_end_runs(sweep):
    class Ticker(smlab.Agent):
        async def run(self):
            for self.count in itertools.count(1):
                await self.sleep(self.rng.random())

    options = {"metrics": {"time": lambda b: b.now, "count": lambda b: b.agents["ticker"].count}}
    assert set(sweep(lambda b: b.add(Ticker), {}, until=20, **options).frame.time) == {20}
    stopped = sweep(
        lambda b: b.add(Ticker), {}, stop_when=lambda b: getattr(b.agents["ticker"], "count", 0) == 4, **options
    )
    assert set(stopped.frame["count"]) == {4}
    assert stopped.open(1).now == stopped.frame.time[1]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_runs_touch_neither_each_other_nor_the_callers_objects(sweep, n_jobs):
    metrics = {"visits": lambda b: len(VISITS), "issued": lambda b: Ticket.issued, "time": lambda b: b.now}
    result = sweep(lambda b: b.add(Visitor, b.params["n"]), {"n": [2, 3]}, metrics=metrics, n_jobs=n_jobs)
    assert result.frame.visits.tolist() == result.frame.issued.tolist() == [2, 2, 2, 3, 3, 3]
    assert (VISITS, Ticket.issued) == ([], 0)


def test_open_rebuilds_the_run_after_the_code_has_changed_and_it_can_be_forked(sweep, monkeypatch, tmp_path):
    result = sweep(lambda b: b.add(Visitor, b.params["n"]), {"n": [2]})
    monkeypatch.setitem(globals(), "PACE", 50)
    monkeypatch.setattr(Visitor, "run", None)
    board = result.open(np.int64(2))
    assert board.now == result.frame.time[2] < 2
    assert smlab.check_determinism(board)
    assert len(smlab.fork(board, at=0, params={"n": 5}).agents) == 5
    smlab.save(board, tmp_path / "run.smlab")
    assert smlab.check_determinism(smlab.load(tmp_path / "run.smlab", trust=True))
    assert result.open(2, until=0.5).now == 0.5
    with pytest.raises(IndexError, match="no row 3"):
        result.open(3)


def test_open_reuses_external_answers(sweep):
    class Asker(smlab.Agent):
        async def run(self):
            await self.sleep(await self.external(random.SystemRandom().random))

    result = sweep(lambda b: b.add(Asker), {})
    assert [result.open(row).now for row in range(3)] == result.frame.time.tolist()


def test_a_run_that_its_seed_does_not_govern_warns_and_cannot_be_opened(sweep):
    class Gambler(smlab.Agent):
        async def run(self):
            await self.sleep(random.random())

    with pytest.warns(SmlabWarning, match="in 3 of 3 runs: this run drew from the global random"):
        result = sweep(lambda b: b.add(Gambler), {})
    with pytest.warns(SmlabWarning), pytest.raises(smlab.ReplayError, match="came out differently"):
        result.open(0)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_params_may_be_code_and_are_the_models_own_classes(sweep, n_jobs):
    class Slow(Visitor):
        async def run(self):
            await self.sleep(10)
            await super().run()

    def model(board):
        agent = board.add(board.params["kind"], name="visitor")
        board.measure("known", isinstance(agent, Visitor) and board.params["policy"] is Policy.FAR)

    metrics = {"time": lambda b: b.now, "known": lambda b: b.measures().value[0], "visits": lambda b: len(VISITS)}
    result = sweep(model, {"kind": [Visitor, Slow], "policy": Policy.FAR}, metrics=metrics, n_jobs=n_jobs)
    assert result.frame.known.all() and set(result.frame.visits) == {1}
    assert result.compare("time", baseline={"kind": Slow})["diff"].to_dict() == pytest.approx(
        {"Visitor": -10, "Slow": 0}
    )
    assert result.open(0).params["policy"] is Policy.FAR


def test_each_run_gets_its_own_copy_of_a_param(sweep, walk):
    def model(board):
        board.params["queue"].append(0)
        walk(board)

    queues = [[1], [1, 2]]
    result = sweep(
        model, {"queue": queues, "distance": 1}, metrics={"t": lambda b: b.now, "q": lambda b: b.params["queue"]}
    )
    assert result.frame.q.tolist() == [[1, 0]] * 3 + [[1, 2, 0]] * 3
    assert queues == [[1], [1, 2]] == result.frame.queue.tolist()[2:4]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero (in agent 'faulty' at t=2)"),
        (lambda: __import__("sys").exit(3), "SystemExit: 3"),
        (lambda: LOCK.locked(), "'LOCK'"),
    ],
)
def test_a_run_that_raises_is_a_row_and_a_warning(sweep, walk, fault, error, monkeypatch):
    class Faulty(smlab.Agent):
        async def run(self):
            await self.sleep(2)
            fault()

    def model(board):
        walk(board)
        if (board.params["distance"], board.seed) == (2, 1):
            board.add(Faulty)

    monkeypatch.delitem(
        __import__("sys").modules, __name__, raising=False
    )  # as a notebook's names are in no module
    with pytest.warns(SmlabWarning, match=r"1 of 6 runs failed.*row 4 \(distance=2, seed=1\)"):
        result = sweep(model, {"distance": [1, 2]})
    assert error in result.frame.error[4] and result.frame.time.isna().tolist() == [False] * 4 + [True, False]
    table = result.compare("time")
    assert table[["runs", "failed", "pairs"]].to_numpy().tolist() == [[3, 0, 3], [2, 1, 2]]
    assert table["diff"][2] == pytest.approx(1)
    with pytest.raises(BaseException, match=r"division|3|LOCK"):
        result.open(4)
    assert result.open(4, until=1).now == 1


def test_a_metric_must_give_plain_data(sweep, walk):
    with pytest.warns(SmlabWarning, match=r"cannot hold an instance of Board.*in metric 'all'"):
        result = sweep(walk, {"distance": [1]}, metrics={"all": lambda b: b})
    assert "failed: 3" in repr(result)


def test_a_metric_may_fork_its_board_or_run_it_further(sweep, walk):
    def rest(board):
        board.run()
        return board.now

    def farther(board):
        return rest(smlab.fork(board, at=0, params={"distance": 6}))

    result = sweep(walk, {"distance": [1]}, until=2, metrics={"farther": farther, "rest": rest})
    assert (result.frame.farther - result.frame.rest).tolist() == pytest.approx([5] * 3)
    assert result.open(0).now == 2


def test_a_param_that_only_a_metric_or_stop_when_reads_has_an_effect(sweep, walk):
    judges = {"metrics": {"cost": lambda b: b.now * b.params["price"]}, "stop_when": lambda b: b.params["hurry"]}
    costs = sweep(walk, {"distance": 1, "hurry": [False, True], "price": [1, 2]}, **judges).compare("cost")["mean"]
    assert costs.tolist() == pytest.approx([costs.iloc[0], 2 * costs.iloc[0], 0, 0])


def test_what_has_no_effect_is_reported(sweep, walk):
    with pytest.warns(SmlabWarning, match="nothing read the swept param 'speed'"):
        sweep(walk, {"distance": [1], "speed": [1, 2]})
    with pytest.warns(SmlabWarning, match="every seed gave the same result"):
        sweep(walk, {"distance": [1, 2]}, until=1)
    with pytest.warns(SmlabWarning, match="no run measured 'arived'"):
        sweep(walk, {"distance": [1]}, measures="arived")
    with pytest.warns(SmlabWarning, match="the metric 'mean' had no value"):
        sweep(walk, {"distance": [1]}, seeds=1, metrics={"mean": smlab.experiments.mean_of("arived")})


def test_an_interrupt_keeps_the_finished_rows_in_pairs(sweep, walk):
    def model(board):
        if board.seed == 2:
            raise KeyboardInterrupt
        walk(board)

    with pytest.warns(SmlabWarning, match="interrupted, and holds 4 of its 10 runs"):
        result = sweep(model, {"distance": [1, 2]}, seeds=5)
    assert result.interrupted and result.frame.seed.tolist() == [0, 1, 0, 1]
    assert result.open(3).now == result.frame.time[3]
    with pytest.warns(SmlabWarning, match="holds 0 of"):
        assert sweep(model, {"distance": [1]}, seeds=[2]).compare().runs.tolist() == [0]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"params": []}, ValueError, "nothing to run"),
        ({"params": {"a": []}}, ValueError, "a has no values"),
        ({"params": [1, 2]}, TypeError, "1 is no dict"),
        ({"params": {"seed": [1]}}, ValueError, "'seed' would name two columns"),
        ({"params": {"time": [1]}}, ValueError, "'time' would name two columns"),
        ({"params": dict.fromkeys("abcd", range(1000))}, ValueError, "at most 10,000,000 runs"),
        ({"params": {"a": [threading.Lock()]}}, TypeError, "its own copy of the setting"),
        ({"seeds": 0}, ValueError, "seeds must be 1 or more"),
        ({"seeds": 2.5}, TypeError, "whole number"),
        ({"seeds": [1, 1]}, ValueError, "seed 1 is given twice"),
        ({"metrics": len}, TypeError, "metrics must be like"),
        ({"metrics": {"a": 3}}, TypeError, "metric 'a' must be a function"),
        ({"stop_when": 3}, TypeError, "stop_when must be a function"),
        ({"until": -1}, ValueError, "until must be"),
        ({"timeout": 0}, ValueError, "timeout must be"),
        ({"n_jobs": 0}, ValueError, "not 0"),
        ({"model": Visitor}, TypeError, "model must be a Board, or a plain function"),
        ({"interventions": True}, TypeError, "is for a Board"),
        ({"store": 3}, TypeError, "store must be the path"),
    ],
)
def test_bad_input_is_refused(sweep, walk, changes, error, message):
    with pytest.raises(error, match=message):
        sweep(**{"model": walk, "params": {"distance": [1]}, **changes})


def test_grids_take_any_iterable_and_lone_values():
    settings = grid({"a": np.arange(2)}, b={3, 10}, c="text", d=pd.Series([0.5]))
    assert settings == [{"a": a, "b": b, "c": "text", "d": 0.5} for a in (0, 1) for b in (3, 10)]
    assert type(settings[0]["a"]) is int


@pytest.mark.parametrize("sample", [latin_hypercube, sobol])
def test_samples_put_one_point_in_each_part_of_each_range(sample):
    ranges = {"even": (2, 18), "log": (1, 2**16), "choice": ["a", "b"]}
    frame = pd.DataFrame(sample(16, ranges, log="log", seed=3))
    assert sorted(frame.even.astype(int) - 2) == sorted(np.log2(frame["log"]).astype(int)) == list(range(16))
    assert frame.choice.value_counts().tolist() == [8, 8]
    assert sample(4, ranges) == sample(4, ranges) != sample(4, ranges, seed=1)
    with pytest.raises(ValueError, match="low end of a"):
        sample(4, {"a": (0, 1)}, log="a")
