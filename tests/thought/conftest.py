"""An OpenAI-compatible server on loopback, which answers as each test scripts it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Endpoint(ThreadingHTTPServer):
    """`script` holds the next answers: text, `(status, body)`, or a function of the request that gives either.

    Once it is empty, the server echoes. `requests` has each request's body, with its `authorization`.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests = [], []
        self.closing = threading.Event()

    def hang(self, request):
        self.closing.wait(30)
        return "too late"

    def handle_error(self, request, client_address):
        """A client that has timed out is gone by the time its answer is written."""

    @staticmethod
    def completion(content, finish_reason="stop", **message):
        choice = {"index": 0, "finish_reason": finish_reason, "message": {"content": content, **message}}
        return 200, {"object": "chat.completion", "choices": [choice], "usage": {"total_tokens": 7}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request.update(path=self.path, authorization=self.headers["Authorization"])
        self.server.requests.append(request)
        answer = self.server.script.pop(0) if self.server.script else f"echo: {request['messages'][-1]['content']}"
        answer = answer(request) if callable(answer) else answer
        status, body = answer if isinstance(answer, tuple) else self.server.completion(answer)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, bytes) else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
