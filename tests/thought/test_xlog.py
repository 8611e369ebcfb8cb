import json

import numpy as np
import pytest

from smlab.thought import Thinker, ThinkerError, ThoughtProcess

LEVELS = ("status", "error", "verbose", "debug", "emphatic", "result")
AWKWARD = ["../up", "..", ".", "a/b", "a%2Fb", "a\\b", "C:x", "NUL", "a\0b", "é" * 300, "é" * 301]


def talk(wisdom, turn):
    for level in LEVELS:
        getattr(turn.log, level)(f"{level} of {turn.name}")
    return wisdom


def test_results_go_to_standard_output_and_nothing_is_written_unasked(capsys, tmp_path):
    ThoughtProcess([talk])()
    out, err = capsys.readouterr()
    assert out == "result of talk\n"
    assert err.splitlines() == [f"talk [{level}] {level} of talk" for level in ("status", "error", "emphatic")]
    assert not list(tmp_path.iterdir())
    ThoughtProcess([talk], verbose=True)()
    assert len(capsys.readouterr().err.splitlines()) == 5


def test_each_run_has_a_folder_and_each_thinker_a_file(tmp_path):
    process = ThoughtProcess([Thinker(talk, "a"), Thinker(talk, "b")], "demo", log_dir=tmp_path / "logs")
    process({"n": 1})
    process({"n": 1})
    folders = list(tmp_path.glob("logs/demo-*"))
    assert [sorted(file.name for file in folder.iterdir()) for folder in folders] == [["a.log", "b.log"]] * 2
    assert (folders[0] / "b.log").read_text().splitlines() == [
        "turn: conversation 'b', round 1",
        *(f"{level}: {level} of b" for level in LEVELS),
        "wisdom: {'n': 1}",
    ]


def test_process_files(tmp_path):
    def save(wisdom, turn):
        keep = turn.log.save_process_file
        keep("text", "lost")
        keep("text", "é")
        return keep("text", b"!", append=True), keep("data.json", {"x": np.arange(2)}, save_as_json=True)

    text, data = ThoughtProcess([save])()
    assert (text.read_text(encoding="utf-8"), json.loads(data.read_text())) == ("é!", {"x": [0, 1]})
    assert text.parent == data.parent
    assert text.parent.parent == tmp_path / "thought-logs"
    with pytest.raises(ThinkerError, match="save_as_json=True"):
        ThoughtProcess([lambda wisdom, turn: turn.log.save_process_file("x", {})])()


def test_no_name_leads_out_of_the_runs_folder_or_onto_another(tmp_path):
    def save(wisdom, turn):
        return [*wisdom, turn.log.save_process_file(turn.name, turn.name)]

    names = [*AWKWARD, str(tmp_path / "absolute")]
    paths = ThoughtProcess([Thinker(save, name) for name in names], "../run", log_dir=tmp_path / "a" / "logs")([])
    [folder] = (tmp_path / "a" / "logs").iterdir()
    files = [each for each in tmp_path.rglob("*") if each.is_file()]
    assert ({each.parent for each in files}, len(files)) == ({folder}, 2 * len(names))
    assert [path.read_text(encoding="utf-8") for path in paths] == names
