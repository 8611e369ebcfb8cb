import pytest

from smlab.board import set_current_board
from smlab.sbp import shared
from tests.magics.conftest import kernel, kernel_process  # noqa: F401


@pytest.fixture(autouse=True)
def fresh_shared_board(monkeypatch):
    monkeypatch.setattr(shared, "_boards", {})


@pytest.fixture
def current(board):
    """The board, chosen as `%board` would."""
    set_current_board(board)
    yield board
    set_current_board(None)
