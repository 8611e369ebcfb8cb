"""Crashes, a faulty network and interrupts: alone, and all at once in a seeded simulation."""

import asyncio
import contextlib
import os
import random
import signal
import subprocess
import sys
from collections import Counter

import pytest

import smlab
from smlab import Agent, AgentState

JOBS = 40
interrupts = []  # of these times; a test fills it


class Boss(Agent):
    async def run(self):
        for job in range(JOBS):
            self.emit("jobs", "open", payload={"job": job, "needs": {"a", "b", "c"}}, decay=smlab.immortal())
            await self.sleep(self.rng.expovariate(2))


class Approver(Agent):
    async def run(self):
        while message := await self.receive():
            self.send(message.sender, message.payload)


class Worker(Agent):
    """Needs an answer over the network for each job, and is sometimes slower than its lease."""

    @smlab.when(smlab.exists("jobs", "open"))
    async def work(self):
        while claim := self.claim("jobs", lease=3):
            try:
                await self.attempt(claim)
            finally:
                claim.release()  # does nothing once it is completed, or the worker is dead

    async def attempt(self, claim):
        self.send("approver", claim.id)
        while (answer := await self.receive(timeout=1)) and answer.payload != claim.id:
            pass
        if interrupts and self.now > interrupts[0]:
            del interrupts[0]
            signal.raise_signal(signal.SIGINT)
        if answer:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(self.choose([0.5, 1, 4], [4, 4, 1]))
            if self.rng.random() < 0.2:
                claim.renew(1)
            if claim.complete():
                self.post_result("done", "Job", claim.payload)


class Chaos(Agent):
    async def run(self):
        board, rng = self.board, self.rng
        for _ in range(25):
            await self.sleep(rng.choice([0, 0.5, 1, 2]))
            victim = rng.choice([*board.groups["worker"], "worker", "approver"])
            match rng.randrange(5):
                case 0 | 1:
                    board.crash(victim, restart_after=rng.choice([0, 0.5, 5]))
                case 2:
                    board.partition(victim)
                case 3:
                    board.network(delay=(0, rng.choice([0.1, 0.8])), loss=rng.choice([0, 0.3]))
                case 4:
                    board.heal()
        board.heal()
        board.network()


def simulation(seed):
    board = smlab.Board(seed=seed)
    board.add(Boss), board.add(Approver), board.add(Worker, n=4), board.add(Chaos)
    return board


def digest(seed):
    board = simulation(seed)
    board.run()
    return board.digest()


@pytest.mark.parametrize("seed", range(20))
def test_no_job_is_lost_or_completed_twice_and_interrupts_change_nothing(seed):
    board, paused = simulation(seed), 0
    interrupts[:] = sorted(random.Random(seed).uniform(0, 12) for _ in range(3))
    while True:
        try:
            board.run()
            break
        except KeyboardInterrupt:
            paused += 1
    events = board.events()
    assert sorted(each["data"]["job"] for each in events[events.kind == "result"].payload) == [*range(JOBS)]
    assert board.inspect().stats["total_pheromones"] == 0
    held = set()
    for event in events[events.kind.isin(["claim", "complete", "release", "lapse"])].itertuples():
        assert (event.payload["pheromone"] in held) == (event.kind != "claim")
        held ^= {event.payload["pheromone"]}
    assert (paused, board.digest()) == (3, digest(seed))


def test_the_simulation_meets_every_kind_of_fault():
    met = set()
    for board in map(simulation, range(5)):
        board.run()
        met.update(board.events("fault").topic, board.events().kind)
    assert {"crash", "lost", "partitioned", "undeliverable", "lapse", "release", "renew"} <= met


def test_one_seed_gives_one_digest_in_any_process():
    command = [sys.executable, "-c", f"import runpy; print(runpy.run_path({__file__!r})['digest'](3))"]
    for hash_seed in "12":
        printed = subprocess.check_output(command, text=True, env={**os.environ, "PYTHONHASHSEED": hash_seed})
        assert printed.strip() == digest(3)
    assert digest(3) != digest(4)


async def swallows(self):
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await self.sleep(10)
        self.emit("ghost", "sighting")


async def writes_in_finally(self):
    claim = self.claim("jobs", lease=5)
    try:
        await asyncio.wait_for(self.receive(), 10)
    finally:
        claim.complete(), self.emit("ghost", "sighting"), self.inscribe("ghost", "k", {}), self.sniff()
        self.send("witness"), self.post_result("r", "T"), self.log("boo"), self.evaporate("jobs")
        self.board.emit("ghost", "sighting"), self.board.add(Agent, name="ghost"), self.board.crash("witness")
        self.register_scent("ghost", smlab.exists("jobs", "open"))
        await self.sleep(1)


