"""SBP over HTTP: JSON-RPC in POST /sbp, triggers in GET /sbp, and the reference server's short cuts."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from smlab.sbp import wire
from smlab.sbp.wire import SbpError
from smlab.server.desk import Caller, Desk
from smlab.server.guard import Guard, Headers
from smlab.server.limits import MAX_NESTING, Limits, RateLimit, Refusal

_MAX_SESSION_ID = 200
_decode_json = msgspec.json.Decoder().decode
_JSON, _PACKED = wire.JSON.encode(), wire.PACKED.encode()


class _Reply(Response):
    """Skips the rendering and the header work of its base, which every request would pay for."""

    def __init__(self, status: int, kind: bytes, body: bytes, headers: dict[str, str]) -> None:
        self.status_code, self.body, self.background = status, body, None
        self.raw_headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
        for name, value in headers.items():
            self.raw_headers.append((name.encode(), value.encode()))


@dataclasses.dataclass(slots=True)
class Exchange:
    """One request, and what is known of it so far."""

    scope: Scope
    receive: Receive
    headers: Headers
    caller: Caller
    id: object = None

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return value.decode(errors="replace") if value else None

    def reply(self, content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
        packed = self.caller.packed
        body = (wire.pack if packed else wire.to_json)(content)
        return _Reply(status, _PACKED if packed else _JSON, body, self.echo(headers or {}))

    def echo(self, headers: dict[str, str]) -> dict[str, str]:
        return {**headers, "sbp-session-id": self.caller.session_id} if self.caller.session_id else headers

    def refuse(self, error: SbpError, status: int) -> Response:
        fields = {"code": error.code, "message": error.message} | ({"data": error.data} if error.data else {})
        status, headers = (error.status, error.headers) if isinstance(error, Refusal) else (status, None)
        return self.reply({"jsonrpc": "2.0", "id": self.id, "error": fields}, status, headers)


@dataclasses.dataclass
class _Endpoint:
    """A handler behind the guard. As a bare ASGI app, it spares each request Starlette's wrappers."""

    guard: Guard
    handle: Callable[[Exchange], Awaitable[Response]]
    error_status: int = 400
    keyless: bool = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        caller = Caller(None, None, headers.get(b"content-type") == _PACKED)
        exchange = Exchange(scope, receive, headers, caller)
        try:
            self.guard.check_address(headers, scope["scheme"])
            if not self.keyless:
                self.guard.check_token(headers)
            caller.agent, caller.session_id = exchange.header(b"sbp-agent-id"), _session_id(exchange)
            response = await self.handle(exchange)
        except SbpError as error:
            response = exchange.refuse(error, self.error_status)
        await response(scope, receive, send)


def _session_id(exchange: Exchange) -> str | None:
    given = exchange.header(b"sbp-session-id")
    if given and not (len(given) <= _MAX_SESSION_ID and given.isascii() and given.isprintable()):
        raise Refusal(400, wire.INVALID_REQUEST, f"Sbp-Session-Id must be {_MAX_SESSION_ID} ASCII letters at most")
    return given


