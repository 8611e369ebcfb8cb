"""joblib's Dask backend, made to report a task that the cluster has given up on. Importing this needs Dask."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from distributed import KilledWorker
from joblib._dask import DaskDistributedBackend

DEATHS = (KilledWorker,)


class ReportingBackend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's own calls back only on success, so it waits for ever for a task that keeps killing its workers."""

    @classmethod
    def like(cls, backend: Any) -> ReportingBackend:
        patience = backend.wait_for_workers_timeout
        return cls(client=backend.client, wait_for_workers_timeout=patience, **backend.submit_kwargs)

    def submit(self, func: object, callback: Callable[[object], object]) -> Future[Any]:
        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future
