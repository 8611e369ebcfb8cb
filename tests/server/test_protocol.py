"""The wire protocol, spoken by hand."""

import dataclasses
import itertools
import time

import numpy as np
import pytest

import smlab
from smlab.server import Limits
from tests.server.conftest import condition, until


def test_every_operation(http, board):
    assert http.emit(payload={"n": 1}) == {"pheromone_id": "p0", "action": "created", "new_intensity": 1}
    assert http.emit(payload={"n": 1}, intensity=0.5)["previous_intensity"] == 1
    found = http.call("sniff", trails=["jobs"], types=None)
    assert [(p["payload"], p["current_intensity"], p["age_ms"]) for p in found["pheromones"]] == [
        ({"n": 1}, 0.5, 0)
    ]
    assert found["aggregates"]["jobs/open"]["count"] == 1
    registered = http.call("register_scent", scent_id="work", condition=condition(), agent_endpoint="sse://me")
    assert registered == {"scent_id": "work", "status": "registered", "current_condition_state": {"met": True}}
    assert http.call("subscribe", scent_id="work") == {"subscribed": "work"}
    assert http.call("unsubscribe", scent_id="work") == {"unsubscribed": "work"}
    assert http.call("inscribe", trail="docs", key="a", value={"v": 1})["version"] == 1
    [trace] = http.call("read", trails=["docs"])["traces"]
    assert (trace["value"], trace["source_agent"]) == ({"v": 1}, "tester")
    assert set(http.call("inspect", include=["stats", "scents"])) == {"timestamp", "stats", "scents"}
    assert http.call("erase", trail="docs") == {"erased_count": 1, "trails_affected": ["docs"]}
    assert http.call("evaporate", trail="jobs")["evaporated_count"] == 1
    assert [http.call("deregister_scent", scent_id="work")["status"] for _ in "12"] == ["deregistered", "not_found"]
    assert set(board.events().agent) == {"tester"}
    assert smlab.check_determinism(board)


def test_the_short_cuts(http):
    assert http.post("/emit", json={"trail": "a", "type": "b", "intensity": 1}).json()["action"] == "created"
    assert len(http.post("/sniff", json={}).json()["pheromones"]) == 1
    assert http.post("/scents", json={"scent_id": "me:a/b", "condition": condition()}).status_code == 200
    assert http.get("/inspect").json()["stats"]["total_scents"] == 1
    assert http.delete("/scents/me:a/b").json()["status"] == "deregistered"
    assert http.post("/rpc", json={"jsonrpc": "2.0", "id": "x", "method": "sbp/read"}).json()["id"] == "x"
    assert http.post("/emit", json={}).status_code == 400


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        (b"", -32700),
        (b"\xff\xfe", -32700),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "sbp/sniff", "params": {"trails": ["\xff"]}}', -32700),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "sbp/sniff", "params": {"min_intensity": NaN}}', -32700),
        (b"[" * 200_000, -32600),
        (b'[{"jsonrpc": "2.0", "id": 1, "method": "sbp/sniff"}]', -32600),
        (b'{"id": 1, "method": "sbp/sniff"}', -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "sbp/sniff"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": 7}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "sbp/setup"}', -32601),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "sbp/sniff", "params": [1]}', -32602),
    ],
    ids=itertools.count(),
)
def test_malformed_bodies(http, board, body, code):
    response = http.post("/sbp", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (200, code)
    assert len(board.events()) == 0


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("method", "params", "words"),
    [
        ("emit", {"trail": "a", "type": "b"}, "needs an intensity"),
        ("emit", {"trail": "a", "type": "b", "intensity": 1.5}, "between 0 and 1"),
        ("emit", {"trail": "a", "type": "b", "intensity": 10**400}, ""),
        ("emit", {"trail": 1, "type": "b", "intensity": 1}, "trail must be a string"),
        ("emit", {"trail": "a", "type": "b", "intensity": 1, "payload": [1]}, "must be an object"),
        ("emit", {"trail": "a", "type": "b", "intensity": 1, "payload": nested(70)}, "more than 64 levels"),
        ("emit", {"trail": "a", "type": "b", "intensity": 1, "decay": {"type": "odd"}}, "must be one of"),
        ("emit", {"trail": "a", "type": "b", "intensity": 1, "source_agent": ["x"]}, ""),
        ("emit", {"trail": "a", "type": "b", "intensity": 1, "source_agent": "x\x1b[2J"}, "printable"),
        ("evaporate", {"trial": "typo"}, "trial"),
        ("sniff", {"limit": 10_001}, "10,000 at most"),
        ("register_scent", {"scent_id": "s", "condition": {"type": "threshold"}}, "trail"),
        ("register_scent", {"scent_id": "s", "condition": condition(), "cooldown_ms": 1e-9}, "cooldown_ms"),
        ("subscribe", {}, "scent_id"),
        ("smlab/batch", {"calls": [["sniff", {}]] * 1001}, "1,000 calls"),
    ],
)
def test_bad_params_change_nothing(http, board, method, params, words):
    board.emit("jobs", "open")
    error = http.error(method, **params)
    assert error["code"] in (-32602, -32700) if not words else error["code"] == -32602
    assert words in error["message"]
    assert set(board.events().kind) <= {"emit", "hello"} and len(board.sniff().pheromones) == 1
    assert smlab.check_determinism(board)


