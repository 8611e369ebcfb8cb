"""Every server here listens on a loopback port of its own, and every client is given that port."""

import contextlib
import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import httpx
import pytest

import smlab

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def own_key_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "runtime"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("SMLAB_TOKEN", raising=False)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(smlab.serve(*args, **options))


@pytest.fixture
def server(serve, board):
    return serve(board)


@pytest.fixture
def wall():
    return smlab.Board(seed=1, clock="wall")


@pytest.fixture
def caller():
    """Makes a bare HTTP client for a server."""
    with contextlib.ExitStack() as clients:
        yield lambda server, agent="tester": clients.enter_context(Caller(server, agent))


@pytest.fixture
def http(caller, server):
    return caller(server)


@pytest.fixture
def script(tmp_path):
    """Starts Python source in a process of its own."""
    processes = []

    def start(source, *args):
        path = tmp_path / f"script_{len(processes)}.py"
        path.write_text(textwrap.dedent(source))
        command = [sys.executable, path, *args]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


class Caller(httpx.Client):
    def __init__(self, server, agent):
        headers = {"Authorization": f"Bearer {server.token}", "Sbp-Agent-Id": agent}
        transport = httpx.HTTPTransport(verify=False)
        super().__init__(base_url=server.address, headers=headers, transport=transport, timeout=20)

    def ask(self, method, /, **params):
        method = method if "/" in method else f"sbp/{method}"
        response = self.post("/sbp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        if "sbp-session-id" in response.headers:
            self.headers["Sbp-Session-Id"] = response.headers["sbp-session-id"]
        return response

    def call(self, method, /, **params):
        reply = self.ask(method, **params).json()
        assert "error" not in reply, reply
        return reply["result"]

    def error(self, method, /, **params):
        return self.ask(method, **params).json()["error"]

    def emit(self, trail="jobs", **params):
        return self.call("emit", **{"trail": trail, "type": "open", "intensity": 1, **params})

    def watch(self, scent_id="work", trail="jobs", **options):
        self.call("register_scent", scent_id=scent_id, condition=condition(trail), **options)
        self.call("subscribe", scent_id=scent_id)

    @contextlib.contextmanager
    def events(self, last=None):
        """The stream's frames after its greeting."""
        headers = {"Accept": "text/event-stream"} | ({} if last is None else {"Last-Event-ID": str(last)})
        with self.stream("GET", "/sbp", headers=headers) as response:
            frames = _frames(response.iter_lines())
            assert next(frames)["event"] == "connected"
            yield frames


def _frames(lines):
    frame = {}
    for line in lines:
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            frame[name] = value if name == "event" else json.loads(value)
        elif frame:
            yield frame
            frame = {}


def condition(trail="jobs"):
    return {"type": "threshold", "trail": trail, "signal_type": "open", "value": 0.5}


def until(ready, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := ready()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found
