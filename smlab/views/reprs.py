"""Boards, agents and sniff results as HTML. All that users wrote stays text."""

from __future__ import annotations

import html
import itertools
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from smlab.agent import MEMBERS, Agent
from smlab.board import Board
from smlab.medium.sniffing import SniffResult
from smlab.views import palette

MAX_ROWS = 20
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # or a dollar sign could start a formula

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxdict = 8


class _Html(str):
    """Markup that was built here, and needs no escaping."""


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
        _heading(f"Board {board.name}", [*facts, *(["playing"] if board.playing else [])])
        + _table(("agent", "number", "state"), agents, len(lone) + len(groups))
        + _table(("trail", "pheromones", "mean intensity"), trails, len(trails))
    )


def agent_html(agent: Agent) -> str | None:
    if "board" not in vars(agent):
        return None
    fields = [
        (key, _brief.repr(value)) for key, value in vars(agent).items() if key not in MEMBERS and key[0] != "_"
    ]
    facts = [type(agent).__name__, _states(Counter([agent._actor.state.name])), f"on board {agent.board.name}"]
    return _heading(agent.name, facts) + _table(("attribute", "value"), fields, len(fields))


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
    heading = _heading(f"{total:,} pheromone{'' if total == 1 else 's'}", [f"t = {result.timestamp / 1000:g} s"])
    return heading + _table(("trail", "type", "intensity", "age (s)", "payload", "tags"), rows, total)


_FORMATTERS: dict[type, Callable[[Any], str | None]] = {
    Board: board_html,
    Agent: agent_html,
    SniffResult: sniff_html,
}


def register_formatters(shell: Any) -> None:
    """Have this IPython shell show boards, agents and sniff results as tables."""
    for cls, formatter in _FORMATTERS.items():
        shell.display_formatter.formatters["text/html"].for_type(cls, formatter)


def unregister_formatters(shell: Any) -> None:
    for cls in _FORMATTERS:
        shell.display_formatter.formatters["text/html"].type_printers.pop(cls, None)


def _escaped(value: str) -> str:
    return value if isinstance(value, _Html) else html.escape(value)


def _heading(title: str, facts: Iterable[str]) -> str:
    details = " &middot; ".join(map(_escaped, facts))
    return f'<p class="{_NO_MATHS}"><b>{_escaped(title)}</b> &nbsp; {details}</p>'


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{_escaped(cell)}</{tag}>' for cell in cells) + "</tr>"
        )

    if not rows:
        return ""
    body = "".join(line("td", row) for row in rows[:MAX_ROWS])
    if (hidden := total - min(len(rows), MAX_ROWS)) > 0:
        body += line("td", [f"and {hidden:,} more"])
    return f'<table class="{_NO_MATHS}"><thead>{line("th", columns)}</thead><tbody>{body}</tbody></table>'


def _states(counts: Counter[str]) -> _Html:
    parts = []
    for name, count in counts.items():
        word = palette.state_word(name)
        number = f"{count:,} " if len(counts) > 1 else ""
        parts.append(f'<span style="color:{palette.STATES[word]}">&#9679;</span> {number}{word}')
    return _Html(" ".join(parts))


def _bar(intensity: float) -> _Html:
    style = f"display:inline-block;height:8px;width:{round(60 * intensity)}px;background-color:{palette.BLUE}"
    return _Html(f'{intensity:.2f} <span style="{style}"></span>')
