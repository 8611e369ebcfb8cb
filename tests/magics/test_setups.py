import pytest

import smlab
from smlab.core.restoring import Restorer


@pytest.fixture(autouse=True)
def started(notebook):
    notebook.run("%board shop --seed 1 tables=2")


def trails(notebook):
    return sorted(each.trail for each in notebook["board"].sniff().pheromones)


def test_it_assigns_notebook_names_as_any_cell_does(notebook):
    notebook.run("count, setup, gone, i = 1, 'mine', 0, 'kept'")
    notebook.run("""
        %%setup
        from math import *
        import os.path as paths
        count += 1
        size: int = board.params["tables"]
        squares = [last := size * i for i in range(size)]
        def twice(): return 2 * size
        class Table: pass
        del gone
    """)
    assert notebook.run("size = 5\ncount, squares, last, twice(), Table.__qualname__, floor(pi), setup, i") == (
        "(2, [0, 2], 2, 10, 'Table', 3, 'mine', 'kept')"
    )
    assert "paths" in notebook.shell.user_ns and "gone" not in notebook.shell.user_ns


@pytest.mark.parametrize(
    ("line", "ids", "left"),
    [
        ("%%setup", ("one", "one"), ["b"]),
        ("%%setup", ("one", "two"), ["a", "b"]),
        ("%%setup world", ("one", "two"), ["b"]),
        ("%%setup", (None, None), ["a", "b"]),
    ],
)
def test_which_version_is_taken_back(notebook, line, ids, left):
    for trail, cell_id in zip("ab", ids, strict=True):
        notebook.run(f"{line}\nboard.emit({trail!r}, 'x')", cell_id)
    assert trails(notebook) == left


def test_the_same_text_is_the_same_setup(notebook):
    for _ in range(2):
        notebook.run("%%setup\nboard.emit('a', 'x', merge_strategy='new')")
    assert trails(notebook) == ["a"]


@pytest.mark.parametrize("body", ["return", "yield", "x = (", "await board.arun()"])
def test_a_cell_that_does_not_compile_takes_nothing_back(notebook, body):
    notebook.run("%%setup world\nboard.emit('a', 'x')")
    output = notebook.fail(f"%%setup world\n{body}")
    assert "SyntaxError" in output and "line 2" in output
    assert trails(notebook) == ["a"]


def test_the_journalled_copy_sets_up_another_board(notebook):
    cell = (
        "%%setup\ndef lay(): board.emit(TRAIL, 'free', payload=n)\nfor n in range(board.params['tables']): lay()\n"
    )
    notebook.run("TRAIL = 'tables'")
    notebook.run(cell)
    notebook.run("TRAIL = 'changed'")
    other = smlab.Board(params={"tables": 5})
    restorer = Restorer(lambda key: other)
    runtime = notebook["board"].runtime
    *_, ((setup,), _) = [restorer.load(runtime.codec.thaw(bytes(entry.data))) for entry in runtime.journal]
    other.setup(setup)
    assert len(other.sniff("tables").pheromones) == 5
    assert (trails(notebook), notebook["n"], setup.__smlab_source__) == (["tables"] * 2, 1, cell)
