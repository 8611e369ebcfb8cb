"""The INI dialect of thought processes. `configparser` knows neither its nesting nor where a key stood."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from smlab.core.errors import warn
from smlab.thought.errors import ConfigError
from smlab.thought.keys import Secret
from smlab.thought.prompts import PLACEHOLDER
from smlab.thought.sources import MAX_BYTES, read_text

CONVERSATIONS = "thoughtProcessConversationList"
MAX_DEPTH = 50  # of a key's parts, and of substitutions that use others
_MISNOMER = "thoughtProcessSpecificationList"
_SUBSTITUTIONS = "_substitutions"
_UNSUPPORTED = ("_includes", "_mergeBefore", "_mergeAfter")
_HEADER = re.compile(r"\[([^\[\]]*)\]\s*(?:;.*)?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,100}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_INDEX = re.compile(r"[0-9]{1,100}")
_SECRET = re.compile(r"(?:api[_-]?key|password|secret|(?:access|auth|api)[_-]?token)$", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None}


class Place(NamedTuple):
    source: str
    line: int

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}"


class Section(dict[str, Any]):
    """Settings that remember where they stood, so that a later fault can name its line."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[str, Place] = {}


class Config(Section):
    """A dict of sections. `folder` is where relative paths start."""

    def __init__(self, source: str, folder: Path) -> None:
        super().__init__(Place(source, 1))
        self.folder = folder

    def get_config(self, section: str) -> dict[str, Any]:
        """A copy of a section's settings; empty if there is no such section."""
        settings: dict[str, Any] = plain(self.get(section, {}))
        return settings


class _Entry(NamedTuple):
    place: Place
    value: str


def read_config(path: str | os.PathLike[str], substitutions: Mapping[str, Any] | None = None) -> Config:
    """Read a UTF-8 INI file. `substitutions` fill its `<!name!>` placeholders."""
    file = Path(path)
    return parse_config(read_text(file), substitutions, source=file.name, folder=file.absolute().parent)


def parse_config(
    text: str,
    substitutions: Mapping[str, Any] | None = None,
    *,
    source: str = "the configuration",
    folder: str | os.PathLike[str] = ".",
) -> Config:
    """Read INI text. Its faults are said to be in `source`.

    >>> parse_config('''
    ... [review]
    ... checks.10 = <!last!>
    ... checks.2 = 007
    ... ''', {"last": "style"})
    {'review': {'checks': [7, 'style']}}
    """
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB")
    config = Config(source, Path(folder))
    entries = dict(_entries(text, config))  # the last duplicate wins
    config.pop(_SUBSTITUTIONS, None)
    filler = _Filler(
        substitutions or {},
        {".".join(path[1:]): entry for path, entry in entries.items() if path[0] == _SUBSTITUTIONS},
        {"userHomeDir": os.path.expanduser("~"), "configsDir": str(folder)},  # noqa: PTH111  # Path.home may raise
    )
    for path, entry in entries.items():
        if path[0] != _SUBSTITUTIONS and entry.value:
            _insert(config, path, _value(path, entry, filler), entry.place)
    for section in config.values():
        section.update({key: _with_lists(value) for key, value in section.items()})
    return config


def fault(place: Place | None, problem: str) -> ConfigError:
    return ConfigError(problem) if place is None else ConfigError(f"{place}: {problem}", line=place.line)


def place_of(settings: object, key: str | None = None) -> Place | None:
    """Where the key stood, or else where the settings began. Settings written in Python have no place."""
    return settings.places.get(key or "", settings.place) if isinstance(settings, Section) else None


