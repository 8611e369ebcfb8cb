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
    _add_server(commands.add_parser("server", help="serve a new wall-clock board over SBP", allow_abbrev=False))
    _add_generate(commands.add_parser("generate", help="write a runnable agent", allow_abbrev=False))
    options, extra = parser.parse_known_args(argv)
    if options.command is _lab:
        _lab(options, extra)
        return
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    try:
        options.command(options)
    except (OSError, ValueError) as error:
        unnamed = isinstance(error, OSError) and error.strerror and not error.filename
        raise SystemExit(f"smlab: {error.args[1] if unnamed else error}") from None


def _add_server(server: argparse.ArgumentParser) -> None:
    server.description = "Serve a new wall-clock board over SBP, and print what its agents post, until Ctrl-C."
    server.epilog = "The token is random, unless the variable SMLAB_TOKEN gives one."
    server.add_argument("--port", type=int, default=8080, help="0 takes a free one (default: %(default)s)")
    server.add_argument("--host", default="127.0.0.1", help="beyond loopback, it needs --certfile or --insecure")
    server.add_argument("--certfile", help="a TLS certificate")
    server.add_argument("--keyfile", help="its private key, if that is in a file of its own")
    server.add_argument("--insecure", action="store_true", help="listen beyond loopback without TLS")
    server.add_argument("--name", action="append", default=[], help="a further host name to answer to")
    server.add_argument(
        "--webhook", action="append", default=[], help="a HOST or HOST:PORT that scents may post to"
    )
    server.add_argument("--seed", type=int, help="the board's seed")
    server.add_argument("--path", type=Path, help="a new file to record the run to")
    server.set_defaults(command=_server)


def _server(options: argparse.Namespace) -> None:
    from smlab.sbp.keys import key_file
    from smlab.server.commands import narrate
    from smlab.server.joining import TOKEN_VARIABLE

    board = smlab.Board(seed=options.seed, clock="wall", path=options.path)
    with smlab.serve(
        board,
        options.port,
        host=options.host,
        token=os.environ.get(TOKEN_VARIABLE) or None,
        certfile=options.certfile,
        keyfile=options.keyfile,
        insecure=options.insecure,
        names=options.name,
        webhooks=options.webhook,
    ) as server:
        print(f"Serving a board at {server.address}\nIts token is in {key_file(server.port)}", flush=True)
        narrate(board)


def _add_generate(generate: argparse.ArgumentParser) -> None:
    generate.description = "Write an agent that runs on a served board, or in a notebook."
    generate.add_argument("kind", choices=["python-agent"])
    generate.add_argument("--name", required=True, help="in kebab-case, such as hello-agent")
    generate.add_argument("--dir", type=Path, default=Path(), help="where to write it (default: here)")
    generate.set_defaults(command=_generate)


def _generate(options: argparse.Namespace) -> None:
    from smlab.server.commands import generate_agent

    path = generate_agent(options.name, options.dir.expanduser())
    print(f"Wrote {path}. With `smlab server` going, run it:\n  python {path} --blackboard localhost:8080")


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
