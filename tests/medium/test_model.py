"""The medium against a naive board, one random operation at a time.

Steps, windows and cooldowns are multiples of a quarter second, so they tie with writes and with each other.
Thresholds and rates of decay are odd numbers, so that no crossing hangs on a rounding error.
"""

import itertools
import random

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from pytest import approx

import smlab
from tests.medium import naive


def steps(*pairs):
    return {"type": "step", "steps": [{"at_ms": at_ms, "intensity": level} for at_ms, level in pairs]}


DECAYS = [
    {"type": "exponential", "half_life_ms": 731.7},
    {"type": "linear", "rate_per_ms": 0.0001937},
    steps((500, 0.4), (1500, 0.0)),
    steps((500, 0.0), (1000, 0.9), (2000, 0.2)),
    {"type": "immortal"},
    {"type": "exponential", "half_life_ms": 2113.3},
    {"type": "linear", "rate_per_ms": 0.0004391},
    steps((250, 1.0), (750, 0.005), (2500, 0.6), (3000, 0.0)),
    None,
]
PAYLOADS = [{}, {"a": 1, "b": {"c": 1, "d": 2}}, {"b": {"d": 2, "c": 1}, "a": 1}, {"a": 1, "b": {"c": 2, "d": 2}}]
INTENSITIES = [0.9, 0.5, 0.2, 1.0, 0.05, 0.7, 0.0]
TAGS = [[], ["red"], ["red", "big"], ["big"]]
FILTERS = [None, None, None, {"any": ["red", "x"]}, {"all": ["red", "big"]}, {"none": ["big"], "any": []}]
INEQUALITIES = [">=", "<", ">", "<="]


def one(*options):
    return st.sampled_from(options)


def record(**fields):
    wrapped = {
        name: each if isinstance(each, st.SearchStrategy) else st.just(each) for name, each in fields.items()
    }
    return st.fixed_dictionaries(wrapped)


trails, types, filters, windows = one("a", "a", "a", "b"), one("x", "x", "y"), one(*FILTERS), one(500, 2000)
signal = {"trail": trails, "signal_type": one("x", "*", "y")}
threshold = {"type": "threshold", "tags": filters, **signal}
comparisons = st.one_of(
    record(**threshold, aggregation=one("max", "avg"), operator=one(*INEQUALITIES), value=one(0.3313, 0.6171)),
    record(**threshold, aggregation="sum", operator=one(*INEQUALITIES), value=one(0.6171, 1.2713, 3.1417)),
    record(**threshold, aggregation="count", operator=one(*INEQUALITIES), value=one(2, 1, 9)),
    record(
        type="rate",
        **signal,
        metric=one("emissions_per_second", "intensity_delta"),
        window_ms=windows,
        operator=one(*INEQUALITIES),
        value=one(0.6171, 2.1417),
    ),
)
simple = st.one_of(
    comparisons,
    record(**threshold, aggregation=one("any", "count"), operator=one("==", "!="), value=one(0, 1, 2)),
    record(
        type="pattern",
        sequence=st.lists(record(**signal, min_intensity=one(0, 0.5)), min_size=1, max_size=3),
        window_ms=windows,
        ordered=st.booleans(),
    ),
    record(
        type="trace",
        trail=trails,
        key=one("k", "*"),
        operator=one("value_eq", "value_neq", "exists", "not_exists"),
        field="job.state",
        expected="done",
    ),
)
conditions = st.recursive(
    simple,
    lambda inner: (
        record(type="composite", operator=one("and", "or"), conditions=st.lists(inner, min_size=2, max_size=3))
        | record(type="composite", operator="not", conditions=st.lists(inner, min_size=1, max_size=1))
    ),
    max_leaves=4,
)
options = {"cooldown_ms": one(0, 0, 750), "context_trails": one([], [], ["a", "b"])}
scents = record(
    condition=conditions, trigger_mode=one("level", "edge_rising", "edge_falling"), hysteresis=0, **options
) | record(condition=comparisons, trigger_mode=one("edge_rising", "edge_falling"), hysteresis=0.2, **options)


