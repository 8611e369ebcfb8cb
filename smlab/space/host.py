"""The one agent that stands for a swarm on the board: it steps them all, and logs what came of that."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from smlab.agent import Agent
from smlab.board import Board
from smlab.core.payloads import encode
from smlab.space.flock import Flock, Outcome
from smlab.space.live import Space
from smlab.space.past import Rewind
from smlab.space.states import Layer, Payload, tick_time

if TYPE_CHECKING:
    from smlab.space.program import Program


class Plan(NamedTuple):
    """A checked request for a swarm."""

    program: Program
    size: int
    attributes: dict[str, str]
    initial: dict[str, Any]
    period: float

    def __smlab_agent__(self) -> Host:
        return Host(self)

    def snapshot(self, board: Board) -> Payload:
        """The swarm before `start`."""
        space = Space.of(board)
        layers = [each for each, state in space.current().items() if isinstance(state, Layer)]
        return {
            **{part: getattr(self, part) for part in ("size", "attributes", "initial", "period")},
            "key": 0,
            "program": len(space.programs),
            "fields": self.program.fields_among(layers),
            "params": self.program.params_among(board.params),
            "totals": {},
            "steps": -1,
        }


class Host(Agent):
    """A crash stops the whole swarm, and a restart starts it afresh."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._flock: Flock | None = None

    @staticmethod
    def add(board: Board, name: str, plan: Plan) -> None:
        """Compile first, so that if that fails, the swarm that it would replace goes on."""
        __tracebackhide__ = True
        space = Space.of(board)
        space.require_free(name, Flock.kind)
        Flock(name, plan.snapshot(board)).bind(plan.program, space.states, board.now)
        host = board.add(plan, name=name)
        try:
            with board.runtime.acting(host._actor):
                host._hatch()
        except Exception:
            board.remove(name)
            raise

    async def run(self) -> None:
        __tracebackhide__ = True
        flock, born = self._flock or self._hatch(), self.now
        for step in itertools.count(1):
            await self.sleep(max(0.0, tick_time(step, flock.period, born) - self.now))
            self._step(flock)

    def _hatch(self) -> Flock:
        __tracebackhide__ = True
        space = Space.of(self.board)
        snapshot = {**self._plan.snapshot(self.board), "key": self.rng.getrandbits(63)}
        space.programs.append(self._plan.program)
        space.hosts[self.name] = self
        flock: Flock = space.create(Flock, self.name, snapshot)
        self._flock = flock
        space.queue_keyframe()
        self._step(flock)
        return flock

    def _step(self, flock: Flock) -> None:
        __tracebackhide__ = True
        space, runtime, program = Space.of(self.board), self._runtime, self._plan.program
        news: Payload = {}
        if encode(params := program.params_among(runtime.params)) != encode(flock.params):  # 1 is not 1.0 here
            flock.bind(program, space.states, self.now, params)
            news["params"] = params
        try:
            outcome = flock.step(program, space.states, self.now, live=True)
        except KeyboardInterrupt:  # in mid-step, which no replay could repeat
            for name in (self.name, *flock.fields):
                space.states[name].logged_as = -1
            space.keyframe()
            raise
        error = outcome.error and self._explained(flock, outcome)
        tick = runtime.record(
            "tick", self.name, encode({"step": flock.steps, "checksum": outcome.checksum, **news})
        )
        if flock.steps or any(outcome.counts.values()):
            for name, count in outcome.counts.items():
                runtime.record("measure", name, encode(count), tick)
        for name, report in outcome.reports.items():
            activity, earlier = runtime.scheduler.current, runtime.scheduler.current.cause
            runtime.perceive("report", name, runtime.codec.freeze(report), tick)
            self.emit(self.name, name)
            activity.cause = earlier  # the next step does not follow from it
        space.changed(flock.fields, tick)
        if error is not None:
            error.add_note(f"in agent {outcome.culprit} of the swarm")
            raise error

    def _explained(self, flock: Flock, outcome: Outcome) -> Exception | None:
        """Compiled code leaves no traceback. So go back a step, and run the culprit uncompiled."""
        if not self._plan.program.step.compiled:
            return outcome.error
        states = Rewind(self.board).to(self.now).states
        twin = states[self.name]
        assert isinstance(twin, Flock)
        binding = twin.bind(self._plan.program, states, self.now, flock.params)
        error: Exception | None = binding.run(flock.key, flock.steps, self.now, False, outcome.culprit)
        return error or outcome.error
