"""sbp-client 0.2.0, unmodified, with nothing but the server's url."""

import asyncio

import httpx
import pytest
import sbp
from sbp.client import SbpError

import smlab


def test_its_calls(server, board):
    async def main():
        async with sbp.AsyncSbpClient(server.url, "scout") as client:
            decay = sbp.LinearDecay(rate_per_ms=0.0001)
            await client.emit("market", "volatility", 0.8, decay=decay, payload={"vix": 45.2}, tags=["a"])
            board.emit("market", "note", 0.5, payload="not an object")
            board.run(1)
            found = await client.sniff(["market"])
            assert [p.payload for p in found.pheromones] == [{"vix": 45.2}, {"value": "not an object"}]
            assert (found.pheromones[0].current_intensity, found.timestamp) == (pytest.approx(0.7), 1000)
            both = sbp.and_(sbp.exists("market", "*"), sbp.rate("market", "*"), sbp.trace_exists("docs"))
            assert (await client.register_scent("s", both)).status == "registered"
            assert (await client.inscribe("docs", "k", {"v": 1})).version == 1
            assert (await client.read(["docs"])).traces[0].source_agent == "scout"
            assert (await client.inspect()).stats["total_scents"] == 1
            assert (await client.erase("docs")).erased_count == 1
            assert (await client.deregister_scent("s")).status == "deregistered"
            assert (await client.evaporate("market")).evaporated_count == 2
            with pytest.raises(SbpError) as refusal:
                await client.emit("a", "b", 2)
            assert refusal.value.code == -32602
        async with sbp.AsyncSbpClient(server.address) as keyless:
            with pytest.raises(httpx.HTTPStatusError, match="401"):
                await keyless.sniff()

    asyncio.run(main())


def test_two_subscriptions_at_once_share_its_one_stream(server, board):
    async def main():
        heard = asyncio.Queue()
        async with sbp.AsyncSbpClient(server.url) as client:
            for trail in "ab":
                await client.register_scent(trail, sbp.exists(trail, "x"))
            await asyncio.gather(client.subscribe("a", heard.put), client.subscribe("b", heard.put))
            board.emit("a", "x"), board.emit("b", "x")
            return [(await asyncio.wait_for(heard.get(), 20)).scent_id for _ in "ab"]

    assert asyncio.run(main()) == ["a", "b"]


def test_its_subscription_outlasts_a_restart_at_the_same_url(serve, server, board):
    async def main():
        heard = asyncio.Queue()
        async with sbp.AsyncSbpClient(server.url) as client:
            await client.register_scent("s", sbp.exists("a", "x"))
            await client.subscribe("s", heard.put)
            board.emit("a", "x", payload={"n": 1})
            await asyncio.wait_for(heard.get(), 20)
            serve(board, server.port, token=server.token)
            board.emit("a", "x", payload={"n": 2})
            return await asyncio.wait_for(heard.get(), 20)

    assert len(asyncio.run(main()).context_pheromones) == 2 and smlab.check_determinism(board)


@pytest.mark.parametrize("clock", ["wall", "simulated"])
def test_its_agent_is_in_the_flow_graph_in_why_and_in_a_replay(serve, clock, tmp_path):
    class Boss(smlab.Agent):
        async def run(self):
            self.emit("tasks", "new_task", payload={"id": 7})

        @smlab.when("tasks", "completed", value=0.5)
        def thank(self):
            self.post_result("thanks", "Text")

    board = smlab.Board(seed=1, clock=clock)
    agent = sbp.SbpAgent("worker", serve(board).url)

    @agent.when("tasks", "new_task", value=0.5)
    async def work(trigger):
        await agent.emit("tasks", "completed", 1.0, payload=trigger.context_pheromones[0].payload)

    async def main():
        board.add(Boss)
        running = asyncio.create_task(agent.run())
        async with asyncio.timeout(20):
            while board.events("result").empty:
                await board.arun(0.01)
                await asyncio.sleep(0.01)
        running.cancel()
        await running

    asyncio.run(main())
    assert set(smlab.flow_graph(board).edges) == {("boss", "worker"), ("worker", "boss")}
    chain = smlab.why(board, int(board.events("result").id[0])).chain
    assert list(zip(chain.agent, chain.kind, strict=True))[1:5] == [
        *(("boss", "emit"), ("worker", "trigger"), ("worker", "emit"), ("boss", "trigger")),
    ]
    assert smlab.check_determinism(board)
    smlab.save(board, tmp_path / "run.smlab")
    assert smlab.load(tmp_path / "run.smlab", trust=True).digest() == board.digest()
    branch = smlab.fork(board, at=0)
    branch.driver.slice(board.now)
    while branch.driver.script.entries:
        branch.driver.slice(board.now)
    assert branch.digest() == board.digest()
