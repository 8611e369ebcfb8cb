import gc
import weakref

import pytest

TICKER = "%%agent ticker\n@smlab.every(1)\ndef tick(self):\n    print('tick')"


@pytest.fixture(autouse=True)
def started(notebook):
    notebook.run("%board shop --seed 1")


def test_a_class_body_behaves_as_one(notebook):
    notebook.run("RATE = 2\nSIZE = 100")
    cell = '''%%agent line-cook -n 2 pace=RATE mood=calm
"""Cooks."""
import os.path
from fractions import Fraction as F
from string import *
SIZE = 3
SQUARES = {i: [SIZE * j for j in range(i)] for i in range(SIZE)}
MENU = """soup
  bread"""
class Oops(Exception): ...
def __init__(self):
    super().__init__()
    self.__secret = F(1, 2)
@property
def double(self):
    return self.pace * RATE
async def run(self):
    await super().run()
    self.seen = (self.double, self.mood, self.__secret, os.path.basename("a/b"), digits[:2], SIZE)
'''
    assert notebook.run(cell) == "Added line-cook: 2 agents"
    notebook.run("RATE = 10\n%advance")
    cook = notebook["board"].agents["line-cook-1"]
    assert cook.seen == (20, "calm", 0.5, "b", "01", 100)
    assert (cook.SQUARES, cook.MENU) == ({0: [], 1: [0], 2: [0, 3]}, "soup\n  bread")
    assert (type(cook).__name__, cook.__doc__, cook.__smlab_source__) == ("LineCook", "Cooks.", cell)
    assert type(cook).run.__qualname__ == "LineCook.run"


def test_a_class_body_binds_nothing(notebook):
    notebook.run("cook, Cook, run = 1, 2, 3")
    before = {name: value for name, value in notebook.shell.user_ns.items() if name[0] != "_"}
    notebook.run("%%agent cook\nx = 1\nasync def run(self): pass\ndef cook(self): pass")
    assert {name: value for name, value in notebook.shell.user_ns.items() if name[0] != "_"} == before


def test_a_whole_class_with_helpers(notebook):
    notebook.run("""
        %%agent chef -n 2
        from dataclasses import dataclass
        @dataclass
        class Dish:
            size: int
        def plate(size):
            return Dish(size)
        class Staff(smlab.Agent):
            async def run(self):
                self.made = plate(self.index)
        class Cook(Staff):
            async def run(self):
                await super().run()
    """)
    notebook.run("%advance")
    chef = notebook["board"].agents["chef-1"]
    assert type(chef) is notebook["Cook"] and chef.made == notebook["Dish"](1)
    assert chef.__smlab_source__.startswith("%%agent chef -n 2\nfrom dataclasses")


def test_choosing_among_classes(notebook):
    two = "\nclass A(smlab.Agent): pass\nclass B(smlab.Agent): pass"
    assert "cannot choose between 'A', 'B'" in notebook.fail("%%agent c" + two)
    assert "does nothing by itself" in notebook.run("%%agent b" + two)
    assert type(notebook["board"].agents["b"]).__name__ == "B"
    assert "subclass of smlab.Agent" in notebook.fail("%%agent c\nclass C(dict): pass")


def test_running_again_replaces_and_leaks_nothing(notebook):
    notebook.run(TICKER.replace("ticker", "ticker -n 3"))
    notebook.run("%advance 1")
    old = weakref.ref(notebook["board"].agents["ticker-0"])
    assert notebook.run(TICKER) == "Replaced ticker"
    assert notebook.run("%advance 2").count("tick") == 2
    gc.collect()
    assert list(notebook["board"].agents) == ["ticker"] and old() is None


def test_renaming_in_a_cell_takes_back_the_old_name(notebook):
    notebook.run(TICKER, "one")
    assert notebook.run(TICKER.replace("ticker", "clock"), "one") == "Added clock, in place of this cell's ticker"
    notebook.run(TICKER.replace("ticker", "clock"), "two")  # which now owns the name
    notebook.run(TICKER, "one")
    assert set(notebook["board"].agents) == {"clock", "ticker"}


def test_one_cell_may_call_the_magic_many_times(notebook):
    notebook.run("for name in 'ab':\n    get_ipython().run_cell_magic('agent', name, 'pass')", "one")
    assert set(notebook["board"].agents) == {"a", "b"}


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("x = 1\ndef tick(self:", "line 3"),
        ("x = 1\n  y = 2", "IndentationError"),
        ("await self.sleep(1)", "'await' outside function"),
        ("x = missing", "'missing' is not defined"),
        ("def run(self): pass", "must be `async def run(self)`"),
        ("def __init__(self): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_faulty_cell_leaves_the_earlier_agents_running(notebook, body, complaint):
    notebook.run(TICKER, "one")
    for name in ("ticker", "renamed"):
        output = notebook.fail(f"%%agent {name}\n{body}", "one")
        assert complaint in output and "File " not in output
    assert notebook.run("%advance 2").count("tick") == 2


def test_blank_lines_above_the_magic_count(notebook):
    assert notebook.execute("\n\n%%agent a\nasync def run(self):\n    1 / 0")[0]
    assert "----> 5     1 / 0" in notebook.fail("%advance")


def test_a_member_used_without_self_is_pointed_out(notebook):
    notebook.run("SHARED = 1")
    cell = """
        %%agent cook
        import math
        LIMIT = SHARED = FINE = 3
        SQUARES = [FINE * i for i in range(2)]
        class Meal: ...
        def max(self): ...
        async def run(self):
            print([Meal() for _ in range(LIMIT)], max(SHARED, self.FINE, math.pi))
    """
    assert notebook.run(cell).splitlines() == [
        "The cell is a class body, so its methods must write self.LIMIT, not LIMIT",
        "The cell is a class body, so its methods must write self.Meal, not Meal",
        "Added cook",
    ]


def test_a_body_pasted_with_its_indentation_works(notebook):
    notebook.run("%board --seed 1")
    notebook.run("%%agent greeter\n    async def run(self):\n        self.log('hello')")
    notebook.run("%advance")
    assert notebook["board"].events("log").payload.tolist() == ["hello"]