def plain(value: Any) -> Any:
    """A copy made of ordinary dicts and lists, fit to go into wisdom."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [*map(plain, value)] if isinstance(value, list) else value


def _entries(text: str, config: Config) -> Iterator[tuple[tuple[str, ...], _Entry]]:
    """Each key's path and value, adding sections on the way. No message quotes a line, which may hold a key."""
    section, warned = None, False
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", unicodedata.normalize("NFC", text)), 1):
        line, place = raw.lstrip("\ufeff").strip(), Place(config.place.source, number)
        if not line or line.startswith(";"):
            continue
        if line.startswith("["):
            section = _section_name(line, place)
            config.setdefault(section, Section(place))
            continue
        key, equals, value = line.partition("=")
        if not equals:
            hint = "; a comment starts with ';', not '#'" if line.startswith("#") else ""
            raise fault(place, f"expected `key = value` or `[section]`{hint}")
        if section is None:
            raise fault(place, "a key needs a `[section]` above it")
        parts = [str(int(part)) if _INDEX.fullmatch(part) else part for part in map(str.strip, key.split("."))]
        if not all(parts):
            raise fault(place, "the key, or a part of it between dots, is empty")
        if len(parts) > MAX_DEPTH:
            raise fault(place, f"the key is nested more than {MAX_DEPTH} levels deep")
        if parts[0] == _MISNOMER:  # here, before gaps close, or its entry 1 would become an entry 0
            if not warned:
                warn(f"{place}: reading {_MISNOMER} as {CONVERSATIONS}")
            parts[0], warned = CONVERSATIONS, True
        yield (section, *parts), _Entry(place, value.strip())


def _section_name(line: str, place: Place) -> str:
    header = _HEADER.fullmatch(line)
    if header is None or not (name := header[1].strip()):
        raise fault(place, "a section's header must read `[name]`")
    if name in _UNSUPPORTED:
        raise fault(place, f"[{name}] is not supported; put the other file's sections in this one")
    return name


class _Filler:
    """Fills placeholders from the caller, else `[_substitutions]`, else the built-in values."""

    def __init__(self, given: Mapping[str, Any], defined: dict[str, _Entry], built_in: dict[str, str]) -> None:
        self.given = given
        self._defined = {name: entry for name, entry in defined.items() if name not in given}
        self._known = {**{name: path for name, path in built_in.items() if name not in defined}, **given}
        self._room = MAX_BYTES

    def fill(self, entry: _Entry, within: tuple[str, ...] = ()) -> str:
        def replace(placeholder: re.Match[str]) -> str:
            name = placeholder[1]
            if name not in self._known and name in self._defined:
                if name in within or len(within) >= MAX_DEPTH:
                    raise fault(
                        entry.place, f"<!{name}!> is defined by itself, or by over {MAX_DEPTH} others in a row"
                    )
                self._known[name] = self.fill(self._defined[name], (*within, name))
            value = str(self._known.get(name, placeholder[0]))
            self._room -= len(value)
            if self._room < 0:
                raise fault(entry.place, f"substitutions grow past the limit of {MAX_BYTES >> 20} MiB")
            return value

        return PLACEHOLDER.sub(replace, entry.value[1:-1] if _quoted(entry.value) else entry.value)


def _quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] == '"' and '"' not in value[1:-1]


def _value(path: tuple[str, ...], entry: _Entry, filler: _Filler) -> object:
    whole = PLACEHOLDER.fullmatch(entry.value)
    if whole and not isinstance(given := filler.given.get(whole[1], ""), str | os.PathLike):
        return given
    value = filler.fill(entry)
    if _SECRET.search(path[-1]) and value.strip() and not PLACEHOLDER.search(value):
        return Secret(f"[{path[0]}] {'.'.join(path[1:])}", value)
    if _quoted(entry.value):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _DECIMAL.fullmatch(value) else _WORDS.get(value.lower(), value)


def _insert(config: Config, path: tuple[str, ...], value: object, place: Place) -> None:
    node: Section = config
    for depth, part in enumerate(path, 1):
        last = depth == len(path)
        if part in node and (last or not isinstance(node[part], Section)):
            key, other = ".".join(path[1:depth]), node.places[part].line
            raise fault(place, f"{key} cannot have both a value and parts; see line {other}")
        node.places.setdefault(part, place)
        node = node.setdefault(part, value if last else Section(place))


def _with_lists(value: object) -> object:
    """Turn each group of numbered keys into a list, in numeric order."""
    if not isinstance(value, Section):
        return value
    value.update({key: _with_lists(item) for key, item in value.items()})
    return [value[key] for key in sorted(value, key=int)] if all(map(_INDEX.fullmatch, value)) else value
