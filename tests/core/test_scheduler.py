import asyncio
import contextvars
import gc
import math
import time
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

import smlab

DELAYS = st.lists(st.lists(st.sampled_from([0.5, 1, 1.5, 2, 3]), max_size=5), min_size=1, max_size=6)


def naive_order(programs):
    """A sorted list of (time, arrival), which is all that first in, first out means."""
    queue, order, arrivals = [(0, index, index, 0) for index in range(len(programs))], [], len(programs)
    while queue:
        now, _, index, done = queue.pop(0)
        order.append((now, index))
        if done < len(programs[index]):
            arrivals += 1
            queue = sorted([*queue, (now + programs[index][done], arrivals, index, done + 1)])
    return order


@given(DELAYS, st.randoms())
def test_ties_run_first_in_first_out_whichever_sleep_is_used(programs, draws):
    order = []

    class Sleeper(smlab.Agent):
        async def run(self):
            order.append((self.now, self.index))
            for delay in programs[self.index]:
                await draws.choice([self.sleep, asyncio.sleep])(delay)
                order.append((self.now, self.index))

    board = smlab.Board(seed=1)
    board.add(Sleeper, n=len(programs))
    board.run()
    assert order == naive_order(programs)


def test_ordinary_asyncio_runs_on_simulated_time(board, spawn):
    seen = []

    async def worker(self):
        async def after(delay):
            await asyncio.sleep(delay)
            return delay

        seen.append((await asyncio.gather(after(200), self.sleep(100), after(50)), self.now))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(self.receive(), 10)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(5):
                await self.sleep(1000)
        seen.append(self.now)
        queue = asyncio.Queue(1)

        async def produce():
            for item in range(3):
                await queue.put(await after(item))

        async with asyncio.TaskGroup() as group:
            group.create_task(produce())
            seen.append([await queue.get() for _ in range(3)])
        done, pending = await asyncio.wait([asyncio.create_task(after(d)) for d in (1, 9)], timeout=2)
        seen.append((len(done), len(pending), self.now, asyncio.get_running_loop().time()))

    spawn(worker)
    board.run()
    assert seen == [([200, None, 50], 200), 215, [0, 1, 2], (1, 1, 220, 220)]
    assert board.now == 227


def test_a_task_group_cancels_its_tasks_in_a_fixed_order(board, spawn):
    cancelled = []

    async def parent(self):
        async def child(index):
            try:
                await self.sleep(10 if index else 1)
                raise ValueError("first")
            except asyncio.CancelledError:
                cancelled.append(index)
                raise

        with pytest.raises(ExceptionGroup):
            async with asyncio.TaskGroup() as group:
                for index in range(5):
                    group.create_task(child(index))

    spawn(parent)
    board.run()
    assert (cancelled, board.now) == ([1, 2, 3, 4], 1)


def test_a_task_made_by_asyncio_itself_runs_too(board, spawn):
    async def worker(self):
        self.measure("answer", await asyncio.Task(asyncio.sleep(3, "done")))

    spawn(worker)
    board.run()
    assert board.measures()[["time", "value"]].values.tolist() == [[3, "done"]]


def test_a_timeout_loses_no_message(board, spawn):
    got = []

    async def reader(self):
        while self.now < 20:
            try:
                got.append((await asyncio.wait_for(self.receive(), 1)).payload)
            except TimeoutError:
                continue

    async def writer(self):
        for item in range(10):
            await self.sleep(1)
            self.send("reader", item)

    spawn(writer), spawn(reader)
    board.run()
    assert got == list(range(10))


def test_a_task_that_cancels_itself_ends_at_its_next_await(board, spawn):
    async def quitter(self):
        asyncio.current_task().cancel()
        await self.sleep(100)
        self.log("too late")

    spawn(quitter)
    board.run()
    assert board.now == 0
    assert board.events("log").empty


def test_it_runs_inside_a_running_loop_and_leaves_that_loop_working(board, spawn):
    async def sleeper(self):
        await asyncio.sleep(1e9)  # past where asyncio's own clock loses its resolution
        await asyncio.sleep(1e-3)

    async def cell():
        me = asyncio.current_task()
        spawn(sleeper)
        board.run()
        await asyncio.sleep(0)
        return asyncio.current_task() is me

    assert asyncio.run(cell())
    assert board.now == 1e9 + 1e-3


