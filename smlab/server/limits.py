"""How much a server takes from its clients."""

from __future__ import annotations

import dataclasses
import time

from smlab.core.errors import number
from smlab.sbp.wire import RATE_LIMITED, SbpError

MAX_NESTING = 64  # levels in a call's params
MIN_COOLDOWN_MS = 1  # with a shorter one, a level scent would keep the board firing for ever


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """Past one of these, a request is refused."""

    body_bytes: int = (1 << 20) + (1 << 16)  # of JSON: the largest trace, and its envelope
    packed_body_bytes: int = 64 << 20  # from smlab's own clients, which may send arrays
    calls_per_second: float = 20_000  # from all clients together
    scents: int = 10_000  # on the board, and subscribed to by one session
    sessions: int = 1_000
    agents: int = 10_000  # remote ones; idle ones make way
    backlog: int = 10_000  # triggers that wait for one subscriber; the oldest make way
    replay_bytes: int = 4 << 20  # of sent triggers, kept for one subscriber's Last-Event-ID
    session_seconds: float = 300  # how long a session outlasts its stream
    missing_seconds: float = 5  # of silence, after which a joined agent is MISSING

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            number(name, value, positive=True)


class Refusal(SbpError):
    """An error with an HTTP status of its own."""

    def __init__(self, status: int, code: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(code, message)
        self.status, self.headers = status, headers or {}


class RateLimit:
    """A token bucket that holds one second's calls. A batch may overdraw it."""

    def __init__(self, per_second: float) -> None:
        self._rate = self._tokens = per_second
        self._filled_at = time.monotonic()

    def spend(self, calls: int) -> None:
        now = time.monotonic()
        self._tokens = min(self._rate, self._tokens + self._rate * (now - self._filled_at))
        self._filled_at = now
        if self._tokens < min(1, self._rate):
            message = f"the server takes {self._rate:,g} calls a second at most"
            raise Refusal(429, RATE_LIMITED, message, {"retry-after": "1"})
        self._tokens -= calls
