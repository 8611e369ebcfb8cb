"""The `smlab` command."""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import smlab
from smlab.views import assets

TOUR = "01-tour.ipynb"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="smlab", description="A laboratory for multi-agent coordination.")
    parser.add_argument("--version", action="version", version=f"smlab {smlab.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    lab = commands.add_parser(
        "lab",
        help="open the tour in JupyterLab",
        description="Open the tour in JupyterLab, on your own copy of smlab's notebooks.",
        epilog="Other options go to JupyterLab, such as --port=8899, --no-browser or --ip=0.0.0.0.",
        allow_abbrev=False,
    )
    lab.add_argument(
        "--dir",
        "--notebook-dir",
        "--ServerApp.root_dir",
        type=Path,
        default=Path("smlab-notebooks"),
        help="the folder to work in (default: %(default)s); files that are there already are left alone",
    )
    lab.set_defaults(command=_lab)
    options, extra = parser.parse_known_args(argv)
    options.command(options, extra)


def _lab(options: argparse.Namespace, extra: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    folder = options.dir.expanduser().resolve()
    try:
        copy_notebooks(folder)
    except OSError as error:
        raise SystemExit(
            f"smlab lab: cannot put the notebooks in {folder} ({error.strerror}); choose another --dir"
        ) from None
    defaults = {
        "--ServerApp.root_dir": folder,
        "--LabApp.default_url": f"/lab/tree/{TOUR}",
        "--ServerApp.allow_root": True,
    }
    given = {option.partition("=")[0] for option in extra}
    arguments = [f"{name}={value}" for name, value in defaults.items() if name not in given]
    with tempfile.TemporaryDirectory(prefix="smlab-") as data:
        _write_kernel(Path(data))
        os.environ["JUPYTER_PATH"] = _first_in("JUPYTER_PATH", data)
        LabApp.launch_instance([*arguments, *extra])  # type: ignore[no-untyped-call]


def copy_notebooks(folder: Path) -> None:
    """Add to the folder each of smlab's notebooks, and their data files, that it does not have."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in assets.NOTEBOOKS.rglob("*"):
        relative = source.relative_to(assets.NOTEBOOKS)
        target, hidden = folder / relative, any(part.startswith((".", "__")) for part in relative.parts)
        if source.is_file() and not hidden and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)  # without its permissions, which may be read-only


def _write_kernel(data: Path) -> None:
    """A "python3" kernel that is this very Python, to stand ahead of any other of that name."""
    from ipykernel.kernelspec import write_kernel_spec

    spec: dict[str, object] = {"display_name": "Python 3 (smlab)"}
    if assets.IN_CHECKOUT:  # which may never have been installed
        spec["env"] = {"PYTHONPATH": _first_in("PYTHONPATH", str(assets.ROOT))}
    write_kernel_spec(data / "kernels" / "python3", overrides=spec)


def _first_in(variable: str, path: str) -> str:
    return os.pathsep.join(filter(None, [path, os.environ.get(variable)]))
