"""Two notebooks to test magics in, both with smlab loaded: `notebook`, in this process, and `kernel`, a real one.

Each has `run(cell)`, which gives the cell's output as plain text and fails the test on an error, and
`fail(cell)`, which gives the output of a cell that must fail, traceback included. Cells are dedented.
"""

import atexit
import contextlib
import io
import re
import sys
import textwrap
import time
from collections import defaultdict

import pytest
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.manager import start_new_kernel
from traitlets.config import Config

from smlab.board import set_current_board

TIMEOUT = 60


class Cells:
    def run(self, cell, cell_id=None):
        succeeded, output = self.execute(textwrap.dedent(cell).strip("\n"), cell_id)
        assert succeeded, output
        return output

    def fail(self, cell, cell_id=None):
        succeeded, output = self.execute(textwrap.dedent(cell).strip("\n"), cell_id)
        assert not succeeded, output
        return output


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m|Out\[\d+\]: \n?", "", text).strip("\n")


class Notebook(Cells):
    """`notebook["name"]` is a notebook name's value, and `notebook.shell` the shell."""

    def __init__(self, shell):
        self.shell = shell

    def __getitem__(self, name):
        return self.shell.user_ns[name]

    def execute(self, cell, cell_id=None):
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            result = self.shell.run_cell(cell, store_history=True, cell_id=cell_id)
        return result.success, plain(output.getvalue())


class Kernel(Cells):
    """`start` sends a cell without waiting. `output` has all that a cell has shown, however late."""

    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.messages = defaultdict(list)  # by the request that they answer
        self.last = None  # the latest request

    def start(self, cell, cell_id=None):
        content = {"code": textwrap.dedent(cell), "silent": False, "stop_on_error": False, "allow_stdin": False}
        message = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(message)
        self.last = message["header"]["msg_id"]
        return self.last

    def finish(self, request):
        self._until(lambda: any(m["content"].get("execution_state") == "idle" for m in self.messages[request]))
        while (reply := self.client.get_shell_msg(timeout=TIMEOUT))["parent_header"]["msg_id"] != request:
            pass
        return reply["content"]["status"] == "ok", self.output(request)

    def execute(self, cell, cell_id=None):
        return self.finish(self.start(cell, cell_id))

    def wait_for(self, request, text):
        self._until(lambda: text in self.output(request))
        return self.output(request)

    def interrupt(self):
        self.manager.interrupt_kernel()

    def output(self, request):
        parts = []
        for content in (message["content"] for message in self.messages[request]):
            if "data" in content and "text/plain" in content["data"]:
                parts.append(content["data"]["text/plain"] + "\n")
            parts += [content.get("text", ""), *(line + "\n" for line in content.get("traceback", ()))]
        return plain("".join(parts))

    def _until(self, done):
        deadline = time.monotonic() + TIMEOUT
        while not done():
            message = self.client.get_iopub_msg(timeout=max(0.001, deadline - time.monotonic()))
            self.messages[message["parent_header"].get("msg_id")].append(message)
            assert time.monotonic() < deadline, "the kernel never showed what was expected"


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    atexit.unregister(shell.atexit_operations)  # a full collection for each test's shell takes minutes
    try:
        notebook = Notebook(shell)
        notebook.run("%load_ext smlab")
        yield notebook
        shell.extension_manager.unload_extension("smlab")
    finally:
        set_current_board(None)
        shell.cleanup()
        InteractiveShell.clear_instance()


@pytest.fixture(scope="session")
def kernel_process():
    manager, client = start_new_kernel(startup_timeout=TIMEOUT)
    yield Kernel(manager, client)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(kernel_process):
    """One process serves every test, with its names and its board forgotten in between."""
    kernel_process.run("%load_ext smlab")
    yield kernel_process
    kernel_process.run("%unload_ext smlab\n__import__('smlab').board.set_current_board(None)\n%reset -f")
