"""Tab completion on a magic's line: its options, and the current board's agents, trails, types and params."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable
from inspect import Parameter
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import magics_class

from smlab.board import Board, current_board
from smlab.magics.base import SmlabMagics, registered

_MAGIC_LINE = re.compile(r"\s*(?:\w+\s*=\s*)?(%%?)(\w+)\s+([^#]*)")
_FLAG = re.compile(r"(?<![\w=])--?[a-z][\w-]*")
_CHOICES = {"clock": ("simulated", "wall"), "on_error": ("raise", "continue")}


@magics_class
class CompletionMagics(SmlabMagics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)

        @context_matcher(identifier="smlab.magics", priority=10)  # type: ignore[untyped-decorator]
        def matcher(context: CompletionContext) -> Any:
            word, found = self.complete(context.text_until_cursor)
            # IPython replaces only its own idea of the word, which a hyphen ends.
            typed = len(word) - len(context.token)
            completions = [SimpleCompletion(text[typed:], type=kind) for text, kind in found.items()]
            return {"completions": completions if typed >= 0 else [], "suppress": bool(found) and typed >= 0}

        self._matcher = matcher
        shell.Completer.custom_matchers.append(matcher)

    def close(self) -> None:
        self.shell.Completer.custom_matchers.remove(self._matcher)

    def complete(self, line: str) -> tuple[str, dict[str, str]]:
        """The word at the end of the line, and what it could become, each with what it is."""
        match = _MAGIC_LINE.fullmatch(line)
        tables = (group.magics["cell" if match[1] == "%%" else "line"] for group in registered(self.shell) if match)
        method = next((table[match[2]] for table in tables if match and match[2] in table), None)
        if match is None or method is None:
            return "", {}
        *before, word = re.split(r"\s+", match[3])
        parameters = [each for each in inspect.signature(method).parameters.values() if each.name != "cell"]
        flags = _FLAG.findall(str(method.__doc__).partition("\n")[0])  # from the usage
        offers = _offers(match[2], parameters, flags, before, word)
        return word, {text: kind for text, kind in offers.items() if text.startswith(word)}


def _offers(
    magic: str, parameters: list[Parameter], flags: list[str], before: list[str], word: str
) -> dict[str, str]:
    options = dict(zip(flags, (each for each in parameters if each.kind is Parameter.KEYWORD_ONLY), strict=False))
    valued = {flag for flag, option in options.items() if option.annotation != "bool"}
    board = current_board()
    if before and before[-1] in valued:
        return _values(board, magic, options[before[-1]].name, before)
    given = [
        each
        for previous, each in zip(["", *before], before, strict=False)
        if not (each.startswith("-") or "=" in each or previous in valued)
    ]
    positional = [each for each in parameters if each.kind <= Parameter.VAR_POSITIONAL]
    waiting = positional[len(given) :] or [each for each in positional if each.kind is Parameter.VAR_POSITIONAL]
    offers = _values(board, magic, waiting[0].name, given) if waiting else {}
    if board is not None and magic != "board" and any(each.name in ("params", "grid") for each in parameters):
        offers |= {f"{name}=": "param" for name in board.params.current}
    if word.startswith("-") or not (word or offers):
        offers |= {flag: "option" for flag in flags if flag not in before}
    return offers


def _values(board: Board | None, magic: str, parameter: str, given: list[str]) -> dict[str, str]:
    def named(kind: str, names: Iterable[str]) -> dict[str, str]:
        return dict.fromkeys((name for name in names if name not in given and not re.search(r"\s", name)), kind)

    if parameter in _CHOICES or board is None:
        return named("value", _CHOICES.get(parameter, ()))
    if parameter == "subject":
        return named("agent", board.agents)
    if parameter == "agents":
        return named("group", board.groups) | named("agent", board.agents)
    if parameter == "name" and magic in ("agent", "process"):
        return named("agent", (name for name in [*board.groups, *board.agents] if not re.search(r"-\d+$", name)))
    if parameter in ("trail", "trails"):
        return named("trail", _topics(board, ["emit", "inscribe", "claim", "miss", "field", "graph"]))
    if parameter == "type":
        return named("type", (each.type for each in board.sniff(given[0] if given else None).pheromones))
    if parameter == "scent":
        own = (scent.removeprefix(f"{given[0]}:") if given else scent for scent in _topics(board, ["scent"]))
        return named("scent", (scent for scent in own if not (given and ":" in scent)))
    return named("promise", _topics(board, ["expect"])) if parameter == "promise" else {}


def _topics(board: Board, kinds: list[str]) -> list[str]:
    import numpy as np

    log = board.runtime.log
    codes = {code for _, rows in log.scan(kind=kinds) for code in np.unique(rows["topic"]).tolist()}
    return [log.names[code] for code in sorted(codes)]
