import subprocess
import sys

from smlab.magics.base import registered


def footprint(shell):
    formatters = shell.display_formatter.formatters.values()
    return (
        {kind: sorted(table) for kind, table in shell.magics_manager.magics.items()},
        sorted(shell.magics_manager.registry),
        len(shell.configurables),
        {event: len(callbacks) for event, callbacks in shell.events.callbacks.items()},
        [len(each.type_printers) + len(each.deferred_printers) for each in formatters],
    )


def test_reloading_doubles_nothing_and_unloading_leaves_nothing(notebook):
    notebook.run("%unload_ext smlab")
    bare = footprint(notebook.shell)
    assert "advance" not in bare[0]["line"] and not registered(notebook.shell)
    notebook.run("%load_ext smlab")
    loaded = footprint(notebook.shell)
    notebook.run("%board shop --seed 1\n%reload_ext smlab\n%reload_ext smlab")
    assert footprint(notebook.shell) == loaded
    assert notebook.run("%advance 2") == "t=2: 0 new events"
    notebook.run("%unload_ext smlab")
    assert footprint(notebook.shell) == bare
    assert notebook["shop"].driver.show_error == notebook["smlab"].Board().driver.show_error


def test_every_magic_has_help_and_is_in_the_overview(notebook):
    overview = notebook.run("%smlab")
    names = [
        ("%%" if kind == "cell" else "%") + name
        for group in registered(notebook.shell)
        for kind, table in group.magics.items()
        for name in table
    ]
    assert {"%board", "%%agent", "%%setup", "%flow"} <= set(names)
    for name in names:
        [summary] = [line.split(maxsplit=1)[1] for line in overview.splitlines() if line.startswith(f"  {name} ")]
        assert summary in notebook.run(f"{name}?")
    assert "%%agent NAME [-n N] [key=value...]" in notebook.run("%%agent?")


def test_terminal_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    typed = "%load_ext smlab\n%board shop --seed 1\n%emit jobs open\n%advance 3\n%sniff\n%flow\n%trails\n"
    command = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-confirm-exit"]
    output = subprocess.run(command, input=typed, text=True, capture_output=True, timeout=60, check=True)
    assert "t=3: 0 new events" in output.stdout and "jobs" in output.stdout
    assert "Error" not in output.stdout + output.stderr and " at 0x" not in output.stdout
