"""API keys, held by the process so that no object has to carry one."""

from __future__ import annotations

import traceback
from typing import Any

from smlab.core.errors import text
from smlab.thought.errors import ModelError

_vault: dict[str, list[str]] = {}  # the keys given under each name, oldest first


class Secret:
    """A key that prints and pickles as its name alone, so it never reaches a journal or a saved run.

    A copy in the same process, as in a fork, reveals the same key. In another process it reveals the key
    given there under the same name.

    >>> key = Secret("weather", "k-0123456789")
    >>> key, key.reveal()
    (Secret('weather'), 'k-0123456789')
    """

    def __init__(self, name: str, key: str) -> None:
        __tracebackhide__ = True
        self.name = text("name", name)
        key = text("the key", text("the key", key).strip())
        known = _vault.setdefault(name, [])
        if key not in known:
            known.append(key)
        self._position = known.index(key)

    def __repr__(self) -> str:
        return f"Secret({self.name!r})"

    def reveal(self) -> str:
        """The key itself. Pass it straight to whatever needs it."""
        if not (known := _vault.get(self.name)):
            raise ModelError(
                f"the key for {self.name!r} stayed in the process that it was given to; give it again here, "
                "or name an environment variable with api_key_env="
            )
        return known[min(self._position, len(known) - 1)]


def redact(value: Any, shortest: int = 6) -> Any:
    """Text, or plain data, with each known key blanked. Shorter keys are words, such as "EMPTY"."""
    if isinstance(value, dict):
        return {redact(name, shortest): redact(item, shortest) for name, item in value.items()}
    if isinstance(value, list):
        return [redact(item, shortest) for item in value]
    if isinstance(value, str):
        keys = [key for known in list(_vault.values()) for key in known if len(key) >= shortest]
        for key in sorted(keys, key=len, reverse=True):
            value = value.replace(key, "[key]")
    return value


def showable(error: BaseException) -> BaseException | None:
    """The error, to be another's cause, unless its traceback would show a key."""
    trace = "".join(traceback.format_exception(error)) if _vault else ""
    return error if redact(trace) == trace else None


def redact_content(value: Any) -> Any:
    """`redact` for prompts and replies, which must keep a word that happens to be a local server's dummy key."""
    return redact(value, 16)
