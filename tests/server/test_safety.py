"""Guards and limits."""

import http.server as stdlib_http
import json
import logging
import os
import pickle
import socket
import subprocess
import threading

import httpx
import pytest

import smlab
from smlab.sbp import keys, wire
from smlab.server import Limits
from tests.server.conftest import condition, until

SNIFF = {"jsonrpc": "2.0", "id": 1, "method": "sbp/sniff"}


def test_it_listens_on_loopback_unless_told_otherwise(server, board):
    assert server.address == f"http://127.0.0.1:{server.port}"
    with pytest.raises(ValueError, match="open to other machines"):
        smlab.serve(board, host="0.0.0.0")
    assert not server.closed


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic !!!", "Basic eDp5", "Digest x"])
def test_every_door_but_health_needs_the_token(http, board, authorization):
    http.headers["Authorization"] = authorization
    doors = ["POST /sbp", "GET /sbp", "DELETE /sbp", "POST /rpc", "POST /emit", "GET /inspect", "DELETE /scents/a"]
    for door in doors:
        response = http.request(*door.split(), json=SNIFF)
        assert (response.status_code, response.json()["error"]["code"]) == (401, -32005)
    assert http.get("/health").json() == {"status": "ok"}
    assert board.events().empty


def test_foreign_hosts_and_origins_are_refused(http, server):
    def status(**headers):
        return http.post("/sbp", json=SNIFF, headers=headers).status_code

    for host in ("evil.example", f"evil.example:{server.port}", "localhost.evil.example", "192.0.2.1", ""):
        assert status(Host=host) == http.get("/health", headers={"Host": host}).status_code == 403
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
        assert status(Origin=origin) == 403
    assert status(Host=f"localhost:{server.port}") == status(Host="[::1]:9") == status(Origin=server.address) == 200


