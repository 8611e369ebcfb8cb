"""Small pieces of HTML for rich reprs. Whatever is not `Html` is escaped, so all that users wrote stays text."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

MAX_ROWS = 20
NO_MATHS = "tex2jax_ignore mathjax_ignore"  # or a dollar sign could start a formula


class Html(str):
    """Markup that was built here, and needs no escaping."""


def escaped(value: str) -> str:
    return value if isinstance(value, Html) else html.escape(value)


def heading(title: str, facts: Iterable[str] = ()) -> str:
    details = " &middot; ".join(map(escaped, facts))
    return f'<p class="{NO_MATHS}"><b>{escaped(title)}</b> &nbsp; {details}</p>'


def table(columns: Sequence[str], rows: Sequence[Sequence[str]], total: int | None = None) -> str:
    """The first rows, and how many more of `total` there are."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{escaped(cell)}</{tag}>' for cell in cells) + "</tr>"
        )

    if not rows:
        return ""
    body = "".join(line("td", row) for row in rows[:MAX_ROWS])
    if (hidden := (total or len(rows)) - min(len(rows), MAX_ROWS)) > 0:
        body += line("td", [f"and {hidden:,} more"])
    return f'<table class="{NO_MATHS}"><thead>{line("th", columns)}</thead><tbody>{body}</tbody></table>'


def outline(title: str, lines: Iterable[tuple[str, str]]) -> str:
    """A small heading over some lines, each with a label to its left."""
    label = '<span style="display:inline-block;min-width:84px;padding-right:8px;color:#80868e">'
    body = "".join(
        f'<div style="white-space:pre-wrap">{label}{escaped(a)}</span>{escaped(b)}</div>' for a, b in lines
    )
    style = "margin:0 0 10px 2px;padding-left:10px;border-left:3px solid #8d949c55"
    return f'<div class="{NO_MATHS}" style="{style}"><b>{escaped(title)}</b>{body}</div>'
