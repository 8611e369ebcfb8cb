import asyncio
import json
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import smlab
from smlab import sbp
from smlab.sbp import AsyncSbpClient, SbpClient, exists, threshold
from smlab.sbp.client import SbpError
from smlab.sbp.types import exponential_decay, immortal, linear_decay

WAIT = 20  # seconds; only a failing test waits this long


def test_it_has_every_name_of_the_reference_client():
    reference = pytest.importorskip("sbp", reason="sbp-client is in the bench group")
    assert set(reference.__all__) <= set(sbp.__all__)
    for name in ("SbpClient", "AsyncSbpClient", "SbpAgent"):
        assert {each for each in vars(getattr(reference, name)) if each[0] != "_"} <= set(dir(getattr(sbp, name)))


def test_it_answers_as_the_reference_client_does(monkeypatch):
    reference = pytest.importorskip("sbp", reason="sbp-client is in the bench group")
    monkeypatch.setattr("sbp.blackboard._shared_blackboard", None)

    async def program(module):
        async with module.AsyncSbpClient(local=True, agent_id="me") as client:
            said, forever = [], module.ImmortalDecay()
            for strategy, level in [("add", 0.25), ("reinforce", 0.5), ("max", 0.125), ("add", 0.75), ("new", 0.5)]:
                said.append(await client.emit("a", "x", level, decay=forever, tags=["t"], merge_strategy=strategy))
            said += [await client.inscribe("a", key, {"n": 1}) for key in ("k", "k", "l")]
            said += [await client.register_scent("s", module.sum_gte("a", "*", value)) for value in (1.5, 1.6)]
            said += [await client.deregister_scent("s"), await client.deregister_scent("s")]
            said += [await client.sniff(["a"], limit=1), await client.read(["a"], prefix="k")]
            said.append(await client.erase("a", ["k"]))
        return [timeless(each.model_dump()) for each in said]

    def timeless(value):
        if isinstance(value, dict):
            varying = ("pheromone_id", "trace_id", "id", "timestamp", "age_ms", "created_at", "updated_at")
            return {key: key in varying or timeless(each) for key, each in value.items()}
        return [*map(timeless, value)] if isinstance(value, list) else value

    assert asyncio.run(program(sbp)) == asyncio.run(program(reference))


def test_params_models_hold_an_operations_arguments():
    client = SbpClient(local=True)
    client.emit(**sbp.EmitParams(trail="a", type="x", intensity=0.5, decay=immortal(), tags=["t"]).model_dump())
    assert client.sniff(**sbp.SniffParams(tags=sbp.TagFilter(any=["t"])).model_dump()).pheromones[0].type == "x"
    scent = sbp.RegisterScentParams(scent_id="s", condition=sbp.not_(exists("a", "y")))
    assert client.register_scent(**scent.model_dump()).current_condition_state == {"met": True}
    client.inscribe(**sbp.InscribeParams(trail="a", key="k", value={}).model_dump())
    assert len(client.read(**sbp.ReadParams().model_dump()).traces) == 1
    assert client.erase(**sbp.EraseParams(trail="a").model_dump()).erased_count == 1
    assert client.evaporate(**sbp.EvaporateParams(trail="a").model_dump()).evaporated_count == 1


def test_a_bad_url_is_refused_in_clear_words():
    with pytest.raises(ValueError, match="must be like http://HOST:PORT"):
        SbpClient("none://").connect()
    assert str(SbpError(-32602, "bad params")) == "SBP error -32602: bad params"


