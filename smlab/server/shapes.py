"""Results and deliveries as each kind of client expects them."""

from __future__ import annotations

import base64
import time
from typing import Any

import msgspec

from smlab.board import Board
from smlab.medium.claims import Claim
from smlab.medium.models import Model, ReadResult, milliseconds
from smlab.medium.sniffing import SniffResult
from smlab.medium.triggers import Firing, TriggerPayload
from smlab.sbp import wire
from smlab.server.guests import Delivery

_TIMES = ("timestamp", "triggered_at", "created_at", "updated_at", "last_triggered_at")
_OBJECTS = ("payload", "value", "activation_payload")
_TABLES = ("pheromones", "context_pheromones", "traces", "scents")
_REMEMBERED = 128  # triggers' frames, since many subscribers want the same ones
_REMEMBERED_BYTES = 1 << 18  # in each


class Shapes:
    """SBP's times are Unix milliseconds, so a wall clock's are shifted. Joined agents get the board's own."""

    def __init__(self, board: Board) -> None:
        self._shift = milliseconds(time.time() - board.now) if board.clock == "wall" else 0
        self._frames: dict[tuple[int, bool], tuple[Firing, bytes]] = {}

    def result(self, result: object, packed: bool) -> Any:
        """For an SBP client."""
        fields = plain(result)
        return self._adapt(fields, packed) if "timestamp" in fields else fields

    def notification(self, firing: Firing, packed: bool) -> dict[str, Any]:
        params = self._adapt(TriggerPayload(firing).model_dump(), packed)
        return {"jsonrpc": "2.0", "method": "sbp/trigger", "params": params}

    def frame(self, delivery: Delivery, packed: bool, joined: bool) -> bytes:
        """A server-sent event, but for its id."""
        if joined:
            return _packed_frame({"method": "smlab/deliver", "params": for_agent(delivery)})
        firing = delivery.content
        if known := self._frames.get((id(firing), packed)):
            return known[1]
        frame = (_packed_frame if packed else _json_frame)(self.notification(firing, packed))
        if len(frame) <= _REMEMBERED_BYTES:
            self._frames[id(firing), packed] = firing, frame  # keeping the firing keeps its id its own
            if len(self._frames) > _REMEMBERED:
                del self._frames[next(iter(self._frames))]
        return frame

    def _adapt(self, row: dict[str, Any], packed: bool) -> dict[str, Any]:
        for key, value in row.items():
            if key in _TIMES and value is not None:
                row[key] = value + self._shift
            elif key in _OBJECTS and not packed and not isinstance(value, dict):  # SBP has only objects there
                row[key] = {"value": value}
            elif key in _TABLES:
                for each in value:
                    self._adapt(each, packed)
        return row


def plain(result: Any) -> Any:
    """An operation's result as plain data."""
    if isinstance(result, Model):
        fields = result.model_dump() if isinstance(result, ReadResult) else msgspec.structs.asdict(result)
        return {name: value for name, value in fields.items() if value is not None}
    if isinstance(result, Claim):
        return {name: value for name, value in vars(result).items() if not name.startswith("_")}
    return result.model_dump() if isinstance(result, SniffResult) else result


def for_agent(delivery: Delivery) -> dict[str, Any]:
    kind, event, content = delivery
    if kind == "trigger":
        fields = {**TriggerPayload(content).model_dump(), "time": content.time}
    elif kind == "message":
        fields = msgspec.structs.asdict(content)
    else:
        fields = {"attribute": content[0], **msgspec.structs.asdict(content[1]), "kind": content[1].kind.name}
    return {"kind": kind, "event": event, "fields": fields}


def _packed_frame(message: object) -> bytes:
    return b"event: packed\ndata: " + base64.b64encode(wire.pack(message)) + b"\n\n"


def _json_frame(message: object) -> bytes:
    data = wire.to_json(message)
    if not data.isascii():
        for mark in "\x85\u2028\u2029":  # httpx ends a line at each of these
            data = data.replace(mark.encode(), b"\\u%04x" % ord(mark))
    return b"event: message\ndata: " + data + b"\n\n"
