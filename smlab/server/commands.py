"""What `smlab server` and `smlab generate` do."""

from __future__ import annotations

import contextlib
import keyword
import re
import signal
import string
import sys
import time
from importlib import resources
from pathlib import Path

from smlab.board import Board
from smlab.history.wording import sentence
from smlab.roster import kebab_case

_KEBAB_CASE = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_SHOWN = ("hello", "goodbye", "status", "log", "result", "error", "fault")
_TAKEN = ("smlab", "agent", "log")  # the file's module, or its class, would hide what it imports


def generate_agent(name: str, folder: Path) -> Path:
    """Write a runnable agent, and give its path. An existing file is left alone."""
    if not _KEBAB_CASE.fullmatch(name):
        near = kebab_case(re.sub(r"[^A-Za-z0-9]+", "-", name)).lstrip("0123456789-")
        hint = f"; try {near!r}" if _KEBAB_CASE.fullmatch(near) else ""
        raise ValueError(f"{name!r} is not kebab-case: lower-case words joined by dashes, a letter first{hint}")
    module, cls = name.replace("-", "_"), "".join(word.capitalize() for word in name.split("-"))
    if name in _TAKEN or module in sys.stdlib_module_names or keyword.iskeyword(cls):
        raise ValueError(f"{name!r} would hide a name that Python or smlab needs; try '{name}-agent'")
    template = string.Template(resources.files(__package__).joinpath("agent_template.txt").read_text("utf-8"))
    folder.mkdir(parents=True, exist_ok=True)
    with (path := folder / f"{module}.py").open("x", encoding="utf-8") as file:
        file.write(template.substitute(name=name, cls=cls, file=path.name))
    return path


def narrate(board: Board) -> None:
    """Print agents' comings, goings and posts, until an interrupt or SIGTERM."""
    log, shown = board.runtime.log, 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            fresh, shown = range(shown, count := len(log)), count
            for event in log.select(fresh, kind=_SHOWN):
                line = f"t={event.time:<8.2f} {event.kind:<8} {sentence(board, event)}"
                # Clients' text must not drive the terminal.
                print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), flush=True)
            time.sleep(0.05)
