"""Agents that run elsewhere, on a served board."""

import dataclasses
import signal
import sys
import time

import numpy as np
import pytest

import smlab
from smlab import AgentState
from smlab import components as c
from smlab.server import Limits, connect
from tests.server.conftest import until

QUICK = Limits(missing_seconds=1)


class Segmenter(smlab.Agent):
    """Uses most of an agent's API."""

    def __init__(self):
        self.log("starting")

    async def run(self):
        await self.await_data()
        self.post_status_update(AgentState.WORKING, "thresholding")
        mask = self.image["pixels"] > self.params["level"]
        self.post_partial_result("mask", "Mask", {"mask": mask, "shape": mask.shape})
        self.measure("pick", self.choose("abcdefgh"))
        self.board.inscribe("notes", "draw", self.rng.random())
        self.send("camera", {"seen": self.read("notes").traces[0].value})
        reply = await self.receive()
        self.log(smlab.Log.WARNING, (reply.sender, reply.payload))
        with pytest.raises(KeyError, match="did you mean 'camera'"):
            self.send("camer")
        with pytest.raises(ValueError, match="lease must be"):
            self.claim("jobs", lease=-1)
        self.emit("go", "on")

    @smlab.when("jobs", "open", value=0.5)
    async def work(self, trigger):
        claim = self.claim("jobs", "open", lease=60)
        await self.sleep(0.01)
        done = [claim.renew(), claim.complete(), claim.complete(), self.claim("jobs", lease=1)]
        self.post_result("job", "Done", {"job": claim.payload, "done": done, "value": trigger.value})
        self.stop()


class Camera(smlab.Agent):
    async def run(self):
        self.post_result("image", "Image", {"pixels": np.arange(6, dtype=np.float32).reshape(2, 3)})
        self.send("segmenter", (await self.receive()).payload)

    @smlab.when("go", "on", value=0.5)
    def hand_out(self):
        self.emit("jobs", "open", payload=(1, 2))


def posts(board):
    events = board.events(agent="segmenter", kind=["log", "result", "measure", "decision", "goodbye", "complete"])
    return [repr(row) for row in zip(events.kind, events.topic, events.payload, strict=True)]


def test_one_class_does_the_same_in_the_kernel_and_remotely(serve):
    image = "Promise(image as Image from camera)"
    local, served = (smlab.Board(seed=1, params={"level": 2}, clock=clock) for clock in ("simulated", "wall"))
    local.add(Camera), served.add(Camera), local.add(Segmenter, image=image)
    local.run()
    with connect(serve(served).address) as remote:
        remote.add(Segmenter, image=image)
        remote.run(stop_when=lambda _: remote.now > 30)
    assert posts(served) == posts(local) and len(posts(local)) == 8
    assert served.states()["segmenter"] is AgentState.COMPLETED
    edges = [sorted(smlab.flow_graph(board).edges(data="kinds")) for board in (local, served)]
    assert edges[0] == edges[1]
    last = int(served.events("result").id.max())
    assert smlab.why(served, last).chain.kind.tolist()[-4:] == ["emit", "trigger", "emit", "claim"]
    assert smlab.check_determinism(served)


def test_an_error_is_raised_there_and_shown_here(server, board):
    class Fragile(smlab.Agent):
        async def run(self):
            raise LookupError("no such scan")

    with pytest.raises(LookupError), connect(server.url) as remote:
        remote.add(Fragile)
        remote.run()
    assert board.events().kind.tolist() == ["hello", "error", "status", "goodbye"]
    assert (board.events("error").payload[0], board.states()) == ("no such scan", {"fragile": AgentState.ERROR})


@dataclasses.dataclass
class Order:
    dish: str


def test_a_record_keeps_its_class_only_if_the_owner_lists_it(serve, board):
    class Waiter(smlab.Agent):
        async def run(self):
            self.emit("orders", "open", payload=Order("soup"))
            self.got = self.claim("orders", lease=1).payload

    for classes, expected in (([], {"dish": "soup"}), ([Order], Order("soup"))):
        board.evaporate("orders")
        with connect(serve(board, classes=classes).url) as remote:
            waiter = remote.add(Waiter)
            remote.run()
        assert waiter.got == board.sniff().pheromones[0].payload == expected
    assert smlab.check_determinism(board)


HOLDER = """
    import sys, time, smlab

    class Holder(smlab.Agent):
        async def run(self):
            claim = self.claim("jobs", lease=1000)
            time.sleep(2.5)  # longer than the server's patience, but it goes on pinging
            self.log("still here")
            await self.receive()
            self.post_result("late", "Flag", {"completed": claim.complete()})

    Holder({"name": "holder"}, sys.argv[1]).launch()
"""


