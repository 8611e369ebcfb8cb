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


def _claim_from_a_cell(board):
    if claim := board.agents["customer"].claim("orders", lease=1):
        claim.renew(2)
        claim.release()


def _watch(board):
    board.register_scent("rush", smlab.rate("orders", "*", value=0.5, window=4), cooldown_ms=3000)
    board.subscribe("rush", lambda trigger: board.measure("rush", trigger.value))


# What a user might do to a diner from cells.
INTERVENTIONS = {
    "run": lambda board: board.run(1.7),
    "step": lambda board: [board.step() for _ in range(3)],
    "emit": lambda board: board.emit(
        "orders", "open", 0.7, payload={"order": -1}, tags=["vip"], merge_strategy="add"
    ),
    "step decay": lambda board: board.emit("sign", "lit", 0, decay=smlab.step_decay(at={1: 1, 4: 0})),
    "evaporate": lambda board: board.evaporate("orders", below_intensity=0.9),
    "trace": lambda board: (board.erase("tables"), board.inscribe("tables", "last", (1, 2))),
    "send": lambda board: board.send("waiter", {1, 2}),
    "log": lambda board: board.agents["customer"].log(smlab.Log.INFO, "hello"),
    "claim": _claim_from_a_cell,
    "watch": _watch,
    "params": lambda board: board.params.get("half_life") and board.set_params(half_life=2),
    "replace": lambda board: board.add(Cook, n=2),
    "crash": lambda board: board.crash("cook", at=board.now + 0.5, restart_after=1),
    "partition": lambda board: board.partition("waiter"),
}
