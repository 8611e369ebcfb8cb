import pytest

import smlab


@pytest.fixture
def walk():
    """A model whose run ends at `distance` plus a standard normal draw, which is the same for each seed."""

    class Walker(smlab.Agent):
        async def run(self):
            await self.sleep(10 + self.params["distance"] + self.rng.gauss(0, 1))
            self.measure("arrived", self.now)

    return lambda board: board.add(Walker)


@pytest.fixture
def sweep():
    """`smlab.sweep`, in this process and timing each run unless told otherwise."""

    def run(model, params, **options):
        return smlab.sweep(
            model, params, **{"seeds": 3, "metrics": {"time": lambda b: b.now}, "n_jobs": 1, **options}
        )

    return run
