"""What the naive board does not cover: filters, exact boundaries, claims' corners, and memory."""

import gc
import math
import random
import tracemalloc

import numpy as np
import pytest

import smlab
from smlab import exponential_decay, immortal, linear_decay, step_decay, threshold


@pytest.fixture
def firings(board):
    """Register a scent, and give the list that the times of its firings go to."""

    def watch(condition, **options):
        times = []
        board.register_scent(name := f"s{len(board.inspect().scents)}", condition, **options)
        board.subscribe(name, lambda trigger: times.append(trigger.time))
        return times

    return watch


class TestSniff:
    def test_filters_combine_and_aggregates_ignore_the_limit(self, board):
        board.emit("a", "x", 0.9, decay=immortal(), payload=0, tags=["old"])
        board.run(2)
        for number, (trail, type, level) in enumerate([("a", "x", 0.5), ("a", "y", 0.7), ("b", "x", 0.25)], 1):
            board.emit(trail, type, level, decay=immortal(), payload=number)

        def found(*args, **kwargs):
            return [each.payload for each in board.sniff(*args, **kwargs).pheromones]

        assert found() == found([], []) == [0, 2, 1, 3]
        assert (found("a", "x"), found(types="x"), found("*")) == ([0, 1], [0, 1, 3], [])
        assert (found(min_intensity=0.5), found(max_age_ms=1999), found(tags=["old"])) == (
            [0, 2, 1],
            [2, 1, 3],
            [0],
        )
        stats = board.sniff(limit=1).aggregates["a/x"].model_dump()
        assert stats == {"count": 2, "sum_intensity": 1.4, "max_intensity": 0.9, "avg_intensity": 0.7}

    def test_the_floor_itself_is_live_and_what_is_below_shows_only_on_request(self, board):
        board.emit("a", "at", 0.01, decay=immortal()), board.emit("a", "below", 0.0099, decay=immortal())
        assert [each.type for each in board.sniff().pheromones] == ["at"]
        assert [each.type for each in board.sniff(include_evaporated=True).pheromones] == ["at", "below"]
        assert board.emit("a", "below").action == "created"


class TestRemoving:
    def test_age_counts_from_the_first_emit_but_from_a_traces_latest_update(self, board):
        board.emit("a", "x"), board.inscribe("a", "k", 1)
        board.run(5)
        board.emit("a", "x"), board.emit("b", "x"), board.inscribe("a", "k", 2)
        assert board.evaporate(older_than_ms=5000).model_dump() == {"evaporated_count": 1, "trails_affected": ["a"]}
        assert board.erase(older_than_ms=5000).erased_count == 0

    def test_with_no_filter_a_cell_is_told_how_much_went(self, board, capsys):
        board.emit("a", "x"), board.emit("b", "x"), board.inscribe("a", "k", 1)
        board.evaporate("c"), board.evaporate(tags={"any": []}), board.erase()
        assert capsys.readouterr().out.splitlines() == [
            "evaporate() with no filter removed all 2 pheromones",
            "erase() with no filter removed all 1 traces",
        ]


class TestMoments:
    def test_round_numbers_give_round_times(self, board, firings):
        board.emit("a", "x", 1.0, decay=exponential_decay(half_life=5))
        board.emit("a", "y", 1.0, decay=linear_decay(rate=0.125))
        times = [firings(threshold("a", type, "<=", 0.25)) for type in "xy"]
        board.run()
        assert times == [[10], [6]]

    def test_a_sum_of_all_four_models(self, board, firings):
        decays = [exponential_decay(half_life=2), linear_decay(rate=0.1), step_decay(at={3: 0.5}), immortal()]
        for decay in decays:
            board.emit("a", "x", 1.0, decay=decay, merge_strategy="new")
        times = firings(threshold("a", "x", "<", 2.2, "sum"))
        board.run()
        assert [2 ** (-t / 2) + (1 - 0.1 * t) + 0.5 + 1 for t in times] == [pytest.approx(2.2, abs=1e-14)]

    def test_an_emit_at_the_threshold_holds_for_that_instant_only(self, board, firings):
        board.run(1)
        rises, falls = (firings(threshold("a", "x"), trigger_mode=f"edge_{way}") for way in ("rising", "falling"))
        board.emit("a", "x", 0.5)
        board.run()
        assert (rises, falls) == ([1], [pytest.approx(1, abs=1e-9)])

    def test_a_falling_scent_registered_while_true_sees_a_write_of_the_same_instant(self, board, firings):
        board.emit("a", "x")
        times = firings(smlab.exists("a", "x"), trigger_mode="edge_falling")
        board.evaporate("a")
        board.run()
        assert times == [0]

    def test_a_falling_scent_needs_no_hysteresis_before_its_first_firing(self, board, firings):
        times = firings(threshold("a", "x", ">", 0.5), trigger_mode="edge_falling", hysteresis=0.3)
        for level in (0.625, 0.625, 1.0):
            board.emit("a", "x", level, decay=linear_decay(rate=0.125))
            board.run(10)
        assert times == pytest.approx([1, 24])

    def test_a_window_longer_than_a_minute_counts_emits_from_before_the_scent(self, board, firings):
        board.emit("a", "x")
        board.run(100)
        times = firings(smlab.rate("a", "x", "<", 1 / 600, window=600))
        steps = [{"trail": "a", "signal_type": "x"}]
        seen = firings({"type": "pattern", "sequence": steps, "within_ms": 100_000})
        board.run()
        assert (times, seen) == ([math.nextafter(600, math.inf)], [100])

    def test_waiting_for_decay_is_not_polling(self, board, firings):
        board.emit("a", "x", decay=exponential_decay(half_life=1e6))
        times = firings(threshold("a", "x", "<=", 0.5))
        assert (sum(iter(board.step, False)), times) == (3, [1e6])


