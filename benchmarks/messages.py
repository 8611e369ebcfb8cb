"""A ring of agents that pass on one token for every ten of them."""

from functools import partial

import smlab
from benchmarks.harness import best, timed


class Relay(smlab.Agent):
    async def run(self):
        successor, hops = f"relay-{(self.index + 1) % self.ring}", self.hops
        while True:
            m = (await self.receive()).payload
            if m["hops"] < hops:
                self.send(successor, {"token": m["token"], "hops": m["hops"] + 1, "tag": "x"})


def with_smlab(n, hops):
    board = smlab.Board(seed=0)
    board.add(Relay, n=n, ring=n, hops=hops)
    board.run()
    for i in range(0, n, 10):
        board.send(f"relay-{i}", {"token": i, "hops": 1, "tag": "x"})
    elapsed = timed(board.run)
    assert len(board.runtime.log) == n + 2 * (n // 10 * hops)  # each hello, message and receive
    return n // 10 * hops / elapsed


def with_simpy(n, hops):
    import simpy

    env = simpy.Environment()
    boxes = [simpy.Store(env) for _ in range(n)]

    def agent(inbox, outbox):
        while True:
            m = yield inbox.get()
            if m["hops"] < hops:
                outbox.put({"token": m["token"], "hops": m["hops"] + 1, "tag": "x"})

    for i in range(n):
        env.process(agent(boxes[i], boxes[(i + 1) % n]))
    env.run()
    for i in range(0, n, 10):
        boxes[i].put({"token": i, "hops": 1, "tag": "x"})
    return n // 10 * hops / timed(env.run)


def report(to):
    ours, simpy, large = best(
        partial(with_smlab, 1_000, 2_000), partial(with_simpy, 1_000, 2_000), partial(with_smlab, 10_000, 200)
    )
    to.ratio("1,000 agents", ours, "SimPy", simpy, 1.4)
    to.scaling("10,000 agents", ours, large)