def test_a_board_can_run_inside_another_boards_agent(board, spawn):
    class Inner(smlab.Agent):
        async def run(self):
            await asyncio.sleep(7)
            assert smlab.current_board() is self.board

    async def planner(self):
        model = smlab.Board(seed=2)
        model.add(Inner)
        model.run()
        async with asyncio.timeout(100):
            await self.sleep(model.now)
        self.measure("own", smlab.current_board() is board)

    spawn(planner)
    board.run()
    assert board.measures()[["time", "value"]].values.tolist() == [[7, True]]


def test_each_agent_has_its_own_context(board, spawn):
    variable, seen = contextvars.ContextVar("variable", default=None), []

    async def setter(self):
        seen.append(variable.get())
        variable.set(self.index)
        await self.sleep(1)
        seen.append(variable.get())

    variable.set("the cell's")
    spawn(setter, n=2)
    board.run()
    assert seen == [None, None, 0, 1]


def test_sleeping_for_ever_leaves_nothing_to_do(board, spawn):
    async def hermit(self):
        await self.sleep(math.inf)

    spawn(hermit)
    board.run()
    assert board.now == 0
    assert not board.step()


def test_cancelled_timers_free_their_memory(board, spawn):
    async def chatter(self):
        for _ in range(5000):
            self.send("chatter-1" if self.index == 0 else "chatter-0")
            await self.receive(timeout=1e6 + self.rng.random())

    spawn(chatter, n=2)
    board.run(1)
    assert len(board.runtime.scheduler._times) < 1100


@pytest.mark.parametrize("call", [lambda: asyncio.to_thread(time.time), lambda: asyncio.open_connection("x", 1)])
def test_real_io_is_refused_with_the_way_to_do_it(board, spawn, call):
    async def impatient(self):
        await call()

    spawn(impatient)
    with pytest.raises(RuntimeError, match=r"self\.external"):
        board.run()


def test_a_dropped_board_goes_quietly():
    class Busy(smlab.Agent):
        async def run(self):
            async with asyncio.TaskGroup() as group:
                group.create_task(self.sleep(10))
                await self.sleep(5)

    board = smlab.Board(seed=1)
    board.add(Busy)
    board.run(1)
    board.add(Busy, name="never-started")
    gone = weakref.ref(board)
    del board
    gc.collect(), gc.collect()  # the first only closes its coroutines, on some Pythons
    assert gone() is None


class TestErrorsInChildTasks:
    @staticmethod
    async def fail():
        await asyncio.sleep(1)
        raise ValueError("in a child")

    def test_one_that_nobody_can_await_stops_the_run_at_once(self, board, spawn):
        async def parent(agent):
            asyncio.create_task(self.fail())  # noqa: RUF006
            await agent.sleep(10)

        spawn(parent)
        with pytest.raises(ValueError, match="in a child"):
            board.run()
        assert board.now == 1

    def test_one_whose_last_reference_goes_stops_the_run_then(self, board, spawn):
        async def parent(agent):
            agent.task = asyncio.create_task(self.fail())
            await agent.sleep(5)
            agent.task = None
            await agent.sleep(5)

        spawn(parent)
        with pytest.raises(ValueError, match="in a child"):
            board.run()
        assert board.now == 5

    def test_a_cancellation_that_escapes_is_not_a_completion(self, board, spawn):
        async def parent(agent):
            task = asyncio.create_task(self.fail())
            task.cancel()
            await task

        spawn(parent)
        with pytest.raises(RuntimeError, match="awaited something that was cancelled"):
            board.run()

    def test_one_that_is_awaited_later_is_the_awaiters_business(self, board, spawn):
        async def parent(agent):
            task = asyncio.create_task(self.fail())
            await agent.sleep(10)
            with pytest.raises(ValueError, match="in a child"):
                await task

        spawn(parent)
        board.run()
        assert board.states() == {"parent": smlab.AgentState.COMPLETED}

    def test_one_that_is_kept_but_never_awaited_warns_and_then_fails_its_agent(self, board, spawn):
        async def parent(agent):
            agent.task = asyncio.create_task(self.fail())
            await agent.sleep(10)

        spawn(parent)
        with pytest.warns(smlab.SmlabWarning, match="'parent' raised ValueError"):
            board.run(5)
        with pytest.raises(ValueError, match="in a child"):
            board.run()
        assert board.states() == {"parent": smlab.AgentState.ERROR}
