"""The built JupyterLab extension is committed, so that installing needs no Node. tests/browser drives it."""

import hashlib
import json
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
SOURCE, BUILT = ROOT / "extensions" / "lab", ROOT / "extensions" / "prebuilt" / "smlab-lab"


def test_it_was_built_from_these_sources():
    files = [SOURCE / "package.json", *sorted((SOURCE / "src").iterdir())]
    digest = hashlib.sha256("".join(file.read_text(encoding="utf-8") for file in files).encode()).hexdigest()
    assert (BUILT / "sources.sha256").read_text().strip() == digest, (
        "run `npm ci && npm run build` in extensions/lab"
    )


def test_the_wheel_installs_it_where_jupyterlab_looks(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    entry = json.loads((BUILT / "package.json").read_text())["jupyterlab"]["_build"]["load"]
    with zipfile.ZipFile(wheel) as archive:
        shared = [name.partition(".data/data/")[2] for name in archive.namelist()]
    assert f"share/jupyter/labextensions/smlab-lab/{entry}" in shared
