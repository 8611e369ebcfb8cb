"""Memory for each event, and the time that `import smlab` takes."""

import resource
import subprocess
import sys
import tracemalloc
from functools import partial

import smlab
from benchmarks.harness import best


class Meter(smlab.Agent):
    @smlab.every(1)
    def sample(self):
        self.measure("level", None)  # a payload of one byte


def bytes_an_event(agents, seconds):
    """All that the run allocates and keeps, less the payloads."""
    board = smlab.Board(seed=0)
    board.add(Meter, n=agents)
    board.run(1)
    before = len(board.runtime.log)
    tracemalloc.start()
    board.run(seconds)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert not board.runtime.log.spilled
    return size / (len(board.runtime.log) - before) - 1


def imports_a_second(module):
    """Less the interpreter's own start."""

    def cost(code):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", code], check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    cost(f"import {module}")  # leaves the bytecode cached
    return 1 / (cost(f"import {module}") - cost("pass"))


def report(to):
    to.at_most("100,000 events", bytes_an_event(1_000, 100), 40, "bytes each")
    to.at_most("1,000,000 events", bytes_an_event(1_000, 1_000), 40, "bytes each")
    import mesa  # noqa: F401  # so that a missing peer is reported by name

    ours, peer = best(partial(imports_a_second, "smlab"), partial(imports_a_second, "mesa"))
    to.at_most(f"import, against Mesa's {1000 / peer:.0f} ms", 1000 / ours, 1000 / peer / 3, "ms")