class TestSubscribing:
    def test_a_firing_with_no_listener_is_lost_unless_a_late_one_catches_up(self, board):
        late, eager = [], []
        board.register_scent("s", smlab.exists("a", "x"), activation_payload={"n": 1}), board.emit("a", "x")
        board.run(1)
        board.subscribe("s", late.append), board.subscribe("s", eager.append, catch_up=True)
        board.run(0)
        assert late == []
        assert eager[0].model_dump() == {
            "scent_id": "s",
            "triggered_at": 1000,
            "condition_snapshot": {"s": {"value": 1, "pheromone_ids": ["p0"]}},
            "context_pheromones": [board.sniff().pheromones[0].model_dump()],
            "activation_payload": {"n": 1},
        }

    def test_triggers_during_a_call_merge_into_one_more(self, board):
        class Slow(smlab.Agent):
            @smlab.when("a", "x", aggregation="count", value=1)
            async def react(self, trigger):
                self.measure("count", trigger.value)
                await self.sleep(10)

        board.add(Slow)
        for _ in range(4):
            board.emit("a", "x", merge_strategy="new")
            board.run(1)
        board.run()
        assert board.measures()[["time", "value"]].values.tolist() == [[0, 1], [10, 4]]


@pytest.mark.parametrize(
    ("value", "expected", "met"),
    [
        (None, None, True),
        (np.arange(3), [0, 1, 2], True),
        (np.arange(3), 1, False),
        ({"pixels": np.eye(2)}, {"pixels": np.eye(2)}, True),
        ({"pixels": np.eye(2)}, {"pixels": np.ones((2, 2))}, False),
    ],
)
def test_a_trace_condition_compares_any_value(board, firings, value, expected, met):
    times = firings(smlab.trace_equals("a", "k", "field", expected))
    board.inscribe("a", "k", {"field": value})
    board.run()
    assert bool(times) == met


@pytest.mark.parametrize(
    ("condition", "states"),
    [
        (smlab.quorum("a", "heartbeat", 2), [False, False, True, True, True]),
        (smlab.high_load("a", "*"), [False] * 5),
        (smlab.avg_gte("a", "heartbeat", 0.3), [False, False, True, True, True]),
        (smlab.heartbeat_stale("a"), [True, True, False, False, False]),
        (smlab.unless_paused(smlab.exists("a", "*")), [False, True, True, False, False]),
        (smlab.with_cooldown_guard(smlab.trace_not_exists("a"), "b"), [True, True, True, True, False]),
    ],
)
def test_builders(board, condition, states):
    seen = [board.register_scent("s", condition).current_condition_state["met"]]
    for signal in [
        ("a", "heartbeat", 0.2),
        ("a", "heartbeat", 0.6),
        ("control", "pause", 0.5),
        ("b", "processing"),
    ]:
        board.emit(*signal, merge_strategy="new")
        seen.append(board.inspect("scents").scents[0]["condition_met"])
    assert seen == states


@pytest.mark.parametrize("ending", ["decay", "evaporate", "complete"])
@pytest.mark.parametrize(("count", "size"), [(1000, 5000), (30, 500_000)])
def test_pheromones_that_are_gone_free_their_memory(ending, count, size):
    board = smlab.Board(seed=1, memory_budget=0)  # so that history goes to disk
    worker = board.add(smlab.Agent, name="worker")
    board.register_scent("s", smlab.sum_gte("a", "*", 1e6))
    tracemalloc.start()
    try:
        for number in range(count):
            board.emit("a", f"type-{number}", payload=bytes(size), decay=linear_decay(rate=1))
        full = tracemalloc.get_traced_memory()[0]
        if ending == "evaporate":
            board.evaporate("a")
        while ending == "complete" and (claim := worker.claim("a", lease=1)):
            claim.complete()
        board.run(2)
        gc.collect()
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert full > count * size
    assert left < 1_000_000


def test_only_the_last_thousand_evaporated_pheromones_are_remembered(board):
    for number in range(1200):
        board.emit("a", "x", 0.0, payload=number)
    assert [each.payload for each in board.sniff(include_evaporated=True, limit=None).pheromones] == [
        *range(200, 1200)
    ]


def test_a_claim_that_empties_the_trail_arms_a_rising_scent_again(board, firings):
    times = firings(smlab.exists("a", "x"), trigger_mode="edge_rising")
    worker = board.add(smlab.Agent)
    board.emit("a", "x")
    board.run(1)
    worker.claim("a", lease=1).release(), worker.claim("a", lease=2)
    board.run()
    assert times == [0, 1, 3]


@pytest.mark.parametrize("curves", [3, 1000])
def test_claims_by_strength_and_a_scents_maximum_agree_with_sniff_in_a_crowd(board, curves):
    draws, worker, values = random.Random(1), board.add(smlab.Agent), []
    board.register_scent("s", smlab.max_gte("a", "x", 0.01))
    board.subscribe("s", lambda trigger: values.append(trigger.value))
    for number in range(300):
        decay = exponential_decay(half_life=1 + 9 * draws.randrange(curves) / curves)
        board.emit("a", "x", draws.choice([0.3, 0.6, 1]), decay=decay, payload=number % 150)
        strongest = board.sniff(limit=1).pheromones[0]
        board.run(0)
        assert values[-1] == strongest.current_intensity
        if number % 3 == 0:
            assert worker.claim("a", lease=1e3, order="strongest").pheromone_id == strongest.id
        board.run(draws.choice([0, 0.2]))
