import os
import sqlite3
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal

import smlab
from smlab import SmlabWarning

CELLS = """
import dataclasses, enum, functools, re, numpy as np, pandas as pd, smlab
from collections import Counter
RATE, NAMES, TABLE, PATTERN = 1, {"ann", "bob", "cy"}, np.arange(5000.0), re.compile("a+")
FRAME, NESTED, UNUSED = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), {"deep": [Counter("aab")]}, 0
class Mood(enum.Enum):
    CALM = 1
@dataclasses.dataclass
class Order:
    size: int = 2
def scaled(factor):
    return lambda value, offset=0: value * factor + offset
triple = scaled(3)
@functools.cache
def cached():
    return 11
class Base(smlab.Agent):
    pace = 7
    @property
    def extra(self):
        return 13
class Cook(Base):
    async def run(self):
        parts = [RATE, len(NAMES), TABLE[2500], FRAME.a.sum(), Mood.CALM.value, Order().size, triple(1), cached()]
        await self.sleep(sum(parts) + self.rng.random() + self.params["delay"] + self.extra + self.pace)
        self.measure("seen", [self.name in {"x", "y", "z"}, len(NESTED), PATTERN.pattern])
    @smlab.when("a", "b", value=0.5)
    def react(self):
        pass
def model(board):
    board.add(Cook)
result = smlab.sweep(
    model, {"delay": [1]}, seeds=2, until=9000, stop_when=lambda b: b.now > 1e6,
    metrics={"time": lambda b: b.measures().time[0]}, n_jobs=1, store=STORE,
)
"""


def reused(cells, store):
    exec(compile(cells, f"cell-{hash(cells)}", "exec"), names := {"__name__": "__main__", "STORE": store})
    return names["result"].reused


def test_only_new_runs_are_run(sweep, walk, tmp_path):
    store = tmp_path / "new" / "runs.db"
    assert sweep(walk, {"distance": [1]}, store=store).reused == 0
    more = sweep(walk, {"distance": [2, 1]}, seeds=5, store=store)
    assert more.reused == 3
    assert_frame_equal(more.frame, sweep(walk, {"distance": [2, 1]}, seeds=5).frame)
    assert sweep(walk, {"distance": [2, 1]}, seeds=5, store=store).open(9).now == more.frame.time[9]


def test_the_key_is_the_same_in_another_process(tmp_path):
    program = f"STORE = {str(tmp_path)!r}\n{CELLS}\nprint(result.reused)"
    outputs = [
        subprocess.run(
            [sys.executable, "-c", "\n" * seed + program],
            env={**os.environ, "PYTHONHASHSEED": str(seed)},
            capture_output=True,
            text=True,
        )
        for seed in (1, 2)
    ]
    assert [(each.stdout, each.stderr) for each in outputs] == [("0\n", ""), ("2\n", "")]


CHANGES = [
    ("PATTERN = 1,", "PATTERN = 1.0,"),
    ('"cy"', '"di"'),
    ("class Mood", "TABLE[2500] = 0\nclass Mood"),
    ('"a+"', '"b+"'),
    ('"x", "y"]', '"x", "w"]'),
    ('"aab"', '"abb"'),
    ("CALM = 1", "CALM = 2"),
    ("int = 2", "int = 3"),
    ("scaled(3)", "scaled(4)"),
    ("offset=0", "offset=1"),
    ("factor + offset", "factor - offset"),
    ("return 11", "return 12"),
    ("pace = 7", "pace = 8"),
    ("return 13", "return 14"),
    ('"z"}', '"w"}'),
    ("value=0.5", "value=0.6"),
    ("add(Cook)", "add(Cook, 2)"),
    ('"delay": [1]', '"delay": [True]'),
    ("until=9000", "until=9001"),
    ("1e6", "2e6"),
    ("time[0]", "time[0] + 1"),
    ("n_jobs=1", "n_jobs=1, measures=True"),
]


def test_any_change_that_could_alter_a_result_changes_the_key(tmp_path):
    assert reused(CELLS, tmp_path) == 0
    assert reused("# a comment\n" + CELLS.replace("]}, 0", "]}, 1"), tmp_path) == 2
    assert [old for old, new in CHANGES if reused(CELLS.replace(old, new), tmp_path)] == []


@pytest.mark.parametrize("place", ["import knobs\ndef model(board):\n", "def model(board):\n    import knobs\n"])
def test_the_key_covers_the_users_own_modules(tmp_path, monkeypatch, place):
    monkeypatch.syspath_prepend(tmp_path)
    cells, counts = CELLS.replace("def model(board):\n", place + "    knobs.size()\n"), []
    for size in (1, 1, 22):
        (tmp_path / "knobs.py").write_text(f"def size():\n    return {size}\n")
        counts.append(reused(cells, tmp_path))
        sys.modules.pop("knobs", None)
    assert counts == [0, 2, 0]


def test_failed_runs_are_tried_again_and_warnings_are_repeated(sweep, walk, tmp_path):
    def model(board):
        (tmp_path / "data").read_text() if board.seed else None
        walk(board)

    with pytest.warns(SmlabWarning, match="2 of 3 runs failed|'idle'"):
        sweep(model, {"distance": 1, "idle": 0}, store=tmp_path)
    (tmp_path / "data").touch()
    for expected in (1, 3):
        with pytest.warns(SmlabWarning, match="nothing read the swept param 'idle'"):
            assert sweep(model, {"distance": 1, "idle": 0}, store=tmp_path).reused == expected


def test_another_file_is_refused_and_left_alone(sweep, walk, tmp_path):
    (tmp_path / "notes.txt").write_text("precious " * 100)
    connection = sqlite3.connect(tmp_path / "other.db")
    connection.execute("CREATE TABLE mine (a)")
    connection.close()
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(smlab.RunFileError, match=path.name):
            sweep(walk, {"distance": [1]}, store=path)
        assert path.read_bytes() == before
