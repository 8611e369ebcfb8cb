"""Events and conditions in plain words."""

from __future__ import annotations

import reprlib
from typing import Any

from smlab.board import Board
from smlab.core.log import Event
from smlab.medium import conditions


class _Short(reprlib.Repr):
    def repr_float(self, value: float, level: int) -> str:
        return repr(float(f"{value:.4g}"))


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 60
_SHORT.maxlevel = 3
_PLAIN = {
    "hello": "joined the board",
    "goodbye": "left the board ({topic})",
    "receive": "received a message",
    "promise": "got a result for its promise {topic!r}",
    "expect": "was promised {topic!r}",
    "scent": "registered the scent {topic!r}",
    "unscent": "dropped the scent {topic!r}",
    "message": "sent {short} to {topic}",
    "measure": "measured {topic} = {short}",
    "log": "logged {topic}: {short}",
    "status": "announced {topic}",
    "error": "raised {topic}: {short}",
    "external": "called {topic}: {short}",
    "miss": "found nothing to claim on {topic}",
    "renew": "renewed its claim on {topic}",
    "release": "released its claim on {topic}",
    "lapse": "let its claim on {topic} lapse",
    "complete": "completed its claim on {topic}",
    "evaporate": "evaporated pheromones on {topic}",
    "erase": "erased traces on {topic}",
}
_FAULTS = {
    "crash": "crashed",
    "blocked": "was stopped by an interrupt",
    "lost": "missed a message, which the network lost",
    "partitioned": "missed a message from across the partition",
    "undeliverable": "missed a message, being gone",
}
_REASONS = {"write": "on a write", "time": "as time passed", "cooldown": "as its cooldown ended"}


def short(value: object) -> str:
    """A value's repr on one line, cut to a readable length."""
    return " ".join(_SHORT.repr(dict(value) if isinstance(value, dict) else value).split())


def payload_of(board: Board, event: Event) -> Any:
    return board.runtime.codec.thaw(event.blob) if event.blob else None


def sentence(board: Board, event: Event) -> str:
    """Who did what."""
    return f"{event.agent or 'the notebook'} {_deed(event, payload_of(board, event))}"


def _deed(event: Event, payload: Any) -> str:
    topic = event.topic
    if event.kind in _PLAIN:
        return _PLAIN[event.kind].format(topic=topic, short=short(payload))
    match event.kind, payload:
        case "emit", {"type": type, "intensity": intensity, "action": action, "payload": content}:
            verb = "emitted" if action == "created" else action
            return f"{verb} {topic}/{type}{_with(content)} at {intensity:.3g}"
        case "claim", {"type": type, "order": order, "among": among}:
            return f"claimed {topic}/{type}" + (f", the {order} of {among}" if among > 1 else "")
        case "trigger", {"value": value, "reason": reason}:
            verb = "was woken by" if event.agent else "had no handler for"
            return f"{verb} the scent {topic!r} {_REASONS.get(reason, 'at once')}, at a value of {value:.3g}"
        case "sniff" | "read", {"seen": seen}:
            verb = "sniffed" if event.kind == "sniff" else "read"
            return f"{verb} {topic or 'the board'} and found {len(seen) or 'nothing'}"
        case "inscribe", {"key": key, "value": value}:
            return f"inscribed {topic}/{key} = {short(value)}"
        case "result", {"kind": kind, "type": type, "data": data}:
            return f"posted the {kind.lower().replace('_', ' ')} {topic} ({type}){_with(data)}"
        case "decision", {"options": options, "chosen": chosen}:
            where = (
                ""
                if topic == "choose"
                else f" in {topic}" + (f", cycle {payload['cycle']}" if "cycle" in payload else "")
            )
            choice = "met an impasse" if chosen is None else f"chose {options[chosen]}"
            return choice + (f" out of {len(options)} options" if len(options) > 1 else "") + where
        case "fault", _ if topic in _FAULTS:
            return _FAULTS[topic]
    return f"logged {event.kind}" + (f" {topic}" if topic else "") + _with(payload)


def _with(content: object) -> str:
    return "" if content is None or (isinstance(content, dict) and not content) else f" {short(content)}"


def formula(condition: conditions.ScentCondition) -> str:
    """A condition as a short formula."""
    match condition:
        case conditions.ThresholdCondition(trail=trail, signal_type=type):
            tags = " with those tags" if condition.tags else ""
            return f"{condition.aggregation}({trail}/{type}{tags}) {condition.operator} {condition.value:g}"
        case conditions.RateCondition(trail=trail, signal_type=type):
            window = f"{trail}/{type}, {condition.window_ms / 1000:g} s"
            return f"{condition.metric}({window}) {condition.operator} {condition.value:g}"
        case conditions.PatternCondition(sequence=steps):
            joined = (" then " if condition.ordered else " and ").join(f"{s.trail}/{s.signal_type}" for s in steps)
            return f"{joined} within {condition.window_ms / 1000:g} s"
        case conditions.TraceCondition(trail=trail, key=key, operator=operator):
            compared = f" {condition.field or 'value'}, {short(condition.expected)}" if "value" in operator else ""
            return f"{operator}({trail}/{key}{compared and ',' + compared})"
        case conditions.CompositeCondition(operator="not", conditions=[first, *_]):
            return f"not {formula(first)}"
        case _:
            return "(" + f" {condition.operator} ".join(map(formula, condition.conditions)) + ")"
