import collections
import contextlib
import dataclasses
import datetime as dt
import fractions
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
import zoneinfo
from pathlib import Path

import msgspec
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import smlab
from smlab.core.payloads import Codec
from tests.models import INTERVENTIONS, new_diner

ROOT = Path(__file__).parents[2]


@dataclasses.dataclass(frozen=True)
class Order:
    item: str


@contextlib.contextmanager
def auditing(wanted):
    """The interpreter's audit events of one kind. A hook cannot be removed, so it is disarmed."""
    heard, armed = [], True
    sys.addaudithook(lambda event, arguments: armed and event == wanted and heard.append(arguments))
    yield heard
    armed = False


@pytest.fixture
def saved(tmp_path):
    board = new_diner(params={"half_life": 5})
    for move in INTERVENTIONS.values():
        move(board), board.run(0.5)
    board.emit("special", "order", payload={Order("tea")})
    board.step()
    smlab.save(board, tmp_path / "run.smlab")
    return board, tmp_path / "run.smlab"


def test_a_new_process_continues_to_the_digest_of_an_unbroken_run(saved, tmp_path):
    board, path = saved
    board.run()
    code = f"import smlab; b = smlab.load({str(path)!r}, trust=True); b.run(); print(b.digest())"
    # From another folder, where the model's module cannot be imported.
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).strip() == board.digest()


def test_a_forks_scheduled_entries_are_saved_and_a_loaded_run_saves_again(saved, tmp_path):
    board, path = saved
    board.run()
    smlab.save(smlab.fork(board, at=1), path)
    halfway = smlab.load(path, trust=True)
    halfway.run(until=4)
    smlab.save(halfway, path)
    resumed = smlab.load(path, trust=True)
    resumed.run()
    assert resumed.digest() == board.digest()
    assert resumed.sniff("special").pheromones[0].payload == {Order("tea")}
    assert [each.name for each in tmp_path.iterdir()] == ["run.smlab"]


def test_without_trust_it_opens_for_looking_and_unpickles_nothing(saved):
    board, path = saved
    with auditing("pickle.find_class") as unpickled:
        loaded = smlab.load(path)
        assert (loaded.digest(), loaded.now, loaded.seed) == (board.digest(), board.now, 1)
        assert (dict(loaded.params), loaded.versions["smlab"]) == ({"half_life": 2}, smlab.__version__)
        assert list(loaded.sniff("special").pheromones[0].payload) == [{"item": "tea"}]
        assert (len(loaded.events()), loaded.states()) == (len(board.events()), board.states())
        assert repr(smlab.why(loaded, agent="cook-0", at=5)) == repr(smlab.why(board, agent="cook-0", at=5))
        assert smlab.at(loaded, 3).inspect() == smlab.at(board, 3).inspect()
        with pytest.raises(TypeError, match="trust=True"):
            loaded.run()
        with pytest.raises(PermissionError, match="trust=True"):
            smlab.fork(smlab.at(loaded, 1))
        assert unpickled == []
        smlab.load(path, trust=True)
        assert unpickled


def test_a_secret_from_the_environment_is_named_and_not_kept(board, tmp_path, monkeypatch):
    monkeypatch.setenv("WEATHER_API_KEY", key := os.urandom(12).hex())
    board.add(smlab.Agent, name="caller", key=key)
    smlab.save(board, tmp_path / "run")
    assert key.encode() not in (tmp_path / "run").read_bytes()
    assert smlab.load(tmp_path / "run", trust=True).agents["caller"].key == key


@pytest.mark.parametrize("recorded", [False, True])
def test_a_key_typed_into_a_cell_is_blanked_in_the_file_but_kept_for_forks(tmp_path, recorded):
    named, shaped = os.urandom(12).hex(), f"sk-{os.urandom(12).hex()}"
    board = smlab.Board(path=tmp_path / "run" if recorded else None)
    cell = f"API_KEY = {named!r}\ndef build(board): board.extensions['keys'] = API_KEY, {shaped!r}"
    exec(cell, names := {"__name__": "__main__"})
    names["build"].__smlab_source__ = cell
    board.setup(names["build"])
    branch = smlab.fork(board)
    smlab.save(board if recorded else branch, tmp_path / "run")
    assert branch.extensions["keys"] == (named, shaped)
    assert [key for key in (named, shaped) if key.encode() in (tmp_path / "run").read_bytes()] == []
    assert smlab.load(tmp_path / "run", trust=True).extensions["keys"] == ("*" * 24, "*" * 27)


