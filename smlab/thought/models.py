"""Language models, for thinkers and for ordinary agents."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from smlab.core.errors import listed, text, warn
from smlab.core.runtime import label
from smlab.thought.errors import ModelError
from smlab.thought.keys import redact, redact_content, showable
from smlab.thought.waiting import block, external

Messages = list[dict[str, Any]]
Prompt = str | Sequence[Mapping[str, Any]]


class Reply(NamedTuple):
    wisdom: str  # the text
    raw_ai_response_object: dict[str, Any]  # all that an endpoint sent, token counts included


class Model:
    """Any function `function(messages, **options)`, plain or async, that gives text.

    It runs on another thread, so calls overlap. On a board, each reply or error is journalled and a replay
    calls nothing. `options` go with every call.

    >>> shout = Model(lambda messages: messages[-1]["content"].upper(), name="shout")
    >>> shout("hello")
    'HELLO'
    """

    def __init__(self, function: Callable[..., Any], /, *, name: str | None = None, **options: Any) -> None:
        if not callable(function):
            raise TypeError(
                f"a model is a function of the messages or an OpenAIModel, not a {type(function).__name__}"
            )
        self.name = text("name", getattr(function, "__name__", type(function).__name__) if name is None else name)
        self.options = options
        self._function = function

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def __call__(self, prompt: Prompt, *, system: str | None = None, **options: Any) -> str:
        """`ask`, for a script or a cell: it blocks until the reply comes."""
        __tracebackhide__ = True
        return block(self.ask(prompt, system=system, **options), "model.ask(...)")

    async def ask(self, prompt: Prompt, *, system: str | None = None, **options: Any) -> str:
        """The reply to some text, or to a list of `role` and `content` dicts; or else a `ModelError`."""
        __tracebackhide__ = True
        return (await self.access_external_resource(as_messages(prompt, system), **options)).wisdom

    async def access_external_resource(self, prompt_list: Prompt, **options: Any) -> Reply:
        """`ask`, with the raw response too."""
        __tracebackhide__ = True
        options = {**self.options, **options}

        async def exchange(source: str, messages: Messages, options: dict[str, Any]) -> dict[str, Any]:
            __tracebackhide__ = True
            return await self._exchange(messages, options)

        # The journal knows a call by its name and arguments, so another model's replies are never reused.
        exchange.__qualname__ = f"model {self.name}"
        record = await external(exchange, repr(self), as_messages(prompt_list), options)
        cut_short = any(each.get("finish_reason") == "length" for each in record["raw"].get("choices", ()))
        if cut_short and not options.keys() & {"max_tokens", "max_completion_tokens"}:
            warn(f"model {self.name!r} reached the server's length limit, so its reply is cut short")
        return Reply(record["reply"], record["raw"])

    async def _exchange(self, messages: Messages, options: dict[str, Any]) -> dict[str, Any]:
        """On the real loop. All that leaves here is journalled, so no key may."""
        __tracebackhide__ = True
        prompt = redact_content(messages)
        try:
            reply = await external(self._function, messages, **options)
        except Exception as error:
            worded = isinstance(error, ModelError)
            problem = label(error) if worded else f"{type(error).__name__}: {label(error)}"
            cause = None if worded else showable(error)
        else:
            said, raw = reply if isinstance(reply, Reply) else (reply, {})
            if isinstance(said, str) and said.strip():
                return {"prompt": prompt, "reply": redact_content(str(said)), "raw": redact_content(raw)}
            empty = said is None or isinstance(said, str)
            problem, cause = "its reply was empty" if empty else f"it gave {type(said).__name__}, not text", None
        raise ModelError(redact(f"model {self.name!r} failed: {problem}")) from cause


class ScriptedModel(Model):
    """Canned replies for tests and tutorials. It is no language model, and its name in every log says so.

    It gives the reply of the first cue that occurs in the last message. The cue "" matches anything.

    >>> model = ScriptedModel({"France": "Paris", "": "I don't know"})
    >>> model, model("What is the capital of France?")
    (<ScriptedModel 'scripted'>, 'Paris')
    """

    def __init__(self, script: Mapping[str, str]) -> None:
        if not isinstance(script, Mapping) or not all(isinstance(s, str) for pair in script.items() for s in pair):
            raise TypeError('a script maps cues to replies, like {"France": "Paris"}; both are strings')
        self.script = dict(script)
        super().__init__(self._recite, name="scripted")

    async def _recite(self, messages: Messages, **options: Any) -> str:
        prompt = str(messages[-1]["content"])
        for cue, reply in self.script.items():
            if cue in prompt:
                return reply
        raise ModelError(f"none of its cues ({listed(self.script)}) is in the prompt {redact(prompt)[:200]!r}")


def as_model(model: object) -> Model | None:
    """A plain callable becomes a `Model`."""
    if inspect.isclass(model):
        raise TypeError(f"a model is an instance, such as {model.__name__}(...), not its class")
    return model if model is None or isinstance(model, Model) else Model(model)  # type: ignore[arg-type]


def as_messages(prompt: Prompt, system: str | None = None) -> Messages:
    """The prompt as a new list of chat messages."""
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": text("the prompt", prompt)}]
    well_formed = isinstance(prompt, Sequence) and all(
        isinstance(each, Mapping) and {"role", "content"} <= each.keys() for each in prompt
    )
    if not well_formed or not prompt:
        raise TypeError('a prompt is a string, or a list like [{"role": "user", "content": "..."}]')
    opening = [] if system is None else [{"role": "system", "content": text("system", system)}]
    return [*opening, *map(dict, prompt)]
