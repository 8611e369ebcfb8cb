"""Reinforcing emits over many pheromones, some of which scents watch."""

import asyncio
import random
import time
from functools import partial

import smlab
from benchmarks.harness import best, timed
from smlab.sbp import SbpClient

EMITS = 5_000


def pheromone(i):
    """The trail, type and payload of pheromone i. A trail holds 100."""
    return f"t{i // 100}", f"k{i % 100}", {"id": i, "tag": "x", "score": 1.5}


def plan(distinct):
    draws = random.Random(0)
    return [(*pheromone(draws.randrange(distinct)), draws.uniform(0.1, 0.9)) for _ in range(EMITS)]


async def ignore(trigger):
    pass


def filled_board(distinct, scents):
    board = smlab.Board(seed=0)
    for i in range(scents):
        trail, kind, _ = pheromone(i * distinct // scents)
        board.register_scent(f"s{i}", smlab.max_gte(trail, kind, 0.8), trigger_mode="edge_rising")
        board.subscribe(f"s{i}", ignore)
    for i in range(distinct):
        trail, kind, payload = pheromone(i)
        board.emit(trail, kind, 0.5, payload=payload, merge_strategy="new")
    board.run(0, stop_when=lambda board: False)  # forces a slice, so that filling's checkpoint is not timed
    return board


def from_an_agent(distinct, scents):
    board = filled_board(distinct, scents)

    class Emitter(smlab.Agent):
        async def run(self):
            for i, (trail, kind, payload, intensity) in enumerate(self.emits):
                self.emit(trail, kind, intensity, payload=payload)
                if i % 100 == 99:
                    await self.sleep(0.001)

    board.add(Emitter, emits=plan(distinct))
    return EMITS / timed(board.run)


def from_a_cell(distinct, scents):
    """These are journalled as well as logged."""
    board, emits = filled_board(distinct, scents), plan(distinct)

    def work():
        for trail, kind, payload, intensity in emits:
            board.emit(trail, kind, intensity, payload=payload)
        board.run(0)

    return EMITS / timed(work)


def from_a_local_client(distinct):
    """The reference's own door, on the shared board."""
    client, emits = SbpClient(local=True), plan(distinct)

    def work():
        for trail, kind, payload, intensity in emits:
            client.emit(trail, kind, intensity, payload=payload)

    work()
    return EMITS / timed(work)


async def filled_client(distinct, scents):
    """sbp-client in local mode. Its history starts empty, which favours it."""
    from sbp import AsyncSbpClient, ThresholdCondition, blackboard

    blackboard._shared_blackboard = None
    client = AsyncSbpClient(local=True)
    for i in range(scents):
        trail, kind, _ = pheromone(i * distinct // scents)
        condition = ThresholdCondition(trail=trail, signal_type=kind, value=0.8)
        await client.register_scent(f"s{i}", condition, trigger_mode="edge_rising")
        await client.subscribe(f"s{i}", ignore)
    for i in range(distinct):
        trail, kind, payload = pheromone(i)
        await client.emit(trail, kind, 0.5, payload=payload, merge_strategy="new")
        blackboard.get_shared_blackboard().emission_history.clear()
    await client.connect()
    await asyncio.sleep(0)
    return client


def with_sbp_client(distinct, scents):
    async def work():
        client, emits = await filled_client(distinct, scents), plan(distinct)
        start = time.process_time()
        for i, (trail, kind, payload, intensity) in enumerate(emits):
            await client.emit(trail, kind, intensity, payload=payload)
            if i % 100 == 99:
                await asyncio.sleep(0)  # emit never yields, so let its scent timer run
        elapsed = time.process_time() - start
        await client.close()
        return EMITS / elapsed

    return asyncio.run(work())


def report(to):
    for distinct, target in ((1_000, 30), (10_000, 100)):
        agent, cell, peer = best(
            *(partial(f, distinct, 200) for f in (from_an_agent, from_a_cell, with_sbp_client))
        )
        to.ratio(f"{distinct:,} pheromones, from an agent", agent, "sbp-client", peer, target)
        to.ratio(f"{distinct:,} pheromones, from a cell", cell, "sbp-client", peer, target)
    small, large = best(partial(from_an_agent, 10_000, 200), partial(from_an_agent, 100_000, 1_000))
    to.scaling("100,000 pheromones and 1,000 scents", small, large)
    to.note("1,000 pheromones, no scents, from SbpClient(local=True)", *best(partial(from_a_local_client, 1_000)))
