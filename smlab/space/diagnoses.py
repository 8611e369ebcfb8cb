"""Numba's pages of detail about a rule that it cannot compile, as one sentence on the user's own line."""

from __future__ import annotations

import re
from collections.abc import Iterable

from smlab.core.errors import unknown
from smlab.space.functions import Functions, RuleError, instructions
from smlab.space.grid import Grid
from smlab.space.world import NAME_IN_PLACE

_COLOUR = re.compile(r"\x1b\[\d*m")
_PLACE = re.compile(r"(?:During: .* at|Raised from) (.+) \((\d+)\)")
_EXCERPT = re.compile(r'File ".+?", line \d+:\n(.*\n)*?\s*\^')


def explain(error: Exception, parts: Functions, attributes: Iterable[str]) -> RuleError:
    """It points at the innermost of the user's lines."""
    codes = [function.__code__ for function in parts.copies]
    uses = [(each.argval, (code.co_filename, line)) for code in codes for each, _, line in instructions(code)]
    text = _EXCERPT.sub("", _COLOUR.sub("", str(error)))
    if isinstance(error, KeyError) and (places := [place for name, place in uses if name == error.args[0]]):
        return RuleError.at(*places[0], undeclared(error.args[0], attributes))
    if found := re.search(r"No definition for lowering \w+\.(\w+) =", text):
        places = [place for name, place in uses if name == found[1]]
        return RuleError.at(*places[-1], f"a rule can set its own agent's attributes, but not {found[1]!r}")
    places = [(filename, int(line)) for filename, line in _PLACE.findall(text)]
    if loc := getattr(error, "loc", None):
        places.append((loc.filename, loc.line))
    own = {place for _, place in uses}
    place = next((each for each in places if each in own), (codes[0].co_filename, codes[0].co_firstlineno))
    return RuleError.at(*place, _reason(text) or type(error).__name__)


def undeclared(name: str, known: Iterable[str]) -> str:
    return f"{unknown('attribute', name, known)} (declare a new one as `{name}: float = 0`)"


def _reason(text: str) -> str:
    if found := re.search(r"Unknown attribute '(\w+)' of type World", text):
        return f"world has no {found[1]!r}; if it is a field, add it to the board before the swarm"
    if found := re.search(r"Unknown attribute '(\w+)' of type Grid", text):
        return unknown("method of a field", found[1], [name for name in vars(Grid) if not name.startswith("_")])
    if found := re.search(r"attribute '(\w+)' of type RuleParams|\(RuleParams, Literal\[str\]\((.*?)\)\)", text):
        return f"the board has no param {found[1] or found[2]!r} that is a number"
    if found := re.search(r"name '\w+' is not defined", text):
        return found[0]
    if found := re.search(r"Untyped global name '(\w+)'", text):
        return f"a rule can use numbers, tuples, arrays, math and plain functions, but not {found[1]!r}"
    if "IMPORT_NAME" in text:
        return "a rule cannot import; do that above the function"
    if "'_slot'" in text:
        return NAME_IN_PLACE
    if found := re.search(r">>> (\w+\(.*\))", text):
        detail = re.sub(r"Record\(.*?;\d+;\w+\)", "agent", f"there is no {found[1]}").replace("Grid", "field")
    else:
        detail = next((line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")), "")
    return f"cannot compile this line: {detail[:160].strip('. ')}. To run it as plain Python, use compiled=False"
