"""Live views in real JupyterLab: frames a second, the cost to a run, and scrubbing a long one."""

import asyncio
import contextlib
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import smlab
from benchmarks.harness import best, timed
from smlab import views

PEER = 20  # frames a second that jupyter_bokeh draws of such a graph, as measured once; it is not run here
SECONDS = 5
START = "%load_ext smlab\n%board bench --seed 1"
GRAPH = """%%agent node -n 500
async def run(self):
    friends = [f"node-{(self.index + step) % 500}" for step in self.rng.sample(range(1, 500), 4)]
    for friend in friends:
        self.send(friend)
    while True:
        await self.sleep(self.rng.expovariate(2))
        self.send(self.rng.choice(friends))"""
COUNT_FRAMES = """(view, seconds) => new Promise((resolve) => {
  const times = new Set();
  new MutationObserver(() => times.add(view.dataset.time)).observe(view, { attributeFilter: ["data-time"] });
  setTimeout(() => resolve(times.size / seconds), 1000 * seconds);
})"""
SCRUB = """async (view, times) => {
  const slider = view.querySelector(".smlab-scrubber input");
  const took = [];
  for (const time of times) {
    const began = performance.now();
    slider.value = time;
    slider.dispatchEvent(new Event("input"));
    while (Math.abs(view.dataset.time - time) > 1e-6) await new Promise((resolve) => setTimeout(resolve, 1));
    took.push(performance.now() - began);
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  return took;
}"""


class Worker(smlab.Agent):
    """Emits, claims, messages and measures."""

    async def run(self):
        rng, decay = self.rng, smlab.exponential_decay(half_life=20)
        while True:
            await self.sleep(rng.expovariate(1))
            self.emit("jobs", "open", payload=rng.random(), decay=decay)
            self.send(f"worker-{rng.randrange(1000)}")
            await self.receive(timeout=0.2)
            if claim := self.claim("jobs", lease=10):
                await self.sleep(0.5)
                claim.complete()
            self.measure("load", rng.random())


def long_run(events, board=None):
    """A thousand agents, run until the log has this many events."""
    board = board or smlab.Board(seed=1)
    board.add(Worker, n=1000)
    while len(board.runtime.log) < events:
        board.run(5)
    return board


@contextlib.contextmanager
def notebook(*cells):
    """These cells, run in real JupyterLab."""
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import Lab, Server, chromium_path

    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.closing(Server(Path(home))) as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium_path(playwright)) as browser,
    ):
        server.wait()
        with contextlib.closing(Lab(server, browser, server.notebook(cells))) as lab:
            lab.run_all()
            yield lab


def painted(cells):
    """Distinct frames a second in the first view of these cells, which must leave the board playing."""
    with notebook(*cells) as lab:
        view = lab.view(0)
        lab.page.wait_for_timeout(2000)
        return view.evaluate(COUNT_FRAMES, SECONDS)


def scrubbing(events):
    """The kernel's CPU milliseconds for each jump of a dashboard. An inspected agent's `why` follows the jump."""
    view, draw = views.Dashboard(long_run(events)), random.Random(0).random
    view.focus.select("worker-7")
    with contextlib.closing(view):
        return [1000 * timed(view.focus.seek, draw() * view.board.now) for _ in range(20)]


def in_the_page():
    """Milliseconds from moving the scrubber to the painted page, and for a trivial cell during play."""
    root = str(Path(__file__).parents[1])
    build = f"import sys\nsys.path.append({root!r})\nfrom benchmarks.frames import long_run\nlong_run(10**6, board)"
    with notebook(START, build, "%dashboard") as lab:
        now, draw = lab.ask("board.now"), random.Random(0).random
        jumps = lab.view(0).evaluate(SCRUB, [round(draw() * now, 2) for _ in range(12)])
        lab.page.get_by_role("button", name="Go to now").click()
        lab.page.get_by_role("button", name="Play").click()
        lab.page.wait_for_timeout(2000)
        cells = []
        for _ in range(20):
            began = time.perf_counter()
            lab.ask("1")
            cells.append(1000 * (time.perf_counter() - began))
            lab.page.wait_for_timeout(70)
        return jumps, cells


def run_rate(watched):
    async def run():
        board = long_run(1)
        view = views.Dashboard(board) if watched else None
        before, seconds = len(board.runtime.log), timed(board.run, 100)
        if view:
            view.close()
        return (len(board.runtime.log) - before) / seconds

    return asyncio.run(run())


def report(to):
    rate = painted([START, GRAPH, "%advance 1\nsmlab.views.FlowView(board, fold=500)", "board.play()"])
    to.ratio("a graph of 500 nodes and 2,000 edges, frames", rate, "jupyter_bokeh, recorded", PEER, 2)
    bare, watched = best(partial(run_rate, False), partial(run_rate, True))
    to.at_most("a dashboard slows a run by", 100 * (1 - watched / bare), 10, "%")
    small, large = scrubbing(100_000), scrubbing(1_000_000)
    to.at_most("the kernel's slowest scrub of a million events", max(large), 100, "ms")
    to.scaling("scrubs of a million events", 1000 / statistics.mean(small), 1000 / statistics.mean(large))
    jumps, cells = in_the_page()
    to.at_most("the median scrub, to the painted page", statistics.median(jumps), 100, "ms")
    to.at_most("the median cell during play", statistics.median(cells), 100, "ms")
