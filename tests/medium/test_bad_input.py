"""Bad input raises at the call, names the argument, and leaves the board as it was."""

import functools
import math

import pytest

import smlab
from smlab import exists

CYCLIC = {}
CYCLIC["self"] = CYCLIC
OVERSIZED = [b"x" * 2**20] * 300
LEAF = exists("a", "x").model_dump()
ENDLESS = {"type": "composite", "operator": "not", "conditions": []}
ENDLESS["conditions"].append(ENDLESS)


def nested(depth):
    wrap = lambda inner, _: {"type": "composite", "operator": "not", "conditions": [inner]}  # noqa: E731
    return functools.reduce(wrap, range(depth), LEAF)


CALLS = [
    *[(lambda p, bad=bad: p.emit("a", "x", bad), "intensity") for bad in (math.nan, -0.1, 1.01, "1", True, None)],
    (lambda p: p.emit("", "x"), "trail"),
    (lambda p: p.emit("a", 3), "type"),
    (lambda p: p.emit("a\ud800", "x"), "trail"),
    (lambda p: p.emit("a", "\ud800"), "type"),
    (lambda p: p.emit("a", "x", tags=["\ud800"], merge_strategy="replace"), "tags"),
    (lambda p: p.emit("a", "x", tags=[1]), "tags"),
    (lambda p: p.emit("a", "x", merge_strategy="sum"), "merge_strategy"),
    (lambda p: p.emit("a", "x", decay=10), "decay"),
    (lambda p: p.emit("a", "x", decay={"type": "cubic"}), "decay's type"),
    (lambda p: p.emit("a", "x", decay={"type": "exponential", "half_life_ms": 0}), "half_life_ms"),
    (lambda p: smlab.exponential_decay(half_life=0), "half_life must"),
    (lambda p: smlab.linear_decay(rate=math.inf), "rate must"),
    (lambda p: smlab.step_decay(at={1: 2.0}), "step's intensity"),
    (lambda p: smlab.step_decay(at=[(2, 0.5), (1, 0.2)]), "steps must ascend"),
    (lambda p: p.emit("a", "x", payload=CYCLIC), "payload is cyclic"),
    (lambda p: p.emit("a", "x", payload=OVERSIZED), "payload is larger"),
    (lambda p: p.emit("a", "x", payload={"f": print}), "payload cannot hold"),
    (lambda p: p.send("worker", CYCLIC), "payload is cyclic"),
    (lambda p: p.send("nobody"), "no agent named 'nobody'"),
    (lambda p: p.inscribe("a", "k", CYCLIC), "cyclic"),
    (lambda p: p.inscribe("a", "k", "x" * 2**20), "value takes"),
    (lambda p: p.inscribe("a", "", {}), "key"),
    (lambda p: p.sniff(limit=0), "limit"),
    (lambda p: p.sniff(min_intensity=math.nan), "min_intensity"),
    (lambda p: p.sniff(tags={"some": ["t"]}), "tags"),
    (lambda p: p.read(prefix=3), "prefix"),
    (lambda p: p.evaporate(older_than_ms=-1), "older_than_ms"),
    (lambda p: p.evaporate(below_intensity=math.nan), "below_intensity"),
    (lambda p: p.erase(""), "trail"),
    (lambda p: p.inspect("agents"), "include"),
    (lambda p: p.register_scent("s", nested(33)), "nested more than 32"),
    (lambda p: p.register_scent("s", nested(10_000)), "nested more than 32"),
    (lambda p: p.register_scent("s", ENDLESS), "nested more than 32"),
    (lambda p: p.register_scent("s", smlab.or_(*[LEAF] * 1001)), "more than 1000 parts"),
    (lambda p: p.register_scent("s", smlab.and_()), "conditions must not be empty"),
    (lambda p: p.register_scent("s", {**LEAF, "operator": "=>"}), "operator"),
    (lambda p: p.register_scent("s", {**LEAF, "value": math.nan}), "value"),
    (lambda p: p.register_scent("s", smlab.rate("a", "x", window_ms=0)), "window_ms"),
    (lambda p: p.register_scent("s", smlab.pattern(*[("a", "x")] * 101, window=1)), "sequence"),
    (lambda p: p.register_scent("s", LEAF, cooldown_ms=-1), "cooldown_ms"),
    (lambda p: p.register_scent("s", LEAF, trigger_mode="edge"), "trigger_mode"),
    (lambda p: p.register_scent("s", LEAF, hysteresis=0.1), "hysteresis"),
    (lambda p: p.register_scent("s", LEAF, activation_payload=CYCLIC), "cyclic"),
    (lambda p: p.subscribe("s", None), "handler"),
    (lambda p: smlab.current_board().add(smlab.Agent, x="Promise(a as b)"), "attribute 'x'"),
    (lambda p: smlab.current_board().crash("nobody"), "no agent named 'nobody'"),
    (lambda p: smlab.current_board().crash("worker", restart_after=-1), "restart_after"),
    (lambda p: smlab.current_board().network(loss=1.5), "loss"),
    (lambda p: smlab.current_board().partition("worker", "worker"), "two sides"),
]


@pytest.mark.parametrize(("call", "message"), CALLS, ids=[message for _, message in CALLS])
@pytest.mark.parametrize("caller", ["cell", "run"])
def test_it_is_refused(board, monkeypatch, call, message, caller):
    def attempt(participant):
        before = board.digest(), board.inspect(), board.sniff(), board.read()
        with pytest.raises((ValueError, TypeError, KeyError), match=message):
            call(participant)
        assert (board.digest(), board.inspect(), board.sniff(), board.read()) == before

    monkeypatch.setattr("smlab.board._chosen", board)
    board.emit("a", "x", 0.5), board.inscribe("a", "k", {}), board.register_scent("s", exists("a", "x"))
    board.add(smlab.Agent, name="worker")
    if caller == "cell":
        attempt(board)
    else:
        board.setup(attempt)
    assert board.emit("b", "y").pheromone_id == "p1"
    assert list(board.runtime.journal)[-1].operation == "emit"


def test_the_deepest_condition_allowed_works(board):
    assert board.register_scent("s", nested(32)).current_condition_state == {"met": False}
