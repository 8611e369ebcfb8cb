"""Component agents on a board: each has a board agent, its host, and so has their environment."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from smlab.agent import Agent as BoardAgent
from smlab.board import Board
from smlab.components.agent import Agent
from smlab.components.component import Component
from smlab.components.data import Array, Identifier
from smlab.components.links import Mail, no_such_agent
from smlab.components.locks import TimeIntervalAsyncLoopLock
from smlab.components.loops import Loop, run_loops
from smlab.components.seats import Seat, World, copy_for
from smlab.core.errors import number, text
from smlab.core.payloads import encode
from smlab.core.runtime import label
from smlab.medium.results import AgentState

if TYPE_CHECKING:
    from smlab.components.coordinator import AgentCoordinator

DEFAULT_PERIOD = 1.0
MOST_IDS_LOGGED = 16  # for each look; its count is always exact


class Host(BoardAgent):
    """Runs one component agent, `self.agent`, and is its link to the board's clock, chance and mail.

    It logs a `step` for each pass, `perceive` after a perception system, and `control` after a controller.
    """

    def __init__(self, find_seat: Callable[[str], Seat]) -> None:
        self.seat = seat = find_seat(self.name)
        self.agent, self.world = agent, _ = seat.agent, seat.world
        self._rewired = asyncio.Event()
        if agent.host is not None:
            seat.forget()
        agent.host = agent.link = self
        agent._looping = True
        seat.reinstall()
        self._actor.cleanups["halt"] = agent.model.halt

    async def run(self) -> None:
        agent, activity = self.agent, self._scheduler.current
        self._last_look = self._last_step = activity.cause
        pace = TimeIntervalAsyncLoopLock(agent.period or DEFAULT_PERIOD)
        while True:
            self._rewired.clear()
            loops = [
                Loop(c.async_loop_lock, partial(self._pass, c), c) for c in agent.components if c.async_loop_lock
            ]
            if len(loops) < len(agent.components):
                loops.insert(0, Loop(pace, self._step, agent))
            try:
                await run_loops(loops, self._rewired.wait())
            except Exception:
                activity.cause = self._last_step
                raise

    def rewire(self) -> None:
        """The agent's components have changed."""
        self._rewired.set()

    def _step(self) -> None:
        self._last_step = self._runtime.perceive("step", "", b"", self._last_look)
        self.agent.step()

    def _pass(self, component: Component) -> Awaitable[object]:
        self._last_step = self._runtime.perceive("step", type(component).__name__, b"", self._last_look)
        return component.async_compute_and_update()

    def log_perception(self, component: Component, seen: Collection[Identifier]) -> None:
        if not self._actor.dead:
            saw = [*map(int, islice(seen, MOST_IDS_LOGGED))]
            look = {"state": _plain(self.agent.self_awareness._state), "count": len(seen), "saw": saw}
            name, cause = type(component).__name__, self.world.last_step
            self._last_look = self._runtime.perceive("perceive", name, encode(look), cause)

    def log_control(self, component: Component) -> None:
        if not self._actor.dead:
            control = {"input": _plain(self.agent.model.control_input)}
            self._runtime.record("control", type(component).__name__, encode(control))

    @property
    def everyone(self) -> Sequence[Identifier]:
        return self.world.everyone

    def transmit(self, to: Identifier | str, payload: object) -> None:
        """Send to an id of this world, or to any agent by name. Mail for a removed member goes nowhere."""
        if isinstance(to, str):
            self.send(to, payload)
        elif to not in self.world.seats:
            raise no_such_agent(to, self.everyone)
        elif (name := self.world.seats[to].name) in self._medium.mail.boxes:
            self.send(name, payload)

    def collect(self, wanted: Callable[[object], bool]) -> Mail:
        messages, ids, now = self._actor.mailbox.messages, self.world.ids, self.now
        taken: Mail = []
        for _ in range(len(messages)):
            message = messages.popleft()
            if message.id < self.world.first_event and message.sender in ids:
                continue  # from a namesake in the world that this one replaced
            if message.sent_at < now and wanted(message.payload):
                self._runtime.perceive("receive", "", b"", message.id)
                taken.append((ids.get(message.sender or "", message.sender), message.payload))
            else:
                messages.append(message)
        return taken


class WorldHost(BoardAgent):
    """What `board.add(world)` gives: it steps the board's own `environment`, whose `agents` are here by id.

    It ends once all of them have stopped, failed or been removed.
    """

    def __init__(self, find_world: Callable[[], tuple[AgentCoordinator, World, Callable[[], None]]]) -> None:
        self._coordinator, self.world, self._admit_newcomers = find_world()
        self.environment = self._coordinator.env
        if self.world.has_begun:  # a restart
            self.environment.initialise()
        self.world.has_begun = True
        self._actor.cleanups["stop"] = self._coordinator.stop

    @property
    def agents(self) -> dict[Identifier, Agent]:
        return {agent_id: seat.agent for agent_id, seat in self.world.seats.items()}

    async def run(self) -> None:
        lock = self.environment.async_loop_lock or TimeIntervalAsyncLoopLock(self.attribute("period"))
        await Loop(lock, self._step, self.environment, leads=True).run(self._is_needed)

    def _step(self) -> None:
        self.world.last_step = self._runtime.record("step")
        self._coordinator.step_environment()
        self._admit_newcomers()

    def _is_needed(self) -> bool:
        lives = (seat.agent.host._actor for seat in self.world.seats.values() if seat.agent.host is not None)
        return not self.world.seats or any(
            not life.ended or (life.state is AgentState.MISSING and life.name in self.board.agents)
            for life in lives
        )


