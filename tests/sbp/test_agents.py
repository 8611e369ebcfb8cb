import asyncio
import queue
import time

import pytest

import smlab
from smlab.core import journal
from smlab.sbp import SbpAgent, SbpClient, exists, immortal, run_agent

WAIT = 20  # seconds; only a failing test waits this long


def new_worker(then=lambda agent: None):
    agent = SbpAgent("worker", local=True, default_decay=immortal())

    @agent.when("tasks", "new", value=0.5)
    async def work(trigger):
        await asyncio.sleep(0.01)
        await agent.emit("tasks", "done", 0.75, payload=trigger.context_pheromones[0].payload)
        then(agent)

    return agent


def blocking(agent):
    run_agent(agent)


def awaiting(agent):
    asyncio.run(agent.run_until_complete(WAIT))


@pytest.fixture(params=["shared", "current"])
def client(request):
    if request.param == "current":
        request.getfixturevalue("current")
    return SbpClient(local=True)


@pytest.mark.parametrize("run", [blocking, awaiting])
class TestRunning:
    def test_it_works_until_it_stops_and_then_deregisters(self, run, client):
        client.emit("tasks", "new", 0.9, payload={"id": 7})
        run(new_worker(SbpAgent.stop))
        [done] = client.sniff(types="done").pheromones
        assert (done.payload, done.current_intensity, client.inspect().scents) == ({"id": 7}, 0.75, [])

    def test_a_handlers_error_stops_it_and_is_raised(self, run, client):
        client.emit("tasks", "new", 0.9)
        with pytest.raises(ZeroDivisionError):
            run(new_worker(lambda agent: 1 / 0))
        assert client.inspect().scents == []


def test_a_timeout_ends_it(client):
    began = time.monotonic()
    asyncio.run(new_worker().run_until_complete(0.05))
    assert time.monotonic() - began >= 0.05
    assert client.inspect().scents == []


def test_its_calls_need_it_running():
    with pytest.raises(RuntimeError, match="'worker' is not running"):
        asyncio.run(new_worker().emit("a", "b", 1.0))


def test_started_in_the_background_two_handlers_of_one_signal_do_not_collide():
    agent, got = SbpAgent("watcher", local=True), queue.Queue()
    agent.when("a", "x", value=0.2)(lambda trigger: got.put(trigger.scent_id))
    agent.when("a", "x", value=0.8)(lambda trigger: got.put(trigger.scent_id))
    agent.on_scent("named", exists("a", "x"), activation_payload={"n": 1})(got.put)
    agent.start()
    SbpClient(local=True).emit("a", "x", 0.9)
    seen = [got.get(timeout=WAIT) for _ in range(3)]
    agent.stop()
    assert {getattr(each, "scent_id", each) for each in seen} == {"watcher:a/x", "watcher:a/x#2", "named"}


def test_running_a_handlers_cell_again_replaces_it(board):
    names = {"agent": SbpAgent("watcher"), "got": []}
    for version in (1, 2):
        exec(f"@agent.when('a', 'x', value=0.{version})\ndef react(trigger): got.append({version})", names)
    board.add(names["agent"]), board.emit("a", "x")
    board.run()
    assert names["got"] == [2]


def test_on_a_board_copies_run_on_simulated_time_in_the_flow_graph(board, spawn):
    async def boss(self):
        await self.sleep(3600)
        self.emit("tasks", "new", 0.9)

    agent = new_worker(SbpAgent.stop)
    before = dict(vars(agent))
    spawn(boss), board.add(agent, n=2)
    board.crash("worker-1", at=5, restart_after=5)
    board.run()
    done = board.events("emit", "worker")
    assert done[["time", "agent"]].values.tolist() == [[3600.01, "worker-0"], [3600.01, "worker-1"]]
    assert sorted(smlab.flow_graph(board).edges) == [("boss", "worker-0"), ("boss", "worker-1")]
    assert set(board.states().values()) == {smlab.AgentState.COMPLETED}
    assert vars(agent) == before
    assert journal.UNCOPYABLE not in [entry.form for entry in board.runtime.journal]
