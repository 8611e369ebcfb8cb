"""Looking into a long run, as a share of the time that the run took."""

import gc
import tempfile
from pathlib import Path

import smlab
from benchmarks.harness import timed
from benchmarks.messages import Relay

SHARES = {"why": 5, "at": 5, "flow_graph": 50, "save": 50, "load": 50}  # per cent of the run


class Customer(smlab.Agent):
    async def run(self):
        decay = smlab.exponential_decay(half_life=20)
        for order in range(10**9):
            self.emit("orders", "open", payload={"order": order, "by": self.index}, decay=decay)
            await self.sleep(self.rng.expovariate(1.0))


class Cook(smlab.Agent):
    async def run(self):
        while True:
            claim = self.claim("orders", "open", lease=10)
            await self.sleep(self.rng.expovariate(1.2))
            if claim and claim.complete():
                self.post_result("meal", "Meal", claim.payload)


def kitchen(events):
    """Pheromones, claims and results."""
    board = smlab.Board(seed=0)
    board.add(Customer, n=100)
    board.add(Cook, n=100)
    return board, "cook-7", timed(board.run, events / 420)


def ring(events):
    """Messages, the cheapest events there are, and so the hardest case."""
    board = smlab.Board(seed=0)
    board.add(Relay, n=1_000, ring=1_000, hops=events // 200)
    for i in range(0, 1_000, 10):
        board.send(f"relay-{i}", {"token": i, "hops": 1, "tag": "x"})
    return board, "relay-7", timed(board.run)


def shares(model, events, folder):
    board, agent, run = model(events)
    path, time = Path(folder, "run.smlab"), 0.7 * board.now
    looks = {
        "why": lambda: repr(smlab.why(board, agent=agent, at=time)),
        "at": lambda: smlab.at(board, time).sniff(),
        "flow_graph": lambda: smlab.flow_graph(board),
        "save": lambda: smlab.save(board, path),
        "load": lambda: smlab.load(path),
    }
    return len(board.runtime.log), {name: 100 * timed(look) / run for name, look in looks.items()}


def report(to):
    with tempfile.TemporaryDirectory() as folder:
        shares(kitchen, 10_000, folder)  # loads the libraries
        for events in 10**6, 10**7:
            for model in kitchen, ring:
                gc.collect()
                count, measured = shares(model, events, folder)
                for name, share in measured.items():
                    to.at_most(f"{name}, {model.__name__} of {count:,} events", share, SHARES[name], "% of the run")
