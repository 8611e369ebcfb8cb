"""Testing a process that asks questions."""

from __future__ import annotations

import builtins
import contextlib
from collections import deque
from collections.abc import Iterable, Iterator


class Script:
    """`prompts` has what was asked, and `unused` the answers that nothing has asked for."""

    def __init__(self, answers: Iterable[object]) -> None:
        self.prompts: list[str] = []
        self._answers = deque(map(str, answers))

    @property
    def unused(self) -> list[str]:
        return list(self._answers)

    def __call__(self, prompt: object = "", /) -> str:
        self.prompts.append(str(prompt))
        if not self._answers:
            raise EOFError(f"the script has no answer left for question {len(self.prompts)}, {str(prompt)!r}")
        return self._answers.popleft()


@contextlib.contextmanager
def scripted_input(*answers: object) -> Iterator[Script]:
    """Answer each `input()` in turn, silently. One question too many raises `EOFError`.

    It also works in a notebook, where `input` ignores `sys.stdin`. The answers may come as one list.

    >>> with scripted_input("B", 7) as script:
    ...     input("Letter? "), input("Number? ")
    ('B', '7')
    >>> script.prompts
    ['Letter? ', 'Number? ']
    """
    only = answers[0] if len(answers) == 1 else None
    script = Script(only if isinstance(only, Iterable) and not isinstance(only, str) else answers)
    original, builtins.input = builtins.input, script
    try:
        yield script
    finally:
        builtins.input = original
