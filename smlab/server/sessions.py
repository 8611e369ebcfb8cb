"""Each subscriber's queue of deliveries, and the stream that empties it."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator

from smlab.sbp.wire import RATE_LIMITED, to_json
from smlab.server.guests import Delivery
from smlab.server.limits import Limits, Refusal
from smlab.server.shapes import Shapes

KEEP_ALIVE = 10.0  # seconds; the reference client gives up after 30
_ROUND_TRIP = 2.0  # seconds
_CHUNK = 64  # frames that one stream sends before the others have their turn


class Session:
    """The board's threads only add to `waiting`. Nothing is encoded until a stream can take it."""

    def __init__(self, id: str, limits: Limits) -> None:
        self.id, self.channel = id, secrets.token_hex(8)  # the channel goes in the journal, so it is not the id
        self.packed = False
        self.guest: object = None  # the agent that joined through it
        self.name = ""
        self.opened_at = time.monotonic()
        self.silence = 0.0  # seconds since its last request
        self.reader: object = None  # the open stream's mark
        self.alarm = asyncio.Event()
        self.waiting: deque[tuple[int, Delivery]] = deque(maxlen=int(limits.backlog))
        self.posted = self._taken = 0
        self._sent: deque[tuple[int, bytes]] = deque()
        self._sent_bytes, self._limits = 0, limits

    def take(self, shapes: Shapes) -> bytes:
        """The next frames, which are also kept for a while in case they never arrive."""
        frames: list[bytes] = []
        size = 0
        while self.waiting and len(frames) < _CHUNK and size < self._limits.replay_bytes:
            number, delivery = self.waiting.popleft()
            if number > self._taken + 1:
                frames.append(_lost(number - self._taken - 1))
            self._taken, frame = number, shapes.frame(delivery, self.packed, self.guest is not None)
            frames.append(_numbered(number, frame))
            self._sent.append((number, frame))
            self._sent_bytes, size = self._sent_bytes + len(frame), size + len(frame)
        while len(self._sent) > 1 and (
            self._sent_bytes > self._limits.replay_bytes or len(self._sent) > self._limits.backlog
        ):
            self._sent_bytes -= len(self._sent.popleft()[1])
        return b"".join(frames)

    def since(self, last: int) -> bytes:
        """What was sent after this id. One that is ahead of ours came from an earlier server."""
        frames = [_numbered(number, frame) for number, frame in self._sent if number > last]
        missed = self._sent[0][0] - last - 1 if frames else 0
        return (_lost(missed) if missed > 0 else b"") + b"".join(frames)


def _numbered(number: int, frame: bytes) -> bytes:
    event, _, rest = frame.partition(b"\n")
    return b"%b\nid: %d\n%b" % (event, number, rest)


def _lost(count: int) -> bytes:
    return b'event: lost\ndata: {"count":%d}\n\n' % count


class Sessions:
    """All but `post` runs on the server's loop."""

    def __init__(self, limits: Limits, shapes: Shapes, loop: asyncio.AbstractEventLoop) -> None:
        self.by_id: dict[str, Session] = {}
        self._by_channel: dict[str, Session] = {}
        self._newest: dict[str, Session] = {}  # by agent
        self._limits, self._shapes, self._loop = limits, shapes, loop
        self._stirred: deque[Session] = deque()
        self._waking = False

    def open(self, id: str | None, agent: str | None) -> Session:
        """The session of this id, or a new one. Any id is taken, as the reference client cannot get a new one."""
        if session := self.by_id.get(id or ""):
            return session
        if len(self.by_id) >= self._limits.sessions:
            message = f"the server takes {self._limits.sessions:,} sessions at most"
            raise Refusal(429, RATE_LIMITED, message, {"retry-after": "60"})
        session = Session(id or secrets.token_urlsafe(18), self._limits)
        self.by_id[session.id] = self._by_channel[session.channel] = session
        if agent and not id:
            self._newest[agent], session.name = session, agent
        return session

    def just_opened(self, agent: str | None) -> Session | None:
        """The session that the agent may not have heard of yet, if it sent several requests at once."""
        session = self._newest.get(agent or "")
        return session if session and time.monotonic() < session.opened_at + _ROUND_TRIP else None

    def close(self, session: Session) -> None:
        self.by_id.pop(session.id, None)
        self._by_channel.pop(session.channel, None)
        if self._newest.get(session.name) is session:
            del self._newest[session.name]
        self._set_reader(session, None)

    def post(self, channel: str, delivery: Delivery) -> None:
        """Called under the board's lock, on any thread."""
        if (session := self._by_channel.get(channel)) is None:
            return
        session.posted += 1
        session.waiting.append((session.posted, delivery))
        if len(session.waiting) <= 1:  # otherwise its stream knows already
            self._stirred.append(session)
            if not self._waking:
                self._waking = True
                self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._waking = False
        while self._stirred:
            self._stirred.popleft().alarm.set()

    def _set_reader(self, session: Session, reader: object) -> None:
        session.reader = reader
        session.alarm.set()
        session.alarm = asyncio.Event()

    async def stream(self, session: Session, last: int | None) -> AsyncIterator[bytes]:
        """A session has one stream, so this ends any earlier one. The server sends no faster than it is read."""
        self._set_reader(session, mark := object())
        alarm, hello = session.alarm, to_json({"client_id": session.channel, "session_id": session.id})
        try:
            yield b"event: connected\ndata: %b\n\n%b" % (hello, b"" if last is None else session.since(last))
            while session.reader is mark:
                if session.waiting:
                    yield session.take(self._shapes)
                    await asyncio.sleep(0)
                    continue
                alarm.clear()
                try:
                    async with asyncio.timeout(KEEP_ALIVE):
                        await alarm.wait()
                except TimeoutError:
                    yield b": keep-alive\n\n"
        finally:
            if session.reader is mark:
                session.reader = None
                session.silence = 0.0 if session.guest is None else session.silence
