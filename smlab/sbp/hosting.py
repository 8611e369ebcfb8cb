"""An `SbpAgent`'s declarations, and the agent that `board.add` makes of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from smlab.agent import Agent
from smlab.medium.scents import ScentSpec
from smlab.sbp.listeners import Handler


class Declaration(NamedTuple):
    """One `@when` or `@on_scent`."""

    label: str
    private: bool  # whether the scent's id starts with the agent's name
    spec: ScentSpec
    handler: Handler


def scents_of(declarations: Iterable[Declaration], name: str, copy: bool) -> Iterator[tuple[str, Any, Handler]]:
    """The id, the arguments and the handler of each scent. No two ids are alike, even among an agent's copies."""
    uses: Counter[str] = Counter()
    for label, private, spec, handler in declarations:
        scent_id = f"{name}:{label}" if private or copy else label
        uses[scent_id] += 1
        suffix = f"#{uses[scent_id]}" if uses[scent_id] > 1 else ""
        yield scent_id + suffix, {field: getattr(spec, field) for field in spec.__struct_fields__}, handler


class HostedSbpAgent(Agent):
    """Its handlers call the `SbpAgent`'s methods, which act for whichever agent is running."""

    def __init__(self, source: object, agent_id: str, declarations: Iterable[Declaration]) -> None:
        self.source = source
        self._agent_id, self._declarations = agent_id, tuple(declarations)

    async def run(self) -> None:
        for scent_id, arguments, handler in scents_of(self._declarations, self.name, self.name != self._agent_id):
            self.register_scent(scent_id, **arguments)
            self.subscribe(scent_id, handler)