def test_a_notification_is_applied_and_not_answered(http, board):
    for params in ({"trail": "a", "type": "b", "intensity": 1}, {}):
        response = http.post("/sbp", json={"jsonrpc": "2.0", "method": "sbp/emit", "params": params})
        assert (response.status_code, response.content) == (202, b"")
    assert len(board.sniff().pheromones) == 1


def test_a_name_of_the_boards_own_agents_is_refused(caller, server, board):
    cooks = board.add(smlab.Agent, 2, name="cook")
    for name in ("cook", "cook-1"):
        assert "board's own agents" in caller(server, name).error("sniff")["message"]
    assert list(board.agents.values()) == cooks


def test_what_json_cannot_hold_still_reaches_a_plain_client(http, board):
    point = dataclasses.make_dataclass("Point", ["x"])
    board.emit("a", "b", payload="soup")
    board.emit("a", "b", payload={"grid": np.eye(2), (1, 2): {3}, "nan": float("nan"), "at": point(np.int8(1))})
    board.inscribe("docs", "none", None)
    assert [p["payload"] for p in http.call("sniff")["pheromones"]] == [
        {"value": "soup"},
        {"grid": [[1, 0], [0, 1]], "(1, 2)": [3], "nan": None, "at": {"x": 1}},
    ]
    assert http.call("read")["traces"][0]["value"] == {"value": None}


def test_a_wall_clock_tells_unix_time(serve, caller, wall):
    assert caller(serve(wall)).call("sniff")["timestamp"] == pytest.approx(time.time() * 1000, abs=60_000)


def numbers(frames, count):
    taken = list(itertools.islice(frames, count))
    return [(each["id"], each["data"]["params"]["context_pheromones"][-1]["payload"]["n"]) for each in taken]


class TestTheStream:
    def test_it_needs_the_accept_header(self, http):
        assert http.get("/sbp").status_code == 406

    def test_triggers_from_before_it_opens_are_kept_even_on_a_paused_board(self, http, board):
        http.watch(activation_payload={"text": "a\u2028b\x85"})
        http.emit(payload={"n": 1})
        board.emit("jobs", "open", payload={"n": 2})
        with http.events() as frames:
            assert numbers(frames, 2) == [(1, 1), (2, 2)]
            http.emit(payload={"n": 3})
            frame = next(frames)
        assert (frame["event"], frame["data"]["method"]) == ("message", "sbp/trigger")
        assert frame["data"]["params"]["activation_payload"] == {"text": "a\u2028b\x85"}

    @pytest.mark.parametrize("options", [{}, {"trigger_mode": "edge_rising"}, {"cooldown_ms": 60_000}])
    @pytest.mark.parametrize("clock", ["wall", "simulated"])
    def test_a_condition_that_holds_already_fires_once(self, serve, caller, clock, options):
        board = smlab.Board(seed=1, clock=clock)
        http = caller(serve(board))
        http.emit(payload={"n": 1})
        http.watch(**options)
        with http.events() as frames:
            assert numbers(frames, 1) == [(1, 1)]
        assert board.events("trigger").agent.tolist() == ["tester"]

    def test_last_event_id_replays_what_came_after_it(self, http):
        http.watch()
        with http.events() as frames:
            for n in (1, 2, 3):
                http.emit(payload={"n": n})
            assert len(numbers(frames, 3)) == 3
        http.emit(payload={"n": 4})
        with http.events(last=1) as frames:
            assert numbers(frames, 3) == [(2, 2), (3, 3), (4, 4)]

    def test_past_the_bound_the_oldest_go_and_the_loss_is_told(self, serve, caller, board):
        http = caller(serve(board, limits=Limits(backlog=3)))
        http.watch()
        for n in range(1, 11):
            board.emit("jobs", "open", payload={"n": n})
        with http.events() as frames:
            assert next(frames) == {"event": "lost", "data": {"count": 7}}
            assert numbers(frames, 3) == [(8, 8), (9, 9), (10, 10)]

    def test_a_subscriber_that_never_reads_holds_up_nobody(self, serve, caller, board):
        server = serve(board, limits=Limits(backlog=50, replay_bytes=200_000))
        stalled, other = caller(server), caller(server, "other")
        stalled.watch(activation_payload={"ballast": "x" * 100_000})
        with stalled.events():
            for _ in range(600):
                other.emit()
            [session] = server._desk.sessions.by_id.values()
            assert len(session.waiting) == 50 and session._sent_bytes <= 200_000

    def test_an_abandoned_session_ends(self, serve, caller, board):
        caller(serve(board, limits=Limits(session_seconds=0.2))).watch()
        until(lambda: not board.medium.scents.handlers)
        assert "work" in board.medium.scents.by_id