async def respawns(self):
    try:
        await self.sleep(10)
    finally:
        self.heir = asyncio.create_task(respawns(self))


async def shields(self):
    await asyncio.shield(swallows(self))


async def sets_timers(self):
    def again():
        self.emit("ghost", "sighting")
        asyncio.get_running_loop().call_later(10, again)

    asyncio.get_running_loop().call_later(10, again)
    await self.sleep(10)


async def calls_out_in_finally(self):
    try:
        await self.sleep(10)
    finally:
        await self.external(print, "boo")


@pytest.mark.parametrize("run", [swallows, writes_in_finally, respawns, shields, sets_timers, calls_out_in_finally])
@pytest.mark.parametrize("ending", ["crash", "remove"])
def test_the_dead_stay_dead(board, spawn, run, ending, capsys):
    board.emit("jobs", "open", decay=smlab.immortal()), board.add(Agent, name="witness")
    agent = spawn(run)
    board.run(1)
    getattr(board, ending)(agent.name)
    before = len(board.events())
    board.run(100)
    assert set(board.events().kind[before:]) <= {"lapse"}
    assert [each.type for each in board.sniff().pheromones] == ["open"]
    assert not board.step()
    assert capsys.readouterr().out == ""


class TestCrash:
    def test_it_drops_mail_lets_leases_lapse_and_restarts_afresh(self, board, spawn):
        async def worker(self):
            self.notes.append(self.now)
            self.measure("claimed", bool(self.claim("jobs", lease=6)))
            await self.sleep(5)
            self.measure("mail", (await self.receive()).payload)

        board.emit("jobs", "open")
        spawn(worker, notes=[])
        board.send("worker", "before")
        board.crash("worker", at=1, restart_after=2)
        board.run(2)
        assert board.states()["worker"] is AgentState.MISSING
        board.send("worker", "while down")
        board.run(2)
        board.send("worker", "after")
        board.run()
        assert board.measures().value.tolist() == [True, False, "after"]
        assert (board.agents["worker"].notes, board.events("lapse").time.tolist()) == ([3], [6])

    def test_a_restarted_agent_gets_its_promises_and_scents_again(self, board):
        class Reader(Agent):
            @smlab.when(smlab.exists("a", "x"))
            def react(self):
                self.measure("data", self.attribute("input"))

        board.add(Reader, input="Promise(r as T from *)")
        board.crash("reader", restart_after=2)
        board.add(Agent, name="writer").post_result("r", "T", 7), board.emit("a", "x")
        board.run()
        assert board.measures()[["time", "value"]].values.tolist() == [[2, 7]]


class TestNetwork:
    @pytest.fixture
    def arrivals(self, board, spawn):
        got = []

        async def node(self):
            while message := await self.receive():
                got.append((message.sender, self.name, self.now - message.sent_at))

        spawn(node, n=3)
        return got

    def test_delay_and_loss(self, board, arrivals):
        board.network(delay=(1, 2), loss=0.25)
        for _ in range(1000):
            board.agents["node-0"].send("node-1")
        board.run()
        delays = [each[2] for each in arrivals]
        assert len(delays) == pytest.approx(750, abs=50)
        assert (min(delays), max(delays)) == pytest.approx((1, 2), abs=0.02)
        assert Counter(board.events("fault").topic)["lost"] == 1000 - len(delays)

    def test_a_partition_blocks_until_it_heals(self, board, arrivals):
        board.partition(["node-0", "node-1"])
        board.agents["node-0"].send("node")
        board.heal()
        board.agents["node-2"].send("node-0")
        board.run()
        assert sorted(each[:2] for each in arrivals) == [
            ("node-0", "node-0"),
            ("node-0", "node-1"),
            ("node-2", "node-0"),
        ]

    def test_traffic_on_one_link_leaves_the_losses_of_another_alone(self):
        def lost(noise):
            board = smlab.Board(seed=1)
            sender, *_ = board.add(Agent, n=3, name="node")
            board.network(loss=0.5)
            for number in range(30):
                sender.send("node-1", number)
                for _ in range(noise):
                    sender.send("node-2")
            return board.events().payload[board.events("fault", "node-1").cause].tolist()

        assert lost(0) == lost(2) != []
