"""Reading one trail of 100 pheromones among many."""

import asyncio
import time
from functools import partial

import smlab
from benchmarks.emit import filled_board, filled_client
from benchmarks.harness import best, timed


def trails(live, sniffs):
    return [f"t{i * 37 % (live // 100)}" for i in range(sniffs)]


def with_smlab(live, sniffs):
    """From an agent, so each read is logged."""
    board = filled_board(live, 0)

    class Sniffer(smlab.Agent):
        async def run(self):
            for trail in trails(live, sniffs):
                assert len(self.sniff(trails=[trail]).pheromones) == 100

    board.run(1)
    board.add(Sniffer)
    return sniffs / timed(board.run)


def with_sbp_client(live, sniffs):
    async def work():
        client = await filled_client(live, 0)
        start = time.process_time()
        for trail in trails(live, sniffs):
            assert len((await client.sniff(trails=[trail])).pheromones) == 100
        elapsed = time.process_time() - start
        await client.close()
        return sniffs / elapsed

    return asyncio.run(work())


def report(to):
    small, peer = best(partial(with_smlab, 10_000, 500), partial(with_sbp_client, 10_000, 500))
    to.ratio("among 10,000", small, "sbp-client", peer, 15)
    large, peer = best(partial(with_smlab, 100_000, 500), partial(with_sbp_client, 100_000, 30))
    to.ratio("among 100,000", large, "sbp-client", peer, 300)
    to.scaling("among 100,000", small, large)
