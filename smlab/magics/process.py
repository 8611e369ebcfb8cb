"""`%%process`: a decision process from a cell, with as little ceremony as is unambiguous."""

from __future__ import annotations

import ast
import enum
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import magics_class

from smlab.core.errors import listed
from smlab.decisions import Action, Cogent, DecisionProcess, IOContainer, Operator
from smlab.decisions.process import default_name
from smlab.magics.agents import add_agents
from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.cells import Cell, same_scope
from smlab.roster import kebab_case

Root = DecisionProcess[Any] | Cogent[Any]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@magics_class
class ProcessMagics(SmlabMagics):
    @magic
    def process(self, cell: Cell, name: str, /, *, n: int | None = None, **arguments: Any) -> None:
        """Define a decision process, bind it to NAME, and add it as an agent.

        The cell holds a state class, `Operator` subclasses and termination checks `(state, io)`:

            %%process kettle -n 2 period=0.5
            class Water:
                degrees = 20

            class Heat(Operator):
                def can_perform(self, state, io):
                    return state.degrees < 100
                def perform(self, state, io):
                    state.degrees += 10

            def boiled(state, io):
                return state.degrees >= 100

        A function `(state, io, actions)` is an evaluator. Below the state class NAME is the process, for
        `@NAME.operator("fill", jug=1)`, `@NAME.elaborator` and the like. Or the cell may build a
        `DecisionProcess` or a `Cogent` itself; of several, the one called NAME is the root.

        `period` is the seconds between cycles, and any other `key=value` is in `io.args`.
        """
        board, namespace, variable = require_board(), self.shell.user_ns, name.replace("-", "_")
        if not variable.isidentifier() or variable in ("board", "smlab") or namespace.get(variable) is board:
            raise UsageError(f"%%process: {name!r} cannot be bound to a process; pick another name")
        for each in (DecisionProcess, IOContainer, Operator):
            namespace.setdefault(each.__name__, each)
        before = {variable: namespace[variable]} if variable in namespace else {}
        try:
            namespace[variable] = root = _Draft(cell, name, variable).build()
            vars(root)["__smlab_source__"] = vars(_process_of(root))["__smlab_source__"] = cell.source
            add_agents(cell, board, root, name, n, arguments)
        except BaseException:  # the earlier agents go on, so the name still means their process
            namespace.pop(variable, None)
            namespace.update(before)
            raise