def test_the_token_is_in_a_private_file_and_nowhere_else(serve, caller, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    board = smlab.Board(seed=1)
    server = serve(board)
    url = server.url
    board.setup(lambda board: len(server.token))
    board.setup(lambda board: len(url))
    caller(server).watch()
    smlab.save(board, tmp_path / "run.smlab")
    shown = f"{server!r} {server.url!r} {server.token!r} {vars(server)} {caplog.text}"
    assert server.token not in shown and server.token.encode() not in (tmp_path / "run.smlab").read_bytes()
    file = keys.key_file(server.port)
    assert server.token in file.read_text() and (os.name == "nt" or file.stat().st_mode & 0o777 == 0o600)
    server.close()
    assert not file.exists() and serve(board).token != server.token


def test_a_taken_port_is_a_clear_error_and_harms_nothing(server, http, board):
    with socket.create_server(("127.0.0.1", 0)) as squatter, pytest.raises(OSError, match="choose another port"):
        smlab.serve(board, squatter.getsockname()[1])
    assert http.emit()["action"] == "created"


def test_nothing_is_unpickled_and_no_class_is_looked_up(http, board, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    headers = {"Content-Type": wire.PACKED}
    reply = http.post("/sbp", content=pickle.dumps(Trap()), headers=headers)
    assert wire.unpack(reply.content, {})["error"]["code"] == -32700
    impostor = type("os:mkdir", (dict,), {"__smlab_dict__": True})(path=str(tmp_path / "sprung"))
    params = {"trail": "a", "type": "b", "payload": impostor}
    http.post("/sbp", content=wire.pack({**SNIFF, "method": "sbp/emit", "params": params}), headers=headers)
    assert board.sniff().pheromones[0].payload == dict(impostor) and not (tmp_path / "sprung").exists()


class TestLimits:
    def test_an_oversized_body_is_refused_before_it_is_sent(self, server):
        with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
            head = f"Host: localhost\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {10**10}"
            connection.sendall(f"POST /sbp HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 413")

    def test_so_is_one_of_no_stated_length_but_the_largest_trace_fits(self, http):
        assert http.post("/sbp", content=iter([b" " * 100_000] * 20)).status_code == 413
        assert http.call("inscribe", trail="a", key="b", value={"text": "x" * 1_048_000})["version"] == 1

    def test_rate(self, serve, caller, board):
        http = caller(serve(board, limits=Limits(calls_per_second=3)))
        responses = [http.ask("sniff") for _ in range(50)]
        refused = next(each for each in responses if each.status_code != 200)
        assert responses[2].status_code == 200
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert refused.json()["error"]["code"] == -32004

    def test_scents_and_sessions(self, serve, caller, board):
        server = serve(board, limits=Limits(scents=1, sessions=1))
        first, second = caller(server), caller(server, "second")
        first.watch()
        first.watch()
        assert "1 scents at most" in first.error("register_scent", scent_id="b", condition=condition())["message"]
        assert second.ask("subscribe", scent_id="work").status_code == 429
        first.delete("/sbp")
        second.call("subscribe", scent_id="work")

    def test_idle_agents_make_way(self, serve, caller, board):
        server = serve(board, limits=Limits(agents=2))
        caller(server, "a").watch()
        caller(server, "b").emit()
        caller(server, "c").watch("other")
        assert list(board.agents) == ["a", "c"]
        assert "2 remote agents at most" in caller(server, "d").error("sniff")["message"]
        assert smlab.check_determinism(board)


@pytest.fixture
def hook():
    """A listener of the test's own. It answers with each of `statuses` in turn, and then with 200."""

    class Handler(stdlib_http.BaseHTTPRequestHandler):
        def do_POST(self):
            listener.posts.append((self.path, json.loads(self.rfile.read(int(self.headers["content-length"])))))
            self.send_response(listener.statuses.pop(0) if listener.statuses else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *args):
            pass

    with stdlib_http.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.posts, listener.statuses, listener.place = [], [], f"127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener
        listener.shutdown()


class TestWebhooks:
    def test_a_host_that_is_not_allowed_is_refused(self, serve, caller, board, hook):
        for allowed in ([], ["127.0.0.1:1"], ["localhost"]):
            http = caller(serve(board, webhooks=allowed))
            for endpoint in (f"http://{hook.place}/", f"HTTP://localhost@{hook.place}/"):
                error = http.error("register_scent", scent_id="s", condition=condition(), agent_endpoint=endpoint)
                assert "not allowed" in error["message"]
        assert not board.medium.scents.by_id and not hook.posts

    def test_one_retry_no_redirect_and_none_in_a_replay_or_after_subscribing(self, serve, caller, board, hook):
        http, hook.statuses = caller(serve(board, webhooks=hook.place)), [307]
        http.call(
            "register_scent", scent_id="work", condition=condition(), agent_endpoint=f"http://{hook.place}/in"
        )
        http.emit()
        until(lambda: len(hook.posts) == 2)
        assert smlab.check_determinism(board)
        http.call("subscribe", scent_id="work")
        http.emit()
        with http.events() as frames:
            next(frames)
        assert [(path, body["params"]["scent_id"]) for path, body in hook.posts] == [("/in", "work")] * 2


@pytest.fixture
def certificate(tmp_path):
    files = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext"
    try:
        arguments = ["subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
        subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    except FileNotFoundError:
        pytest.skip("needs openssl to make a certificate")
    return files


def test_tls(serve, board, certificate, monkeypatch):
    with pytest.raises(ValueError, match="cannot use the certificate"):
        serve(board, certfile=certificate[0])
    server = serve(board, certfile=certificate[0], keyfile=certificate[1])
    with pytest.raises(ConnectionError, match="CERTIFICATE_VERIFY_FAILED"):
        smlab.server.connect(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    with smlab.server.connect(server.url) as remote:
        assert remote.emit("a", "b").action == "created"
    with httpx.Client(transport=httpx.HTTPTransport()) as client:
        assert client.post(f"{server.url}/sbp", json=SNIFF).json()["result"]["pheromones"]
