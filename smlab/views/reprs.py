"""Boards, agents, results and explanations as HTML. All that users wrote stays text."""

from __future__ import annotations

import itertools
import re
import reprlib
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from smlab.agent import MEMBERS, Agent
from smlab.board import Board
from smlab.medium.results import Result
from smlab.medium.sniffing import SniffResult
from smlab.views import palette
from smlab.views.markup import MAX_ROWS, NO_MATHS, Html, heading, outline, table

if TYPE_CHECKING:
    from smlab.history.absences import Absence
    from smlab.history.diffs import Diff
    from smlab.history.explanations import Explanation
    from smlab.views.dossiers import Line

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxdict = 8


def board_html(board: Board) -> str:
    states, groups = board.states(), board.groups
    grouped = {member for members in groups.values() for member in members}
    lone = {name: [name] for name in states if name not in grouped}
    agents = [
        (name, f"{len(members):,}", _states(Counter(states[member].name for member in members)))
        for name, members in itertools.islice({**lone, **groups}.items(), MAX_ROWS)
    ]
    found = board.inspect("trails").trails or []
    trails = [(each["name"], f"{each['pheromone_count']:,}", _bar(each["avg_intensity"])) for each in found]
    facts = [f"t = {board.now:g} s", f"seed {board.seed}", f"{len(board.runtime.log):,} events"]
    facts += [f"{key} = {_brief.repr(value)}" for key, value in board.params.current.items()]
    return (
        heading(f"Board {board.name}", [*facts, *(["playing"] if board.playing else [])])
        + table(("agent", "number", "state"), agents, len(lone) + len(groups))
        + table(("trail", "pheromones", "mean intensity"), trails, len(trails))
    )


def agent_html(agent: Agent) -> str | None:
    if "board" not in vars(agent):
        return None
    facts = [type(agent).__name__, _states(Counter([agent._actor.state.name])), f"on board {agent.board.name}"]
    return heading(agent.name, facts) + table(("attribute", "value"), variables(agent))


def sniff_html(result: SniffResult) -> str:
    total = sum(each.count for each in result.aggregates.values())
    rows = [
        (
            each.trail,
            each.type,
            _bar(each.current_intensity),
            f"{each.age_ms / 1000:g}",
            _brief.repr(each.payload),
            ", ".join(each.tags),
        )
        for each in result.pheromones[:MAX_ROWS]
    ]
    title = heading(f"{total:,} pheromone{'' if total == 1 else 's'}", [f"t = {result.timestamp / 1000:g} s"])
    return title + table(("trail", "type", "intensity", "age (s)", "payload", "tags"), rows, total)


def result_html(result: Result) -> str:
    facts = [
        result.type,
        result.kind.name.lower().replace("_", " "),
        f"from {result.source}",
        f"t = {result.time:g} s",
    ]
    if not isinstance(result.data, dict):
        return heading(result.name, [*facts, _brief.repr(result.data)])
    rows = [(str(key), _brief.repr(value)) for key, value in itertools.islice(result.data.items(), MAX_ROWS)]
    return heading(result.name, facts) + table(("key", "value"), rows, len(result.data))


def explanation_html(explanation: Explanation) -> str:
    from smlab.views.dossiers import account

    def parts(line: Line) -> tuple[str, str]:
        label = {True: "\N{CHECK MARK} chosen", False: "", None: line.label}[line.chosen]
        detail = line.detail if line.event is None else f"event {line.event}"
        return label, f"{line.text} ({detail})" if detail else line.text

    headline, sections = account(explanation)
    return heading(headline) + "".join(outline(each.heading, map(parts, each.lines)) for each in sections)


def absence_html(absence: Absence) -> str:
    return heading(absence.headline) + outline("", (("", reason) for reason in absence.reasons))


def diff_html(diff: Diff) -> str:
    verdict, *sides = diff.account()
    if diff.first_divergence is None:
        return heading(verdict)
    firsts = outline("First difference", ((side[2], side[5:]) for side in sides))
    tables = diff.measures, diff.agents[diff.agents["change"] != 0]
    frames = "".join(each.to_html(max_rows=MAX_ROWS, border=0, classes=NO_MATHS) for each in tables if len(each))
    return heading(verdict) + firsts + frames


def variables(agent: Agent) -> list[tuple[str, str]]:
    """The agent's own public attributes, and a process's state, each with a brief repr that has no address."""
    values = {key: value for key, value in vars(agent).items() if key not in MEMBERS and key[0] != "_"}
    if type(agent).__module__.startswith("smlab.") and type(agent) is not Agent:  # a paradigm's own workings
        values = {key: getattr(agent, key) for key in ("state", "agent") if hasattr(agent, key)}
    return [(key, _ADDRESS.sub("", _brief.repr(value))) for key, value in values.items()]


# By the names of their classes, whose modules may be slow to load.
_FORMATTERS: dict[str, Callable[[Any], str | None]] = {
    "smlab.board.Board": board_html,
    "smlab.agent.Agent": agent_html,
    "smlab.medium.sniffing.SniffResult": sniff_html,
    "smlab.medium.results.Result": result_html,
    "smlab.history.explanations.Explanation": explanation_html,
    "smlab.history.absences.Absence": absence_html,
    "smlab.history.diffs.Diff": diff_html,
}


def register_formatters(shell: Any) -> None:
    """Have this IPython shell show smlab's objects as HTML."""
    for name, formatter in _FORMATTERS.items():
        shell.display_formatter.formatters["text/html"].for_type(name, formatter)


def unregister_formatters(shell: Any) -> None:
    formatter = shell.display_formatter.formatters["text/html"]
    for name in _FORMATTERS:
        formatter.pop(name, None)


def _states(counts: Counter[str]) -> Html:
    parts = []
    for name, count in counts.items():
        word = palette.state_word(name)
        number = f"{count:,} " if len(counts) > 1 else ""
        parts.append(f'<span style="color:{palette.STATES[word]}">&#9679;</span> {number}{word}')
    return Html(" ".join(parts))


def _bar(intensity: float) -> Html:
    style = f"display:inline-block;height:8px;width:{round(60 * intensity)}px;background-color:{palette.BLUE}"
    return Html(f'{intensity:.2f} <span style="{style}"></span>')