class _Draft:
    """Runs the cell, and puts together what it defined. Loose parts are those that it did not add itself."""

    def __init__(self, cell: Cell, name: str, variable: str) -> None:
        self._cell, self._name, self._variable = cell, name, variable
        nodes = [node for statement in cell.statements for node in ast.walk(statement)]
        callees = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        uses = [(word, id(node) in callees) for node in nodes if (word := _word_read(node))]
        self._called = {word for word, called in uses if called}
        self._passed = {word for word, called in uses if not called}
        self._registered = {
            node.name
            for node in nodes
            if isinstance(node, _DEFINITIONS) and any(map(_is_registration, node.decorator_list))
        }

    def build(self) -> Root:
        statements, namespace = self._cell.statements, self._cell.shell.user_ns
        uses_name = [index for index, each in enumerate(statements) if self._variable in _read_at_once(each)]
        if uses_name and self._variable not in _bound_by(statements):
            self._cell.run(statements[: uses_name[0]])
            namespace[self._variable] = root = self._new_process(statements[: uses_name[0]])
            self._cell.run(statements[uses_name[0] :])
            self._adopt_loose_parts(root)
            return root
        self._cell.run()
        made = self._made(statements)
        built = {key: value for key, value in made.items() if isinstance(value, DecisionProcess | Cogent)}
        if self._variable in made.keys() - built.keys():
            raise _refusal(f"the cell defines {self._variable!r}, which is to be the process; rename one of them")
        if built:
            return self._root_among(built)
        root = self._new_process(statements)
        self._adopt_loose_parts(root)
        if not root.operators:
            raise _refusal("the cell has no operator; write a subclass of Operator with can_perform and perform")
        return root

    def _made(self, statements: list[ast.stmt]) -> dict[str, Any]:
        namespace = self._cell.shell.user_ns
        return {name: namespace[name] for name in _bound_by(statements) if name in namespace}

    def _new_process(self, statements: list[ast.stmt]) -> DecisionProcess[Any]:
        classes = [each for each in self._made(statements).values() if isinstance(each, type)]
        others = [each for each in classes if not issubclass(each, Operator | enum.Enum | BaseException)]
        declared = {state for each in classes for state in _declared_states(each)}
        for found in (declared, set(others), {each for each in others if each.__name__ == "State"}):
            if len(found) == 1:
                [state] = found
                break
        else:
            names = listed([each.__name__ for each in others])
            problem = f"any of {names} could be the state" if others else "the state class must come first"
            raise _refusal(f"{problem}; or write `{self._variable} = DecisionProcess(TheState)`")
        required = [each.name for each in _parameters(state) if each.default is each.empty]
        if required:
            raise _refusal(f"the state class {state.__name__} needs a default for {listed(required)}")
        return DecisionProcess(state, name=self._name)

    def _root_among(self, built: dict[str, Root]) -> Root:
        cogents: set[Root] = {each for each in built.values() if isinstance(each, Cogent)}
        roots = {built[self._variable]} if self._variable in built else cogents or set(built.values())
        if len(roots) > 1:
            raise _refusal(f"any of {listed(built)} could be the root; call that one `{self._variable}`")
        [root] = roots
        process = _process_of(root)
        if process.name == default_name(process.state):
            process.name = self._name
        operators = [op.name for op in self._loose_operators()]
        loose = [*operators, *(name for name, _ in self._loose_rules(process) if name not in self._called)]
        several = len(set(map(_process_of, built.values()))) > 1
        if (several and loose) or (operators and process.operators and self._variable not in built):
            raise _refusal(
                f"no process has {listed(loose)}; use @PROCESS.operator(name) or @PROCESS.termination_check"
            )
        self._adopt_loose_parts(process, explicit=True)
        return root

    def _adopt_loose_parts(self, process: DecisionProcess[Any], explicit: bool = False) -> None:
        for operator in self._loose_operators():
            process.add_operator(operator)
        for name, rule in self._loose_rules(process):
            if name in self._called:  # a helper
                continue
            if len(_parameters(rule)) == 3:
                process.add_action_evaluator(rule)
            else:
                process.add_termination_check(_SupposedCheck(rule, name, self._variable))
        if not explicit and not process._engine.checks:
            self._refuse_near_misses(process)

    def _refuse_near_misses(self, process: DecisionProcess[Any]) -> None:
        """A process need never end, but one with something like a check was probably meant to."""
        for name, function in self._loose_functions(process):
            takes = [each.name for each in _parameters(function)]
            if len(takes) == 2 and _is_rule(function):
                problem = "is called in the cell, so it may be only a helper"
            elif takes[:1] == ["state"] and len(takes) < 3 and name not in self._called:
                problem = "would be a termination check if it took (state, io)"
            else:
                continue
            advice = f"mark a check with @{self._variable}.termination_check, or start a helper's name with _"
            raise _refusal(f"{name} {problem}; {advice}")

    def _loose_operators(self) -> Iterator[Operator[Any]]:
        made = self._made(self._cell.statements)
        classes = {key: each for key, each in made.items() if isinstance(each, type) and issubclass(each, Operator)}
        loose = {key: each for key, each in classes.items() if key not in self._registered | self._called}
        for name, value in made.items():
            if isinstance(value, Operator) and name not in self._passed:
                yield value
            elif name in loose and not name.startswith("_"):
                heirs = [key for key, each in classes.items() if each is not value and issubclass(each, value)]
                if not heirs:
                    if missing := sorted(value.__abstractmethods__):
                        raise _refusal(f"operator {name} needs {' and '.join(missing)}, taking (self, state, io)")
                    params = {"terminal": True} if getattr(value, "terminal", None) is True else {}
                    yield value(kebab_case(name), **params) if _parameters(value) else value()
                elif not inspect.isabstract(value) and any(heir in loose for heir in heirs):
                    raise _refusal(
                        f"{name} could be an operator, or only the base of {listed(heirs)}; "
                        f"mark it with @{self._variable}.operator(name), or start its name with _"
                    )

    def _loose_rules(self, process: DecisionProcess[Any]) -> list[tuple[str, Callable[..., Any]]]:
        return [(name, function) for name, function in self._loose_functions(process) if _is_rule(function)]

    def _loose_functions(self, process: DecisionProcess[Any]) -> Iterator[tuple[str, Callable[..., Any]]]:
        """Those of the cell and of its state class. A method's name is written with a dot."""
        made, state = self._made(self._cell.statements), type(process.state)
        if any(each is state for each in made.values()):
            made |= {f".{name}": getattr(state, name, None) for name in vars(state)}
        for name, value in made.items():
            bare = name.lstrip(".")
            taken = name in self._passed or bare in self._registered or bare.startswith("_")
            if inspect.isfunction(value) and not taken:
                yield name, value


