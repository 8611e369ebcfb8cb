"""A model that uses a little of everything, for tests that compare whole runs."""

import asyncio

import smlab


class Customer(smlab.Agent):
    async def run(self):
        for order in range(self.params.get("orders", 40)):
            extras = {"salt", "lime", f"sauce-{order % 3}"}
            decay = smlab.exponential_decay(half_life=self.params.get("half_life", 5))
            self.emit("orders", "open", 1.0, payload={"order": order, "extras": extras}, decay=decay)
            await self.sleep(self.rng.expovariate(1.0))


class Cook(smlab.Agent):
    @smlab.when("orders", "open", value=0.2)
    async def cook(self, trigger):
        while claim := self.claim("orders", "open", lease=3):
            await asyncio.gather(self.sleep(self.choose([1, 2, 4], [3, 3, 1])), asyncio.sleep(0.5))
            if claim.complete():
                self.post_result("meal", "Meal", claim.payload)
                self.send("waiter", claim.payload["order"])


class Waiter(smlab.Agent):
    async def run(self):
        while message := await self.receive(timeout=15):
            self.inscribe("tables", "last", {"order": message.payload})

    @smlab.every(2.5)
    def count(self):
        self.measure("backlog", len(self.sniff("orders").pheromones))
        if self.now > 60:
            self.stop()


def diner(board):
    board.add(Customer)
    board.add(Cook, n=3)
    board.add(Waiter)
    board.network(delay=(0.1, 0.3), loss=0.1)
    board.crash("cook-1", at=9, restart_after=4)


def new_diner(seed=1, **options):
    board = smlab.Board(seed=seed, **options)
    board.setup(diner)
    return board
