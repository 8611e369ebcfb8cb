"""Posting triggers to the endpoints that scents name, on hosts that the board's owner has allowed."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Collection

import httpx

from smlab.sbp import wire
from smlab.server.guests import Delivery
from smlab.server.limits import Limits
from smlab.server.shapes import Shapes

TIMEOUT = 10.0  # seconds, for each of two attempts
_logger = logging.getLogger("smlab.server")


class Webhooks:
    """Each endpoint gets its triggers in order. Redirects are not followed, and no reply is read."""

    def __init__(
        self, hosts: Collection[str], limits: Limits, shapes: Shapes, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._hosts = {host.lower() for host in hosts}
        self._backlog, self._shapes, self._loop = int(limits.backlog), shapes, loop
        self._waiting: deque[tuple[str, Delivery]] = deque(maxlen=self._backlog)
        self._queues: dict[str, deque[Delivery]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._client: httpx.AsyncClient | None = None

    def allows(self, endpoint: str) -> bool:
        try:
            url = httpx.URL(endpoint)
        except httpx.InvalidURL:
            return False
        host, port = f"[{url.host}]" if ":" in url.host else url.host, 443 if url.scheme == "https" else 80
        return not self._hosts.isdisjoint((host, f"{host}:{port if url.port is None else url.port}"))

    def post(self, endpoint: str, delivery: Delivery) -> None:
        """Called under the board's lock, on any thread. The scent may date from a server that allowed more."""
        if self.allows(endpoint):
            self._waiting.append((endpoint, delivery))
            if len(self._waiting) <= 1:
                self._loop.call_soon_threadsafe(self._sort)

    def _sort(self) -> None:
        while self._waiting:
            endpoint, delivery = self._waiting.popleft()
            if endpoint not in self._queues:
                self._queues[endpoint] = deque(maxlen=self._backlog)
                self._tasks.add(task := self._loop.create_task(self._drain(endpoint)))
                task.add_done_callback(self._tasks.discard)
            self._queues[endpoint].append(delivery)

    async def _drain(self, endpoint: str) -> None:
        queue = self._queues[endpoint]
        try:
            while queue:
                firing = queue.popleft().content
                body = wire.to_json(self._shapes.notification(firing, packed=False))
                if not (await self._send(endpoint, body) or await self._send(endpoint, body)):
                    _logger.warning("the webhook of scent %r did not take a trigger", firing.scent_id)
        finally:
            del self._queues[endpoint]

    async def _send(self, endpoint: str, body: bytes) -> bool:
        client = self._client = self._client or httpx.AsyncClient(transport=httpx.AsyncHTTPTransport())
        headers = {"content-type": wire.JSON, "sbp-protocol-version": wire.PROTOCOL_VERSION}
        with contextlib.suppress(httpx.HTTPError, TimeoutError):
            async with (
                asyncio.timeout(TIMEOUT),
                client.stream("POST", endpoint, content=body, headers=headers, timeout=None) as response,
            ):
                return response.is_success
        return False

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._client is not None:
            await self._client.aclose()
