"""Models behind an OpenAI-compatible HTTP endpoint."""

from __future__ import annotations

import functools
import importlib.util
import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from smlab.core.errors import number, text, whole
from smlab.core.runtime import running
from smlab.thought.errors import ModelError
from smlab.thought.keys import Secret, redact
from smlab.thought.models import Messages, Model, Reply

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
_NO_KEY = "none"  # the SDK wants a key even where the server does not
_SECRET_OPTIONS = ("extra_headers", "extra_query")  # where keys are customarily put


class OpenAIModel(Model):
    """A chat model at OpenAI, or at any `base_url` that speaks its API: Ollama, llama.cpp, vLLM.

    The key is `api_key`, or else the environment variable named `api_key_env`. `OPENAI_API_KEY` is the default
    only where no other `base_url` is given. The model prints and pickles without its key.
    `timeout` is in real seconds for each try. `options`, such as `temperature=0`, go with every request.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | Secret | None = None,
        api_key_env: str | None = None,
        timeout: float = 120,
        max_retries: int = 2,
        **options: Any,
    ) -> None:
        __tracebackhide__ = True
        if importlib.util.find_spec("openai") is None:
            raise ImportError(
                'OpenAIModel needs the openai package: install the "llm" extra, or `pip install openai`'
            )
        if options.keys() & _SECRET_OPTIONS:
            raise TypeError(
                f"{' and '.join(_SECRET_OPTIONS)} would be saved with a run; give them to `ask` instead"
            )
        super().__init__(self._request, name=text("model", model), **options)
        self.base_url = _checked_url(
            os.environ.get("OPENAI_BASE_URL") or OPENAI_URL if base_url is None else base_url
        )
        self.timeout = number("timeout", timeout, positive=True)
        self.max_retries = whole("max_retries", max_retries)
        if api_key_env is not None and not _is_variable_name(text("api_key_env", api_key_env)):
            raise ValueError("api_key_env is the name of an environment variable, such as 'MY_KEY', not the key")
        usual = base_url is None or self.base_url == OPENAI_URL
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if usual else None)
        if isinstance(api_key, str) and running() is not None:
            raise ValueError(
                "agent and setup code is journalled with the names that it uses, so it must not hold a key: "
                "start a new board, and make the model outside it or give api_key_env="
            )
        self._key = api_key if api_key is None or isinstance(api_key, Secret) else Secret(self.base_url, api_key)

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.name!r} at {self.base_url}>"

    async def _request(self, messages: Messages, **options: Any) -> Reply:
        import openai

        if options.get("stream"):
            raise ModelError("a reply is journalled whole, so it cannot be streamed")
        client = _client(os.getpid(), self.base_url).with_options(
            api_key=self._current_key(), timeout=self.timeout, max_retries=self.max_retries
        )
        request: dict[str, Any] = {"model": self.name, "messages": messages, **options}
        try:
            response = await client.chat.completions.with_raw_response.create(**request)
        except openai.APIError as error:
            raise ModelError(self._explain(error)) from None
        try:
            raw = response.http_response.json()
            choice = raw["choices"][0]
            said, refusal = choice["message"].get("content"), choice["message"].get("refusal")
        except (ValueError, LookupError, TypeError, AttributeError):
            start = redact(response.http_response.text)[:200]
            raise ModelError(f"{self.base_url} sent no chat completion, but {start!r}") from None
        if refusal and not said:
            raise ModelError(f"it refused: {refusal}")
        if not said and choice.get("finish_reason") not in (None, "stop"):
            raise ModelError(f"its reply was empty, with finish_reason {choice['finish_reason']!r}")
        return Reply(said, raw)

    def _current_key(self) -> str:
        __tracebackhide__ = True
        if self._key is not None:
            key = self._key.reveal()
        elif self.api_key_env is None:
            return _NO_KEY
        elif found := os.environ.get(self.api_key_env, "").strip():
            key = Secret(f"${self.api_key_env}", found).reveal()  # so that `redact` knows it
        else:
            raise ModelError(f"it has no key: set the environment variable {self.api_key_env}, or give api_key=")
        if not (key.isascii() and key.isprintable()):
            raise ModelError("its key holds a line break or a character that is not ASCII; copy it again")
        return key

    def _explain(self, error: Exception) -> str:
        import openai

        retries = f"(max_retries={self.max_retries})"
        if isinstance(error, openai.APITimeoutError):
            return f"{self.base_url} did not answer within {self.timeout:g} s {retries}"
        if not isinstance(error, openai.APIStatusError):
            return f"{self.base_url} cannot be reached {retries}; is the server running?"
        status = f"{self.base_url} answered HTTP {error.status_code}"
        if error.status_code == 401:  # its body may quote a part of the key, which `redact` would miss
            keyless = self._key is None and self.api_key_env is None
            return f"{status}: " + (
                "it wants a key; give api_key= or api_key_env=" if keyless else "it refused the key"
            )
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        return f"{status}: {redact(str(detail or error.response.reason_phrase))[:500]}"


@functools.cache
def _client(pid: int, base_url: str) -> AsyncOpenAI:
    """One pool of connections for each endpoint. Only the process's one real loop uses it."""
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=base_url, api_key=_NO_KEY)


def _checked_url(url: str) -> str:
    """No message quotes the URL, in case it does hold a key."""
    __tracebackhide__ = True
    parts = urlsplit(text("base_url", url).strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("base_url must start with http:// or https:// and a host, like http://localhost:11434/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("base_url is logged, so it must hold no password or query; give api_key= or api_key_env=")
    return parts.geturl().rstrip("/")


def _is_variable_name(name: str) -> bool:
    """Some providers' keys are identifiers too, but long ones of mixed case."""
    return name.isidentifier() and (name.isupper() or len(name) < 24)
