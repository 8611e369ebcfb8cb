"""The transport to any SBP server."""

from __future__ import annotations

import contextlib
import itertools
import logging
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from smlab.core.errors import text
from smlab.core.runtime import running
from smlab.medium.participant import Participant
from smlab.medium.triggers import TriggerPayload
from smlab.sbp import wire
from smlab.sbp.link import Link
from smlab.sbp.listeners import Listener
from smlab.sbp.translation import RemoteTrigger, params_of, result_of, strictly

BACKLOG = 10_000  # triggers that wait for one handler; the oldest make way
_logger = logging.getLogger("smlab.sbp")


class RemoteTransport:
    """After each reconnection it subscribes again, and registers those of its scents that the server has lost."""

    blocks = True

    def __init__(self, url: str, key: str | None, agent_id: str | None, timeout: float) -> None:
        self._agent_id, self._link = agent_id, Link(url, key, agent_id, timeout)
        self._greeted = False
        self._scents: dict[str, dict[str, Any]] = {}
        self._subscriptions: dict[str, _Subscription] = {}
        self._lock = threading.RLock()

    def _greet(self) -> None:
        if running() is not None:
            raise RuntimeError(
                "a run must repeat without the network; in an agent, use await self.external(client.emit, ...)"
            )
        if not self._greeted:
            self._link.greet()
            self._greeted = True

    def call(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._greet()
        params = self._params(operation, args, kwargs)
        fields = self._link.call(f"sbp/{operation}", params, patient=operation != "deregister_scent")
        return self._result(operation, params, fields)

    def batch(self, calls: Sequence[tuple[str, dict[str, Any]]]) -> list[Any]:
        self._greet()
        if self._link.about is None:
            return [self.call(operation, (), kwargs) for operation, kwargs in calls]
        results: list[Any] = []
        pending = iter([[operation, self._params(operation, (), kwargs)] for operation, kwargs in calls])
        while part := list[Any](itertools.islice(pending, wire.MAX_BATCH)):
            try:
                replies = self._link.call("smlab/batch", {"calls": part})
            except wire.SbpError as error:
                if index := (error.data or {}).get("index", 0) + len(results):
                    error.add_note(f"the {index:,} calls before it were made")
                raise
            results += [self._result(call[0], call[1], reply) for call, reply in zip(part, replies, strict=True)]
        return results

    def _params(self, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        params = params_of(getattr(Participant, operation), args, kwargs)
        if self._link.about is not None:
            return params
        if operation in ("emit", "inscribe"):
            params["source_agent"] = params.get("source_agent") or self._agent_id
        elif operation == "register_scent":
            params["agent_endpoint"] = params.get("agent_endpoint") or f"sse://{self._agent_id or 'client'}"
        return strictly(params)

    def _result(self, operation: str, params: dict[str, Any], fields: Any) -> Any:
        if operation == "register_scent":
            self._scents[params["scent_id"]] = params
        elif operation == "deregister_scent":
            self._scents.pop(params["scent_id"], None)
        return result_of(operation, fields)

    def subscribe(self, scent_id: str, listener: Listener) -> None:
        """The stream opens first, since some servers keep nothing for one that is not open."""
        self._greet()
        with self._lock:
            self._link.listen(self._notified, self._restore)
            self._forget(text("scent_id", scent_id))
            self._subscriptions[scent_id] = _Subscription(listener)
            try:
                self._link.call("sbp/subscribe", {"scent_id": scent_id})
            except BaseException:
                self._forget(scent_id)
                raise

    def unsubscribe(self, scent_id: str) -> None:
        with self._lock:
            if self._forget(scent_id):
                self._link.call("sbp/unsubscribe", {"scent_id": scent_id})

    def _forget(self, scent_id: str) -> bool:
        if subscription := self._subscriptions.pop(scent_id, None):
            subscription.listener.active = False
        return subscription is not None

    def _notified(self, method: str, params: Any) -> None:
        if method == "sbp/trigger" and (subscription := self._subscriptions.get(params["scent_id"])):
            subscription.add(RemoteTrigger(params))

    def _restore(self) -> None:
        link = self._link
        with self._lock:
            for scent_id in self._subscriptions:
                link.call("sbp/subscribe", {"scent_id": scent_id})
            rows = link.call("sbp/inspect", {"include": ["scents"]}).get("scents") if self._scents else None
            known = {row["scent_id"] for row in rows or ()}
            for scent_id, params in list(self._scents.items()):
                if scent_id not in known:
                    link.call("sbp/register_scent", params)

    def close(self) -> None:
        for scent_id in list(self._subscriptions):
            self._forget(scent_id)
            if self._link.about is None:  # smlab's own server ends them with the session
                with contextlib.suppress(OSError, wire.SbpError):
                    self._link.call("sbp/unsubscribe", {"scent_id": scent_id}, patient=False)
        self._link.close()


class _Subscription:
    """Gives a handler every trigger, one at a time and in order. A slow one holds up no other."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self._waiting: deque[TriggerPayload] = deque(maxlen=BACKLOG)
        self._busy = self._warned = False
        self._lock = threading.Lock()

    def add(self, trigger: TriggerPayload) -> None:
        with self._lock:
            if len(self._waiting) == BACKLOG and not self._warned:
                self._warned = True
                _logger.warning("the handler of scent %r is too slow, and is losing triggers", trigger.scent_id)
            self._waiting.append(trigger)
            idle, self._busy = not self._busy, True
        if idle:
            self._next()

    def _next(self, _: object = None) -> None:
        with self._lock:
            self._busy = bool(self._waiting) and self.listener.active
            trigger = self._waiting.popleft() if self._busy else None
        if trigger is not None:
            self.listener.deliver(trigger).add_done_callback(self._next)
