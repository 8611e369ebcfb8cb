"""Who is on a board: adding, replacing, removing, crashing and restarting agents."""

from __future__ import annotations

import gc
import inspect
import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from smlab.agent import MEMBERS, Agent, is_added, refuse_member
from smlab.core.activities import NO_CAUSE, Actor, Call
from smlab.core.errors import listed, text, unknown, warn, whole
from smlab.core.payloads import encode
from smlab.life import Life
from smlab.medium.mail import Mail
from smlab.medium.medium import Medium
from smlab.medium.reactions import install
from smlab.medium.results import AgentState

F = TypeVar("F", bound=Callable[..., Any])
_CONVENTIONAL_NAME = re.compile(r"[^\W\d][\w.-]*")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_+")


class Recipe(NamedTuple):
    """How to make an agent, again and again."""

    blank: Callable[[], Agent]
    initialise: bool  # whether `__init__` has yet to run
    attributes: dict[str, Any]
    group: str


def _without_collector(method: F) -> F:
    """Making 100,000 agents would otherwise spend most of its time rescanning those already made."""

    @wraps(method)
    def call(*args: Any) -> Any:
        enabled = gc.isenabled()
        gc.disable()
        try:
            return method(*args)
        finally:
            if enabled:
                gc.enable()

    return cast(F, call)


class _Agents(dict[str, Agent]):
    def __init__(self, mail: Mail) -> None:
        self._mail = mail

    def __missing__(self, name: str) -> NoReturn:
        if members := self._mail.groups.get(name):
            raise KeyError(f"{name!r} is a group; its agents are {listed(members, 3)}")
        raise KeyError(unknown("agent", name, self))


