"""What an exported page holds. tests/browser opens one."""

import base64
import gzip
import json
import re

import pytest

import smlab
from smlab import views
from smlab.views import export


class Ticker(smlab.Agent):
    @smlab.every(1)
    def tick(self):
        self.emit("ticks", "tick", payload="</script><b>")


def exported(board, path, **options):
    views.export_html(board, path, **options)
    page = path.read_text()
    packed = re.search(r'id="smlab-run">([^<]*)<', page)[1]
    return page, json.loads(gzip.decompress(base64.b64decode(packed)))


def test_each_moment_is_the_dashboards_own_and_the_run_is_untouched(tmp_path):
    board = smlab.Board("<b>shop</b>", seed=1)
    board.add(Ticker, password="hunter2")
    board.run(8)
    digest = board.digest()
    page, run = exported(board, tmp_path / "run.html", moments=5)
    assert [moment["time"] for moment in run["moments"]] == [0, 2, 4, 6, 8]
    timeline = json.loads(run["texts"][run["moments"][2]["panels"]["timeline"]])
    assert [mark[1] for mark in timeline["marks"]] == [1, 2, 3, 4]
    assert [row[0] for row in run["events"]] == list(map(int, run["accounts"])) == board.events().id.tolist()
    assert "hunter2" not in str(run)
    assert "<b>" not in page
    assert not re.search("https?://", page)
    assert board.digest() == digest


def test_a_long_log_keeps_the_latest_events_before_each_moment(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_EVENTS", 30)
    board = smlab.Board(seed=1)
    board.add(Ticker)
    board.run(100)
    _, run = exported(board, tmp_path / "run.html", moments=3)
    assert [row[0] for row in run["events"]] == [0, *range(41, 51), *range(91, 101)]


def test_an_empty_board_exports_and_a_bad_argument_spares_the_old_file(tmp_path):
    page, run = exported(smlab.Board(seed=1), path := tmp_path / "run.html")
    assert len(run["moments"]) == 1
    with pytest.raises(ValueError, match="moments"):
        views.export_html(smlab.Board(), path, moments=1)
    assert path.read_text() == page