class Service:
    def __init__(self, desk: Desk, limits: Limits, classes: wire.Classes) -> None:
        self._desk, self._limits, self._classes = desk, limits, classes
        self._rate = RateLimit(limits.calls_per_second)

    def install(self, application: Starlette, guard: Guard) -> ASGIApp:
        """Add the routes, and give what to serve."""
        door, short_cut = partial(_Endpoint, guard), self._short_cut
        rpc = door(self._rpc, error_status=200)
        application.router.routes += [
            Route("/sbp", door(self._stream), methods=["GET"]),
            Route("/sbp", door(self._end_session), methods=["DELETE"]),
            Route("/rpc", rpc, methods=["POST"]),
            Route("/health", door(self._health, keyless=True), methods=["GET"]),
            Route("/inspect", door(partial(short_cut, "inspect")), methods=["GET"]),
            Route("/emit", door(partial(short_cut, "emit")), methods=["POST"]),
            Route("/sniff", door(partial(short_cut, "sniff")), methods=["POST"]),
            Route("/scents", door(partial(short_cut, "register_scent")), methods=["POST"]),
            Route("/scents/{scent_id:path}", door(partial(short_cut, "deregister_scent")), methods=["DELETE"]),
        ]

        async def enter(scope: Scope, receive: Receive, send: Send) -> None:
            """Nearly every request is this one, which needs no router."""
            usual = scope["path"] == "/sbp" and scope["method"] == "POST"
            await (rpc if usual else application)(scope, receive, send)

        return enter

    async def _rpc(self, exchange: Exchange) -> Response:
        message = await self._read(exchange)
        if type(message) is not dict:
            raise SbpError(wire.INVALID_REQUEST, "a request is one JSON-RPC object, never a batch")
        if type(id := message.get("id")) in (str, int, float):
            exchange.id = id
        method, params = message.get("method"), {} if message.get("params") is None else message["params"]
        version = message.get("jsonrpc")
        if type(version) is not str or version != "2.0" or type(method) is not str or exchange.id is not id:
            raise SbpError(
                wire.INVALID_REQUEST, 'a request has "jsonrpc": "2.0", a method, and a text or number id'
            )
        try:
            result = await self._call(exchange, method, params)
        except SbpError as error:
            if "id" in message or isinstance(error, Refusal):
                raise
        if "id" not in message:  # a notification is never answered, even if it fails
            return Response(status_code=202, headers=exchange.echo({}))
        try:
            return exchange.reply({"jsonrpc": "2.0", "id": id, "result": result})
        except ValueError as error:
            raise SbpError(wire.INTERNAL_ERROR, f"the result cannot be sent: {error}") from None

    async def _call(self, exchange: Exchange, method: str, params: object) -> object:
        if type(params) is not dict:
            raise SbpError(wire.INVALID_PARAMS, "params must be an object")
        if method == "smlab/batch" and type(calls := params.get("calls")) is list:
            self._rate.spend(min(len(calls), wire.MAX_BATCH))
        elif method != "smlab/ping":  # or a flood from one client would get the others marked MISSING
            self._rate.spend(1)
        return await self._desk.answer(exchange.caller, method, params)

    async def _read(self, exchange: Exchange) -> Any:
        packed = exchange.caller.packed
        limit = self._limits.packed_body_bytes if packed else self._limits.body_bytes
        declared, body, more = int(exchange.headers.get(b"content-length", 0)), bytearray(), True
        while more and declared <= limit:
            part = await exchange.receive()
            if part["type"] != "http.request":
                raise Refusal(400, wire.INVALID_REQUEST, "the body was cut short")
            body += part.get("body", b"")
            declared, more = max(declared, len(body)), part.get("more_body", False)
        if declared > limit:
            raise Refusal(413, wire.INVALID_REQUEST, f"the body is larger than the limit of {limit:,} bytes")
        exchange.caller.shallow = not packed and body.count(b"{") + body.count(b"[") <= MAX_NESTING
        try:
            return wire.unpack(bytes(body), self._classes) if packed else _decode_json(body)
        except RecursionError:
            raise SbpError(
                wire.INVALID_REQUEST, f"the body is nested more than {MAX_NESTING} levels deep"
            ) from None
        except (msgspec.DecodeError, ValueError) as error:
            raise SbpError(wire.PARSE_ERROR, f"the body cannot be read: {str(error)[:200]}") from None

    async def _short_cut(self, operation: str, exchange: Exchange) -> Response:
        posted = exchange.scope["method"] == "POST"
        params = await self._read(exchange) if posted else dict(exchange.scope["path_params"])
        return exchange.reply(await self._call(exchange, f"sbp/{operation}", params))

    async def _stream(self, exchange: Exchange) -> Response:
        if b"text/event-stream" not in exchange.headers.get(b"accept", b"") or exchange.scope["method"] != "GET":
            raise Refusal(406, wire.INVALID_REQUEST, "GET /sbp needs Accept: text/event-stream")
        self._rate.spend(1)
        last, session = exchange.headers.get(b"last-event-id", b""), self._desk.open_session(exchange.caller)
        frames = self._desk.sessions.stream(session, int(last) if last.isdigit() and len(last) < 20 else None)
        headers = exchange.echo({"cache-control": "no-store", "x-accel-buffering": "no"})
        return StreamingResponse(frames, headers=headers, media_type="text/event-stream")

    async def _end_session(self, exchange: Exchange) -> Response:
        await self._desk.end_session(exchange.caller.session_id)
        return Response(status_code=204)

    async def _health(self, exchange: Exchange) -> Response:
        return exchange.reply({"status": "ok"})
