"""What a thinker sees of the run around it."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from smlab.agent import Agent
from smlab.board import current_agent
from smlab.core.errors import NotAwaitedError
from smlab.thought.errors import ModelError
from smlab.thought.models import Model, Prompt, Reply, as_messages
from smlab.thought.prompts import PromptLibrary
from smlab.thought.waiting import external
from smlab.thought.xlog import RunLog, XLog

if TYPE_CHECKING:
    from smlab.thought.thinkers import Thinker

T = TypeVar("T")


class Response(NamedTuple):
    """One turn's answer. Two turns may well give the very same wisdom, but never the same response."""

    wisdom: Any


@dataclasses.dataclass
class Scope:
    """A place in a run. Scopes share `responses` until they branch; the latest response is the last."""

    process: str
    log: RunLog
    model: Model | None = None
    prompts: PromptLibrary | None = None
    conversation: str = ""
    round: int = 1
    item: int | None = None
    responses: dict[str, Response] = dataclasses.field(default_factory=dict)

    def remember(self, name: str, response: Response) -> None:
        self.responses.pop(name, None)
        self.responses[name] = response

    def place(self) -> str:
        item = "" if self.item is None else f", item {self.item}"
        return f"conversation {self.conversation!r}, round {self.round}{item}"


class Turn:
    """One thinker's one turn: the second argument of a thinker that takes two.

    `round` counts from 1. `item` is the index in the collection, or `None`. `agent` is the agent that runs
    the process, through which a thinker can emit, sniff, claim and post; it is `None` with no board.
    """

    def __init__(self, thinker: Thinker, scope: Scope, wisdom: Any) -> None:
        self.name, self.conversation = thinker.name, scope.conversation
        self.round, self.item = scope.round, scope.item
        self.latest_wisdom = wisdom
        self.last_thinker_name = next(reversed(scope.responses), None)
        self.agent: Agent | None = current_agent()
        self.model = thinker.model or scope.model
        self.log = XLog(scope.log, thinker.name)
        self._thinker, self._scope, self._responses = thinker, scope, dict(scope.responses)
        self._calls: list[Any] = []  # coroutines

    def __repr__(self) -> str:
        return f"<Turn of {self.name!r}, round {self.round}>"

    @cached_property
    def settings(self) -> dict[str, Any]:
        """A copy of this thinker's own settings."""
        return copy.deepcopy(self._thinker.settings)

    @cached_property
    def prompts(self) -> PromptLibrary:
        """The process's prompts, with this thinker's own on top."""
        return PromptLibrary({**(self._scope.prompts or {}), **(self._thinker.prompts or {})})

    @cached_property
    def thinker_responses(self) -> dict[str, Any]:
        """A copy of the latest wisdom of each thinker that spoke before this turn, by name."""
        return {name: copy.deepcopy(response.wisdom) for name, response in self._responses.items()}

    def get_config(self, section: str) -> dict[str, Any]:
        """A copy of a section of the INI configuration; empty if there is no such section."""
        return copy.deepcopy(dict(self._thinker.config.get(section, {})))

    def prompt(self, name: str, /, **values: object) -> str:
        """A prompt from the library, filled from `values`, else the wisdom, else the settings."""
        wisdom = self.latest_wisdom if isinstance(self.latest_wisdom, Mapping) else {}
        return self.prompts.render(name, {**self.settings, **wisdom, **values})

    def ask(self, prompt: Prompt, *, system: str | None = None, **options: Any) -> Coroutine[Any, Any, str]:
        """Await this for the model's reply. Prompt and reply go to the thinker's log file."""

        async def ask() -> str:
            __tracebackhide__ = True
            return (await self.access_external_resource(as_messages(prompt, system), **options)).wisdom

        return self._expect_await(ask())

    async def access_external_resource(self, prompt_list: Prompt, **options: Any) -> Reply:
        """`ask`, with the raw response too."""
        __tracebackhide__ = True
        if self.model is None:
            raise ModelError("it has no model: give model= to the process or the thinker, or a smartyPantsName")
        for message in (messages := as_messages(prompt_list)):
            self.log.note(f"prompt ({message['role']})", message["content"])
        reply = await self.model.access_external_resource(messages, **options)
        self.log.note(f"reply ({self.model.name})", reply.wisdom)
        return reply

    def external(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
        """Await this for real I/O, plain or async. Calls overlap, and on a board they are journalled."""
        return self._expect_await(external(function, *args, **kwargs))

    def _expect_await(self, call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        self._calls.append(call)
        return call

    def finish(self) -> None:
        """Refuse a turn that dropped a call, whose coroutine would otherwise pass for a reply."""
        dropped = [call for call in self._calls if inspect.getcoroutinestate(call) == inspect.CORO_CREATED]
        for call in dropped:
            call.close()
        if dropped:
            raise NotAwaitedError(f"write `await turn.{dropped[0].__name__}(...)`, in an `async def` thinker")