class TestTheSharedBoard:
    def test_clients_share_it_and_its_time_is_real(self):
        before = time.time()
        with SbpClient(local=True) as writer:
            writer.emit("a", "x", 1.0, decay=exponential_decay(1000), payload=(payload := {"list": [1]}))
        payload["list"].append(2)
        time.sleep(0.1)
        result = SbpClient(local=True).sniff(["a"])
        [found], passed = result.pheromones, time.time() - before
        assert 100 <= found.age_ms <= passed * 1000 + 1
        assert found.current_intensity == pytest.approx(0.5 ** (found.age_ms / 1000), abs=1e-3)
        assert found.payload == {"list": [1]}
        assert result.timestamp / 1000 == pytest.approx(before, abs=passed + 0.01)
        assert 100 <= writer.inspect().stats["uptime_ms"] <= (time.time() - before) * 1000 + 1

    def test_decay_fires_a_scent_while_nobody_calls(self):
        client, got = SbpClient(local=True), queue.Queue()
        client.emit("a", "beat", 1.0, decay=linear_decay(rate=1))
        client.register_scent("silent", threshold("a", "beat", "<", 0.7))
        client.subscribe("silent", got.put)
        assert got.get(timeout=WAIT).context_pheromones[0].age_ms == 300

    @pytest.mark.parametrize("options", [{"cooldown_ms": 60_000}, {"trigger_mode": "edge_rising"}])
    def test_a_new_scent_waits_for_its_subscriber(self, options, monkeypatch):
        monkeypatch.setattr("smlab.sbp.shared.FIRST_LOOK", 2 * WAIT)
        client, got = SbpClient(local=True), queue.Queue()
        client.register_scent("s", exists("a", "x"), **options)
        client.emit("a", "x")
        client.subscribe("s", got.put)
        assert got.get(timeout=WAIT).scent_id == "s"

    def test_each_subscriber_is_served_and_closing_one_leaves_the_others(self):
        clients, inboxes = [SbpClient(local=True) for _ in range(2)], [queue.Queue() for _ in range(2)]
        clients[0].register_scent("s", sbp.count_gte("a", "*", 1))
        clients[0].emit("a", "x")
        for client, inbox in zip(clients, inboxes, strict=True):
            client.subscribe("s", inbox.put)
            assert inbox.get(timeout=WAIT).value == 1
        clients[0].close()
        clients[1].emit("a", "y")
        assert inboxes[1].get(timeout=WAIT).value == 2
        assert inboxes[0].empty()

    def test_handlers_run_side_by_side_on_the_subscribers_loop_and_never_overlap_themselves(self):
        async def main():
            gate, calls = asyncio.Event(), asyncio.Queue()

            async def slow(trigger):
                calls.put_nowait((trigger.value, threading.current_thread()))
                await gate.wait()

            async def opener(trigger):
                gate.set()

            async with AsyncSbpClient(local=True) as client, asyncio.timeout(WAIT):
                for name, handler in (("x", slow), ("y", opener)):
                    await client.register_scent(name, sbp.count_gte("a", name, 1))
                    await client.subscribe(name, handler)
                for _ in range(3):
                    await client.emit("a", "x", merge_strategy="new")
                first = await calls.get()
                await client.emit("a", "y")
                return [first, await calls.get()]

        assert asyncio.run(main()) == [(1, threading.current_thread()), (3, threading.current_thread())]

    def test_a_handlers_error_is_shown_and_raised_by_the_next_call(self, capsys):
        client, deadline = SbpClient(local=True), time.monotonic() + WAIT
        client.register_scent("s", exists("a", "x"))
        client.subscribe("s", lambda trigger: 1 / 0)
        client.emit("a", "x")
        with pytest.raises(ZeroDivisionError, match="in the handler of scent 's'"):
            while time.monotonic() < deadline:
                client.sniff()
                time.sleep(0.005)
        assert "ZeroDivisionError" in capsys.readouterr().err

    def test_many_threads_lose_no_write(self):
        client = SbpClient(local=True)
        client.register_scent("s", threshold("a", "x", "<", 0.5), cooldown_ms=1)
        with ThreadPoolExecutor(4) as pool:
            versions = list(pool.map(lambda n: client.inscribe("a", "k", {"n": n}).version, range(2000)))
        assert sorted(versions) == list(range(1, 2001))


class TestACurrentBoard:
    def test_clients_use_it_and_its_clock(self, current):
        first, second, got = SbpClient(local=True, agent_id="me"), SbpClient(local=True), []
        first.emit("a", "x", 1.0, decay=exponential_decay(half_life=10))
        first.register_scent("s", threshold("a", "x", "<=", 0.5))
        first.subscribe("s", lambda trigger: got.append("closed"))
        second.subscribe("s", lambda trigger: got.append(trigger.triggered_at))
        first.close()
        current.run()
        assert (got, current.events("emit").agent.tolist()) == ([10_000], ["me"])

    def test_inside_agent_code_they_write_as_the_agent(self, board, spawn):
        client = AsyncSbpClient(local=True, agent_id="me")

        async def worker(self):
            await self.sleep(2)
            await client.emit("a", "x")
            SbpClient(local=True).sniff("a")

        spawn(worker)
        board.run()
        assert board.events(["emit", "sniff"])[["time", "agent"]].values.tolist() == [[2, "worker"]] * 2
        assert smlab.current_board() is None
        assert SbpClient(local=True).sniff().pheromones == []


def test_every_kind_of_result_dumps_as_pydantic_would():
    board, triggers = smlab.Board(seed=1), []
    board.register_scent("s", exists("a", "x"))
    board.subscribe("s", triggers.append)
    emitted = board.emit("a", "x", 0.5, payload={"at": (1, 2)})
    board.run(0)
    for result in (emitted, board.sniff(), triggers[0]):
        plain = json.loads(json.dumps(result.model_dump(exclude_none=True)))
        assert result.model_dump(mode="json", exclude_none=True) == plain
        assert result.model_dump_json(indent=2, exclude_none=True) == json.dumps(plain, indent=2)
    assert board.sniff().model_dump()["pheromones"][0]["payload"] == {"at": (1, 2)}
    assert emitted.model_dump_json() == (
        '{"pheromone_id":"p0","action":"created","new_intensity":0.5,"previous_intensity":null}'
    )
    with pytest.raises(ValueError, match="mode must be one of"):
        emitted.model_dump(mode="yaml")


def test_a_mistyped_field_names_its_argument_and_the_real_fields():
    client = SbpClient(local=True)
    with pytest.raises(TypeError, match=r"(?s)'signal'.*in condition, whose fields are .*signal_type"):
        client.register_scent("s", {"type": "threshold", "trail": "a", "signal": "x", "value": 1})
    with pytest.raises(TypeError, match=r"(?s)'half_life'.*in decay, whose fields are half_life_ms"):
        client.emit("a", "x", 1, decay={"type": "exponential", "half_life": 5})
