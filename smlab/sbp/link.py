"""One session with a server: its JSON-RPC calls, and its stream of events."""

from __future__ import annotations

import base64
import contextlib
import itertools
import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import httpx
import msgspec

from smlab.sbp import keys, wire
from smlab.sbp.wire import SbpError

_SILENCE = 75.0  # seconds, after which a stream is taken for dead; servers send a comment every 30 at most
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0  # between attempts
_logger = logging.getLogger("smlab.sbp")


class Link:
    """Calls may come from any thread. One that cannot have arrived is tried again, until the timeout."""

    def __init__(
        self, url: str, key: str | None, agent: str | None, timeout: float, spare_key: str | None = None
    ) -> None:
        """`spare_key` serves if none is given or found."""
        parsed = parse_url(url)
        self.address = str(parsed.copy_with(userinfo=b"")).rstrip("/")
        self.classes: dict[str, type] = {}  # to rebuild in payloads
        self.about: dict[str, Any] | None = None  # what a smlab server says of its board
        self.session: str | None = None
        self._url = self._target = httpx.URL(f"{self.address}/sbp")
        self._key = self._given_key = key or parsed.password or parsed.username or None
        self._basic = None if key or not parsed.password else f"{parsed.username}:{parsed.password}"
        self._agent, self._timeout = agent, timeout
        self._ids, self._reached = itertools.count(1), False
        self._stream: _Stream | None = None
        # No proxy stands before this machine, and loading certificates is slow.
        secure, near = parsed.scheme == "https", keys.is_loopback(parsed.host)
        transport = httpx.HTTPTransport(verify=secure) if near else None
        self._http = httpx.Client(transport=transport, verify=secure, timeout=timeout)
        self._find_key()
        self._key = self._key or spare_key

    def __repr__(self) -> str:
        return f"<Link to {self.address}>"

    def _find_key(self) -> bool:
        """Look for the key of the user's own server, and say whether there is a new one."""
        url = self._url
        if self._given_key or not keys.is_loopback(url.host) or not (key := keys.read_key(url.host, url.port or 0)):
            return False
        if url.scheme == "http":  # somebody else could hold the same port at localhost's other address
            self._target = url.copy_with(host=key.host)
        fresh, self._key = key.token != self._key, key.token
        return fresh

    def _headers(self, packed: bool) -> dict[str, Any]:
        basic = self._basic and f"Basic {base64.b64encode(self._basic.encode()).decode()}"
        headers = {
            "content-type": wire.PACKED if packed else wire.JSON,
            "accept": "application/json, text/event-stream",
            "sbp-protocol-version": wire.PROTOCOL_VERSION,
            "sbp-agent-id": self._agent and self._agent.encode(),
            "sbp-session-id": self.session,
            "authorization": basic or (self._key and f"Bearer {self._key}"),
        }
        return {name: value for name, value in headers.items() if value}

    def greet(self) -> None:
        """Find out whether the server is smlab's, which takes packed values and batches."""
        try:
            about = self.call("smlab/hello", {})
        except SbpError as error:
            if error.code in (wire.UNAUTHORISED, wire.RATE_LIMITED):
                raise
        else:
            if isinstance(about, dict) and "seed" in about:
                self.adopt(about)

    def adopt(self, about: dict[str, Any]) -> None:
        """Speak to a smlab server. It takes any session id, so calls from several threads cannot get two."""
        self.about, self.session = about, secrets.token_urlsafe(18)

    def call(self, method: str, params: dict[str, Any], patient: bool = True) -> Any:
        """Unless it is `patient`, it does not wait for a server that has gone."""
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        packed = self.about is not None
        response = self._post((wire.pack if packed else wire.to_json)(message), packed, patient)
        self.session = response.headers.get("sbp-session-id", self.session)
        reply = self._reply(response)
        if isinstance(error := reply.get("error"), dict):
            raise SbpError(error.get("code", wire.INTERNAL_ERROR), error.get("message", ""), error.get("data"))
        if "result" not in reply:
            codes = {401: wire.UNAUTHORISED, 403: wire.UNAUTHORISED, 429: wire.RATE_LIMITED}
            status = response.status_code
            raise SbpError(codes.get(status, wire.INTERNAL_ERROR), f"{self.address} gave HTTP {status}, not SBP")
        return reply["result"]

    def _post(self, body: bytes, packed: bool, patient: bool) -> httpx.Response:
        deadline, pause = time.monotonic() + self._timeout, _FIRST_PAUSE
        while True:
            try:
                response = self._http.post(self._target, content=body, headers=self._headers(packed))
            except httpx.ConnectError as error:
                if not (patient and self._reached) or time.monotonic() + pause > deadline:
                    raise ConnectionError(f"cannot reach a blackboard at {self.address}: {error}") from None
                time.sleep(pause)  # it may be restarting
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            except httpx.TimeoutException:
                raise TimeoutError(f"{self.address} did not answer in {self._timeout:g} s") from None
            except httpx.TransportError as error:
                raise ConnectionResetError(
                    f"{self.address} hung up, perhaps after taking the call: {error}"
                ) from None
            self._reached, status, wait = True, response.status_code, response.headers.get("retry-after", "")
            if status == 429 and wait.isdecimal() and time.monotonic() + int(wait) + pause < deadline:
                time.sleep(int(wait) + pause)
            elif status == 404 and self.session:  # it has expired
                self.session = None
                if self._stream is not None:
                    self._stream.hang_up()
            elif status != 401 or not self._find_key():
                return response

    def _reply(self, response: httpx.Response) -> dict[str, Any]:
        kind, body = response.headers.get("content-type", ""), response.content
        if kind.startswith("text/event-stream"):  # the protocol lets a server answer so
            body = [b"", *(data for _, _, data in events([body, b"\n\n"]))][-1]
        try:
            reply = wire.unpack(body, self.classes) if kind == wire.PACKED else msgspec.json.decode(body)
        except msgspec.DecodeError:
            return {}
        return reply if isinstance(reply, dict) else {}

    def listen(self, notified: Callable[[str, Any], None], reconnected: Callable[[], None]) -> None:
        """Open the stream, unless it is open. Its thread calls `notified(method, params)`."""
        if self._stream is None:
            self._stream = _Stream(self, notified, reconnected)
        if not self._stream.opened.wait(self._timeout):
            raise TimeoutError(f"{self.address} did not open a stream in {self._timeout:g} s")

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        if self._stream is not None and self.about is not None:
            with contextlib.suppress(httpx.TransportError):
                self._http.delete(self._target, headers=self._headers(False))
        self._http.close()


