"""Four ways to share out tasks, to compare a new one against, and a workload that is the same for all.

A task is a pheromone of trail "tasks" and type "open", whose payload has its `id`, its seconds of `work` and the
time that it `arrived`. The class attributes are defaults: `board.add(Dispatcher, lease=8)` changes one.

>>> import smlab
>>> board = smlab.Board(seed=1)
>>> _ = board.add(Arrivals, count=20), board.add(StigmergicWorker, 4, name="worker"), board.add(Failures)
>>> board.run(60)
>>> len(board.measures("latency"))
20
"""

from __future__ import annotations

import asyncio
import math
from collections import deque
from typing import Any

from smlab.agent import Agent
from smlab.board import Board
from smlab.medium.claims import Claim
from smlab.medium.decay import exponential_decay, immortal
from smlab.medium.reactions import when

Task = dict[str, Any]


class Arrivals(Agent):
    """Posts `count` tasks, `rate` a second at random. Each takes from half to one and a half times `work`."""

    rate, work, count = 2.0, 2.0, 100

    async def run(self) -> None:
        for number in range(self.count):
            await self.sleep(self.rng.expovariate(self.rate))
            task: Task = {
                "id": f"task-{number}",
                "work": self.work * self.rng.uniform(0.5, 1.5),
                "arrived": self.now,
            }
            self.emit("tasks", "open", payload=task, tags=task["id"], decay=immortal())


class Failures(Agent):
    """Crashes each of the group `victims` after a mean `uptime`, for `downtime`, whatever it is doing.

    Each victim's fate has its own random stream, so one seed gives every policy the same faults.
    """

    victims, uptime, downtime = "worker", 20.0, 5.0

    async def run(self) -> None:
        await asyncio.gather(*map(self._plague, self.board.groups[self.victims]))

    async def _plague(self, name: str) -> None:
        fate = self.board.rng(f"failures of {name}")
        while self.uptime < math.inf:
            await self.sleep(self.uptime * fate.expovariate(1))
            self.board.crash(name, restart_after=self.downtime)
            await self.sleep(self.downtime)


class Worker(Agent):
    """What every policy's workers share. The trail "done" keeps the score, and no policy reads it."""

    async def perform(self, task: Task) -> None:
        """Do the work. The first to finish a task measures its "latency"; any other, the seconds "wasted"."""
        await self.sleep(task["work"])
        if self.inscribe("done", task["id"], self.name).version == 1:
            self.measure("latency", self.now - task["arrived"])
        else:
            self.measure("wasted", task["work"])


def mean_latency(board: Board) -> float:
    """The mean seconds from a task's arrival to its completion. An unfinished task counts until now."""
    tasks = board.events("emit", topic="tasks")["time"]
    done = board.measures("latency")
    finished = done["time"].sum() + board.now * (len(tasks) - len(done))
    return float((finished - tasks.sum()) / len(tasks)) if len(tasks) else math.nan


def wasted_work(board: Board) -> float:
    """The seconds spent on finishing tasks that somebody else had finished."""
    return float(board.measures("wasted")["value"].sum())


class Dispatcher(Agent):
    """Leases the oldest task to the longest idle `DispatchedWorker`, and offers it again if the lease lapses."""

    lease = 4.0

    def __init__(self) -> None:
        self.idle: deque[str] = deque()
        self.leases: dict[str, Claim] = {}
        self.finished: set[str] = set()

    async def run(self) -> None:
        while message := await self.receive():
            if (task := message.payload) is not None:
                self.finished.add(task)
                if task in self.leases:
                    self.leases.pop(task).complete()
            if message.sender and message.sender not in self.idle:
                self.idle.append(message.sender)
            self.assign()

    @when("tasks", "open", value=0.5)
    def assign(self) -> None:
        while self.idle and (claim := self.claim("tasks", "open", lease=self.lease)):
            if claim.payload["id"] in self.finished:  # the report came after its lease had lapsed
                claim.complete()
            else:
                self.leases[claim.payload["id"]] = claim
                self.send(self.idle.popleft(), claim.payload)


