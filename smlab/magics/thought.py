"""`%%thinker` and `%%thought`: a thinker's body, and a process's INI configuration."""

from __future__ import annotations

import ast
import inspect
import keyword
import linecache
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import magics_class

from smlab.board import Board, current_board
from smlab.core.errors import listed
from smlab.magics.agents import add_agents
from smlab.magics.base import SmlabMagics, magic
from smlab.magics.cells import Cell, same_scope
from smlab.medium.results import Promise
from smlab.thought import ConfigError, Conversation, Model, Thinker, ThoughtProcess, load_process, parse_config
from smlab.thought.keys import redact
from smlab.thought.thinkers import Speaker


@magics_class
class ThoughtMagics(SmlabMagics):
    @magic
    def thinker(
        self, cell: Cell, name: str, /, *, model: Any = None, timeout: float | None = None, **settings: Any
    ) -> None:
        """Define a thinker, and bind it to NAME.

        The cell is the body of `async def NAME(wisdom, turn)`, or holds a whole function and any helpers.
        Each key=value is in `turn.settings`. Running it again updates each `%%thought` that uses it.

            %%thinker titler --model gpt words=5
            title = await turn.ask(f"A title of {turn.settings['words']} words for: {wisdom['text']}")
            return {**wisdom, "title": title}
        """
        variable = self._variable("%%thinker", name, rival=ThoughtProcess)
        earlier = self.shell.user_ns.get(variable)
        try:
            function = _function_in(cell, variable)
            thinker = Thinker(function, name, model=_model(model), settings=settings, timeout=timeout)
        except BaseException:
            if earlier is not None:  # the cell's own `def` may have taken its name
                self.shell.user_ns[variable] = earlier
            raise
        vars(thinker)["__smlab_source__"] = cell.source
        self.shell.user_ns[variable] = thinker
        self._update_users_of(earlier)

    @magic
    def thought(
        self,
        cell: Cell,
        name: str,
        /,
        *,
        n: int | None = None,
        wisdom: Any = None,
        model: Any = None,
        section: str | None = None,
        log_dir: str | None = None,
        no_agent: bool = False,
        **substitutions: Any,
    ) -> None:
        """Define a thought process from INI text, bind it to NAME, and add it to the board if there is one.

        Thinkers, models and facilitators are the notebook's, by name. `wisdom` is the first wisdom, or a promise
        of it. Each key=value fills a `<!key!>` placeholder.

            %%thought editor --wisdom {"text": "Ants lay trails."}
            [editor]
            thoughtProcessConversationList.0.facilitatorModuleName = get-answer
            thoughtProcessConversationList.0.conversationThinkerListName = drafting

            [conversation-generator]
            drafting.thinkerList.0.configName = titler
        """
        variable = self._variable("%%thought", name, rival=Thinker)
        board = None if no_agent else current_board()
        promised = Promise.parse("wisdom", wisdom) is not None
        if board is None and (n is not None or promised):
            raise UsageError("%%thought: -n and a promise are for an agent; start a board with `%board NAME`")
        lines_above = len(linecache.getlines(cell.filename)) - len(cell.body.splitlines())
        options: dict[str, Any] = {"name": name, "model": _model(model), "log_dir": log_dir}
        options["wisdom"] = None if promised else wisdom
        attributes = {"wisdom": wisdom} if promised else {}
        home = None if board is None else weakref.ref(board)

        def define(first_time: bool = False) -> None:
            try:
                config = parse_config("\n" * lines_above + cell.body, substitutions, source=f"%%thought {name}")
                process = load_process(config, section, **self._catalogues(variable), **options)
            except ConfigError as error:
                raise UsageError(str(error)) from None
            vars(process)["__smlab_source__"] = redact(cell.source)
            place = home() if home else None
            if place is not None and (first_time or _still_on(place, name)):
                add_agents(cell, place, process, name, n, attributes)
            elif not first_time:
                print(f"Updated {name}")
            self.shell.user_ns[variable] = process
            self._definitions.pop(variable, None)
            self._definitions[variable] = process, define

        earlier = self.shell.user_ns.get(variable)
        define(first_time=True)
        self._update_users_of(earlier)

    @cached_property
    def _definitions(self) -> dict[str, tuple[ThoughtProcess, Callable[[], None]]]:
        """Each `%%thought`'s process and how to make it again, inner ones before those that use them."""
        return {}

    def _variable(self, magic: str, name: str, rival: type) -> str:
        variable = name.replace("-", "_")
        if not variable.isidentifier() or keyword.iskeyword(variable) or variable in ("board", "smlab"):
            raise UsageError(f"{magic}: {name!r} cannot be a variable here; pick another name")
        if isinstance(taken := self.shell.user_ns.get(variable), rival | Board | Model):
            raise UsageError(f"{magic}: {variable} is {taken!r}; pick another name")
        return variable

    def _update_users_of(self, earlier: object) -> None:
        function = earlier.function if isinstance(earlier, Thinker) else earlier
        for variable, (process, define) in list(self._definitions.items()):
            if self.shell.user_ns.get(variable) is not process:
                del self._definitions[variable]
            elif any(part is function for part in _parts(process)):
                define()

    def _catalogues(self, besides: str) -> dict[str, Any]:
        """The notebook's names, by kind. A function is a facilitator if its first parameter is `panel`."""
        hidden = {*self.shell.user_ns_hidden, besides}
        names = {key: value for key, value in self.shell.user_ns.items() if key[0] != "_" and key not in hidden}
        functions = {key: value for key, value in names.items() if inspect.isfunction(value)}
        leaders = {key: each for key, each in functions.items() if each.__code__.co_varnames[:1] == ("panel",)}
        others = {key: each for key, each in functions.items() if key not in leaders}
        return {
            "facilitators": leaders,
            "models": others | {key: value for key, value in names.items() if isinstance(value, Model)},
            "thinkers": {key: value for key, value in names.items() if _is_thinker(value)} | others,
        }


def _function_in(cell: Cell, variable: str) -> Any:
    """A cell that returns is a body. Otherwise its thinker is the definition called NAME, or the only one."""
    if any(isinstance(node, ast.Return | ast.Await) for node in same_scope(cell.statements)):
        return cell.enclose("async def _(wisdom, turn)", variable, cell.statements)
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    names = [node.name for node in cell.statements if isinstance(node, kinds)]
    if not names:
        raise UsageError("%%thinker: the cell must return the new wisdom, as in `return {**wisdom, ...}`")
    if variable not in names and len(names) > 1:
        raise UsageError(f"%%thinker: any of {listed(names)} could be the thinker; call that one `{variable}`")
    return cell.define()[variable if variable in names else names[0]]


def _model(model: object) -> object:
    if isinstance(model, str):  # a bare word that names nothing
        raise ValueError(f"the notebook has no model named {model!r}; make one with OpenAIModel or ScriptedModel")
    return model


def _is_thinker(value: object) -> bool:
    return isinstance(value, Speaker) or (isinstance(value, type) and hasattr(value, "execute_request"))


def _still_on(board: Board, name: str) -> bool:
    return board is current_board() and (name in board.agents or name in board.groups)


def _parts(speaker: object) -> Iterator[object]:
    """The conversations, processes and thinkers' functions within it, at any depth."""
    if isinstance(speaker, Thinker):
        yield speaker.function
    elif isinstance(speaker, ThoughtProcess | Conversation):
        inner = speaker.conversations if isinstance(speaker, ThoughtProcess) else speaker.thinkers
        for part in (*inner, *getattr(speaker, "settings", {}).values()):
            if isinstance(part, Speaker):
                yield part
                yield from _parts(part)