class Machine(RuleBasedStateMachine):
    """Only the first of two boards is ever looked at, and it is stepped differently. Their histories must agree."""

    def __init__(self):
        super().__init__()
        self.model = naive.NaiveBoard()
        self.boards = [smlab.Board(seed=1), smlab.Board(seed=1)]
        self.agents = [board.add(smlab.Agent, name="worker") for board in self.boards]
        self.board = self.boards[0]
        self.triggers, self.numbers, self.claims = [], {}, []
        self.jitter = (0.001 * n + 0.0001237 for n in itertools.count())  # no two leases end together

    def both(self, method, *args, **kwargs):
        results = [getattr(agent, method)(*args, **kwargs) for agent in self.agents]
        self.settle()
        return results

    def settle(self):
        for board in self.boards:
            board.run(0)

    @initialize(first=st.lists(scents, min_size=2, max_size=4))
    def begin(self, first):
        for index in range(8):
            self.boards[0].subscribe(f"s{index}", Inbox(self.triggers))
            self.boards[1].subscribe(f"s{index}", id)
        for index, scent in enumerate(first):
            self.register(index, scent)

    @rule(index=st.integers(0, 3), scent=scents)
    def register(self, index, scent):
        result, _ = self.both("register_scent", name := f"s{index}", **scent)
        assert result.status == ("updated" if name in self.model.scents else "registered")
        assert result.current_condition_state == {"met": self.model.met(scent["condition"], self.model.now)}
        self.model.scents[name] = naive.Scent(**scent)
        self.model.look()

    @rule(
        trail=trails,
        type=types,
        intensity=one(*INTENSITIES),
        decay=one(*DECAYS),
        payload=one(*PAYLOADS),
        tags=one(*TAGS),
        merge_strategy=one("reinforce", "replace", "max", "add", "new"),
        then=one(0, 0.25, 1),
    )
    def emit(self, then=0, **arguments):
        result, _ = self.both("emit", **arguments)
        pheromone, action, previous = self.model.emit(**arguments)
        assert self.numbers.setdefault(result.pheromone_id, pheromone.number) == pheromone.number
        assert (result.action, result.new_intensity) == (action, approx(pheromone.initial))
        assert result.previous_intensity == approx(previous)
        if then:
            self.wait(then)

    @precondition(lambda self: len(self.model.pheromones) < 25)
    @rule(seed=st.integers(0, 999))
    def emit_a_crowd(self, seed):
        """Enough for a selection to switch from scanning to its indexes."""
        pick = random.Random(seed).choice
        for _ in range(12):
            drawn = {"intensity": pick(INTENSITIES), "decay": pick(DECAYS), "payload": pick(PAYLOADS)}
            self.emit(
                trail="a", type="x", **drawn, tags=pick(TAGS), merge_strategy="new", then=pick([0, 0, 0, 0.25])
            )

    @rule(seconds=one(0.25, 0.5, 1, 3))
    def wait(self, seconds):
        start = self.board.now
        for part in (0.13, 0.5, 0.77):
            self.board.run(until=start + part * seconds)
            self.board.sniff(), self.board.inspect()
        for board in self.boards:
            board.run(until=start + seconds)
        self.model.advance(start + seconds)

    @rule(trail=trails, below_intensity=one(0.3313, 2), tags=filters)
    def evaporate(self, **arguments):
        live = self.model.live(self.model.now)
        result, _ = self.both("evaporate", **arguments)
        doomed = self.model.evaporate(**arguments)
        assert sum(each in live for each in doomed) <= result.evaporated_count <= len(doomed)

    @rule(trail=trails, type=one(None, "x"), lease=one(0.5, 2), order=one("oldest", "strongest"))
    def claim(self, trail, type, lease, order):
        lease += next(self.jitter)
        claims = self.both("claim", trail, type, lease=lease, order=order)
        taken = self.model.claim(trail, type, lease, order)
        assert (claims[0] and self.numbers[claims[0].pheromone_id]) == (taken and taken.number)
        if taken:
            assert claims[0].payload == taken.payload
            self.claims.append({"claims": claims, "pheromone": taken, "ends": taken.lease_ends})

    @precondition(lambda self: self.claims)
    @rule(back=st.integers(0, 3), action=one("complete", "release", "renew"))
    def finish(self, back, action):
        held, now = self.claims[-1 - back % len(self.claims)], self.model.now
        is_open, pheromone = now < held["ends"], held["pheromone"]
        arguments = [1 + next(self.jitter)] if action == "renew" else []
        assert [getattr(claim, action)(*arguments) for claim in held["claims"]] == [is_open] * 2
        self.settle()
        if is_open and action == "renew":
            held["ends"] = pheromone.lease_ends = now + arguments[0]
        elif is_open:
            held["ends"] = now
            (self.model.release if action == "release" else self.model.pheromones.remove)(pheromone)

    @rule(trail=trails, key=one("k", "l"), job=one({"state": "done"}, {"state": "open"}, {}, None))
    def inscribe_or_erase(self, trail, key, job):
        if job is None:
            assert self.both("erase", trail, key)[0].erased_count == self.model.erase(trail, key)
        else:
            result, _ = self.both("inscribe", trail, key, {"job": job})
            assert result.version == self.model.inscribe(trail, key, {"job": job})

    @invariant()
    def looks_agree(self):
        now, found = self.model.now, self.board.sniff(limit=None).pheromones
        live = {p.number: (approx(p.intensity(now)), p.payload, p.tags, round(1000 * (now - p.born)))
                for p in self.model.live(now)}  # fmt: skip
        assert {self.numbers[p.id]: (p.current_intensity, p.payload, p.tags, p.age_ms) for p in found} == live
        assert all(a.current_intensity >= b.current_intensity for a, b in itertools.pairwise(found))
        traces = [((each.trail, each.key), (each.value, each.version)) for each in self.board.read().traces]
        assert traces == list(reversed(self.model.traces.items()))
        met = {name: self.model.met(scent.condition, now) for name, scent in self.model.scents.items()}
        assert {row["scent_id"]: row["condition_met"] for row in self.board.inspect().scents} == met

    @invariant()
    def the_same_scents_fired_at_the_same_moments(self):
        got = sorted((each.scent_id, each.time) for each in self.triggers)
        assert got == [
            (name, approx(time, abs=1e-9)) for name, time in sorted(each[:2] for each in self.model.fired)
        ]

    def teardown(self):
        """Contexts are first read here, long after the board has moved on."""
        triggers = sorted(self.triggers, key=lambda each: each.scent_id)
        for trigger, fired in zip(triggers, sorted(self.model.fired, key=lambda each: each[0]), strict=False):
            context = {self.numbers[each.id]: each.current_intensity for each in trigger.context_pheromones}
            assert (trigger.value, context) == (approx(fired[2], abs=1e-9), approx(fired[3]))
        assert self.boards[0].digest() == self.boards[1].digest()