class _Stream:
    """Reads events on its own thread, and reconnects until it is closed."""

    def __init__(self, link: Link, notified: Callable[[str, Any], None], reconnected: Callable[[], None]) -> None:
        self.opened, self._closed = threading.Event(), threading.Event()
        self._link, self._notified, self._reconnected = link, notified, reconnected
        self._last = None if link.about is None else b"0"
        self._socket: socket.socket | None = None
        self._pause = _FIRST_PAUSE
        self._thread = threading.Thread(target=self._run, name="smlab-sbp-stream", daemon=True)
        self._thread.start()

    def hang_up(self) -> None:
        if (connection := self._socket) is not None:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # closing it would not wake the thread that reads it

    def close(self) -> None:
        self._closed.set()
        self.hang_up()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._read()
            except (httpx.TransportError, OSError):
                pass
            except Exception:
                if not self._closed.is_set():
                    _logger.exception("the stream from %s failed, and will be opened again", self._link.address)
            self._closed.wait(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _read(self) -> None:
        link = self._link
        headers = link._headers(link.about is not None) | {"accept": "text/event-stream"}
        if self._last is not None:
            headers["last-event-id"] = self._last
        timeout = httpx.Timeout(link._timeout, read=_SILENCE)
        with link._http.stream("GET", link._target, headers=headers, timeout=timeout) as response:
            if response.status_code == 401:
                link._find_key()
            elif response.status_code == 404:
                link.session = None
            self._socket = response.extensions["network_stream"].get_extra_info("socket")
            if response.status_code != 200 or self._closed.is_set():
                return
            link.session = response.headers.get("sbp-session-id", link.session)
            if self.opened.is_set():
                self._reconnected()
            self.opened.set()
            self._pause = _FIRST_PAUSE
            for name, id, data in events(response.iter_bytes()):
                self._last = id or self._last
                self._take(name, data)

    def _take(self, name: bytes, data: bytes) -> None:
        link = self._link
        if name == b"lost":
            _logger.warning("%s dropped events that were not read in time: %s", link.address, data.decode())
        elif name in (b"message", b"packed"):
            packed = name == b"packed"
            message = wire.unpack(base64.b64decode(data), link.classes) if packed else msgspec.json.decode(data)
            self._notified(message.get("method"), message.get("params"))


def events(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The name, id and data of each server-sent event.

    >>> list(events([b": hi\\n\\nid: 7\\r\\nda", b"ta: a\\ndata:b\\n\\n"]))
    [(b'message', b'7', b'a\\nb')]
    """
    line, fields, data = bytearray(), dict[bytes, bytes](), list[bytes]()
    for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            whole, line = bytes(line + end).removesuffix(b"\r"), bytearray()
            name, _, value = whole.partition(b":")
            if name == b"data":
                data.append(value.removeprefix(b" "))
            elif whole:
                fields[name] = value.removeprefix(b" ")
            else:
                if data:
                    yield fields.get(b"event", b"message"), fields.get(b"id", b""), b"\n".join(data)
                fields, data = {}, []
        line += rest


def parse_url(url: str) -> httpx.URL:
    """A bare HOST:PORT means HTTP. The error does not quote the URL, which may hold a key."""
    with contextlib.suppress(httpx.InvalidURL):
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise ValueError("a blackboard's URL must be like http://HOST:PORT, https://HOST:PORT or HOST:PORT")
