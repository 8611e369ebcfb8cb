"""smcore's results, and the promises that wait for them."""

from __future__ import annotations

import enum
import itertools
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from smlab.core.activities import NO_CAUSE, Actor, Waiters
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.medium.sensors import ANY

_PROMISE = re.compile(r"Promise\s*\(\s*([^\s()]+)\s+as\s+([^\s()]+)\s+from\s+([^\s()]+)\s*\)")
_OPENING = re.compile(r"\bPromise\(")


class Log(enum.IntEnum):
    DEBUG = 0
    INFO = 1
    WARNING = 2
    ERROR = 3
    CRITICAL = 4


class AgentState(enum.IntEnum):
    UNKNOWN = 0
    OK = 1
    REQUESTED = 2
    AWAITING_PROMISE = 3
    WORKING = 4
    MISSING = 5
    ERROR = 6
    COMPLETED = 7


class ResultType(enum.IntEnum):
    RESULT = 0
    PARTIAL_RESULT = 1
    NO_RESULT = 2


class PromiseState(enum.IntEnum):
    PENDING = 0
    FULFILLED = 1  # by a partial result
    FINAL = 2
    EMPTY = 3


STATES = {
    ResultType.RESULT: PromiseState.FINAL,
    ResultType.PARTIAL_RESULT: PromiseState.FULFILLED,
    ResultType.NO_RESULT: PromiseState.EMPTY,
}


class Result(msgspec.Struct):
    """A posted result, with a private copy of its data."""

    name: str
    type: str
    source: str
    kind: ResultType
    data: Any
    time: float
    id: int  # of its event


class Promise:
    """An attribute that waits for a result. A later match replaces an earlier one."""

    def __init__(self, attribute: str, name: str, type: str, source: str) -> None:
        self.attribute, self.name, self.type, self.source = attribute, name, type, source
        self.state = PromiseState.PENDING
        self.delivery = NO_CAUSE  # the latest `promise` event
        self.unread: deque[int] = deque()  # those that `next_result` has yet to give

    @classmethod
    def parse(cls, attribute: str, value: object) -> Promise | None:
        """The promise that an attribute's text makes, if it makes one."""
        if not isinstance(value, str):
            return None
        if found := _PROMISE.search(value):
            return cls(attribute, *found.groups())
        if not _OPENING.search(value):
            return None
        raise ValueError(f"attribute {attribute!r} must read Promise(NAME as TYPE from SOURCE), not {value!r}")

    def met(self, final: bool) -> bool:
        """Whether a result has come; with `final`, one that is not partial."""
        return self.state is not PromiseState.PENDING and not (final and self.state is PromiseState.FULFILLED)

    def __str__(self) -> str:
        return f"{self.name} as {self.type} from {self.source}"

    def __repr__(self) -> str:
        return f"<Promise({self}) {self.state.name}>"


class Results:
    """Keeps only event ids; the data stays in the log."""

    def __init__(self, runtime: Runtime) -> None:
        self.awaited: dict[Callable[[], list[Promise]], str] = {}  # what is unmet, and who waits
        self._runtime = runtime
        self._latest: dict[tuple[str, str, str], int] = {}  # under each pattern that a promise could use
        self._promises: dict[tuple[str, str, str], dict[Promise, Callable[[int], None]]] = {}

    def post(self, name: str, type: str, kind: ResultType, data: object, group: str) -> None:
        runtime = self._runtime
        source, frozen = runtime.scheduler.current.actor.name, msgspec.Raw(runtime.codec.freeze(data))
        event = runtime.record("result", name, encode({"type": type, "kind": kind.name, "data": frozen}))
        patterns = dict.fromkeys(itertools.product((name, ANY), (type, ANY), (source, group, ANY)), event)
        self._latest.update(patterns)
        for pattern in patterns if self._promises else ():
            for deliver in list(self._promises.get(pattern, {}).values()):
                deliver(event)

    def watch(self, promise: Promise, actor: Actor, waiters: Waiters, then: Callable[[Any], None]) -> None:
        """Fill the promise for as long as the actor lasts, starting with the latest result already posted."""
        runtime, pattern = self._runtime, (promise.name, promise.type, promise.source)

        def deliver(event: int) -> None:
            result = self.read(event)
            promise.state = STATES[result.kind]
            promise.delivery = runtime.log.append(
                runtime.scheduler.now, "promise", actor.name, promise.attribute, event, b""
            )
            promise.unread.append(promise.delivery)
            then(result.data)
            waiters.wake()

        def forget() -> None:
            del self._promises[pattern][promise]
            if not self._promises[pattern]:
                del self._promises[pattern]

        self._promises.setdefault(pattern, {})[promise] = deliver
        actor.cleanups[promise] = forget
        if pattern in self._latest:
            deliver(self._latest[pattern])

    def read(self, event: int) -> Result:
        """The result that a `result` event posted, or that a `promise` event delivered."""
        row = self._runtime.log[event]
        if row.kind == "promise":
            return self.read(row.cause)
        posted = self._runtime.codec.thaw(row.blob)
        return Result(
            row.topic, posted["type"], row.agent, ResultType[posted["kind"]], posted["data"], row.time, event
        )
