"""Programs in the reference client's style, as scripts and as cells of a real kernel."""

import signal
import subprocess
import sys

import pytest

BLOCKING = """
from smlab.sbp import SbpClient, CompositeCondition, RateCondition, ThresholdCondition
from smlab.sbp.types import exponential_decay, linear_decay, immortal

with SbpClient(local=True) as client:
    for decay in (exponential_decay(half_life_ms=300000), linear_decay(rate_per_ms=0.0001), immortal()):
        client.emit(trail="prices", type="swing", intensity=0.8, payload={"model": decay.type}, decay=decay)
    high = ThresholdCondition(trail="prices", signal_type="swing", aggregation="max", operator=">=", value=0.7)
    busy = RateCondition(
        trail="prices", signal_type="swing", metric="emissions_per_second", window_ms=10000, value=0.2
    )
    state = client.register_scent("both", CompositeCondition(operator="and", conditions=[high, busy]))
    print(len(client.sniff(trails=["prices"]).pheromones), state.current_condition_state["met"], end=" ")
    print(client.inspect(["trails"]).trails[-1]["name"], client.evaporate("prices").evaporated_count)
"""
AWAITED = """
import asyncio
from smlab.sbp import AsyncSbpClient, ThresholdCondition

async def main():
    async with AsyncSbpClient(local=True) as client:
        await client.emit("bells", "ring", 0.7)
        loud = ThresholdCondition(trail="bells", signal_type="ring", value=0.5)
        await client.register_scent("bell", condition=loud)
        heard = asyncio.Queue()
        await client.subscribe("bell", heard.put)
        print((await heard.get()).scent_id)
"""
AGENT = """
from smlab.sbp import SbpAgent, SbpClient, TriggerPayload, run_agent

SbpClient(local=True).emit("chores", "new", 0.9, payload={"chore": "sweep"})
agent = SbpAgent("helper", local=True)

@agent.when("chores", "new", operator=">=", value=0.5)
async def work(trigger: TriggerPayload):
    await agent.emit("chores", "done", 1.0)
    strongest = (await agent.sniff(["chores"])).pheromones[0]
    print(trigger.context_pheromones[0].payload["chore"], "is", strongest.type, flush=True)

run_agent(agent)
print("stopped")
"""


def script(source):
    return subprocess.Popen([sys.executable, "-W", "error", "-c", source], stdout=-1, stderr=-2, text=True)


@pytest.mark.parametrize(
    ("source", "output"),
    [(BLOCKING, "3 True prices 3\n"), (AWAITED + "asyncio.run(main())", "bell\n")],
    ids=["sync", "async"],
)
def test_clients_in_a_script(source, output):
    assert script(source).communicate(timeout=60)[0] == output


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_run_agent_in_a_script_ends_on_a_signal(ending):
    with script("import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + AGENT) as process:
        first = process.stdout.readline()
        process.send_signal(ending)
        assert (first, process.stdout.read(), process.wait()) == ("sweep is done\n", "stopped\n", 0)


@pytest.mark.parametrize("prelude", ["pass", "%board lab --seed 1\n%play"], ids=["shared", "current"])
def test_in_cells(kernel, prelude):
    kernel.run(prelude)
    assert kernel.run(BLOCKING) == "3 True prices 3"
    assert kernel.run(AWAITED + "await main()") == "bell"
    request = kernel.start(AGENT)
    kernel.wait_for(request, "sweep is done")
    kernel.interrupt()
    assert kernel.finish(request) == (True, "sweep is done\nstopped")


def test_a_blocking_cell_does_not_halt_triggers(kernel):
    subscribing = kernel.start("""
        import threading
        from smlab.sbp import AsyncSbpClient, exists
        client, heard = AsyncSbpClient(local=True), threading.Event()
        async def listen(trigger):
            print("knock heard")
            heard.set()
        await client.register_scent("door", exists("door", "knock"))
        await client.subscribe("door", listen)
    """)
    assert kernel.finish(subscribing)[0]
    assert kernel.run('await client.emit("door", "knock")\nheard.wait(20)').endswith("True")
    kernel.wait_for(subscribing, "knock heard")
