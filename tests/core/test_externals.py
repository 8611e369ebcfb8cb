import asyncio
import sys
import threading
import time

import pytest


def test_calls_overlap_take_no_simulated_time_and_answer_in_order(board, spawn):
    together = threading.Barrier(3, timeout=20)

    def fetch(index):
        together.wait()
        time.sleep(0.03 * (2 - index))  # so the first call is the last to finish
        return index * 10

    async def caller(self):
        await self.sleep(1)
        self.measure("answer", await asyncio.wait_for(self.external(fetch, self.index), 0.001))

    spawn(caller, n=3)
    board.run()
    assert board.measures()[["time", "value"]].values.tolist() == [[1, 0], [1, 10], [1, 20]]


def test_an_async_call_runs_on_real_time(board, spawn):
    async def slow(*, limit):
        async with asyncio.timeout(limit):
            await asyncio.sleep(60)

    async def caller(self):
        with pytest.raises(TimeoutError):
            await self.external(slow, limit=0.01)

    spawn(caller)
    board.run()
    assert board.now == 0
    assert board.events("external").payload[0]["error"] == "TimeoutError"


def test_an_answer_that_cannot_be_kept_is_an_error(board, spawn):
    async def caller(self):
        await self.external(object)

    spawn(caller)
    with pytest.raises(TypeError, match="cannot hold"):
        board.run()


@pytest.mark.parametrize("call", [(next, iter([])), (sys.exit, 1)])
def test_an_exception_that_no_future_can_carry_is_still_an_error(board, spawn, call):
    async def caller(self):
        await self.external(*call)

    spawn(caller)
    with pytest.raises(RuntimeError, match=r"raised (StopIteration|SystemExit)"):
        board.run()


def test_arguments_are_not_stored(board, spawn):
    async def caller(self):
        await self.external(len, "".join(["sec", "ret"]))

    spawn(caller)
    board.run()
    assert board.events("external").payload.tolist() == [{"answer": 6}]
    assert not any(b"secret" in bytes(entry.data) for entry in board.runtime.journal)


def test_stepping_waits_for_the_answer(board, spawn):
    async def caller(self):
        self.log(await self.external(lambda: time.sleep(0.05) or "done"))

    spawn(caller)
    while board.step():
        pass
    assert board.events("log").payload.tolist() == ["done"]
