import asyncio
import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smlab
from smlab.core import driver, watchdog
from tests.models import new_diner


@pytest.fixture(scope="module")
def unbroken():
    board = new_diner()
    board.run(30)
    return board.digest()


def interrupt_after(seconds):
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    return timer


class TestOneSeedOneDigest:
    @settings(max_examples=25)
    @given(st.lists(st.one_of(st.floats(0, 3), st.integers(1, 20)), max_size=10))
    def test_however_it_is_cut_stepped_and_looked_at(self, unbroken, moves):
        board = new_diner()
        for move in moves:
            if isinstance(move, float):
                board.run(until=min(30, board.now + move))
            else:
                for _ in range(move if board.now < 20 else 0):
                    board.step() if board.now < 20 else None
            board.sniff(include_evaporated=True), board.inspect(), board.read(), board.rng("customer").random()
        board.run(until=30)
        assert board.digest() == unbroken

    def test_played_or_awaited(self, unbroken):
        async def notebook():
            board = new_diner()
            board.play(speed=100)
            while board.now < 3:
                await asyncio.sleep(0.005)
            board.pause()
            await board.arun(until=30)
            return board.digest()

        assert asyncio.run(notebook()) == unbroken

    @pytest.mark.parametrize("hash_seed", ["1", "2"])
    def test_in_any_process(self, unbroken, hash_seed):
        code = "from tests.models import new_diner; b = new_diner(); b.run(30); print(b.digest())"
        options = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "PYTHONHASHSEED": hash_seed}}
        assert subprocess.check_output([sys.executable, "-c", code], text=True, **options).strip() == unbroken

    def test_spilled_or_not(self, unbroken):
        board = new_diner(memory_budget=2000)
        board.run(30)
        assert board.runtime.log.spilled
        assert board.digest() == unbroken

    def test_but_not_under_another_seed(self, unbroken):
        board = new_diner(seed=2)
        board.run(30)
        assert board.digest() != unbroken


def test_interrupts_at_any_moment_leave_the_run_whole():
    class Busy(smlab.Agent):
        async def run(self):
            for turn in range(400):
                self.emit("work", "done", self.rng.random(), payload=turn % 7)
                if board is interrupted and turn % 40 == self.index:
                    os.kill(os.getpid(), signal.SIGINT)
                self.send(f"busy-{turn % 5}", turn)
                await self.sleep(self.rng.random())

    plain, interrupted, interrupts = smlab.Board(seed=1), smlab.Board(seed=1), 0
    for board in plain, interrupted:
        board.add(Busy, n=5)
        while board.now < 300:
            try:
                board.run(until=300)
            except KeyboardInterrupt as interrupt:
                assert "run again to continue" in str(interrupt)
                interrupts += 1
    assert interrupts == 50
    assert interrupted.digest() == plain.digest()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("block", ["while True: pass", "time.sleep(60)", "while True: self.measure('x', 1)"])
def test_an_interrupt_stops_a_blocking_agent_by_name_and_the_others_go_on(board, spawn, block, monkeypatch, capsys):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.1)

    async def hog(self):
        interrupt_after(0.01)
        exec(block)

    async def bystander(self):
        await self.sleep(1)

    spawn(hog), spawn(bystander)
    with pytest.raises(smlab.AgentBlocked, match="agent 'hog' was stopped"):
        board.run()
    assert "agent 'hog' has run for 0.1 s without awaiting (in hog, line" in capsys.readouterr().err
    board.run()
    assert board.states() == {"hog": smlab.AgentState.ERROR, "bystander": smlab.AgentState.COMPLETED}
    assert board.events("fault")[["agent", "topic"]].values.tolist() == [["hog", "blocked"]]


class TestAForgottenAwait:
    def test_names_the_agent_and_shows_its_line(self, board, spawn):
        async def hasty(self):
            self.sleep(1)

        spawn(hasty)
        with pytest.raises(smlab.NotAwaitedError, match=r"agent 'hasty' called self\.sleep") as caught:
            board.run()
        assert str(caught.traceback[-1].statement).strip() == "self.sleep(1)"

    @pytest.mark.parametrize("call", ["self.sleep(1)", "self.receive()", "asyncio.sleep(1)"])
    def test_ends_the_endless_loop_that_it_makes(self, board, spawn, call):
        async def hasty(self):
            exec(f"while True: {call}")

        spawn(hasty)
        with pytest.raises(smlab.NotAwaitedError, match="'hasty'"):
            board.run()


