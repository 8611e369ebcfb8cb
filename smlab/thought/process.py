"""A thought process: conversations in order, with a board or without."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Iterable
from typing import Any

from smlab.agent import Agent
from smlab.core.errors import text
from smlab.medium.results import AgentState, PromiseState
from smlab.roster import kebab_case
from smlab.thought.conversations import Conversation, speakers
from smlab.thought.errors import ThoughtError
from smlab.thought.models import as_model
from smlab.thought.prompts import Prompts, as_library
from smlab.thought.thinkers import Speaker, Thinker
from smlab.thought.turn import Scope
from smlab.thought.waiting import block
from smlab.thought.xlog import DEFAULT_LOG_DIR, RunLog


class ThoughtProcess(Speaker):
    """Conversations in order; the last wisdom is the answer. A lone thinker counts as a conversation.

    Call it, await `arun`, or give it to `board.add`. Runs share nothing, and none changes the process.
    `wisdom` is the first wisdom of a run that is given none. `model` and `prompts` serve the thinkers that have
    none of their own. With `log_dir`, each run keeps a folder there, with a log for each thinker.

    >>> def double(wisdom):
    ...     return {"n": 2 * wisdom["n"], "isValid": wisdom["n"] > 2}
    >>> ThoughtProcess([Conversation("answer-until-valid", [double])])({"n": 1})
    {'n': 8, 'isValid': True}
    """

    def __init__(
        self,
        conversations: Iterable[Any],
        name: str = "thought-process",
        *,
        wisdom: Any = None,
        model: object = None,
        prompts: Prompts | None = None,
        log_dir: str | os.PathLike[str] | None = None,
        verbose: bool = False,
    ) -> None:
        self.conversations = tuple(
            Conversation("get-answer", [each], name=each.name) if isinstance(each, Thinker) else each
            for each in speakers("conversations", conversations)
        )
        self.name = text("name", name)
        self.wisdom = {} if wisdom is None else copy.deepcopy(wisdom)
        self.model, self.prompts = as_model(model), as_library(prompts)
        self.log_dir, self.verbose = None if log_dir is None else os.fspath(log_dir), verbose

    def __repr__(self) -> str:
        return f"<ThoughtProcess {self.name!r}: {' > '.join(each.name for each in self.conversations)}>"

    def __call__(self, wisdom: Any = None) -> Any:
        """The answer, from a script or a cell."""
        __tracebackhide__ = True
        return block(self.arun(wisdom), "process.arun(...)")

    async def arun(self, wisdom: Any = None) -> Any:
        """The answer, from async code. Awaited by an agent, it runs on the board's clock and posts each turn."""
        __tracebackhide__ = True
        scope = Scope(self.name, RunLog(self.name, self.log_dir, verbose=self.verbose))
        return await self.speak(scope, self.wisdom if wisdom is None else wisdom)

    async def speak(self, scope: Scope, wisdom: Any) -> Any:
        __tracebackhide__ = True
        model, prompts = self.model or scope.model, self.prompts or scope.prompts
        scope = dataclasses.replace(scope, process=self.name, model=model, prompts=prompts)
        for conversation in self.conversations:
            wisdom = await conversation.speak(scope, wisdom)
        return wisdom

    @property
    def __smlab_name__(self) -> str:
        return kebab_case("_".join(self.name.split()))

    def __smlab_agent__(self) -> ThoughtAgent:
        return ThoughtAgent(self)


class ThoughtAgent(Agent):
    """Runs a process once, and posts the result `answer` of type `Wisdom`.

    Its attribute `wisdom` is the first wisdom. If it has promises, as `wisdom` may be, it waits for them first.
    """

    def __init__(self, process: ThoughtProcess) -> None:
        self.process = process
        self._answer: Any = None

    @property
    def answer(self) -> Any:
        """The last wisdom, once the process has succeeded."""
        if self._answer is None:
            raise AttributeError(f"{self!r} has no answer")
        return self._answer

    async def run(self) -> None:
        __tracebackhide__ = True
        await self.await_data(final=True)
        promise = self._actor.promises.get("wisdom")
        if promise is not None and promise.state is PromiseState.EMPTY:
            raise ThoughtError(f"there is no first wisdom: {promise} came as a no-result")
        self.post_status_update(AgentState.WORKING)
        answer = await self.process.arun(self.attribute("wisdom"))
        self.post_result("answer", "Wisdom", answer)
        self._answer = answer


async def find_the_answer(
    facilitators: Iterable[Any], debug_log_name: str | None = None, *, wisdom: Any = None, **options: Any
) -> Any:
    """Run what `make_facilitators` gave, and give the last wisdom. `options` are `ThoughtProcess`'s.

    With `debug_log_name`, the run keeps its logs in a folder of that name, under `log_dir` or "thought-logs".
    """
    __tracebackhide__ = True
    if debug_log_name is not None:
        options = {"log_dir": DEFAULT_LOG_DIR, **options, "name": debug_log_name}
    return await ThoughtProcess(facilitators, **options).arun(wisdom)
