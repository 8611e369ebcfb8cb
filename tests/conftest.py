import hypothesis
import pytest

import smlab

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def board():
    return smlab.Board(seed=1)


@pytest.fixture
def spawn(board):
    """Add an agent whose `run` is this function, under the function's name."""

    def add(run, n=None, **attributes):
        return board.add(type(run.__name__, (smlab.Agent,), {"run": run}), n, **attributes)

    return add