class _SupposedCheck:
    """An elaborator or a factory has a check's signature, and would end the process at once if taken for one."""

    def __init__(self, check: Callable[..., object], name: str, process: str) -> None:
        self._check, self._name, self._process = check, name.lstrip("."), process

    def __call__(self, state: object, io: IOContainer) -> object:
        answer = self._check(state, io)
        if type(answer) is not bool and isinstance(answer, Mapping | Action | list | Iterator):
            raise TypeError(
                f"{self._name} was taken for a termination check, but gave a {type(answer).__name__}; mark it with "
                f"@{self._process}.elaborator, .action_factory or .termination_check"
            )
        return answer


def _refusal(problem: str) -> UsageError:
    return UsageError(f"%%process: {problem}")


def _process_of(root: Root) -> DecisionProcess[Any]:
    return root.dp if isinstance(root, Cogent) else root


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a subclass of a built-in
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _is_rule(function: Callable[..., Any]) -> bool:
    """Whether it takes (state, io) or (state, io, actions), going by its second parameter."""
    takes = _parameters(function)
    return len(takes) in (2, 3) and (takes[1].name.strip("_") in ("io", "") or "IOContainer" in str(takes[1]))


def _declared_states(cls: type) -> list[type]:
    """The `State` of `class Fill(Operator[State])`."""
    bases = [base for base in getattr(cls, "__orig_bases__", ()) if typing.get_origin(base) is Operator]
    named = [each for base in bases for each in typing.get_args(base) if isinstance(each, type)]
    return [each for each in named if each.__module__ not in ("builtins", "typing")]


def _bound_by(statements: list[ast.stmt]) -> list[str]:
    """The names that these statements define or assign, short of loop variables."""
    names: list[str] = []
    for node in same_scope(statements):
        if isinstance(node, _DEFINITIONS):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (each for each in same_scope([node]) if isinstance(each, ast.Name))
            names += [each.id for each in stored if isinstance(each.ctx, ast.Store)]
    return names


def _read_at_once(statement: ast.stmt) -> set[str | None]:
    """The names that a statement reads as it runs, rather than later, inside a function."""
    read: set[str | None] = set()
    for node in same_scope([statement]):
        read.add(_word_read(node))
        if isinstance(node, _DEFINITIONS):
            read.update(map(_word_read, same_scope(node.decorator_list)))
    return read


def _word_read(node: ast.AST) -> str | None:
    """`name` for a variable that is read, and `.name` for an attribute."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return node.id
    return f".{node.attr}" if isinstance(node, ast.Attribute) else None


def _is_registration(decorator: ast.expr) -> bool:
    """Whether it is a method of a process or a cogent, such as `@jugs.operator("fill")`."""
    method = decorator.func if isinstance(decorator, ast.Call) else decorator
    return isinstance(method, ast.Attribute) and (method.attr in vars(DecisionProcess) | vars(Cogent))
