"""The base class of everything that acts on a board."""

from __future__ import annotations

import copy
import enum
import inspect
import itertools
import math
import random
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

import msgspec

from smlab.core.activities import primitive
from smlab.core.errors import number, one_of, text, unknown
from smlab.core.params import Params
from smlab.core.payloads import encode
from smlab.core.runtime import label
from smlab.life import Life
from smlab.medium.claims import Claim
from smlab.medium.journalling import journalled, journalled_code
from smlab.medium.launching import Launcher
from smlab.medium.mail import Message
from smlab.medium.participant import Participant
from smlab.medium.reactions import Reaction, find_reactions
from smlab.medium.results import AgentState, Log, Promise, Result, ResultType
from smlab.medium.sensors import ANY

if TYPE_CHECKING:
    import numpy as np

    from smlab.board import Board

T = TypeVar("T")
E = TypeVar("E", bound=enum.IntEnum)


class _OffBoard:
    """Stands for a member, or for all behind it, until `board.add` gives the agent its own."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError("this agent is not on a board yet; call board.add first")

    def __get__(self, agent: object, cls: type | None = None) -> Any:
        return self if agent is None else self.member


_OFF_BOARD: Any = _OffBoard()


class Agent(Participant, Launcher):
    """Subclass it, and write `async def run(self)`, handlers marked `@when` or `@every`, or both.

    An agent completes when `run` returns, unless it has handlers; then it lives until `stop()`.
    A subclass's `__init__` needs no `super()` call. It runs when the agent is added, so it can use `self.rng`.

    >>> import smlab
    >>> class Greeter(smlab.Agent):
    ...     async def run(self):
    ...         await self.sleep(self.delay)
    ...         print(self.name, "at", self.now)
    >>> board = smlab.Board(seed=1)
    >>> _ = board.add(Greeter, n=2, delay=3)
    >>> board.run()
    greeter-0 at 3.0
    greeter-1 at 3.0
    """

    __slots__ = ("_actor", "_medium", "_runtime", "_scheduler")  # the quickest kind of attribute

    name: str = _OFF_BOARD
    index: int = _OFF_BOARD  # its place in its group
    board: Board = _OFF_BOARD
    _actor: Life
    _spec: Mapping[str, Any] = {}
    _reactions: ClassVar[list[Reaction]] = []

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        for slot in Agent.__slots__:
            _set_attribute(agent, slot, _OFF_BOARD)
        return agent

    def __init__(self, spec: Mapping[str, Any] | str | None = None, bb_addr: str | None = None) -> None:
        """`spec` is smcore's: a `name` and `attributes`, as a dict or JSON. Its other keys are ignored."""
        if bb_addr is not None:
            _set_attribute(self, "_address", text("bb_addr", bb_addr))
        if spec is not None:
            parsed = msgspec.json.decode(spec) if isinstance(spec, str) else spec
            if not isinstance(parsed, Mapping) or not isinstance(parsed.get("attributes") or {}, Mapping):
                raise TypeError(f'spec must be like {{"name": ..., "attributes": {{...}}}}, not {spec!r}')
            _set_attribute(self, "_spec", dict(parsed))

    def __init_subclass__(cls) -> None:
        cls._reactions = find_reactions(cls)
        handlers = {reaction.name for reaction in cls._reactions}
        for name, value in vars(cls).items():
            method_for_method = callable(value) and inspect.isfunction(
                vars(Agent).get(name, getattr(Agent, name, None))
            )
            if name in MEMBERS and name != "_reactions" and (name in handlers or not method_for_method):
                refuse_member(cls, name)
        if not inspect.iscoroutinefunction(cls.run) or "run" in handlers:
            raise TypeError(
                f"{cls.__name__}.run must be `async def run(self)`, with no yield and no @when or @every"
            )

    def __setattr__(self, name: str, value: object) -> None:
        if name in MEMBERS:
            refuse_member(type(self), name)
        scheduler = self._scheduler
        if scheduler is not _OFF_BOARD and scheduler.current is scheduler.outside and not self._actor.dead:
            self._runtime.journal.recorder.keep_identity(value)  # others may be given the same object
            self._assign(name, value)
        else:
            _set_attribute(self, name, value)

    @journalled_code
    def _assign(self, name: str, value: object) -> None:
        """An assignment from a cell changes the run, so a replay must make it too."""
        _set_attribute(self, name, value)

    def __delattr__(self, name: str) -> None:
        self._forget(name) if is_added(self) else object.__delattr__(self, name)

    @journalled
    def _forget(self, name: str) -> None:
        object.__delattr__(self, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if is_added(self):  # on a board, an agent is somebody, not a value
            return self
        memo[id(self)] = twin = Agent.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if is_added(self):
            raise TypeError(f"agent {self.name!r} is on a board, so it cannot be pickled")
        return vars(self)

    def __repr__(self) -> str:
        if not is_added(self):
            return f"<{type(self).__name__}, on no board>"
        return f"<{type(self).__name__} {self.name!r} {self._actor.state.name}>"

    async def run(self) -> None:
        """The agent's own program. Optional."""

    @property
    def now(self) -> float:
        """The board's time, in seconds."""
        return self._scheduler.now

    @property
    def params(self) -> Params:
        """The board's params, read-only."""
        return self._runtime.params

    @cached_property
    def rng(self) -> random.Random:
        """This agent's own random stream, keyed by the board's seed and its name."""
        return self._runtime.streams.python(self.name)

    @cached_property
    def np_rng(self) -> np.random.Generator:
        """The same for NumPy."""
        return self._runtime.streams.numpy(self.name)

    @property
    def spec(self) -> dict[str, Any]:
        """smcore's description of the agent: at least its `name` and `attributes`."""
        if not is_added(self):
            return dict(self._spec)
        return {**self._spec, "name": self.name, "attributes": dict(self._actor.attributes)}

    def attribute(self, name: str) -> Any:
        """A value that the agent was added with, or a promise's latest data. `None` if there is none yet."""
        if not is_added(self):
            return (self._spec.get("attributes") or {}).get(name)
        if promise := self._actor.promises.get(name):
            return self._medium.results.read(promise.delivery).data if promise.met(False) else None
        return self._actor.attributes.get(name)

    attributes = attribute

    @primitive
    def sleep(self, seconds: float) -> Generator[object, None, None]:
        """Let simulated time pass. `sleep(0)` lets everybody else who is ready go first."""
        if type(seconds) is not float or not seconds >= 0.0:
            seconds = (
                float(seconds) if type(seconds) is int and seconds >= 0 else number("seconds", seconds, 0, math.inf)
            )
        yield seconds

    @primitive
    def receive(self, timeout: float | None = None) -> Generator[object, None, Message | None]:
        """The oldest unread message, which has `sender` and `payload`; `None` if none comes in time."""
        scheduler, life = self._scheduler, self._actor
        messages, waiters = life.mailbox.messages, life.mailbox.waiters
        task, deadline = scheduler.current, None if timeout is None else self._deadline(timeout)
        while not messages:
            try:
                yield waiters if deadline is None else waiters.until(scheduler, deadline)
            finally:
                if waiters:
                    waiters.leave(task)
            if deadline is not None and scheduler.now >= deadline and not messages:
                return None
        message = messages.popleft()
        task.cause = life.log.append(scheduler.now, "receive", life.name, "", message.id, b"")
        return message

    @journalled
    def claim(self, trail: str, type: str | None = None, *, lease: float, order: str = "oldest") -> Claim | None:
        """Take the "oldest" or "strongest" live pheromone for `lease` seconds, or give `None`.

        While claimed it keeps decaying, hidden from sniffs, conditions and merging. `complete()` removes it.
        `release()`, or a lapse of the lease, puts it back and wakes its watchers.
        """
        one_of("order", order, ("oldest", "strongest"))
        trail, type = text("trail", trail), ANY if type is None else text("type", type)
        claims = self._medium.claims
        return claims.claim(trail, type, number("lease", lease, 0, math.inf, positive=True), order, self._settle)

    @journalled
    def _settle(self, claim: int, action: str, lease: float | None) -> bool:
        seconds = None if lease is None else number("lease", lease, 0, math.inf, positive=True)
        return self._medium.claims.settle(claim, action, seconds)

    @journalled
    def choose(self, options: Iterable[T], weights: Iterable[float] | None = None) -> T:
        """Pick an option at random, and log the odds of each."""
        if isinstance(options, set | frozenset) and weights is not None:
            raise TypeError("options must be in order, such as a list, to be paired with weights")
        choices = sorted(options, key=label) if isinstance(options, set | frozenset) else list(options)
        odds = [1.0] * len(choices) if weights is None else [number("each of weights", each) for each in weights]
        if len(odds) != len(choices):
            raise ValueError(f"there are {len(choices)} options but {len(odds)} weights")
        if not (total := math.fsum(odds)) > 0:
            raise ValueError("weights must not all be 0" if choices else "options must not be empty")
        [index] = self.rng.choices(range(len(choices)), cum_weights=list(itertools.accumulate(odds)))
        record = {"chosen": index, "options": [*map(label, choices)], "odds": [each / total for each in odds]}
        self._runtime.perceive("decision", "choose", encode(record))
        return choices[index]

    async def external(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Do real I/O, plain or async, on another thread. It takes no simulated time.

        Its answer, which must be a valid payload, or its exception is journalled for replay.
        Calls made at one instant really overlap. `fn` must not touch the board.
        """
        return await self.board.driver.externals.call(fn, args, kwargs)

    @journalled
    def log(self, severity: Log | int | str, message: object = None) -> None:
        """Post text for people: `log(Log.WARNING, "low stock")`, or just `log("hello")`."""
        if message is None and not isinstance(severity, int):
            severity, message = Log.INFO, severity
        self._runtime.record("log", _member(Log, "severity", severity).name, encode(str(message)))

    @journalled
    def post_status_update(self, state: AgentState | int | str, message: str = "") -> None:
        """Announce the agent's state."""
        self._actor.post_status(_member(AgentState, "state", state), str(message), self._scheduler.current.cause)

    @journalled
    def post_result(self, res_name: str, res_type: str, data: Any = None) -> None:
        """Post a final answer."""
        self._post(res_name, res_type, ResultType.RESULT, data)

    @journalled
    def post_partial_result(self, res_name: str, res_type: str, data: Any = None) -> None:
        """Post an answer that more may follow."""
        self._post(res_name, res_type, ResultType.PARTIAL_RESULT, data)

    @journalled
    def post_no_result(self, res_name: str, res_type: str, data: Any = None) -> None:
        """Say that nothing was found, although nothing went wrong."""
        self._post(res_name, res_type, ResultType.NO_RESULT, data)

    def _post(self, name: str, type: str, kind: ResultType, data: object) -> None:
        name, type = text("res_name", name), text("res_type", type)
        self._medium.results.post(name, type, kind, {} if data is None else data, self._actor.group)

    def promise(self, attribute: str) -> Promise:
        """The promise in an attribute. Its `state` says which kind of result has come, if any."""
        if attribute not in self._actor.promises:
            raise KeyError(unknown("promise", attribute, self._actor.promises))
        return self._actor.promises[attribute]

    async def await_data(self, timeout: float | None = None, *, final: bool = False) -> bool:
        """Wait until every promise has a result of any kind; with `final`, until none is only partial.

        Gives `False` if `timeout` seconds pass first. `attribute(name)` then has each promise's data.
        """
        promises, deadline = (
            self._actor.promises.values(),
            None if timeout is None else self._deadline(timeout),
        )
        if unmet := [each for each in promises if not each.met(final)]:
            self.post_status_update(AgentState.AWAITING_PROMISE, "; ".join(map(str, unmet)))

        def all_met() -> bool:
            while unmet and unmet[-1].met(final):  # so that each wake-up does not go through them all
                unmet.pop()
            if not unmet:  # a partial result may since have replaced a final one
                unmet.extend(each for each in promises if not each.met(final))
            return not unmet

        met = await self._await_promises(all_met, lambda: [p for p in promises if not p.met(final)], deadline)
        if met and promises:
            self._scheduler.current.cause = max(each.delivery for each in promises)
        return met

    async def next_result(self, attribute: str, timeout: float | None = None) -> Result | None:
        """Each result for one promise in turn, with its `kind` and `data`; `None` if none comes in time."""
        promise, deadline = self.promise(attribute), None if timeout is None else self._deadline(timeout)
        if not await self._await_promises(
            lambda: bool(promise.unread), lambda: [] if promise.unread else [promise], deadline
        ):
            return None
        self._scheduler.current.cause = delivery = promise.unread.popleft()
        return self._medium.results.read(delivery)

    @primitive
    def _await_promises(
        self, done: Callable[[], bool], unmet: Callable[[], list[Promise]], deadline: float | None
    ) -> Generator[object, None, bool]:
        awaited, waiters, task = self._medium.results.awaited, self._actor.promise_waiters, self._scheduler.current
        awaited[unmet] = self.name
        try:
            while not done():
                yield waiters if deadline is None else waiters.until(self._scheduler, deadline)
                if deadline is not None and self.now >= deadline:
                    break
        finally:
            waiters.leave(task)
            del awaited[unmet]
        return done()

    @journalled
    def stop(self) -> None:
        """End the agent: its handlers take no more calls, and each of its tasks ends at its next await."""
        self._actor.stop()

    def _deadline(self, timeout: float) -> float:
        return self.now + number("timeout", timeout, 0, math.inf)


_set_attribute = object.__setattr__
MEMBERS = frozenset(name for name in dir(Agent) if not name.startswith("__")) - {"run", *vars(Launcher)}


def is_added(agent: Agent) -> bool:
    return agent._actor is not _OFF_BOARD


def refuse_member(cls: type, name: str) -> NoReturn:
    raise AttributeError(f"{cls.__name__} cannot set {name!r}, which would hide Agent.{name}; pick another name")


def _member(members: type[E], argument: str, value: object) -> E:
    for member in members:
        if value is member or (
            type(value) in (int, str) and value in (member.value, member.name, member.name.lower())
        ):
            return member
    kind = members.__name__
    raise ValueError(f"{argument} must be a member of {kind}, such as {kind}.{members(1).name}; not {value!r}")