class Inbox:
    def __init__(self, triggers):
        self.triggers = triggers

    def __call__(self, trigger):
        self.triggers.append(trigger)


Machine.TestCase.settings = settings(
    max_examples=60, stateful_step_count=30, suppress_health_check=list(HealthCheck)
)
TestAgainstTheNaiveBoard = Machine.TestCase


@pytest.mark.parametrize("seed", range(25))
def test_a_busy_queue_that_keeps_running_empty(seed):
    """Hypothesis spreads its steps thinly. Here all of them fall on one signal, which eight scents watch."""
    pick, machine = random.Random(seed).choice, Machine()
    machine.begin([])
    for index, aggregation in enumerate(["max", "sum", "avg", "count"] * 2):
        condition = {"type": "threshold", "trail": "a", "signal_type": "x", "aggregation": aggregation}
        condition |= {"operator": pick(INEQUALITIES) if index < 4 else ">=", "value": pick([0.1171, 0.6171])}
        mode = pick(["level", "edge_rising", "edge_rising", "edge_falling"])
        options = {"cooldown_ms": pick([0, 0, 0, 750]), "hysteresis": 0 if mode == "level" else pick([0, 0.1])}
        machine.register(index, {"condition": condition, "trigger_mode": mode, "context_trails": [], **options})
    for _ in range(40):
        step = pick(["emit", "emit", "claim", "claim", "finish", "wait"])
        if step == "emit":
            drawn = {"intensity": pick(INTENSITIES), "decay": pick(DECAYS), "payload": pick(PAYLOADS), "tags": []}
            machine.emit(trail="a", type="x", **drawn, merge_strategy=pick(["reinforce", "replace", "add"]))
        elif step == "claim":
            machine.claim("a", "x", pick([0.5, 2]), pick(["oldest", "strongest"]))
        elif step == "finish" and machine.claims:
            machine.finish(pick([0, 1]), pick(["complete", "complete", "release"]))
        else:
            machine.wait(pick([0.25, 1]))
        machine.the_same_scents_fired_at_the_same_moments()
    machine.looks_agree()
    machine.teardown()


@pytest.mark.parametrize("seed", range(25))
def test_an_agent_that_writes_before_the_timers_of_its_instant_sees_the_same_firings(seed):
    """All its wake-ups are set at time 0, so each comes ahead of any scent's timer for the same moment."""
    pick, model, board, got = random.Random(seed).choice, naive.NaiveBoard(), smlab.Board(seed=1), []
    for index, aggregation in enumerate(["max", "sum", "avg", "count"] * 3):
        condition = {"type": "threshold", "trail": "a", "signal_type": "x", "aggregation": aggregation}
        condition |= {"operator": pick(INEQUALITIES), "value": 1.5 if aggregation == "count" else 0.6171}
        scent = {"trigger_mode": pick(["level", "edge_rising", "edge_falling"]), "cooldown_ms": pick([0, 500])}
        model.scents[f"s{index}"] = naive.Scent(condition, **scent, hysteresis=0, context_trails=[])
        board.register_scent(f"s{index}", condition, **scent)
        board.subscribe(f"s{index}", Inbox(got))
    model.look()

    class Writer(smlab.Agent):
        async def run(self):
            await self.sleep(self.at)
            self.emit(**self.arguments)

    for turn in range(1, 13):
        arguments = {"trail": "a", "type": "x", "intensity": pick(INTENSITIES), "decay": pick(DECAYS[:4])}
        arguments |= {"payload": pick(PAYLOADS), "tags": [], "merge_strategy": pick(["replace", "add", "new"])}
        board.add(Writer, name=f"writer-{turn}", at=turn / 2, arguments=arguments)
        model.advance(turn / 2)
        model.emit(**arguments)
    board.run(until=9), model.advance(9)
    expected = [(name, approx(time, abs=1e-9)) for name, time in sorted(each[:2] for each in model.fired)]
    assert sorted((each.scent_id, each.time) for each in got) == expected
