"""xLog: messages for people, and a folder for each run with a file for each thinker."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import TextIO

from smlab.board import current_agent
from smlab.core.errors import text
from smlab.core.runtime import label
from smlab.medium.results import Log
from smlab.thought.keys import redact_content

DEFAULT_LOG_DIR = "thought-logs"
_UNSAFE = re.compile(r"[^\w .()+=,@-]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)).", re.IGNORECASE)
_LONGEST_NAME = 150  # bytes; file systems allow 255


class RunLog:
    """One run's folder, made when something is first written to it."""

    def __init__(self, name: str, log_dir: str | os.PathLike[str] | None, *, verbose: bool) -> None:
        self.keeps_files, self.verbose = log_dir is not None, verbose
        self._name, self._parent = name, Path(DEFAULT_LOG_DIR if log_dir is None else log_dir)

    @cached_property
    def folder(self) -> Path:
        self._parent.mkdir(parents=True, exist_ok=True)
        prefix = f"{file_name(self._name)}-{time.strftime('%Y%m%d-%H%M%S')}-"
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self._parent.absolute()))

    def write(self, name: str, content: str | bytes, *, append: bool) -> Path:
        data = content if isinstance(content, bytes) else redact_content(content).encode(errors="backslashreplace")
        path = self.folder / file_name(name)
        with path.open("ab" if append else "wb") as file:
            file.write(data)
        return path


class XLog:
    """One thinker's or facilitator's log. Each message also goes to its file, and to the board's log."""

    def __init__(self, run: RunLog, name: str) -> None:
        self._run, self._name = run, name

    def result(self, message: object) -> None:
        """Print to standard output."""
        self._say("result", Log.INFO, message, sys.stdout)

    def status(self, message: object) -> None:
        """Print to standard error."""
        self._say("status", Log.INFO, message, sys.stderr)

    def emphatic(self, message: object) -> None:
        """Print to standard error, as a warning."""
        self._say("emphatic", Log.WARNING, message, sys.stderr)

    def error(self, message: object) -> None:
        """Print to standard error, as an error. The process goes on."""
        self._say("error", Log.ERROR, message, sys.stderr)

    def verbose(self, message: object) -> None:
        """Print to standard error, if the process is `verbose`."""
        self._say("verbose", Log.DEBUG, message, sys.stderr if self._run.verbose else None)

    def debug(self, message: object) -> None:
        """Like `verbose`, under its own heading."""
        self._say("debug", Log.DEBUG, message, sys.stderr if self._run.verbose else None)

    def note(self, heading: str, content: object) -> None:
        """Write to this log's file alone, if the run keeps files."""
        if self._run.keeps_files:
            body = str(content).replace("\n", "\n    ")
            self._run.write(f"{self._name}.log", f"{heading}: {body}\n", append=True)

    def save_process_file(
        self, name: str, data: object, *, append: bool = False, save_as_json: bool = False
    ) -> Path:
        """Write text, bytes or JSON to a file in the run's folder, and give its path. No name leads elsewhere."""
        if save_as_json:
            data = json.dumps(data, ensure_ascii=False, indent=None if append else 2, default=_jsonable) + "\n"
        if not isinstance(data, str | bytes):
            raise TypeError(f"data must be text or bytes, not {type(data).__name__}; or give save_as_json=True")
        return self._run.write(text("name", name), data, append=append)

    def _say(self, level: str, severity: Log, message: object, stream: TextIO | None) -> None:
        words = redact_content(str(message))
        self.note(level, words)
        if (agent := current_agent()) is not None:
            agent.log(severity, label(f"{self._name}: {words}"))
        if stream is not None:
            print(words if level == "result" else f"{self._name} [{level}] {words}", file=stream)


def file_name(name: str) -> str:
    """A name that every file system takes as one plain file, and that differs wherever `name` does.

    >>> file_name("résumé 2.txt"), file_name("../up")
    ('résumé 2.txt', '%2E.%2Fup')
    """
    safe = _UNSAFE.sub(
        lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogatepass")), name
    )
    if len(encoded := safe.encode()) <= _LONGEST_NAME:
        return safe
    return f"{safe[:24]}~{hashlib.sha256(encoded).hexdigest()[:16]}~{safe[-8:]}"


def _jsonable(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
