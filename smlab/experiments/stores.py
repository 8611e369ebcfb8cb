"""Finished runs in one SQLite file, by a key that covers all that they depend on. It holds no code."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec

from smlab.core.errors import RunFileError
from smlab.core.payloads import encode
from smlab.experiments.runs import Outcome

_APPLICATION_ID = int.from_bytes(b"smsw")
_decode = msgspec.msgpack.Decoder(Outcome).decode


class Store:
    """Each run is committed as it arrives. Several sweeps may share a file, at once too."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"store must be the path of a file, not {path!r}")
        place = Path(path).expanduser()
        self._path = place / "sweeps.sqlite" if place.is_dir() else place
        with self._explained():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def get(self, key: bytes, seed: int) -> Outcome | None:
        with self._explained():
            row = self._connection.execute("SELECT outcome FROM runs WHERE key = ? AND seed = ?", (key, str(seed)))
            return next((_decode(outcome) for (outcome,) in row), None)

    def put(self, key: bytes, seed: int, outcome: Outcome) -> None:
        with self._explained():
            self._connection.execute("REPLACE INTO runs VALUES (?, ?, ?)", (key, str(seed), encode(outcome)))

    def close(self) -> None:
        self._connection.close()

    def _prepare(self) -> None:
        owner, tables = self._connection.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if owner != _APPLICATION_ID and (owner or tables):
            raise sqlite3.DatabaseError("it is some other database")
        self._connection.executescript(f"""
            PRAGMA application_id = {_APPLICATION_ID};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS runs (key BLOB, seed TEXT, outcome BLOB, PRIMARY KEY (key, seed));
        """)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise RunFileError(f"cannot use {str(self._path)!r} as a sweep's store: {error}") from None
