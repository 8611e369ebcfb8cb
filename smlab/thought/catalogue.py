"""Finding what a configuration names: among the objects that the caller gave, or in a Python file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from smlab.thought.errors import unknown_among
from smlab.thought.sources import run_module
from smlab.thought.thinkers import Speaker, name_of

Named = Mapping[str, Any] | Iterable[Any] | None


class Catalogue:
    """Things of one kind. `xml-maker`, `xml_maker` and `xmlMaker` are one name."""

    def __init__(self, kind: str, given: Named, folder: Path, entry_point: str = "") -> None:
        self._kind, self._folder, self._entry_point = kind, folder, entry_point
        self._things = by_name(kind, given)
        self._spellings: dict[str, list[str]] = {}
        for name in self._things:
            self._spellings.setdefault(_folded(name), []).append(name)
        self._modules: dict[Path, dict[str, Any]] = {}

    def given(self, name: str) -> Any:
        """What the caller gave under this name, or `None`."""
        if name in self._things:
            return self._things[name]
        found = {id(self._things[each]): each for each in self._spellings.get(_folded(name), ())}
        if len(found) > 1:
            raise ValueError(f"{self._kind} {name!r} could be {' or '.join(map(repr, found.values()))}")
        return self._things[found.popitem()[1]] if found else None

    def find(self, module: str, *aliases: str, also_known: Iterable[str] = ()) -> Any:
        """What was given under the module's base name, or is in its file, or was given under an alias."""
        base = base_name(module)
        if (thing := self.given(base)) is not None:
            return thing
        file = (self._folder / Path(module.replace("\\", "/")).expanduser()).parent / f"{base}.py"
        if self._entry_point and file.is_file():
            return self._from_file(file, base)
        for alias in aliases:
            if (thing := self.given(alias)) is not None:
                return thing
        problem = unknown_among(self._kind, base, [*dict.fromkeys([*also_known, *self._things])])
        raise ValueError(
            problem if base == module else f"{problem}; nor is there a file {module.removesuffix('.py')}.py"
        )

    def _from_file(self, file: Path, base: str) -> Any:
        if file not in self._modules:
            self._modules[file] = run_module(file)
        names = self._modules[file]
        for name in (*(each for each in names if _folded(each) == _folded(base)), self._entry_point):
            if callable(thing := names.get(name)) or isinstance(thing, Speaker):
                return thing
        raise ValueError(f"{file.name} must define `{self._entry_point}` or `{base.replace('-', '_')}`")


def by_name(kind: str, given: Named) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{kind}s must be a dict by name, or a list; not a {type(given).__name__}")
    things: dict[str, Any] = {}
    for thing in given:
        name = getattr(thing, "name", None) or name_of(thing)
        if things.setdefault(name, thing) is not thing:
            raise ValueError(f"two {kind}s are named {name!r}; give a dict that names each")
    return things


def base_name(module: str) -> str:
    """
    >>> base_name("<!thinkerFolderPath!>/xml-maker.js")
    'xml-maker'
    """
    return re.sub(r"\.(?:js|py)$", "", re.split(r"[/\\]", module.rstrip("/\\"))[-1])


def _folded(name: str) -> str:
    return re.sub(r"[-_]", "", unicodedata.normalize("NFC", name)).casefold()
