"""Named prompt templates."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from smlab.thought.errors import unknown_among
from smlab.thought.sources import read_text, run_module

PLACEHOLDER = re.compile(r"<!([^\s<>!]+)!>")
Prompts = Mapping[str, str] | str | os.PathLike[str]


class PromptLibrary(Mapping[str, str]):
    """Templates by name, from a dict, a folder of .txt and .md files, or the strings of a Python file.

    Placeholders are written `<!name!>`, so the braces of JSON and code need no escaping.

    >>> prompts = PromptLibrary({"title": 'Give {"title": ...} for <!topic!>.'})
    >>> prompts.render("title", topic="ants")
    'Give {"title": ...} for ants.'
    """

    def __init__(self, source: Prompts) -> None:
        self._templates = dict(source) if isinstance(source, Mapping) else _load(Path(source))
        for name, template in self._templates.items():
            if not isinstance(template, str):
                raise TypeError(f"prompt {name!r} must be a string, not {type(template).__name__}")

    def __getitem__(self, name: str) -> str:
        if name not in self._templates:
            raise KeyError(unknown_among("prompt", name, self._templates))
        return self._templates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._templates)

    def __len__(self) -> int:
        return len(self._templates)

    def __repr__(self) -> str:
        return f"<PromptLibrary {list(self)}>"

    def render(self, name: str, values: Mapping[str, object] | None = None, /, **more: object) -> str:
        """The prompt with every placeholder filled. A value stays text, even if it looks like a placeholder."""
        given = {**(values or {}), **more}

        def fill(placeholder: re.Match[str]) -> str:
            if placeholder[1] not in given:
                raise KeyError(f"prompt {name!r}: {unknown_among('value', placeholder[1], [*map(str, given)])}")
            return str(given[placeholder[1]])

        return PLACEHOLDER.sub(fill, self[name])


def as_library(prompts: Prompts | None) -> PromptLibrary | None:
    return prompts if prompts is None or isinstance(prompts, PromptLibrary) else PromptLibrary(prompts)


def _load(path: Path) -> dict[str, str]:
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in (".txt", ".md")]
        if len({file.stem for file in files}) < len(files):
            raise ValueError(f"two prompts in {path} have one name, as a .txt and as a .md file")
        return {file.stem: read_text(file).strip() for file in files if not file.name.startswith(".")}
    if (module := path.with_suffix(".py")).is_file():
        names = run_module(module)
        return {name: value for name, value in names.items() if isinstance(value, str) and not name.startswith("_")}
    raise FileNotFoundError(f"there is no folder of prompts at {path}, and no {module.name} beside it")