def host_world(board: Board, source: AgentCoordinator, name: str, attributes: dict[str, Any]) -> WorldHost:
    """Add the group `name`, with a member `name-7` for the id 7, and `name-world` for the environment."""
    name, period = text("name", name), _period(attributes)
    if any(agent.host is not None for agent in source.agents):
        raise ValueError("this world is on a board already; add the one that it was copied from")
    coordinator = copy_for(board, source)
    environment, lock = coordinator.env, coordinator.env.async_loop_lock
    world = World(board, source.env, (coordinator, environment, *environment.entities))
    default_period = period or getattr(lock, "time_interval", None) or DEFAULT_PERIOD

    def seat_newcomers() -> dict[str, Agent]:
        named = {f"{name}-{agent.id}": agent for agent in coordinator.agents if agent.id not in world.seats}
        _prepare(named.values())
        world.seat(named, period, default_period)
        return named

    def admit_newcomers() -> None:
        for member in seat_newcomers():
            board.add(Host, name=member, find_seat=find_seat, **attributes)

    def find_seat(member: str) -> Seat:
        return world.seats[world.ids[member]]

    if lock is not None:
        lock.reset()
    try:
        coordinator.start()
        seat_newcomers()
        board.add(Host, list(world.everyone), name=name, find_seat=find_seat, **attributes)
    except BaseException:
        coordinator.stop()
        raise
    parts = coordinator, world, admit_newcomers
    host: WorldHost = board.add(WorldHost, name=f"{name}-world", find_world=lambda: parts, period=default_period)
    return host


def host_alone(board: Board, source: Agent, n: int | None, name: str, attributes: dict[str, Any]) -> Any:
    """Add copies of an agent that has no environment. Each is alone in a world of its own."""
    if source.environment is not None or source.perception_systems or source.host is not None:
        raise ValueError(
            f"agent {source.id} belongs to an environment; add that, or AgentCoordinator(environment, agents)"
        )
    period, pristine = _period(attributes), copy_for(board, source)
    _prepare([pristine])
    seats: dict[str, Seat] = {}

    def find_seat(member: str) -> Seat:
        if member not in seats:
            world = World(board, None, ())
            world.seat({member: copy_for(board, pristine)}, period, DEFAULT_PERIOD)
            seats[member] = world.seats[pristine.id]
        return seats[member]

    return board.add(Host, n, name=name, find_seat=find_seat, **attributes)


def hosts(board: Board, name: str | None = None) -> list[Host]:
    """Those of the board's component agents, or of one agent or group."""
    agents = [board.agents[each] for each in (board.agents if name is None else board.medium.mail.members(name))]
    found = [agent for agent in agents if isinstance(agent, Host)]
    if name is not None and not found:
        raise ValueError(f"{name!r} is not a component agent, nor a group of them")
    return found


def install(board: Board, cls: type[Component], on: str | None = None) -> list[str]:
    """Put a new version of a component into a run, as a journalled change. Gives the agents that now have it.

    Each component with the class's name is made again, from the arguments that it was first made with.
    The agent or group `on` gets one if it has none; those that an earlier call gave one lose it.
    """
    if not (isinstance(cls, type) and issubclass(cls, Component)):
        raise TypeError(f"install takes a Component subclass, not {cls!r}")

    def holders() -> list[str]:
        return [h.name for h in hosts(board) if cls.__name__ in (type(c).__name__ for c in h.agent.components)]

    if holders() if on is None else hosts(board, on):
        board.setup(partial(_install, cls, on), name=f"component {cls.__name__}")
    return holders()


def _install(cls: type[Component], on: str | None, board: Board) -> None:
    chosen = set() if on is None else {host.name for host in hosts(board, on)}
    for host in hosts(board):
        host.seat.install(cls, host.name in chosen)


def _prepare(agents: Collection[Agent]) -> None:
    for agent in agents:
        if not agent.is_initialised:
            raise agent._not_initialised()
        for component in agent.components:
            if component.async_loop_lock is not None:
                component.async_loop_lock.reset()


def _period(attributes: dict[str, Any]) -> float | None:
    period = attributes.pop("period", None)
    return None if period is None else number("period", period, positive=True)


def _plain(values: Array) -> object:
    return values.tolist() if values.dtype.char in "?bBhHiIlLqQefd" else label(values)