def test_a_file_of_format_1_opens_whole():
    loaded = smlab.load(Path(__file__).with_name("format-1.smlab"))
    assert loaded.digest() == "a6bc43093c1edeb7abcbb6556fa1968af7d05761208352db76da8151edf7b46d"
    assert (loaded.name, loaded.now, dict(loaded.params)) == ("shop", 12, {"pace": 2})
    assert loaded.events("result").payload[0]["data"] == {"order": 0, "sizes": (1, 2)}
    assert loaded.sources[0].startswith("%%agent customer")
    assert "written by customer" in repr(smlab.why(loaded, agent="cook-0"))


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="its code was saved on Python 3.11")
def test_a_file_of_format_1_continues():
    board = smlab.load(Path(__file__).with_name("format-1.smlab"), trust=True)
    board.run()
    assert len(board.events("result")) == 20


class TestBadFiles:
    @staticmethod
    def edit(path, sql):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(sql)

    @pytest.mark.parametrize(
        ("sql", "cause"),
        [
            ("PRAGMA user_version = 2", "has format 2"),
            ("PRAGMA application_id = 7", "another program's database"),
            ("DELETE FROM chunks WHERE log = 'journal'", r"has 0 of its \d+ journal"),
            ("UPDATE run SET header = replace(header, '\"seed\":1', '\"seed\":2')", "header fails its checksum"),
            ("DROP TABLE run; CREATE VIEW run AS SELECT 1", "tables are not those of a run"),
        ],
    )
    def test_an_edited_one_is_refused_with_the_cause(self, saved, sql, cause):
        self.edit(saved[1], sql)
        with pytest.raises(smlab.RunFileError, match=rf"run\.smlab.*{cause}"):
            smlab.load(saved[1])

    @pytest.mark.parametrize("content", [b"", b"id,time\n1,2\n"])
    def test_a_foreign_one(self, tmp_path, content):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(smlab.RunFileError, match="other' is not a smlab run"):
            smlab.load(tmp_path / "other")

    def test_a_missing_one_is_not_created(self, tmp_path):
        with pytest.raises(FileNotFoundError, match="absent"):
            smlab.load(tmp_path / "absent")
        assert not list(tmp_path.iterdir())

    def test_any_damage_is_either_refused_or_harmless(self, saved):
        (board, path), draws, refused = saved, random.Random(0), 0
        whole = path.read_bytes()
        used = [index for index, byte in enumerate(whole) if byte]
        for trial in range(300):
            damaged = bytearray(whole[: draws.randrange(len(whole))] if trial % 5 == 0 else whole)
            for place in draws.sample(used if trial % 2 else range(120), 2) if trial % 5 else ():
                damaged[place] = draws.randrange(256)
            path.write_bytes(damaged)
            try:
                loaded = smlab.load(path)
            except smlab.RunFileError as error:
                assert "run.smlab" in str(error)
                refused += 1
            else:
                assert (loaded.digest(), loaded.now) == (board.digest(), board.now)
        assert refused > 200

    def test_a_damaged_payload_fails_in_one_way_and_reaches_no_compiler(self):
        moment = dt.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("UTC"))
        parts = [
            np.arange(3.0),
            moment,
            {Order("a")},
            collections.deque([range(9)]),
            fractions.Fraction(1, 3),
            1 << 70,
        ]
        blob, draws, failures = Codec().freeze({(1, 2): parts}), random.Random(0), 0
        assert len(Codec().thaw(blob)) == 1
        with auditing("compile") as compiled:
            for _ in range(20_000):
                damaged = bytearray(blob)
                for _ in range(draws.randint(1, 3)):
                    damaged[draws.randrange(len(blob))] = draws.randrange(256)
                try:
                    Codec().thaw(damaged)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    failures += 1
        assert failures > 5_000
        assert compiled == []


