"""`DecisionProcess`: building one, running it, and giving each agent its own."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Generic, Self, TypeVar

from smlab.agent import Agent
from smlab.board import current_agent, current_board
from smlab.core.errors import text, whole
from smlab.core.runtime import running
from smlab.decisions.actions import Action, F, Operator, Rule, taking
from smlab.decisions.agents import ProcessAgent
from smlab.decisions.container import IOContainer
from smlab.decisions.engine import Engine, Phase, Rules
from smlab.decisions.evaluators import Evaluator
from smlab.decisions.witnesses import Decision, Mind
from smlab.roster import kebab_case

S = TypeVar("S")
OperatorClass = TypeVar("OperatorClass", bound=type[Operator[Any]])


class DecisionProcess(Generic[S]):
    """A state, and operators that change it one cycle at a time until a termination check holds.

    `name` is the topic of its events on a board; by default it comes from the state's class.
    In an agent's code, a process that was made elsewhere stands for that agent's own copy of it.

    >>> countdown = DecisionProcess(lambda: 3).add_termination_check(lambda n, io: n == 0)
    >>> @countdown.operator("tick")
    ... class Tick(Operator[int]):
    ...     def can_perform(self, n, io):
    ...         return n > 0
    ...     def perform(self, n, io):
    ...         return n - 1
    >>> countdown(), countdown.num_cycles
    (0, 4)
    """

    def __init__(self, state_initializer: Callable[[], S], *, name: str | None = None) -> None:
        state = taking("state_initializer", state_initializer)()
        name = default_name(state) if name is None else text("name", name)
        self._engine = Engine(name, state_initializer, Rules([], [], [], [], []), state)
        self._private = current_agent() is not None  # one agent's already, so used as it is

    def __repr__(self) -> str:
        engine = self._mine
        stands = "done" if engine.done else Phase(engine.phase).name
        return (
            f"<DecisionProcess {engine.name!r}: {len(engine.operators)} operators, cycle {engine.cycle}, {stands}>"
        )

    # Building.

    def operator(self, op_name: str, **params: Any) -> Callable[[OperatorClass], OperatorClass]:
        """Add one instance of the decorated class. The class comes back, so decorators stack."""
        if not isinstance(op_name, str):
            raise TypeError('operator needs a name: @process.operator("fill")')

        def register(cls: OperatorClass) -> OperatorClass:
            if not (isinstance(cls, type) and issubclass(cls, Operator)):
                raise TypeError(f"@operator goes on a subclass of Operator, not on {cls!r}")
            self.add_operator(cls(op_name, **params))
            return cls

        return register

    def add_operator(self, op: Operator[S]) -> tuple[Rule, Action, Self]:
        """Gives the operator as an action factory, its action, and the process. Names may repeat."""
        if not isinstance(op, Operator):
            raise TypeError(f'add_operator takes an instance of an Operator, such as Fill("fill"); not {op!r}')
        cls = type(op).__name__
        if not (hasattr(op, "name") and hasattr(op, "params")):
            raise TypeError(f"{cls}.__init__ must call super().__init__(name, **params)")
        action = Action(op.name, taking(f"{cls}.perform", op.perform, "state", "io"), op.params)
        self._mine.operators.append((taking(f"{cls}.can_perform", op.can_perform, "state", "io"), action))
        return (lambda state, io: [action] if op.can_perform(state, io) else []), action, self

    def add_operator_c(self, op: Operator[S]) -> Self:
        """`add_operator`, for chaining."""
        return self.add_operator(op)[2]

    def add_termination_check(self, p: Callable[[S, IOContainer], object]) -> Self:
        """The process is done once any `p(state, io)` is true."""
        self._mine.checks.append(taking("a termination check", p, "state", "io"))
        return self

    def add_elaborator(self, e: Callable[[S, IOContainer], Mapping[str, Any]]) -> Self:
        """`e(state, io)` derives values for `io.e` in each cycle. It sees, and may override, earlier ones'."""
        self._mine.elaborators.append(taking("an elaborator", e, "state", "io"))
        return self

    def add_action_evaluator(self, ae: Evaluator) -> Self:
        """`ae(state, io, actions)` gives `ActionRank` items whenever there are several candidates."""
        self._mine.evaluators.append(taking("an evaluator", ae, "state", "io", "actions"))
        return self

    def add_action_factory(self, f: Callable[[S, IOContainer], object]) -> Self:
        """`f(state, io)` gives one candidate, several or `None`; see `create_named_action`."""
        self._mine.factories.append(taking("an action factory", f, "state", "io"))
        return self

    def termination_check(self, p: F) -> F:
        """`add_termination_check`, as a decorator."""
        self.add_termination_check(p)
        return p

    def elaborator(self, e: F) -> F:
        """`add_elaborator`, as a decorator."""
        self.add_elaborator(e)
        return e

    def action_evaluator(self, ae: F) -> F:
        """`add_action_evaluator`, as a decorator."""
        self.add_action_evaluator(ae)
        return ae

    def action_factory(self, f: F) -> F:
        """`add_action_factory`, as a decorator."""
        self.add_action_factory(f)
        return f

    # Running.

    def __call__(self, /, max_cycles: int | None = None, suppress_errors: bool = False, **args: Any) -> S | None:
        """Go on from where the process stands, with `args` in `io.args`. Gives the state if done, else `None`.

        The check that ends a process takes a cycle, so three actions need `max_cycles=4`.
        With `suppress_errors`, an error gives `None` and is kept in `last_error`.
        """
        __tracebackhide__ = True
        engine = self._mine
        limit = engine.limit(None if max_cycles is None else whole("max_cycles", max_cycles))
        engine.open(args)
        try:
            while engine.within(limit):
                engine.advance()
        except Exception:
            if not suppress_errors:
                raise
        finally:
            engine.close()
        return engine.state if engine.done else None

    def reinit(self) -> Self:
        """Go back to the start, with a fresh state. What was added stays, and so does `log`."""
        engine = self._mine
        engine.start(engine.initializer())
        return self

    def run_phase(self) -> Self:
        """Run the phase that `phase` names."""
        engine = self._mine
        engine.open({})
        try:
            if not engine.done:
                engine.advance(engine.phase)
        finally:
            engine.close()
        return self

    def run_cycles(self, n: int = 1) -> Self:
        """Run `n` cycles, or fewer if the process ends. One that is under way counts as the first."""
        __tracebackhide__ = True
        self(whole("n", n))
        return self

    def run_until_done(self) -> Self:
        __tracebackhide__ = True
        self()
        return self

    def phases(self) -> Iterator[Self]:
        """Yield the process after each phase, until it is done."""
        while not self.done:
            yield self.run_phase()

    def cycles(self) -> Iterator[Self]:
        """Yield the process after each cycle, until it is done."""
        while not self.done:
            yield self.run_cycles()

    # Looking.

    @property
    def name(self) -> str:
        return self._engine.name

    @name.setter
    def name(self, name: str) -> None:
        self._mine.name = text("name", name)

    @property
    def state(self) -> S:
        return self._mine.state  # type: ignore[no-any-return]

    @state.setter
    def state(self, state: S) -> None:
        self._mine.state = state

    @property
    def done(self) -> bool:
        return self._mine.done

    @property
    def phase(self) -> Phase:
        """The phase that runs next. A finished process stays in `TERMINATIONCHECK`."""
        return Phase(self._mine.phase)

    @property
    def num_cycles(self) -> int:
        return self._mine.cycle

    @property
    def io(self) -> IOContainer:
        return self._mine.io

    @property
    def operators(self) -> list[str]:
        """Each operator, as `chosen_action` would show it."""
        return list(self._mine.captions())

    @property
    def chosen_action(self) -> str | None:
        """The latest choice, such as `fill[jug=1]`. Parameters that start with an underscore are left out."""
        chosen = self._mine.chosen
        return None if chosen is None else chosen.caption

    @property
    def last_error(self) -> Exception | None:
        """What ended the latest call, even if it was suppressed."""
        return self._mine.last_error

    @property
    def trace(self) -> list[Decision]:
        """The last thousand decisions since `reinit`. Those made on a board are in its log instead."""
        return list(self._mine.trace.decisions)

    @property
    def log(self) -> str:
        """What has been printed to `io.o.log`."""
        return str(self.io.o.log.getvalue())

    def clear_log(self) -> Self:
        self.io.o.log.seek(0)
        self.io.o.log.truncate()
        return self

    # Each agent's own copy.

    def of(self, agent: Agent) -> DecisionProcess[S]:
        """The agent's own copy of this process, whether that is its root or one that its code has called."""
        if not isinstance(agent, Agent):
            raise TypeError(f"of takes an agent, such as board.agents[name]; not {agent!r}")
        if (own := Mind.of(agent).copies.get(self)) is None:
            raise LookupError(f"agent {agent.name!r} has not used process {self.name!r}")
        return own

    @property
    def __smlab_name__(self) -> str:
        return self.name

    @property
    def __smlab_agent__(self) -> Callable[[], ProcessAgent]:
        """Bound to the process as it is now, so that a later restart is not changed by what cells do to it."""
        return partial(ProcessAgent, self, self._spawn())

    @property
    def _mine(self) -> Engine:
        if self._private or (agent := current_agent()) is None:
            return self._engine
        copies = Mind.of(agent).copies
        if self not in copies:
            copies[self] = self._spawn()
        return copies[self]._engine

    def _spawn(self) -> Self:
        """A private copy at cycle 0. Its state is a copy of this one's if that has not run, or else fresh."""
        engine, twin = self._engine, copy.copy(self)
        state = engine.initializer() if engine.cycle else engine.state
        try:
            rules, state = _deep_copy((engine.rules, state), self, twin)
        except TypeError:  # something holds a lock or a connection
            rules = Rules._make([_copy_or_share(rule, self, twin) for rule in each] for each in engine.rules)
            if (copied := _copy_or_share(state, self, twin)) is state:
                copied = engine.initializer()
            state = copied
        twin._engine, twin._private = Engine(engine.name, engine.initializer, rules, state), True
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy made within a run, such as of an agent's attribute, is that agent's own already."""
        memo[id(self)] = twin = copy.copy(self)
        vars(twin).update(
            copy.deepcopy({**vars(self), "_engine": self._mine}, memo), _private=running() is not None
        )
        return twin


def default_name(state: object) -> str:
    return "process" if type(state).__module__ == "builtins" else kebab_case(type(state).__name__)


def _deep_copy(value: Any, process: object, twin: object) -> Any:
    board = current_board()
    return copy.deepcopy(value, {id(board): board, id(process): twin})


def _copy_or_share(value: Any, process: object, twin: object) -> Any:
    try:
        return _deep_copy(value, process, twin)
    except TypeError:
        return value
