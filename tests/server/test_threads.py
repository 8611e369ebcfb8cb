"""A served board is used by a cell and by the server at once."""

import asyncio
import contextlib
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import smlab
from tests.server.conftest import until


class Spinner(smlab.Agent):
    async def run(self):
        while True:
            await self.sleep(0.002)
            self.emit("spin", "tick", payload=self.rng.randrange(5))
            self.sniff("jobs", limit=1)


@contextlib.contextmanager
def flood(http):
    """Emits from another thread meanwhile, and gives the list of what was answered."""
    answered, done = [], threading.Event()

    def emit():
        while not done.is_set():
            answered.append(http.emit(payload={"n": len(answered) % 20}))

    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(emit)
        try:
            yield answered
        finally:
            done.set()
        flooding.result()


def test_it_answers_during_a_run_that_never_rests(http, board):
    board.add(Spinner)
    with flood(http) as answered:
        board.run(0.01)
        before = len(answered)
        board.run(stop_when=lambda _: len(answered) >= before + 20)
    assert board.events("emit", "tester").time.nunique() > 5
    assert smlab.check_determinism(board)


@pytest.mark.parametrize("memory_budget", [1 << 27, 1 << 12], ids=["in memory", "spilled"])
def test_a_cell_that_writes_and_looks_never_races(serve, caller, tmp_path, memory_budget):
    board = smlab.Board(seed=1, clock="wall", memory_budget=memory_budget, path=tmp_path / "live.smlab")
    spinner, interval = board.add(Spinner), sys.getswitchinterval()
    server, earlier = serve(board), smlab.at(board, 0)
    sys.setswitchinterval(1e-5)
    try:
        with flood(caller(server)) as answered:
            for round in range(6):
                for n in range(100):
                    board.emit("jobs", "open", payload=n), spinner.log("from a cell"), board.send("spinner", n)
                    spinner.count = n
                    board.sniff(), board.states(), board.runtime.log[n], earlier.digest()
                board.events(), board.inspect(), smlab.flow_graph(board), str(smlab.why(board, agent="spinner"))
                smlab.save(board, tmp_path / f"{round}.smlab")
    finally:
        sys.setswitchinterval(interval)
    assert smlab.check_determinism(board)
    server.close()
    assert len(board.events("emit", "tester")) == len(answered) and len(board.events("log")) == 600
    for round in (0, 5):
        smlab.load(tmp_path / f"{round}.smlab", trust=True)
    assert smlab.load(tmp_path / "live.smlab").digest() == board.digest()


def test_a_wall_clock_keeps_time_by_itself_and_only_once(serve, wall):
    wall.add(Spinner)
    began = time.monotonic()
    server = serve(wall)
    until(lambda: len(wall.events("emit")) > 5)
    wall.run(0.3)
    ran_to = wall.now
    until(lambda: wall.now > ran_to)
    assert wall.now <= time.monotonic() - began
    server.close()
    stopped_at = wall.now
    time.sleep(0.05)
    assert wall.now == stopped_at


def test_an_agents_error_stops_a_wall_clock_until_it_is_run_again(serve, caller, wall):
    class Fragile(smlab.Agent):
        @smlab.when("jobs", "open", value=0.5)
        def work(self):
            raise LookupError("no such job")

    shown = []
    wall.driver.show_error = shown.append
    wall.add(Fragile)
    http = caller(serve(wall))
    http.emit()
    assert isinstance(until(lambda: shown)[0], LookupError)
    stopped_at = wall.now
    time.sleep(0.05)
    assert http.emit("other")["action"] == "created" and wall.now == stopped_at
    wall.run(0)
    until(lambda: wall.now > stopped_at + 0.05)


def test_health_is_answered_while_an_agent_blocks(serve, caller, wall):
    gate = threading.Event()

    class Blocker(smlab.Agent):
        async def run(self):
            gate.wait(20)

    server = serve(wall)
    wall.add(Blocker)
    until(lambda: wall.runtime.scheduler.steps)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(caller(server).emit)
        time.sleep(0.1)
        assert caller(server).get("/health").status_code == 200 and not waiting.done()
        gate.set()
        assert waiting.result()["action"] == "created"


def test_observers_hear_of_remote_writes_on_the_kernels_thread(serve, caller, board):
    async def cell():
        threads = []
        http = caller(serve(board))
        board.observe(lambda: threads.append(threading.current_thread()))
        http.emit()
        async with asyncio.timeout(20):
            while not threads:
                await asyncio.sleep(0.01)
        return set(threads)

    assert asyncio.run(cell()) == {threading.current_thread()}


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_remote_calls_and_steps_replays(serve, caller, seed):
    class Taker(smlab.Agent):
        @smlab.when("jobs", "open", value=0.5, cooldown=0.5)
        async def take(self):
            if claim := self.claim("jobs", lease=1):
                await self.sleep(self.rng.choice([0, 0.5, 2]))
                claim.complete()

    board, rng = smlab.Board(seed=seed), random.Random(seed)
    board.add(Taker, n=2)
    server, fading = serve(board), {"type": "linear", "rate_per_ms": 0.0005}
    clients = [caller(server, name) for name in "ab"]
    moves = [
        lambda http: http.emit(payload={"n": rng.randrange(3), "big": 1 << 70}, decay=fading),
        lambda http: http.watch(rng.choice("xy"), cooldown_ms=rng.choice([0, 700])),
        lambda http: http.call(rng.choice(["unsubscribe", "deregister_scent"]), scent_id=rng.choice("xy")),
        lambda http: http.call(rng.choice(["sniff", "inspect", "evaporate"])),
        lambda http: http.error("emit", trail="jobs"),
        lambda http: http.delete("/sbp"),
        lambda http: "a" in board.agents and rng.choice([board.crash, board.remove])("a"),
        lambda http: board.step(),
        lambda http: board.run(rng.choice([0, 0.5, 1])),
    ]
    for move in rng.choices(moves, [4, 2, 1, 2, 1, 0.5, 0.5, 4, 2], k=150):
        move(rng.choice(clients))
    board.run(1)
    assert smlab.check_determinism(board)
    branch = smlab.fork(board, at=board.now / 2)
    branch.run(until=board.now)
    assert branch.digest() == board.digest()