class Roster:
    def __init__(self, medium: Medium) -> None:
        self.agents = _Agents(medium.mail)
        self._medium, self._runtime = medium, medium.runtime
        self._recipes: dict[str, Recipe] = {}

    @_without_collector
    def add(
        self, source: Any, indexes: Sequence[int] | None, name: str | None, attributes: dict[str, Any]
    ) -> list[Agent]:
        """Make the agents first, so that if that fails, those that they would replace go on."""
        recipe = self._recipe(source, name, attributes)
        group, mail = recipe.group, self._medium.mail
        if indexes is None:
            agents = [self._make(recipe, group, 0, source if isinstance(source, Agent) else None)]
        else:
            agents = [
                self._make(recipe, f"{group}-{index}", whole("each of n", index))
                for index in dict.fromkeys(indexes)
            ]
        taken = [
            name for name in (group, *(each.name for each in agents)) if name in mail.boxes or name in mail.groups
        ]
        for agent in agents:
            if agent.name in mail.boxes:  # unread mail is for the name
                agent._actor.mailbox.messages += mail.boxes[agent.name].messages
        self.remove(
            dict.fromkeys(member for name in taken for member in mail.members(name)), {each.name for each in agents}
        )
        if indexes is not None:
            mail.groups[group] = dict.fromkeys(agent.name for agent in agents)
        for agent in agents:
            self._enrol(agent, recipe)
        return agents

    @_without_collector
    def remove(self, names: Iterable[str], successors: Container[str] = ()) -> None:
        """Their claims are released, and their names are free again."""
        mail, scheduler, lives = self._medium.mail, self._runtime.scheduler, set()
        for name in names:
            life = self.agents.pop(name)._actor
            del self._recipes[name], mail.boxes[name]
            if name in mail.groups.get(life.group, ()):
                del mail.groups[life.group][name]
                if not mail.groups[life.group]:
                    del mail.groups[life.group]
            life.dead = life is not scheduler.current.actor
            life.end("goodbye", "removed", scheduler.current.cause)
            if not life.dead:  # it removed itself, and may finish its turn
                scheduler.ready.appendleft(Call(scheduler, life.die, (), scheduler.system, NO_CAUSE))
            if name not in successors:
                self._runtime.streams.rewind(name)  # which frees them
            lives.add(life)
        if lives:
            self._medium.claims.release_all(lives)

    def crash(self, names: Iterable[str], restart_after: float | None, cause: int) -> None:
        """Those that have ended already are left as they are."""
        scheduler = self._runtime.scheduler
        for agent in [self.agents[name] for name in names if name in self.agents]:
            life = agent._actor
            if not life.ended:
                life.dead, life.state = True, AgentState.MISSING
                event = life.end("fault", "crash", cause)
                if restart_after is not None:
                    scheduler.at(scheduler.now + restart_after, self._restart, agent).cause = event

    def undo_with_setup(self, undo: Callable[[], object]) -> None:
        """If setup code is running, let its next version call this first."""
        if isinstance(actor := self._runtime.scheduler.current.actor, Setup):
            actor.cleanups[undo] = undo

    def _restart(self, crashed: Agent) -> None:
        if self.agents.get(crashed.name) is crashed:  # neither replaced nor removed since
            recipe = self._recipes[crashed.name]
            self._enrol(self._make(recipe, crashed.name, crashed.index, restarting=True), recipe)

    def _recipe(self, source: Any, name: str | None, attributes: dict[str, Any]) -> Recipe:
        cls = source if isinstance(source, type) else type(source)
        blank: Callable[[], Agent]
        if isinstance(source, Agent):
            if is_added(source):
                raise ValueError(f"agent {source.name!r} is on a board already; add its class, or a new instance")
            blank, name = (
                partial(self._copy_instance, self._runtime.copy(source), source),
                name or source.spec.get("name"),
            )
        elif issubclass(cls, Agent):
            blank = partial(Agent.__new__, cls)
        elif hasattr(source, "__smlab_agent__") and cls is not source:
            blank, name = source.__smlab_agent__, name or getattr(source, "__smlab_name__", None)
        else:
            raise TypeError(f"add takes an Agent subclass, an instance of one, or a process; not {source!r}")
        for key in attributes.keys() & MEMBERS:
            refuse_member(cls, key)
        group = kebab_case(cls.__name__) if name is None else text("name", name)
        conventional = _CONVENTIONAL_NAME.fullmatch(group) and group == group.lower()
        if not conventional and not getattr(cls, "__smlab_any_name__", False):
            warn(f"agent names are kebab-case by convention, like 'my-agent-2'; {group!r} is not")
        return Recipe(
            blank, source is cls, {key: self._runtime.copy(value) for key, value in attributes.items()}, group
        )

    def _make(
        self, recipe: Recipe, name: str, index: int, agent: Agent | None = None, restarting: bool = False
    ) -> Agent:
        runtime, agent = self._runtime, recipe.blank() if agent is None else agent
        attributes = {key: self._runtime.copy(value) for key, value in recipe.attributes.items()}
        life = Life(self._medium, agent, name, recipe.group, {**(agent.spec.get("attributes") or {}), **attributes})
        members = {"name": name, "index": index, "board": runtime.owner, "_actor": life, "_runtime": runtime}
        for key, value in {
            **members,
            "_scheduler": runtime.scheduler,
            "_medium": self._medium,
            **attributes,
        }.items():
            object.__setattr__(agent, key, value)
        if not restarting:  # a replacement draws as a first run would; a restart draws on
            runtime.streams.rewind(name)
        if recipe.initialise and type(agent).__init__ is not Agent.__init__:
            self._initialise(agent, attributes)
        return agent

    def _initialise(self, agent: Agent, attributes: dict[str, Any]) -> None:
        """Run `__init__`, giving it the attributes that it asks for by name, or smcore's two arguments."""
        initialise, life = agent.__init__, agent._actor  # type: ignore[misc]
        offered = {"spec": agent.spec, "bb_addr": None, **attributes}
        wanted = inspect.signature(initialise).parameters
        try:
            with self._runtime.acting(life):
                initialise(**{key: value for key, value in offered.items() if key in wanted})
        except BaseException:
            life.dead = True
            life.clean_up()
            raise
        for key in attributes.keys() - wanted.keys():  # a keyword outranks a default that __init__ sets
            setattr(agent, key, attributes[key])

    def _enrol(self, agent: Agent, recipe: Recipe) -> None:
        medium, life, cls = self._medium, agent._actor, type(agent)
        self.agents[life.name], self._recipes[life.name] = agent, recipe
        medium.mail.boxes[life.name] = life.mailbox
        with self._runtime.acting(life):
            life.begin(None if cls.run is Agent.run else agent.run, cls.__name__)
            for key, promise in life.promises.items():
                keep = partial(setattr, agent, key) if key in recipe.attributes else _discard
                keep(None)
                self._runtime.record("expect", key, encode([promise.name, promise.type, promise.source]))
                medium.results.watch(promise, life, life.promise_waiters, keep)
            for reaction in cls._reactions:
                install(medium, reaction, getattr(agent, reaction.name))

    def _copy_instance(self, pristine: Agent, original: Agent) -> Agent:
        if pristine is original:
            raise TypeError(f"this {type(original).__name__} cannot be copied; add its class instead")
        return self._runtime.copy(pristine)  # type: ignore[no-any-return]


class Setup(Actor):
    """Setup code as an actor, so that a later version can take back what it made."""

    __slots__ = ()


def kebab_case(name: str) -> str:
    """
    >>> kebab_case("HTTPWorker2"), kebab_case("_my_agent")
    ('http-worker2', 'my-agent')
    """
    return _WORD_BREAK.sub("-", name).strip("-").lower() or "agent"


def _discard(data: object) -> None:
    pass