class DispatchedWorker(Worker):
    """Tells its `boss` what it has finished and that it is idle: after each task, and each `patience` seconds."""

    boss, patience = "dispatcher", 5.0

    async def run(self) -> None:
        finished = None
        while True:
            self.send(self.boss, finished)
            if message := await self.receive(self.patience):
                await self.perform(message.payload)
                finished = message.payload["id"]


class ContractManager(Agent):
    """Contract net: announces each task to the group `bidders`, and after `window` seconds awards it.

    The bidder that promises the earliest finish wins. A task that is `grace` seconds overdue is announced again.
    """

    bidders, window, grace = "worker", 0.1, 1.0

    def __init__(self) -> None:
        self.bids: dict[str, list[tuple[float, str]]] = {}
        self.contracts: dict[str, Claim] = {}
        self.finished: set[str] = set()

    async def run(self) -> None:
        while message := await self.receive():
            kind, task, finish = message.payload
            if kind == "done":
                self.finished.add(task)
                self.contracts[task].complete()
            elif task in self.bids and message.sender:
                self.bids[task].append((finish, message.sender))

    @when("tasks", "open", value=0.5)
    async def auction(self) -> None:
        while claim := self.claim("tasks", "open", lease=2 * self.window):
            task = claim.payload["id"]
            if task in self.finished:
                claim.complete()
                continue
            self.contracts[task], self.bids[task] = claim, []
            self.send(self.bidders, ("announce", claim.payload))
            await self.sleep(self.window)
            if bids := self.bids.pop(task):
                finish, winner = min(bids)
                self.send(winner, ("award", claim.payload))
                claim.renew(max(0, finish - self.now) + self.window + self.grace)


class Bidder(Worker):
    """Bids the time at which it would finish a task, and works through its awards in order."""

    def __init__(self) -> None:
        self.free_at = 0.0
        self.awards: asyncio.Queue[tuple[str, Task]] = asyncio.Queue()

    async def run(self) -> None:
        await asyncio.gather(self._bid(), self._work())

    async def _bid(self) -> None:
        while message := await self.receive():
            kind, task = message.payload
            manager, finish = message.sender or "", max(self.now, self.free_at) + task["work"]
            if kind == "announce":
                self.send(manager, ("bid", task["id"], finish))
            else:
                self.free_at = finish
                self.awards.put_nowait((manager, task))

    async def _work(self) -> None:
        while True:
            manager, task = await self.awards.get()
            await self.perform(task)
            self.send(manager, ("done", task["id"], self.now))


class ThresholdWorker(Worker):
    """Response thresholds: with s tasks open, it engages in each `period` with probability s²/(s² + threshold²).

    Once engaged it takes task after task, and after each it quits with probability `quit`.
    """

    threshold, quit, period, lease = 2.0, 0.2, 1.0, 4.0

    async def run(self) -> None:
        while True:
            await self.sleep(self.period)
            stimulus = len(self.sniff("tasks", limit=None).pheromones)
            engaged = stimulus and self.choose([True, False], [stimulus**2, self.threshold**2])
            while engaged and (claim := self.claim("tasks", "open", lease=self.lease)):
                await self.perform(claim.payload)
                claim.complete()
                engaged = self.choose([True, False], [1 - self.quit, self.quit])


class StigmergicWorker(Worker):
    """Takes the oldest task whose mark has faded to below `faint`, and marks it. Nobody is in charge.

    A mark halves each `half_life`, so the task of a worker that has crashed soon looks free. An idle worker looks
    around every `period` seconds on average.
    """

    half_life, faint, period = 2.0, 0.25, 0.5

    async def run(self) -> None:
        while True:
            marked = {mark.type for mark in self.sniff("marks", min_intensity=self.faint, limit=None).pheromones}
            tasks = (each.payload for each in self.sniff("tasks", limit=len(marked) + 1).pheromones)
            if task := next((each for each in tasks if each["id"] not in marked), None):
                self.emit("marks", task["id"], decay=exponential_decay(half_life=self.half_life))
                await self.perform(task)
                self.evaporate("tasks", tags=task["id"])
                self.evaporate("marks", task["id"])
            else:
                await self.sleep(self.period * self.rng.uniform(0.5, 1.5))
