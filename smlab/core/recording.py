"""Writing a run to its file as it goes."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import weakref
from pathlib import Path

from smlab.core import storage
from smlab.core.errors import RunFileError
from smlab.core.log import Chunk
from smlab.core.runtime import Runtime

INTERVAL = 0.25  # real seconds between commits

recordings: weakref.WeakValueDictionary[Path, Recording] = weakref.WeakValueDictionary()


class Recording:
    """Hands each slice's new bytes to a thread, which commits them even if the kernel is then busy or idle."""

    def __init__(self, runtime: Runtime, path: Path, overwrite: bool) -> None:
        if path.exists() and not overwrite:
            raise FileExistsError(f"{str(path)!r} exists; load it, choose another path, or pass overwrite=True")
        self.runtime = runtime
        self._sent: dict[str, int] = {}
        if earlier := recordings.get(path.resolve()):
            earlier.close()
        storage.write(path, runtime, {})
        self._writer = _Writer(path)
        self._finish = weakref.finalize(self, self._writer.close)  # at exit too
        recordings[path.resolve()] = self
        self.hand_over()
        runtime.observers.append(self.hand_over)

    def hand_over(self) -> None:
        with self.runtime.lock:
            logs = storage.logs_of(self.runtime)
            chunks = list(storage.chunks_of(self.runtime, logs, self._sent))
            self._sent = {name: len(log) for name, log in logs.items()}
            self._writer.add(storage.header_of(self.runtime, logs), chunks)

    def flush(self) -> None:
        if self._finish.alive:
            self.hand_over()
            self._writer.commit()
            self._writer.raise_failure()

    def close(self) -> None:
        """Write what is left, and record no more."""
        if self._finish.alive:
            self.hand_over()
            self.runtime.observers.remove(self.hand_over)
            self._finish()


class _Writer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._header: storage.Header | None = None
        self._chunks: dict[str, list[Chunk]] = {}
        self._failure: sqlite3.Error | None = None
        self._adding, self._committing = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="smlab-recording", daemon=True)
        self._thread.start()

    def add(self, header: storage.Header, chunks: list[tuple[str, Chunk]]) -> None:
        with self._adding:
            self._header = header
            for log, chunk in chunks:
                self._chunks.setdefault(log, []).append(chunk)
        self.raise_failure()

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise RunFileError(f"could not write {str(self._path)!r}: {failure}; the run is whole in memory")

    def commit(self) -> None:
        """What fails to be written is kept, and tried again with the next commit."""
        with self._committing:
            with self._adding:
                header, waiting = self._header, {log: chunks[:] for log, chunks in self._chunks.items()}
            if header is None:
                return
            try:
                storage.commit(self._connection, header, _joined(waiting))
            except sqlite3.Error as error:
                self._failure = error
                return
            with self._adding:
                self._header = None if self._header is header else self._header
                for log, chunks in waiting.items():
                    del self._chunks[log][: len(chunks)]

    def close(self) -> None:
        self._closed.set()
        if threading.current_thread() is not self._thread:  # the collector can call this from anywhere
            self._thread.join()

    def _run(self) -> None:
        with contextlib.closing(self._connection):
            while not self._closed.wait(INTERVAL):
                self.commit()
            self.commit()


def _joined(waiting: dict[str, list[Chunk]]) -> list[tuple[str, Chunk]]:
    """Small chunks, such as one for each emit from a cell, as one."""
    joined = []
    for log, chunks in waiting.items():
        if len(chunks) > 1 and sum(len(chunk.payloads) for chunk in chunks) < 1 << 26:
            names = [name for chunk in chunks for name in chunk.names]
            rows, payloads = b"".join(each.rows for each in chunks), b"".join(each.payloads for each in chunks)
            chunks = [Chunk(chunks[0].first, names, rows, payloads)]
        joined += [(log, chunk) for chunk in chunks]
    return joined
