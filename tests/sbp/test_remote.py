"""smlab's clients over the wire. Each server here is the test's own, on a loopback port that it opened."""

import asyncio
import http.server
import json
import pickle
import queue
import socket
import threading

import numpy as np
import pytest

import smlab
from smlab.sbp import AsyncSbpClient, SbpAgent, SbpClient, SbpError, ThresholdCondition, run_agent
from smlab.server import Limits
from tests.server.conftest import own_key_folder, serve, server, until  # noqa: F401

# ruff: noqa: F811

CALLS = [
    ("emit", {"trail": "a", "type": "x", "payload": (1, {2}), "tags": "hot", "decay": smlab.immortal()}),
    ("emit", {"trail": "a", "type": "x", "intensity": 0.5, "payload": (1, {2}), "merge_strategy": "add"}),
    ("sniff", {"trails": "a", "tags": ["hot"], "limit": None}),
    ("register_scent", {"scent_id": "s", "condition": smlab.not_(smlab.pattern(("a", "x"), window=5))}),
    ("inscribe", {"trail": "d", "key": "k", "value": None}),
    ("read", {"trails": {"d"}}),
    ("inspect", {"include": ["trails", "traces"]}),
    ("erase", {"trail": "d"}),
    ("evaporate", {"trail": "a"}),
    ("deregister_scent", {"scent_id": "s"}),
]


@pytest.mark.parametrize("batched", [False, True])
def test_each_result_is_the_one_that_a_board_gives(server, batched):
    twin, signed = smlab.Board(seed=1), {"source_agent": "me"}
    expected = [getattr(twin, name)(**kwargs, **(signed if name == "inscribe" else {})) for name, kwargs in CALLS]
    with SbpClient(server.url, "me") as client:
        results = client.batch(CALLS) if batched else [getattr(client, name)(**kwargs) for name, kwargs in CALLS]
    assert results == expected


def test_a_batch_of_any_length_stops_at_the_first_failure(server, board):
    calls = [("emit", {"trail": "a", "type": "x", "payload": n, "intensity": 1 + (n == 1200)}) for n in range(1500)]
    with SbpClient(server.url) as client, pytest.raises(SbpError, match="between 0 and 1") as failure:
        client.batch(calls)
    assert failure.value.__notes__ == ["the 1,200 calls before it were made"] and len(board.events("emit")) == 1200


def test_arrays_cross_with_their_types(server):
    mask, heard = np.random.default_rng(0).random((1024, 1024), np.float32), queue.Queue()
    with SbpClient(server.url) as client:
        client.register_scent("scan", smlab.exists("scans", "new"))
        client.subscribe("scan", heard.put)
        client.emit("scans", "new", payload={"mask": mask})
        got = heard.get(timeout=20).context_pheromones[0].payload["mask"]
    assert got.dtype == np.float32 and np.array_equal(got, mask)


def test_where_the_key_comes_from(server, monkeypatch, tmp_path):
    with SbpClient(f"localhost:{server.port}") as client:
        client.sniff()
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "another user"))
    for client in (SbpClient(f"{server.url}"), SbpAgent("a", server.address, key=f"{server.token}")):
        assert server.token not in repr(vars(client)) and server.token.encode() not in pickle.dumps(client)
    with SbpClient(server.url) as by_url, SbpClient(server.address, key=server.token) as by_key:
        assert by_url.sniff() == by_key.sniff()
    for key in (None, "wrong"):
        with SbpClient(server.address, key=key) as client, pytest.raises(SbpError, match="token is missing"):
            client.sniff()


def test_no_server_is_a_clear_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{unheard.getsockname()[1]}"
        with (
            SbpClient(url) as client,
            pytest.raises(ConnectionError, match=r"a blackboard at http://127\.0\.0\.1:"),
        ):
            client.sniff()


def test_a_run_may_not_call_out_except_through_external(server, board):
    client, other = SbpClient(server.url), smlab.Board(seed=2)

    class Caller(smlab.Agent):
        async def run(self):
            await self.external(client.emit, "a", "x")
            with pytest.raises(RuntimeError, match=r"self\.external"):
                client.emit("a", "x")

    other.add(Caller), other.run()
    assert smlab.check_determinism(other) and len(board.events("emit")) == 1
    client.close()


def test_it_waits_out_a_rate_limit(serve, board):
    with SbpClient(serve(board, limits=Limits(calls_per_second=3)).url) as client:
        assert [client.emit("a", "x", payload=n).action for n in range(4)] == ["created"] * 4


def test_the_async_client_gets_every_trigger_in_order(server):
    async def main():
        heard = asyncio.Queue()
        async with AsyncSbpClient(server.url) as client:
            await client.emit("signals", "event", 0.7, payload=0)
            condition = ThresholdCondition(trail="signals", signal_type="event", value=0.5)
            await client.register_scent("my-scent", condition=condition)
            await client.subscribe("my-scent", heard.put)
            await client.batch(("emit", {"trail": "signals", "type": "event", "payload": n}) for n in range(1, 50))
            return [len((await asyncio.wait_for(heard.get(), 20)).context_pheromones) for _ in range(50)]

    assert asyncio.run(main()) == list(range(1, 51))