def test_an_agent_that_is_killed_during_a_claim_goes_missing_and_its_lease_lapses(serve, board, script):
    board.emit("jobs", "open")
    process = script(HOLDER, serve(board, limits=QUICK).address)
    until(lambda: len(board.events("log")))
    assert board.states() == {"holder": AgentState.OK} and not board.sniff().pheromones
    process.kill()
    until(lambda: board.sniff().pheromones)
    assert board.states() == {"holder": AgentState.MISSING}
    assert board.events().kind.tolist()[-2:] == ["fault", "lapse"] and smlab.check_determinism(board)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_an_agent_that_comes_back_has_lost_its_claim(serve, board, script):
    board.emit("jobs", "open")
    process = script(HOLDER, serve(board, limits=QUICK).address)
    until(lambda: len(board.events("claim")))
    process.send_signal(signal.SIGSTOP)
    until(lambda: board.states()["holder"] is AgentState.MISSING)
    process.send_signal(signal.SIGCONT)
    until(lambda: board.states()["holder"] is AgentState.OK)
    board.send("holder")
    assert process.wait(30) == 0, process.stdout.read()
    assert board.events("result").payload[0]["data"] == {"completed": False} and board.sniff().pheromones


class Echo(smlab.Agent):
    @smlab.when("ask", "now", value=0.5)
    def answer(self):
        self.emit("answer", "here")


def test_an_agent_joins_again_when_the_server_restarts(serve, board):
    first, fresh = serve(board, limits=QUICK), smlab.Board(seed=2)
    with connect(first.address) as remote:
        remote.add(Echo)
        first.close()
        assert board.states() == {"echo": AgentState.MISSING}
        serve(fresh, first.port)
        fresh.emit("ask", "now")
        remote.run(30, stop_when=lambda _: fresh.sniff("answer").pheromones)
    assert fresh.events("emit").agent.tolist() == [None, "echo"]


def test_an_agent_ends_when_the_board_removes_it_or_stays_away(serve, board):
    server = serve(board, limits=QUICK)
    with connect(server.url) as remote:
        remote.add(Echo)
        board.remove("echo")
        with pytest.raises(RuntimeError, match="crashed, removed or replaced agent 'echo'"):
            remote.run(30)
    with connect(server.url, timeout=0.5) as remote:
        remote.add(Echo)
        server.close()
        with pytest.raises(ConnectionError, match="cannot reach"):
            remote.run(30)


def test_members_from_several_places_form_one_group(server, board):
    class Worker(smlab.Agent):
        async def run(self):
            self.post_result("answer", "Number", (await self.receive()).payload + self.index)

    boss = board.add(smlab.Agent, name="boss", answer="Promise(answer as Number from worker)")
    with connect(server.url) as here, connect(server.url) as there:
        here.add(Worker, [0]), there.add(Worker, [1])
        with pytest.raises(ValueError, match="both an agent and a group"):
            here.add(Worker, name="worker")
        board.send("worker", 10)
        here.run(), there.run()
    assert board.groups == smlab.at(board, 0).groups == {"worker": ["worker-0", "worker-1"]}
    assert boss.answer == 11 and smlab.check_determinism(board)


def test_a_taken_name_is_refused(server, board):
    board.add(Echo)
    with connect(server.url) as remote, pytest.raises(ValueError, match="board's own agents"):
        remote.add(Echo)


def test_component_agents_talk_across_processes(serve, wall, script):
    process = script(
        """
        import sys, numpy as np, smlab
        from smlab import components as c

        class Teller(c.DirectSender):
            def _compute(self):
                agent = self._agent
                self.send("ear", np.arange(3))
                self.enqueue_messages(c.InfoMessage(7, "ear", agent.awareness_database, agent.knowledge_database))
                return super()._compute()

        agent = c.Agent(7, c.Entity(7))
        agent.add_components(Teller(7))
        agent.initialise_agent(c.AwarenessVector(7, np.array([1.0, 2.0])), {7: {"secret": 42}})
        with smlab.server.connect(sys.argv[1]) as board:
            board.add(agent, name="mouth", period=0.05)
            board.run()
        """,
        (server := serve(wall)).address,
    )
    agent = c.Agent(1, c.Entity(1))
    agent.add_components(c.DirectReceiver(1))
    agent.initialise_agent(c.AwarenessVector(1, np.zeros(2)), {1: {}})
    with connect(server.url) as remote:
        ear, began = remote.add(agent, name="ear", period=0.05).agent, time.monotonic()
        remote.run(stop_when=lambda _: 7 in ear.knowledge_database or time.monotonic() > began + 20)
    assert process.poll() is None, process.stdout.read()
    assert ear.knowledge_database[7] == {"secret": 42} and ear.awareness_database[7].state.tolist() == [1, 2]
    assert ("mouth", "ear") in smlab.flow_graph(wall).edges
