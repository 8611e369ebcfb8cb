"""`smlab lab` short of the browser, which tests/browser covers, and the wheel that it runs from."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import smlab
from smlab import cli

ROOT = Path(__file__).parents[1]


def test_the_copy_of_the_notebooks_is_writable_and_keeps_edits(tmp_path):
    folder = tmp_path / "new" / "folder"
    cli.copy_notebooks(folder)
    tour = folder / cli.TOUR
    assert tour.read_bytes() == (ROOT / "notebooks" / cli.TOUR).read_bytes()
    tour.write_text("my work")
    cli.copy_notebooks(folder)
    assert tour.read_text() == "my work"
    tour.unlink()
    cli.copy_notebooks(folder)
    assert tour.exists()


def test_a_folder_that_cannot_be_made_is_a_one_line_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match=r"cannot put the notebooks in .*file.*; choose another --dir"):
        cli.main(["lab", "--dir", str(tmp_path / "file")])


def test_usage_and_version(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main([])
    assert "usage: smlab" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert capsys.readouterr().out == f"smlab {smlab.__version__}\n"


def test_the_wheel_alone_is_enough_for_the_views_and_the_tour(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = """
import pathlib, smlab, smlab.cli
assert pathlib.Path(smlab.__file__).parents[1].samefile(".")
smlab.views.FlowView(smlab.Board()), smlab.views.TrailsView(smlab.Board())
smlab.cli.copy_notebooks(pathlib.Path("copy"))
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "copy" / cli.TOUR).read_bytes() == (ROOT / "notebooks" / cli.TOUR).read_bytes()


def test_binder_pins_every_dependency_within_its_range():
    lines = (ROOT / "binder" / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"{needed}: make binder/requirements.txt again, as its header says"


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("My New Agent", "my-new-agent"),
        ("KidneySegmentationAgent", "kidney-segmentation-agent"),
        ("grabDailyNewsWorker", "grab-daily-news-worker"),
        ("2-my-new-agent", "my-new-agent"),
        ("../up", "up"),
        ("random", "random-agent"),
    ],
)
def test_generate_refuses_a_bad_name_and_offers_a_good_one(tmp_path, name, hint):
    with pytest.raises(SystemExit, match=f"try '{hint}'"):
        cli.main(["generate", "python-agent", "--name", name, "--dir", str(tmp_path)])
    assert not list(tmp_path.iterdir())


def test_generate_keeps_a_file_that_exists(tmp_path):
    (tmp_path / "my_new_agent_2.py").write_text("my work")
    with pytest.raises(SystemExit, match=r"exists.*my_new_agent_2\.py"):
        cli.main(["generate", "python-agent", "--name", "my-new-agent-2", "--dir", str(tmp_path)])
    assert (tmp_path / "my_new_agent_2.py").read_text() == "my work"


def test_a_generated_agent_says_hello_and_goodbye_on_a_served_board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("SMLAB_TOKEN", "not-for-showing")
    cli.main(["generate", "python-agent", "--name", "hello-agent"])
    command = [sys.executable, "-m", "smlab", "server", "--port", "0", "--path", "run.smlab"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            port = (opening := server.stdout.readline()).strip().rpartition(":")[2]
            monkeypatch.delenv("SMLAB_TOKEN")
            with pytest.raises(SystemExit, match=f"cannot listen on 127.0.0.1:{port}"):
                cli.main(["server", "--port", port])
            options = ["--blackboard", f"localhost:{port}", "--spec", '{"name":"HelloAgent"}']
            subprocess.run([sys.executable, "hello_agent.py", *options], check=True, timeout=60)
            lines = [server.stdout.readline() for _ in range(4)]
        finally:
            server.terminate()
    assert [line.split()[1:3] for line in lines[1:]] == [
        [kind, "HelloAgent"] for kind in ("hello", "status", "goodbye")
    ]
    assert server.returncode == 0 and "not-for-showing" not in "".join([opening, *lines])
    assert smlab.load("run.smlab").states() == {"HelloAgent": smlab.AgentState.COMPLETED}
    assert not list(tmp_path.glob("*.key"))
