import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smlab.board import current_board


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("3", 3),
        ("-1e-3", -0.001),
        ("None", None),
        ("greedy", "greedy"),
        ("cook-1", "cook-1"),
        ("max", "max"),
        ("5s", "5s"),
        ("RATE", 4),
        ("RATE-1", 3),
        ("'RATE'", "RATE"),
        ("(RATE * 2)", 8),
        ("[RATE * i for i in range(2)]", [0, 4]),
        ("{'a b': (1, ')')}", {"a b": (1, ")")}),
        ("'$RATE {RATE} # --seed 2'", "$RATE {RATE} # --seed 2"),
        ("f'n{RATE}'", "n4"),
        ("RATE==4", True),
        ('"it\'s"', "it's"),
        ("3# no space", 3),
        ("3   # it's (not closed", 3),
    ],
)
def test_values(notebook, written, value):
    notebook.run(f"RATE = 4\n%board shop --seed=7 key={written}")
    assert dict(notebook["shop"].params) == {"key": value}
    assert notebook["shop"].seed == 7


def test_any_literal_survives_the_line(notebook):
    leaves = st.none() | st.booleans() | st.integers() | st.text()
    literals = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5)

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(literals)
    def check(value):
        notebook.shell.run_line_magic("board", f"shop a={value!r} b=1  # comment")
        assert dict(current_board().params) == {"a": value, "b": 1}

    check()


def test_names_are_text_even_if_the_notebook_has_them(notebook):
    notebook.run("orders = [1]\nwhich = 'late'\n%board shop")
    assert "orders/open" in notebook.run("%emit orders open")
    assert "late/a b" in notebook.run("%emit (which) 'a b'")


def test_an_option_may_be_written_as_a_keyword(notebook):
    notebook.run("%board seed=3 name=x\n%emit a b intensity=0.5")
    board = notebook["board"]
    assert (board.seed, dict(board.params)) == (3, {"name": "x"})
    assert [(each.current_intensity, each.payload) for each in board.sniff().pheromones] == [(0.5, {})]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("%board shop --sed 1", "did you mean '--seed'?"),
        ("%board shop --seed", "--seed needs a value"),
        ("%board shop --seed --clock wall", "--seed needs a value"),
        ("%board shop --seed 1.5", "whole number"),
        ("%board shop --seed 1 --seed 2", "given twice"),
        ("%board shop rate = 3", "no spaces around the ="),
        ("%board shop rate=", "rate needs a value"),
        ("%board shop rate=$RATE", "write (RATE)"),
        ("%board shop rate={RATE}", "write (RATE)"),
        ("%board shop rate=2*RAET", "'RAET' is not defined"),
        ("%board shop a='b", "never closed"),
        ("%board shop a=[1, 2", "brackets"),
        ("%board my-shop", "'my-shop' will not do"),
        ("%board smlab", "'smlab' will not do"),
        ("%board shop --clock fast", "'simulated', 'wall'"),
        ("%advance 30s", "must be a number"),
        ("%advance -3", "0 or more"),
        ("%advance 60 * 5", "quotes or brackets"),
        ("%advance 1 --until 2", "not both"),
        ("%advance 1 seconds=2", "given twice"),
        ("%step 0", "1 or more"),
        ("%play 0", "above 0"),
        ("%pause now", "unexpected 'now'"),
        ("%emit orders", "TYPE is missing"),
        ("%emit a b 2", "between 0 and 1"),
        ("%emit a b --half-life 1 --decay smlab.immortal()", "not both"),
        ("%emit a b --payload 1 x=2", "not both"),
        ("%flow --topic", "did you mean '--topics'?"),
        ("%%agent\npass", "NAME is missing"),
        ("%%agent a -m 3\npass", "no option named '-m'"),
        ("%%agent a name=b\npass", "cannot be an attribute"),
        ("%%agent a log=1\npass", "would hide Agent.log"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(notebook, line, complaint):
    notebook.run("%board kept --seed 1")
    output = notebook.fail(line)
    assert output.startswith("UsageError: ") and "\n" not in output
    assert complaint in output
    assert current_board() is notebook["kept"] is notebook["board"]
    assert (current_board().now, len(current_board().events())) == (0, 0)
