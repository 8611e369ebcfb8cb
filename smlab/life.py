"""One agent's time on a board, from its hello to its goodbye."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Coroutine
from typing import Any

from smlab.core.activities import Activity, Actor, Task, Waiters
from smlab.core.payloads import encode
from smlab.medium.handlers import Handler
from smlab.medium.mail import Mailbox
from smlab.medium.medium import Medium
from smlab.medium.results import AgentState, Promise


class Life(Actor):
    """It completes once it has neither tasks nor handlers, and fails if its `run` raises."""

    __slots__ = (
        *("agent", "attributes", "ended", "group", "log", "mailbox", "promise_waiters", "promises", "state"),
        *("_main", "_medium", "_stopping"),
    )

    def __init__(self, medium: Medium, agent: object, name: str, group: str, attributes: dict[str, Any]) -> None:
        super().__init__(name)
        self.agent, self.group, self.attributes = agent, group, attributes
        self.promises = {
            key: promise for key, value in attributes.items() if (promise := Promise.parse(key, value))
        }
        self.promise_waiters = Waiters()
        self.mailbox = Mailbox()
        self.state = AgentState.OK
        self.ended = self._stopping = False
        self.log = medium.runtime.log
        self._medium = medium
        self._main: Task | None = None

    def begin(self, run: Callable[[], Coroutine[Any, Any, Any]] | None, kind: str) -> None:
        """Say hello, which is the first cause of all that the agent does, and queue its `run`."""
        runtime = self._medium.runtime
        hello = runtime.perceive("hello", self.group, encode(kind))
        if run is not None:
            self._main = runtime.scheduler.spawn(run, self, hello)

    def post_status(self, state: AgentState, message: str, cause: int) -> None:
        self.state = state
        self._log("status", state.name, cause, encode(message))

    def stop(self) -> None:
        if not self.ended and not self._stopping:
            self._stopping = True
            self.clean_up()
            if not self.tasks:  # after whatever else the calling handler posts
                scheduler = self._medium.runtime.scheduler
                scheduler.soon(self._complete, scheduler.current.cause)

    def task_ended(self, task: Task) -> None:
        if self.ended or self._stopping:
            self._abort_late_tasks()
        if not self.tasks and not any(isinstance(each, Handler) for each in self.cleanups):
            self._complete(task.cause)

    def _abort_late_tasks(self) -> None:
        """Code that unwinds can still start tasks. They are the newest, and nobody has cancelled them."""
        for task in [*itertools.takewhile(lambda each: not each.cancelling(), reversed(self.tasks.values()))]:
            task.abort()

    def _complete(self, cause: int) -> None:
        runtime = self._medium.runtime
        unseen = [] if self.ended or not runtime.scheduler.unseen else runtime.unseen_errors(self)
        for task, error in unseen:
            task.exception()  # which marks it as seen
            runtime.report(task, error)
            self._fail(task, error)
        if not self.ended:
            if self.state is not AgentState.COMPLETED:
                self.post_status(AgentState.COMPLETED, "", cause)
            self.end("goodbye", "completed", cause)

    def failed(self, activity: Activity, error: BaseException) -> None:
        """An error in a handler costs only that call."""
        if activity is self._main or isinstance(error, KeyboardInterrupt):
            self._fail(activity, error)

    def _fail(self, activity: Activity, error: BaseException) -> None:
        if not self.ended:
            self.post_status(AgentState.ERROR, type(error).__name__, activity.cause)
            self.end("goodbye", "failed", activity.cause)

    def end(self, kind: str, why: str, cause: int) -> int:
        """Log the ending, drop the mail, and undo all that the agent had registered."""
        event = self._log(kind, why, cause, b"")
        self.ended, self._main = True, None
        self.mailbox.open = False
        self.mailbox.messages.clear()
        self.clean_up()
        return event

    def die(self) -> None:
        """Take no further part, undoing whatever it registered since its end."""
        self.dead = True
        self.clean_up()

    def _log(self, kind: str, topic: str, cause: int, blob: bytes) -> int:
        return self.log.append(self._medium.runtime.scheduler.now, kind, self.name, topic, cause, blob)
