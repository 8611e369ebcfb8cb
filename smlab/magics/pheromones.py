"""Writing and reading pheromones by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from IPython.core.magic import magics_class

from smlab.magics.base import SmlabMagics, magic, require_board
from smlab.magics.reports import clock
from smlab.medium.decay import exponential_decay

if TYPE_CHECKING:
    import pandas as pd


@magics_class
class PheromoneMagics(SmlabMagics):
    @magic
    def emit(
        self,
        trail: str,
        type: str,
        intensity: float = 1.0,
        *,
        half_life: float | None = None,
        decay: Any = None,
        payload: Any = None,
        tags: Any = None,
        merge_strategy: str = "reinforce",
        **fields: Any,
    ) -> None:
        """Deposit a pheromone of INTENSITY 0 to 1.

        Each key=value is a field of its payload. The options are those of `board.emit`, and --half-life
        is short for an exponential decay, in seconds. Agents react when the board next runs.

            %emit orders open 0.8 --half-life 20 table=4 dish=soup
            %emit alarms fire --decay smlab.immortal() --tags urgent
        """
        board = require_board()
        if half_life is not None:
            if decay is not None:
                raise TypeError("give either --half-life or --decay, not both")
            decay = exponential_decay(half_life=half_life)
        if fields:
            if payload is not None:
                raise TypeError("give either --payload or key=value fields, not both")
            payload = fields
        result = board.emit(
            trail, type, intensity, decay=decay, payload=payload, tags=tags, merge_strategy=merge_strategy
        )
        print(f"{clock(board)}: {result.action} {trail}/{type} at intensity {result.new_intensity:.3g}")

    @magic
    def sniff(
        self,
        trail: str | None = None,
        type: str | None = None,
        *,
        min_intensity: float = 0.0,
        tags: Any = None,
        limit: int | None = 100,
    ) -> pd.DataFrame:
        """Give a table of the live pheromones, strongest first.

        Ages are in seconds, and claimed pheromones are hidden. Looking is never logged.

            %sniff orders open --min-intensity 0.2
            table = %sniff --limit None
        """
        import pandas as pd

        found = require_board().sniff(trail, type, min_intensity=min_intensity, tags=tags, limit=limit)
        rows = [
            (each.trail, each.type, each.current_intensity, each.age_ms / 1000, each.payload, each.tags)
            for each in found.pheromones
        ]
        if (total := sum(each.count for each in found.aggregates.values())) > len(rows):
            print(f"The strongest {len(rows):,} of {total:,}; --limit None gives them all")
        elif not rows:
            print("No live, unclaimed pheromone matches")
        return pd.DataFrame(rows, columns=["trail", "type", "intensity", "age", "payload", "tags"])