def test_an_endless_loop_at_one_instant_is_stopped_with_its_agents_named(board, spawn, monkeypatch):
    monkeypatch.setattr(driver, "MAX_AT_ONE_INSTANT", 1000)

    async def player(self):
        await self.sleep(3)
        self.send("player-0") if self.index else None
        while True:
            await self.receive()
            self.send(f"player-{1 - self.index}")

    spawn(player, n=2)
    with pytest.raises(smlab.LivelockError, match=r"t=3 .* 'player-\d', 'player-\d'"):
        board.run()


@pytest.mark.parametrize("draw", [random.random, np.random.random])
def test_global_randomness_warns_once(board, spawn, draw):
    async def gambler(self):
        while True:
            await self.sleep(1 + draw())

    spawn(gambler)
    with pytest.warns(smlab.SmlabWarning, match="global random") as caught:
        board.run(5), board.run(5)
    assert len(caught) == 1
    assert caught[0].filename == __file__


class TestRun:
    @pytest.fixture(autouse=True)
    def ticks(self, board):
        class Ticker(smlab.Agent):
            @smlab.every(1)
            def tick(self):
                self.measure("tick", 1)

        board.add(Ticker)

    def test_includes_events_at_until_and_ends_there(self, board):
        board.run(until=2)
        board.run(0.5)
        assert (board.measures().time.tolist(), board.now) == ([1, 2], 2.5)

    def test_stops_when_asked_without_moving_the_clock_on(self, board):
        board.run(100, stop_when=lambda b: len(b.sniff().pheromones) == 0 and b.now >= 3)
        assert board.now == 3
        assert board.events("sniff").empty

    def test_a_step_is_one_activity(self, board):
        assert board.step()
        assert (board.now, len(board.measures())) == (1, 1)

    @pytest.mark.parametrize(
        ("arguments", "error", "message"),
        [
            ({"duration": -1}, ValueError, "duration"),
            ({"duration": math.nan}, ValueError, "duration"),
            ({"duration": "3"}, TypeError, "duration"),
            ({"until": 1}, ValueError, "until must be a number of 2 or more"),
            ({"until": 5, "duration": 5}, TypeError, "not both"),
            ({"stop_when": True}, TypeError, "stop_when"),
        ],
    )
    def test_bad_arguments(self, board, arguments, error, message):
        board.run(2)
        with pytest.raises(error, match=message):
            board.run(**arguments)
        assert board.now == 2

    def test_not_from_its_own_agent(self, board, spawn):
        async def meddler(self):
            self.board.run(1)

        spawn(meddler)
        with pytest.raises(RuntimeError, match="its own agents"):
            board.run(1)

    def test_observers_hear_of_runs_and_writes_until_they_stop(self, board):
        heard = []
        stop = board.observe(lambda: heard.append((board.now, len(board.sniff().pheromones))))
        board.run(2)
        board.emit("a", "b")
        stop()
        board.run(2)
        assert heard[-2:] == [(2, 0), (2, 1)]


def test_the_wall_clock_is_never_ahead_of_real_time():
    lead = []

    class Sleeper(smlab.Agent):
        async def run(self):
            for _ in range(3):
                await self.sleep(0.05)
                lead.append(self.now - (time.monotonic() - start))

    board = smlab.Board(seed=1, clock="wall")
    board.add(Sleeper)
    start = time.monotonic()
    board.run()
    assert board.now == pytest.approx(0.15)
    assert len(lead) == 3
    assert max(lead) <= 0


class TestPlay:
    def test_the_clock_moves_with_nothing_to_do_and_stops_on_pause(self, board):
        async def notebook():
            board.play(speed=50)
            while board.now < 1:
                await asyncio.sleep(0.01)
            board.pause()
            paused_at = board.now
            await asyncio.sleep(0.05)
            assert (board.now, board.playing) == (paused_at, False)

        asyncio.run(notebook())

    def test_an_error_pauses_it_and_shows(self, board, spawn, capsys):
        async def faulty(self):
            await self.sleep(1)
            raise ValueError("burnt")

        async def notebook():
            board.play(speed=math.inf)
            while board.playing:
                await asyncio.sleep(0.01)

        spawn(faulty)
        asyncio.run(notebook())
        assert board.now == 1
        assert "ValueError: burnt\nin agent 'faulty' at t=1" in capsys.readouterr().err

    def test_needs_a_loop(self, board):
        with pytest.raises(RuntimeError, match="use run"):
            board.play()