def test_a_full_disk_leaves_the_earlier_file_whole(saved, tmp_path):
    board, path = saved
    earlier = path.read_bytes()
    board.emit("big", "one", payload=bytes(1 << 20))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, limits[1]))
    try:
        with pytest.raises(smlab.RunFileError, match=r"could not write .*run\.smlab"):
            smlab.save(board, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (earlier, [path])


RECORDER = """
import sys, smlab
from tests.models import new_diner
board = new_diner(params={"orders": 10**9}, path=sys.argv[1])
board.observe(lambda: print(len(board.runtime.log), flush=True))
if sys.argv[2] == "busy":
    board.run()
board.emit("last", "words")
input()
"""


class TestRecording:
    def test_the_file_follows_the_run(self, tmp_path):
        board = new_diner(path=tmp_path / "run", params={"half_life": 5})
        for move in INTERVENTIONS.values():
            move(board)
            assert smlab.load(tmp_path / "run").digest() == board.digest()
        resumed = smlab.load(tmp_path / "run", trust=True)
        resumed.run(), board.run()
        assert resumed.digest() == board.digest()

    def test_it_never_overwrites_unasked(self, saved):
        board, path = saved
        with pytest.raises(FileExistsError, match="overwrite=True"):
            smlab.Board(path=path)
        assert smlab.load(path).digest() == board.digest()
        first, second = (smlab.Board(name, path=path, overwrite=True) for name in ("first", "second"))
        with pytest.raises(smlab.RunFileError, match="'second' is recording"):
            smlab.save(board, path)
        first.emit("a", "b"), first.run(1), second.run(2)
        assert (smlab.load(path).name, smlab.load(path).digest()) == ("second", second.digest())

    @pytest.mark.parametrize(("mode", "seed"), [("busy", 1), ("busy", 2), ("busy", 3), ("idle", 4)])
    def test_a_killed_process_loses_at_most_the_last_second(self, tmp_path, mode, seed):
        command = [sys.executable, "-c", RECORDER, tmp_path / "run", mode]
        with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            logged = int(process.stdout.readline())
            time.sleep(1 + random.Random(seed).random() / 2)
            process.kill()
        assert len(smlab.load(tmp_path / "run").runtime.log) >= logged
        if seed in (1, 4):
            smlab.load(tmp_path / "run", trust=True).run(1)


class TestExport:
    @pytest.fixture
    def awkward(self, board):
        with pytest.warns(smlab.SmlabWarning):
            agent = board.add(smlab.Agent, name="=cmd|<b>é\x01")
        agent.measure("+level", -1.5), agent.measure("note", "@SUM(A1)"), agent.measure("pair", (1, np.arange(2)))
        agent.log("-1+1"), agent.send(agent.name, {(1, 2): 3})
        return board

    def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(self, awkward, tmp_path):
        smlab.export(awkward, tmp_path / "m.csv", "measures")
        smlab.export(awkward, tmp_path / "e.csv")
        measures, events = pd.read_csv(tmp_path / "m.csv"), pd.read_csv(tmp_path / "e.csv")
        assert measures.name.tolist() == ["'+level", "note", "pair"]
        assert (measures.value[0], measures.text[1], measures.text[2]) == (-1.5, "'@SUM(A1)", "[1,[0,1]]")
        assert set(events.agent) == {"'=cmd|<b>é\x01"}
        assert events.payload.tolist()[-2:] == ['"-1+1"', '"{(1, 2): 3}"']

    @pytest.mark.parametrize("table", ["events", "measures"])
    def test_parquet_has_every_row(self, tmp_path, table, monkeypatch):
        monkeypatch.setattr("smlab.history.exports._PART", 7)
        board = new_diner()
        board.run()
        smlab.export(board, tmp_path / "t.parquet", table)
        expected, found = getattr(board, table)(), pd.read_parquet(tmp_path / "t.parquet")
        for column in ["time", "value"] if table == "measures" else ["id", "time", "kind", "cause"]:
            assert found[column].tolist() == expected[column].tolist()

    def test_graphml(self, awkward, tmp_path):
        smlab.export(awkward, tmp_path / "flow.graphml")
        name = "=cmd|<b>é\ufffd"
        assert list(nx.read_graphml(tmp_path / "flow.graphml").edges(data=True)) == [
            (name, name, {"count": 1, "message": 1})
        ]

    def test_an_unknown_ending(self, board, tmp_path):
        with pytest.raises(ValueError, match=r"'\.parquet', '\.csv', '\.graphml'"):
            smlab.export(board, tmp_path / "run.xlsx")
