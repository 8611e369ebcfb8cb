"""Okabe and Ito's colours, which colour-blind readers can tell apart, on light and dark pages alike."""

from __future__ import annotations

BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION = "#1a82c4", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
GREY = "#8d949c"

SERIES = (BLUE, GREEN, ORANGE, PURPLE, SKY)
TRAFFIC = ORANGE
THRESHOLD = VERMILION
STATES = {
    "ok": BLUE,
    "working": GREEN,
    "waiting": SKY,
    "completed": GREY,
    "crashed": PURPLE,
    "error": VERMILION,
    "unknown": "#c9bf3a",
}
CLAIMS = {"claim": GREEN, "released": SKY, "lapsed": VERMILION}
MARKS = {  # Bokeh's name for a shape, and its colour
    "emit": ("circle", BLUE),
    "message": ("inverted_triangle", ORANGE),
    "result": ("diamond", PURPLE),
    "trigger": ("triangle", VERMILION),
    "decision": ("square", SKY),
    "fault": ("x", VERMILION),
    "other": ("dot", GREY),
}
_STATE_WORDS = {"AWAITING_PROMISE": "waiting", "REQUESTED": "waiting", "MISSING": "crashed"}


def state_word(name: str) -> str:
    """The key in `STATES` for the name of an `AgentState`."""
    return _STATE_WORDS.get(name) or name.lower()
