from types import SimpleNamespace

import pytest
from IPython.core.formatters import DisplayFormatter

import smlab
from smlab import views

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def shell():
    shell = SimpleNamespace(display_formatter=DisplayFormatter())
    views.register_formatters(shell)
    return shell


def as_html(shell, value):
    return shell.display_formatter.format(value)[0].get("text/html")


def test_whatever_users_wrote_stays_text(shell):
    board = smlab.Board(MARKUP, seed=1, params={"motto": MARKUP})
    with pytest.warns(smlab.SmlabWarning):
        agent = board.add(smlab.Agent, name=MARKUP, motto=MARKUP)
    board.emit(MARKUP, MARKUP, payload={MARKUP: MARKUP}, tags=MARKUP)
    before = board.digest()
    for value, mentions in ((board, 4), (agent, 3), (board.sniff(), 5)):
        page = as_html(shell, value)
        assert "<script" not in page
        assert page.count("&lt;script&gt;") == mentions
    assert board.digest() == before


def test_long_tables_are_cut_and_groups_take_one_row(shell):
    board = smlab.Board(seed=1)
    board.add(smlab.Agent, n=1000)
    for index in range(150):
        board.emit("jobs", "open", payload=index)
    assert as_html(shell, board).count("<tr>") == 4
    assert "and 130 more" in as_html(shell, board.sniff())


def test_unregistering_leaves_plain_text(shell):
    assert as_html(shell, smlab.Agent()) is None
    views.unregister_formatters(shell)
    assert as_html(shell, smlab.Board()) is None


@pytest.mark.filterwarnings("ignore::smlab.SmlabWarning")
def test_explanations_diffs_and_results_are_tables_in_which_text_stays_text(shell):
    class Poster(smlab.Agent):
        async def run(self):
            self.sniff(MARKUP)
            self.measure(MARKUP, self.choose([MARKUP, "plain"]))
            self.post_result(MARKUP, "Note", {MARKUP: MARKUP})

    board = smlab.Board(seed=1)
    board.emit(MARKUP, "note", payload=MARKUP)
    board.register_scent(MARKUP, smlab.count_gte(MARKUP, "note", 2))
    board.add(Poster, name=MARKUP)
    board.run(1)
    other = smlab.Board(seed=1)
    other.run(1)
    result = board.medium.results.read(board.events("result").id[0])
    for value in (
        smlab.why(board, agent=MARKUP),
        smlab.why_not(board, scent=MARKUP),
        smlab.diff(board, other),
        result,
    ):
        page = as_html(shell, value)
        assert "<script" not in page
        assert page.count("&lt;script&gt;") >= 2
    assert "chosen" in as_html(shell, smlab.why(board, agent=MARKUP))
