"""Ending a run that takes too long, by the gentlest means that works."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import importlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from smlab.board import Board

PATIENCE = 0.2  # real seconds past its timeout, after which a run is interrupted wherever it is
LAST_RESORT = 2.0  # and after which its process is ended


class Overdue(BaseException):
    """Not an `Exception`, so that neither users' handlers nor on_error="continue" swallow it."""


@contextlib.contextmanager
def deadline(board: Board, seconds: float | None, may_exit: bool) -> Iterator[None]:
    """Raise `Overdue` between slices; failing that, in the code that blocks; failing that, exit."""
    if seconds is None:
        yield
        return
    importlib.import_module("smlab.core.tables")  # or a new worker's first run would be charged for pandas
    due = time.monotonic() + seconds

    def check() -> None:
        if time.monotonic() > due:
            raise Overdue

    with contextlib.ExitStack() as stack:
        if may_exit:  # faulthandler's timer needs no GIL, so it ends compiled loops too
            nowhere = stack.enter_context(Path(os.devnull).open("w"))
            faulthandler.dump_traceback_later(seconds + LAST_RESORT, exit=True, file=nowhere)
            stack.callback(faulthandler.cancel_dump_traceback_later)
        signals = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
        stack.enter_context((_by_signal if signals else _by_thread)(seconds + PATIENCE))
        stack.callback(board.observe(check))
        yield
        check()


@contextlib.contextmanager
def _by_signal(seconds: float) -> Iterator[None]:
    """A signal also ends `time.sleep` and blocking reads."""

    def interrupt(*_: object) -> None:
        raise Overdue

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextlib.contextmanager
def _by_thread(seconds: float) -> Iterator[None]:
    """For Dask's worker threads, and for Windows."""
    target = (ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Overdue))
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
