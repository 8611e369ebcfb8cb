import random

import msgspec
import pytest

import smlab
from smlab.views import TrailsScene

DECAYS = [
    smlab.exponential_decay(half_life=2),
    smlab.linear_decay(rate=0.15),
    smlab.step_decay(at={1: 0.5, 2: 0, 3.5: 0.7, 6: 0}),
    smlab.immortal(),
]


class Meddler(smlab.Agent):
    """Does everything that can be done to a pheromone."""

    async def run(self):
        rng = self.rng
        while True:
            await self.sleep(rng.expovariate(2))
            trail, roll = rng.choice("ab"), rng.random()
            if roll < 0.7:
                strategy = rng.choice(["reinforce", "replace", "max", "add", "new"])
                options = {
                    "decay": rng.choice(DECAYS),
                    "payload": rng.randrange(3),
                    "tags": rng.choice(["hot", None]),
                }
                self.emit(
                    trail, rng.choice("xy"), rng.choice([0.0, rng.random()]), merge_strategy=strategy, **options
                )
            elif roll < 0.75:
                self.evaporate(trail, "x")
            elif claim := self.claim(trail, lease=1):
                await self.sleep(rng.uniform(0, 1.5))
                rng.choice([claim.release, claim.complete, claim.renew])()


def levels(board, trail, type=None, tags=None):
    return [each.current_intensity for each in board.sniff(trail, type, tags=tags, limit=None).pheromones]


def charts(frame):
    return {(chart.title, chart.axis): chart for chart in frame.charts}


@pytest.mark.parametrize("seed", range(6))
def test_every_frame_agrees_with_a_sniff_live_and_when_rewound(seed):
    board = smlab.Board(seed=seed)
    board.add(Meddler, n=3)
    board.register_scent("sum", smlab.sum_gte("a", "x", 2))
    board.register_scent("mean", smlab.avg_gte("a", "*", 0.5))
    hot = smlab.ThresholdCondition(trail="b", signal_type="y", aggregation="count", value=2, tags=["hot"])
    board.register_scent("count", smlab.not_(hot))
    scene, steps, past = TrailsScene(board, ["a", "b"], window=5), random.Random(seed), {}
    for _ in range(60):
        board.run(steps.expovariate(2))
        drawn = charts(scene.at())
        for trail in "ab":
            chart, live = drawn[trail, "intensity"], levels(board, trail)
            heads = [curve.levels[-1] for curve in chart.curves if curve.live and not curve.claimed]
            assert sorted(heads) == pytest.approx(sorted(live), abs=1e-3)
            assert chart.values[-1] == pytest.approx(max(live, default=0), abs=1e-3)
        on_a = levels(board, "a")
        assert drawn["a/x", "total"].values[-1] == pytest.approx(sum(levels(board, "a", "x")), abs=1e-3)
        assert drawn["a/*", "mean"].values[-1] == pytest.approx(sum(on_a) / max(1, len(on_a)), abs=1e-3)
        assert drawn["b/y", "count"].values[-1] == len(levels(board, "b", "y", ["hot"]))
        past[board.now] = [(chart.summary, msgspec.json.encode(chart.curves)) for chart in drawn.values()]
    for t in steps.sample(sorted(past), 8):
        assert [(chart.summary, msgspec.json.encode(chart.curves)) for chart in scene.at(t).charts] == past[t]


def test_a_curve_decays_jumps_at_a_merge_and_is_marked_while_claimed():
    board = smlab.Board(seed=1)
    worker = board.add(smlab.Agent)
    board.emit("jobs", "open", 0.8, decay=smlab.exponential_decay(half_life=10))
    board.run(10)
    board.emit("jobs", "open", 0.2, merge_strategy="add")
    board.run(10)
    worker.claim("jobs", lease=10)
    board.run(15)
    [chart] = TrailsScene(board).at().charts
    assert [(c.start, c.end, c.before, c.levels[0], c.levels[-1], c.claimed, c.live) for c in chart.curves] == [
        (0, 10, 0.8, 0.8, 0.4, False, False),
        (10, 20, 0.4, 0.6, 0.3, False, False),
        (20, 30, 0.3, 0.3, 0.15, True, False),
        (30, 35, 0.15, 0.15, 0.106, False, True),
    ]
    assert [curve.emitted for curve in chart.curves] == [True, True, False, False]
    assert {value for time, value in zip(chart.times, chart.values, strict=True) if 20 < time < 30} == {0}


def test_a_group_shares_one_threshold_which_leaves_with_it():
    class Cook(smlab.Agent):
        @smlab.when("orders", "open", value=0.2)
        def cook(self): ...

    board = smlab.Board(seed=1)
    board.add(Cook, n=30)
    scene = TrailsScene(board)
    assert [(each.value, each.label) for each in scene.at().charts[0].thresholds] == [(0.2, "cook: open >= 0.2")]
    board.remove("cook")
    assert scene.at().charts == []


def test_the_window_widens_for_a_slower_trail_and_brings_back_what_had_left_it():
    board = smlab.Board(seed=1)
    scene = TrailsScene(board)
    board.emit("t", "brief", decay=smlab.exponential_decay(half_life=1))
    board.run(30)
    board.measure("tick", 1)
    assert (scene.at().start, scene.at().charts[0].curves) == (26, [])
    board.emit("t", "lasting", decay=smlab.exponential_decay(half_life=20))
    assert [curve.start for curve in scene.at().charts[0].curves] == [0, 30]


def test_a_hundred_thousand_pheromones_are_all_counted_and_a_sample_is_drawn():
    board = smlab.Board(seed=1)
    for index in range(100_000):
        board.emit("many", "one", 0.9 if index == 777 else 0.5, payload=index)
    board.run(300)
    frame = TrailsScene(board).at()
    assert frame.charts[0].summary == "100,000 live, strongest 0.45 (a sample is drawn)"
    assert 50 < len(frame.charts[0].curves) <= 250
    assert len(msgspec.json.encode(frame)) < 100_000


def test_of_many_trails_the_active_are_drawn_unless_some_are_named():
    board = smlab.Board(seed=1)
    for index in range(20):
        board.emit(f"t{index}", "x", decay=smlab.immortal() if index > 17 else smlab.linear_decay(rate=1))
    board.run(50)
    frame = TrailsScene(board).at()
    assert [chart.title for chart in frame.charts] == ["t0", "t1", "t2", "t3", "t18", "t19"]
    assert frame.note.startswith("6 of 20 trails")
    assert [chart.summary for chart in TrailsScene(board, "later").at().charts] == ["0 live"]


def test_bad_arguments_are_named():
    board = smlab.Board(seed=1)
    with pytest.raises(ValueError, match="window must be"):
        TrailsScene(board, window=0)
    with pytest.raises(ValueError, match="t must be between 0 and 0"):
        TrailsScene(board).at(5)
    with pytest.raises(TypeError, match="board must be a Board"):
        TrailsScene("shop")