def test_run_agent(server, board):
    agent = SbpAgent("my-agent", server.url)

    @agent.when("tasks", "new_task", operator=">=", value=0.5)
    async def handle_task(trigger):
        await agent.emit("tasks", "completed", 1.0)
        agent.stop()

    board.emit("tasks", "new_task")
    run_agent(agent)
    assert board.events(agent="my-agent").kind.tolist() == ["hello", "scent", "trigger", "emit", "unscent"]


def test_a_dropped_stream_loses_and_repeats_nothing(server, board):
    heard = queue.Queue()
    with SbpClient(server.url) as client:
        client.register_scent("s", smlab.exists("a", "x"))
        client.subscribe("s", heard.put)
        for n in range(30):
            board.emit("a", "x", payload=n)
            if n % 10 == 5:
                until(lambda: heard.qsize() >= n - 3)  # noqa: B023
                client._transport._link._stream.hang_up()
        assert [len(heard.get(timeout=20).context_pheromones) for _ in range(30)] == list(range(1, 31))


def test_an_agent_outlasts_a_restart_with_a_new_board_and_a_new_token(serve, server):
    agent, fresh = SbpAgent("porter", server.address), smlab.Board(seed=2)

    @agent.when("door", "knock", value=0.5)
    async def answer(trigger):
        await agent.emit("door", "open", 1.0)

    agent.start()
    try:
        server.close()
        fresh.emit("door", "knock")
        again = serve(fresh, server.port)
        until(lambda: fresh.sniff("door", "open").pheromones)
        again.close()
    finally:
        agent.stop()


class OtherServer(http.server.BaseHTTPRequestHandler):
    """Behaves as the reference server does: JSON only, and a stream's end drops its subscriptions."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls.put((request["method"], request["params"], self.headers))
        result = {
            "sbp/emit": {"pheromone_id": "u", "action": "created", "new_intensity": 1, "extra": 1},
            "sbp/register_scent": {"scent_id": "s", "status": "registered", "current_condition_state": {}},
            "sbp/inspect": {"timestamp": 0, "scents": [{"scent_id": "s"}]},
        }.get(request["method"], {})
        known = request["method"].startswith("sbp/")
        reply = json.dumps({"id": request["id"], **({"result": result} if known else {"error": {"code": -32601}})})
        as_stream = request["method"] == "sbp/emit"
        self.begin("text/event-stream" if as_stream else "application/json")
        self.wfile.write((f"data: {reply}\n\n" if as_stream else reply).encode())

    def do_GET(self):
        self.server.calls.put(("GET", None, self.headers))
        self.begin("text/event-stream")
        while frame := self.server.frames.get():
            self.wfile.write(frame.encode())

    def begin(self, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind), self.send_header("Sbp-Session-Id", "theirs")
        self.end_headers()

    def log_message(self, *args):
        pass


def test_another_server_gets_plain_sbp_and_a_new_subscription_after_each_reconnection():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherServer) as other:
        other.calls, other.frames, heard = queue.Queue(), queue.Queue(), queue.Queue()
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        with SbpClient(f"127.0.0.1:{other.server_port}", "me", key="k") as client:
            decay = smlab.exponential_decay(half_life=2)
            assert client.emit("a", "x", decay=decay, payload={"v": np.arange(2)}, tags=None).pheromone_id == "u"
            client.register_scent("s", smlab.exists("a", "x"))
            client.subscribe("s", heard.put)
            trigger = {"method": "sbp/trigger", "params": {"scent_id": "s", "triggered_at": 5}}
            (
                other.frames.put(f"event: message\r\nid: 9\r\ndata: {json.dumps(trigger)}\r\n\r\n"),
                other.frames.put(""),
            )
            assert heard.get(timeout=20).triggered_at == 5
            calls = [other.calls.get(timeout=20) for _ in range(8)]
        other.frames.put(""), other.shutdown()
    assert [call[0].removeprefix("sbp/") for call in calls[1:]] == [
        *("emit", "register_scent", "GET", "subscribe", "GET", "subscribe", "inspect")
    ]
    assert json.dumps(calls[1][1], sort_keys=True) == (
        '{"decay": {"half_life_ms": 2000, "type": "exponential"}, "intensity": 1.0, "payload": {"v": [0, 1]}, '
        '"source_agent": "me", "trail": "a", "type": "x"}'
    )
    assert calls[2][1]["agent_endpoint"] == "sse://me"
    assert [calls[5][2][name] for name in ("last-event-id", "sbp-session-id", "authorization")] == [
        *("9", "theirs", "Bearer k")
    ]
