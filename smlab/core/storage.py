"""The run file: one SQLite database. docs/file-format.md describes it."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from smlab.core.errors import RunFileError
from smlab.core.log import Chunk, EventLog
from smlab.core.runtime import Runtime

APPLICATION_ID = int.from_bytes(b"smlb")
FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE run (header TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE chunks (
    log TEXT NOT NULL, first INTEGER NOT NULL, crc INTEGER NOT NULL,
    names BLOB NOT NULL, rows BLOB NOT NULL, payloads BLOB NOT NULL
);
"""
_PACKAGES = ("smlab", "cloudpickle", "msgspec", "numba", "numpy", "scipy")
_decode_names = msgspec.json.Decoder(list[tuple[str, int]]).decode


class Header(msgspec.Struct):
    """What a run is, and how far it has come."""

    name: str
    seed: int
    clock: str
    on_error: str
    now: float
    steps: int
    settled: bool
    lengths: dict[str, int]  # of each log
    versions: dict[str, str]


def logs_of(runtime: Runtime) -> dict[str, EventLog]:
    """Everything that a file holds of a run, brought up to date."""
    journal = runtime.journal
    journal.note_classes()
    journal.pack()
    return {
        "events": runtime.log,
        "journal": journal.batches,
        "notes": journal.notes,
        "checkpoints": runtime.checkpoints,
    }


def chunks_of(runtime: Runtime, logs: dict[str, EventLog], done: Mapping[str, int]) -> Iterator[tuple[str, Chunk]]:
    """What follows the first `done` rows of each log, with keys blanked in place so that pickles still load."""
    secrets = [secret.encode() for secret in runtime.journal.secrets]
    for name, log in logs.items():
        for chunk in log.chunks(done.get(name, 0)):
            for secret in () if name == "events" else secrets:
                chunk = chunk._replace(payloads=chunk.payloads.replace(secret, b"*" * len(secret)))
            yield name, chunk


def header_of(runtime: Runtime, logs: dict[str, EventLog]) -> Header:
    board, scheduler = runtime.owner, runtime.scheduler
    position = scheduler.now, scheduler.steps, not scheduler.busy()
    lengths = {name: len(log) for name, log in logs.items()}
    return Header(board.name, board.seed, board.clock, board.on_error, *position, lengths, versions())


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def commit(connection: sqlite3.Connection, header: Header, chunks: Iterable[tuple[str, Chunk]]) -> None:
    """Add the chunks and replace the header, all or nothing."""
    with connection:
        for log, chunk in chunks:
            parts = msgspec.json.encode(chunk.names), chunk.rows, chunk.payloads
            connection.execute(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", (log, chunk.first, _crc(parts), *parts)
            )
        text = msgspec.json.encode(header)
        connection.execute("DELETE FROM run")
        connection.execute("INSERT INTO run VALUES (?, ?)", (text.decode(), _crc([text])))


def write(path: Path, runtime: Runtime, logs: dict[str, EventLog]) -> None:
    """Replace the file in one step, so that a failure leaves any earlier one whole."""
    with replacing(path) as draft, contextlib.closing(sqlite3.connect(draft)) as connection:
        connection.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
        commit(connection, header_of(runtime, logs), chunks_of(runtime, logs, {}))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside the file, which takes its place if the block succeeds."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            draft.chmod(target.stat().st_mode & 0o777)
        yield draft
        Path(f"{target}-journal").unlink(missing_ok=True)  # a killed recording's, which would undo our pages
        draft.replace(target)
    except (sqlite3.Error, OSError) as error:
        raise RunFileError(f"could not write {str(path)!r}: {getattr(error, 'strerror', None) or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path, memory_budget: int) -> tuple[Header, dict[str, EventLog]]:
    """Check the whole file and load its logs. Nothing in it is run or unpickled."""
    with path.open("rb") as file:
        if file.read(16) != b"SQLite format 3\0":
            raise RunFileError(f"{str(path)!r} is not a smlab run: it is not an SQLite database")
    try:
        # Not read-only: SQLite may have to undo the last commit of a recording that was killed.
        with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("BEGIN")
            _check_kind(connection, path)
            return _read(connection, memory_budget)
    except (sqlite3.Error, ValueError, TypeError, KeyError, msgspec.DecodeError) as error:
        raise RunFileError(f"{str(path)!r} is cut short or corrupt: {error}") from None


def _check_kind(connection: sqlite3.Connection, path: Path) -> None:
    [[application]], [[version]] = (
        connection.execute(f"PRAGMA {name}") for name in ("application_id", "user_version")
    )
    if application != APPLICATION_ID:
        raise RunFileError(f"{str(path)!r} is not a smlab run: it is another program's database")
    if version > FORMAT_VERSION:
        raise RunFileError(
            f"{str(path)!r} has format {version}, but this smlab reads up to {FORMAT_VERSION}; upgrade it"
        )
    # Anything but our own tables, such as a view, could make a query run for ever.
    found = [sql for [sql] in connection.execute("SELECT sql FROM sqlite_schema ORDER BY rowid")]
    if found != [each.strip() for each in _SCHEMA.split(";") if "CREATE" in each]:
        raise ValueError("its tables are not those of a run")


def _read(connection: sqlite3.Connection, memory_budget: int) -> tuple[Header, dict[str, EventLog]]:
    [(text, crc)] = connection.execute("SELECT header, crc FROM run").fetchall() or [("", None)]
    if _crc([str(text).encode()]) != crc:
        raise ValueError("its header fails its checksum")
    header = msgspec.json.decode(text, type=Header)
    logs = {name: EventLog(memory_budget) for name in ("events", "journal", "notes", "checkpoints", "extras")}
    for log, first, crc, *parts in connection.execute("SELECT * FROM chunks ORDER BY rowid"):
        if _crc(parts) != crc:
            raise ValueError(f"the {log} from number {first} fail their checksum")
        logs[log].extend(Chunk(first, _decode_names(parts[0]), *parts[1:]))
    for name, log in logs.items():
        if len(log) != header.lengths.get(name, 0):
            raise ValueError(f"it has {len(log):,} of its {header.lengths.get(name, 0):,} {name}")
    return header, logs


def _crc(parts: Iterable[Any]) -> int:
    return functools.reduce(lambda crc, part: zlib.crc32(part, crc), parts, 0)
