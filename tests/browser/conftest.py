"""One real JupyterLab, started by `smlab lab`, and driven in headless Chromium with no way off its own origin."""

import contextlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 60  # seconds; only a failure waits this long
PANEL = "window.jupyterapp.shell.currentWidget"
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},  # keeps every cell in the page
}
OPTIONS = [
    "--no-browser",
    "--ip=127.0.0.1",
    "--ServerApp.port_retries=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
# The pixels of every canvas below an element. Bokeh keeps its own in shadow roots.
PIXELS = """root => {
  const below = (node) =>
    [...node.querySelectorAll("*")].flatMap((el) => el.shadowRoot ? below(el.shadowRoot) : [el]);
  return below(root).filter((el) => el.tagName === "CANVAS").map((canvas) => canvas.toDataURL()).join();
}"""


class Server:
    def __init__(self, home, command=(sys.executable, "-m", "smlab")):
        self.home, self.folder, self.token = home, home / "smlab-notebooks", secrets.token_hex(16)
        for plugin, values in SETTINGS.items():
            path = home / "settings" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        decoy = home / "data" / "kernels" / "python3" / "kernel.json"  # a user's own kernel, which lacks smlab
        decoy.parent.mkdir(parents=True, exist_ok=True)
        decoy.write_text(json.dumps({"argv": ["false"], "display_name": "Another Python", "language": "python"}))
        shutil.copytree(Path(__file__).parents[2] / "extensions" / "prebuilt", home / "data" / "labextensions")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        folders = {
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "IPYTHONDIR": "ipython",
        }
        env = {
            **os.environ,
            "JUPYTER_TOKEN": self.token,
            **{key: str(home / name) for key, name in folders.items()},
        }
        with (home / "log").open("w") as log:
            arguments = [*command, "lab", f"--port={port}", *OPTIONS]
            self.process = subprocess.Popen(
                arguments, cwd=home, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), opener.open(f"{self.url}/api", timeout=2):
                return
            time.sleep(0.1)
        raise RuntimeError("JupyterLab did not start:\n" + (self.home / "log").read_text())

    def notebook(self, sources):
        """Write a notebook of these cells, and give the path that opens it by itself."""
        name, cells = secrets.token_hex(4), [nbformat.v4.new_code_cell(source) for source in sources]
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.folder / f"{name}.ipynb")
        return f"/lab/workspaces/{name}/tree/{name}.ipynb"

    def close(self):
        self.process.terminate()  # it shuts its own kernels down
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()


class Lab:
    """A page on the server. Requests to any other origin are aborted, and listed in `external`."""

    def __init__(self, server, browser, path="/", **options):
        self.server, self.errors, self.external = server, [], []
        context = browser.new_context(**{"viewport": {"width": 1200, "height": 1300}, **options})
        context.set_default_timeout(PATIENCE * 1000)
        context.route(lambda url: url.startswith("http") and not url.startswith(f"{server.url}/"), self._block)
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(f"{server.url}{path}?token={server.token}")
        self.wait_for_kernel()

    def close(self):
        self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        self.page.context.close()

    def _block(self, route):
        self.external.append(route.request.url)
        route.abort()

    def wait_for_kernel(self):
        self.page.wait_for_function(
            f"window.jupyterapp && {PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def do(self, command, **arguments):
        self.page.evaluate(
            "([id, args]) => jupyterapp.commands.execute(id, args).then(() => null)", [command, arguments]
        )

    def reload(self):
        self.page.evaluate(f"{PANEL}.context.save()")
        self.page.reload()
        self.wait_for_kernel()

    def run_all(self):
        self.do("notebook:run-all-cells")
        cells = self.page.evaluate(f"{PANEL}.model.toJSON().cells")
        assert [out for cell in cells for out in cell.get("outputs", []) if out["output_type"] == "error"] == []

    def run(self, index, wait=True):
        self.page.evaluate(f"i => {{ {PANEL}.content.activeCellIndex = i; {PANEL}.content.deselectAll() }}", index)
        self.page.evaluate(
            """wait => {
              const done = jupyterapp.commands.execute("notebook:run-cell");
              return wait && done.then(() => null);
            }""",
            wait,
        )

    def ask(self, expression):
        """The value, which must suit JSON, of an expression in the kernel."""
        reply = self.page.evaluate(
            f"""async value => {{
              const request = {{ code: "", silent: true, user_expressions: {{ value }} }};
              const reply = await {PANEL}.sessionContext.session.kernel.requestExecute(request).done;
              return reply.content.user_expressions.value;
            }}""",
            f"__import__('IPython').display.JSON([{expression}])",
        )
        assert reply["status"] == "ok", reply
        return reply["data"]["application/json"][0]

    def view(self, index):
        """The picture of the page's view of this number, once it is painted."""
        view = self.page.locator(".smlab-view").nth(index)
        view.scroll_into_view_if_needed()
        expect(view).to_have_attribute("data-time", re.compile("."))
        return view

    def pixels(self, view):
        return view.evaluate(PIXELS)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            self.page.wait_for_timeout(100)


def chromium_path(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other tests must not meet
def chromium():
    with sync_playwright() as playwright:
        path = chromium_path(playwright)
        if not Path(path).exists():
            reason = "Chromium is missing: install it, or run `playwright install chromium`"
            (pytest.fail if os.environ.get("SMLAB_REQUIRE_BROWSER") else pytest.skip)(reason)
        with playwright.chromium.launch(executable_path=path) as browser:
            yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with contextlib.closing(Server(tmp_path_factory.mktemp("lab"))) as server:
        server.wait()
        yield server


@pytest.fixture
def open_lab(chromium, server):
    """Opens a notebook of the given cells, or with none, whatever `smlab lab` opens. The page must stay clean."""
    labs = []

    def open_lab(*sources):
        labs.append(Lab(server, chromium, server.notebook(sources) if sources else "/"))
        return labs[-1]

    expect.set_options(timeout=PATIENCE * 1000)
    yield open_lab
    for lab in labs:
        errors = list(lab.errors)
        lab.close()
        assert errors == []
        assert lab.external == []
