"""From a configuration to conversations. Every fault is found here, before any thinker runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from smlab.core.errors import listed, warn
from smlab.roster import kebab_case
from smlab.thought.catalogue import Catalogue, Named, base_name, by_name
from smlab.thought.conversations import Conversation, Facilitator, check_setting, takes_setting
from smlab.thought.endpoints import OpenAIModel
from smlab.thought.errors import ConfigError, unknown_among
from smlab.thought.facilitators import BUILT_IN
from smlab.thought.ini import CONVERSATIONS, Config, fault, place_of, plain, read_config
from smlab.thought.models import Model, as_model
from smlab.thought.process import ThoughtProcess
from smlab.thought.prompts import PLACEHOLDER, PromptLibrary
from smlab.thought.thinkers import Speaker, Thinker, as_speaker

Settings = Mapping[str, Any]
_FACILITATOR, _LIST = "facilitatorModuleName", "conversationThinkerListName"
_SOURCE, _LIBRARY = "iterableSourceThinkerName", "promptLibraryModulePath"
_GENERATOR = "conversation-generator"


def make_facilitators(
    conversation_list: Sequence[Settings],
    config: Mapping[str, Settings],
    *,
    thinkers: Named = None,
    models: Named = None,
    facilitators: Named = None,
) -> list[Conversation]:
    """A facilitator with its thinkers for each entry of a `thoughtProcessConversationList`.

    `thinkers`, `models` and `facilitators` supply what the configuration names, as dicts or lists.
    """
    __tracebackhide__ = True
    return _Assembler(config, thinkers, models, facilitators).conversations({CONVERSATIONS: conversation_list})


def load_process(
    config: Mapping[str, Settings] | str | os.PathLike[str],
    section: str | None = None,
    *,
    thinkers: Named = None,
    models: Named = None,
    facilitators: Named = None,
    substitutions: Mapping[str, Any] | None = None,
    **options: Any,
) -> ThoughtProcess:
    """The process in an INI file, or in what `parse_config` gave. `section` picks one of several.

    `options` are `ThoughtProcess`'s.
    """
    __tracebackhide__ = True
    if isinstance(config, str) and "\n" in config:
        raise TypeError("load_process takes a file's path; for INI text, give it parse_config(text)")
    if not isinstance(config, Mapping):
        config = read_config(config, substitutions)
    elif substitutions:
        raise TypeError("this configuration is read already; give the substitutions to parse_config")
    known = [name for name, settings in config.items() if CONVERSATIONS in settings]
    if section is None and len(known) == 1:
        [section] = known
    elif not known:
        raise fault(place_of(config), f"no section has a {CONVERSATIONS}; keys are case-sensitive")
    elif section is None:
        raise fault(place_of(config[known[1]]), f"there are several processes, so name one: {listed(known, 40)}")
    elif section not in known:
        raise ConfigError(unknown_among("process", section, known))
    assembler = _Assembler(config, thinkers, models, facilitators)
    if options.get("prompts") is None:
        options["prompts"] = assembler.library(config[section])
    return ThoughtProcess(assembler.conversations(config[section]), **{"name": section, **options})


class _Assembler:
    def __init__(self, config: Mapping[str, Settings], thinkers: Named, models: Named, facilitators: Named) -> None:
        self._config, self._plain = config, plain(config)
        self._folder = folder = config.folder if isinstance(config, Config) else Path()
        self._thinkers = Catalogue("thinker", thinkers, folder, "think")
        self._models = Catalogue("model", models, folder)
        own = by_name("facilitator", facilitators)
        self._facilitators = Catalogue("facilitator", {**BUILT_IN, **own}, folder, "facilitate")
        with _blame(config.get("prompts", {})):
            self._prompts = PromptLibrary(config.get("prompts", {}))

    def conversations(self, process: Settings) -> list[Conversation]:
        return [self._conversation(entry) for entry in _entries(process, CONVERSATIONS, _FACILITATOR)]

    def library(self, settings: Settings) -> PromptLibrary | None:
        """The prompts that these settings point to. A placeholder that nobody filled points nowhere."""
        if _LIBRARY not in settings or PLACEHOLDER.search(path := _name(settings, _LIBRARY)):
            return None
        with _blame(settings, _LIBRARY):
            return PromptLibrary(self._folder / Path(path).expanduser())

    def _conversation(self, entry: Settings) -> Conversation:
        module, name = _name(entry, _FACILITATOR), _name(entry, _LIST)
        with _blame(entry, _FACILITATOR):
            facilitator = self._facilitators.find(module)
        lists = self._config.get(_GENERATOR, {})
        if name not in lists:
            raise fault(place_of(entry, _LIST), f"in [{_GENERATOR}], {unknown_among('thinker list', name, lists)}")
        members = _entries(_group(lists, name), "thinkerList", "configName")
        thinkers = [self._thinker(member, "configName") for member in members]
        settings = self._facilitator_settings(facilitator, base_name(module), entry)
        with _blame(entry, _FACILITATOR):
            return Conversation(facilitator, thinkers, name=name, **settings)

    def _facilitator_settings(self, facilitator: Facilitator, name: str, entry: Settings) -> dict[str, Any]:
        """From the facilitator's section, then from the conversation's own entry."""
        settings: dict[str, Any] = {}
        for source in (self._config.get(f"jina/{name}", {}), self._config.get(name, {}), entry):
            for key in (key for key in source if key not in (_FACILITATOR, _LIST)):
                keyword = _snake_case(key.removesuffix("Name") if key == _SOURCE else key)
                if not takes_setting(facilitator, keyword):
                    warn(str(fault(place_of(source, key), f"{name} has no setting {key}, so it is ignored")))
                    continue
                settings[keyword] = self._thinker(source, key) if key == _SOURCE else plain(source[key])
                with _blame(source, key):
                    check_setting(facilitator, keyword, settings[keyword], key)
        return settings

    def _thinker(self, referrer: Settings, key: str) -> Speaker:
        """A thinker that the caller supplies needs no entry in [thinkers]."""
        entry_name, entries = _name(referrer, key), self._config.get("thinkers", {})
        spec = _group(entries, entry_name) if entry_name in entries else {}
        name, module = (_name(spec, each) if each in spec else entry_name for each in ("selfName", "module"))
        with _blame(spec, "module") if spec else _blame(referrer, key):
            found = self._thinkers.find(module, entry_name, name, also_known=() if spec else entries)
            base = as_speaker(found)
        if not isinstance(base, Thinker):
            return base
        own = self._config.get(base_name(module), {})
        model = self._model(spec) if "smartyPantsName" in spec else base.model
        prompts = {**self._prompts, **(base.prompts or {}), **(self.library(own) or {})}
        with _blame(spec, "timeout"):
            return Thinker(
                base.function,
                name,
                model=model,
                settings={**base.settings, **plain(own)},
                prompts=prompts,
                timeout=spec.get("timeout", base.timeout),
                spec=plain(spec),
                config=self._plain,
            )

    def _model(self, spec: Settings) -> Model | None:
        """One that the caller supplies, or else an endpoint that a section of the same name describes."""
        name = _name(spec, "smartyPantsName")
        described = [each for each, settings in self._config.items() if "model" in settings]
        with _blame(spec, "smartyPantsName"):
            if name not in described or self._models.given(name) is not None:
                return as_model(self._models.find(name, also_known=described))
        section = self._config[name]
        for key, value in section.items():
            if isinstance(value, str) and (unfilled := PLACEHOLDER.search(value)):
                raise fault(place_of(section, key), f"nothing was given for {unfilled[0]}")
        with _blame(section):
            return OpenAIModel(**{_snake_case(key): plain(value) for key, value in section.items()})


@contextlib.contextmanager
def _blame(settings: Settings, key: str | None = None) -> Iterator[None]:
    """Give a refusal the line of the key that led to it."""
    __tracebackhide__ = True
    try:
        yield
    except ConfigError:
        raise
    except (TypeError, ValueError, OSError) as error:
        raise fault(place_of(settings, key), str(error)).with_traceback(error.__traceback__) from None


def _required(settings: Settings, key: str) -> Any:
    if key not in settings:
        beside = f"; it has only {listed(settings)}" if settings else ""
        raise fault(place_of(settings), f"this entry needs a {key}{beside}")
    return settings[key]


def _name(settings: Settings, key: str) -> str:
    value = _required(settings, key)
    if type(value) not in (str, int) or value == "":
        raise fault(place_of(settings, key), f"{key} must be one name, not {plain(value)!r}")
    return str(value)


def _group(settings: Settings, key: str) -> Settings:
    if not isinstance(group := settings[key], Mapping):
        raise fault(place_of(settings, key), f"{key} must have named parts, written `{key}.PART = value`")
    return group


def _entries(settings: Settings, key: str, part: str) -> Sequence[Settings]:
    entries = _required(settings, key)
    if isinstance(entries, list | tuple) and entries and all(isinstance(each, Mapping) for each in entries):
        return entries
    stray = next((each for each in entries if not each.isdigit()), None) if isinstance(entries, Mapping) else None
    place = place_of(settings, key) if stray is None else place_of(entries, stray)
    raise fault(place, f"{key} must be a numbered list, written `{key}.0.{part} = NAME`")


def _snake_case(key: str) -> str:
    return kebab_case(key).replace("-", "_")
