"""The timeline, measures and events, against the board's own tables."""

import math
import random

import msgspec
import numpy as np
import pytest

import smlab
from smlab.views import EventsScene, FlowScene, MeasuresScene, TimelineScene, TrailsScene, columns, traffic


class Worker(smlab.Agent):
    async def run(self):
        while True:
            await self.sleep(self.rng.expovariate(1))
            self.emit("jobs", "open", payload=self.rng.random(), decay=smlab.exponential_decay(half_life=3))
            self.send(f"worker-{self.rng.randrange(3)}")
            self.measure("load", self.rng.random())
            if claim := self.claim("jobs", lease=1):
                await self.sleep(self.rng.uniform(0.3, 1.4))
                self.rng.choice([claim.complete, claim.release])()


def workshop(seconds=20, n=3):
    board = smlab.Board(seed=1)
    board.add(Worker, n=n)
    board.crash("worker-1", at=5, restart_after=3)
    board.run(seconds)
    return board


def test_lanes_show_each_claim_with_its_fate_and_each_crash():
    board = workshop()
    frame = TimelineScene(board, window=20).at()
    endings = board.events(["complete", "release", "lapse"]).set_index("cause")
    words = {"complete": "claim", "release": "released", "lapse": "lapsed"}
    expected = [
        (
            claim.agent,
            claim.time,
            *((endings.time[claim.id], words[endings.kind[claim.id]]) if ended else (20, "claim")),
        )
        for claim in board.events("claim").itertuples()
        for ended in [claim.id in endings.index]
    ]
    assert [(frame.lanes[bar.lane], bar.start, bar.end, bar.sort) for bar in frame.claims] == expected
    assert {"released", "lapsed"} < frame.colours.keys()
    assert [(bar.start, bar.end, bar.sort) for bar in frame.statuses if bar.lane == 1] == [
        (0, 5, "ok"),
        (5, 8, "crashed"),
        (8, 20, "ok"),
    ]
    assert [(mark.lane, mark.time) for mark in frame.marks if mark.text == "fault crash"] == [(1, 5)]


def test_lanes_are_chosen_and_paged_and_a_partition_crosses_them_all():
    board = workshop(n=30)
    board.add(smlab.Agent, name="boss")
    board.partition("boss")
    assert TimelineScene(board, ["boss", "worker-2"]).at().lanes == ["worker-2", "boss"]
    scene = TimelineScene(board, "worker", lanes=12)
    scene.adjust(agent="worker-25")
    frame = scene.at()
    assert (frame.caption, frame.lanes[0], frame.page, frame.pages) == ("25 to 30 of 30 agents", "worker-24", 2, 3)
    assert [mark.text for mark in frame.marks if mark.lane < 0] == ["fault partition"]


@pytest.mark.parametrize("make", [TimelineScene, MeasuresScene, EventsScene, FlowScene, TrailsScene])
def test_any_past_frame_is_the_one_that_a_run_stopped_there_shows(make, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK", 16)  # so that a short run has many blocks, kept tallies and files
    monkeypatch.setattr(columns, "_IN_MEMORY", 64)
    monkeypatch.setattr(traffic, "_STRIDE", 8)

    def plain(frame):
        data = msgspec.to_builtins(frame)
        for node in data.get("nodes", ()):
            del node["x"], node["y"]  # seats depend on the order of arrival
        for chart in data.get("charts", ()):
            chart["curves"].sort(key=repr)  # and curves on how the log was cut up for reading
        return data

    board = smlab.Board(seed=1)
    board.add(Worker, n=3)
    scene = make(board)
    for _ in range(30):
        board.run(3)
        scene.at()
    for t in random.Random(0).sample(range(90), 6):
        scene._gauges = {}  # samples that play kept would add points to a trace
        assert plain(scene.at(t)) == plain(make(smlab.at(board, t)).at())


def test_few_agents_get_a_line_each_and_many_are_pooled_without_losing_extremes():
    board = workshop()
    [plot] = MeasuresScene(board).at(10).plots
    table = smlab.at(board, 10).measures()
    assert {each.label: each.values for each in plot.series} == table.groupby("agent").value.agg(list).to_dict()

    board = workshop(100, n=30)
    [pooled], values = MeasuresScene(board).at().plots[0].series, board.measures().value
    assert pooled.label == "mean and range of 30 agents"
    assert len(pooled.times) <= 401 < len(values)
    assert (min(pooled.lows), max(pooled.highs)) == (values.min(), values.max())


def test_only_finite_numbers_are_plotted():
    board = smlab.Board(seed=1)
    for value in (1, "two", math.nan, True, None, np.float32(2.5), [3], math.inf, 10**30):
        board.measure("mixed", value)
    board.measure("words", "only")
    [plot] = MeasuresScene(board).at().plots
    assert plot.series[0].values == [1, 1, 2.5]


def test_a_filter_matches_kinds_agents_and_topics_and_pages_cover_every_match():
    board = workshop()
    scene, found = EventsScene(board, "WORKER-2 emit", rows=3), []
    for page in range(scene.at(15).pages):
        scene.adjust(page=page)
        found += [row.id for row in scene.at(15).rows]
    assert found == board.events("emit", "worker-2", until=15).id.tolist()[::-1] != []
    scene.adjust(filter="no such thing")
    assert (scene.at().rows, scene.at().caption) == ([], f"0 of {len(board.events())} events")


def test_triggers_are_marked_on_their_threshold_and_stubs_get_tails():
    class Cook(smlab.Agent):
        @smlab.when("orders", "open", value=0.2)
        async def cook(self):
            claim = self.claim("orders", lease=10)
            await self.sleep(2)
            claim.complete()

    board = smlab.Board(seed=1)
    board.add(Cook)
    board.run(1)
    board.emit("orders", "open", decay=smlab.exponential_decay(half_life=20))
    board.run(20)
    [chart] = TrailsScene(board).at().charts
    assert chart.thresholds[0].triggers == board.events("trigger").time.tolist() == [1]
    [curve] = chart.curves
    assert (curve.start, curve.end, curve.claimed, curve.completed) == (1, 3, True, True)
    assert (curve.tail[0], curve.tail[1][-1]) == (21, 0.5)
    assert not TrailsScene(board).at(2).charts[0].curves[0].completed
