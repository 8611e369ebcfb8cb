"""Everything that one board's agents coordinate through."""

from __future__ import annotations

from smlab.core.runtime import Runtime
from smlab.medium.claims import Claims
from smlab.medium.mail import Mail
from smlab.medium.pheromones import Pheromones
from smlab.medium.results import Results
from smlab.medium.scents import Scents
from smlab.medium.traces import Traces


class Medium:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.started_at = 0.0
        self.pheromones = Pheromones(runtime)
        self.traces = Traces(runtime)
        self.scents = Scents(runtime, self.pheromones, self.traces)
        self.claims = Claims(runtime, self.pheromones)
        self.mail = Mail(runtime)
        self.results = Results(runtime)

    def withdraw(self, events: range) -> None:
        """Remove the pheromones that these events created, and the traces that they last wrote."""
        self.pheromones.evaporate((), (), lambda pheromone: pheromone.created in events)
        self.traces.erase([trace for trace in self.traces.matching() if trace.written in events])
