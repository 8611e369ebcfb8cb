"""smcore's results and promises, with each thing that smcore promises and does not deliver."""

import asyncio

import numpy as np
import pytest

import smlab
from smlab import Agent, AgentState, PromiseState, ResultType
from smlab.board import set_current_board

MASK = "Promise(mask as Image from lung-finder)"


class Reader(Agent):
    timeout, final = None, False

    async def run(self):
        self.met = await self.await_data(self.timeout, final=self.final)
        self.woke_at = self.now


@pytest.fixture
def finder(board):
    return board.add(Agent, name="lung-finder")


@pytest.mark.parametrize(
    ("method", "state"),
    [
        ("post_result", PromiseState.FINAL),
        ("post_partial_result", PromiseState.FULFILLED),
        ("post_no_result", PromiseState.EMPTY),
    ],
)
def test_each_kind_of_result_ends_the_wait_at_once_and_fills_every_attribute(board, finder, method, state):
    reader = board.add(Reader, first=MASK, second=MASK)
    board.emit("keeps", "going"), board.register_scent("s", smlab.threshold("keeps", "going", "<", 0.5))
    board.run(2.5)
    assert (reader.attribute("first"), reader.promise("first").state) == (None, PromiseState.PENDING)
    getattr(finder, method)("mask", "Image", data := {"pixels": np.eye(2, dtype="uint8"), "shape": (2, 2)})
    data["pixels"][:] = 9
    board.run()
    assert (reader.woke_at, reader.promise("second").state) == (2.5, state)
    for got in (reader.attribute("first"), reader.attributes("second"), reader.first):
        assert (got["pixels"].tolist(), got["pixels"].dtype, got["shape"]) == ([[1, 0], [0, 1]], "uint8", (2, 2))
    assert board.events("status").topic.tolist() == ["AWAITING_PROMISE", "COMPLETED"]


@pytest.mark.parametrize("early", [False, True], ids=["posted later", "posted before"])
@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("Promise(mask as Image from finder-1)", True),
        ("Promise (  mask   as Image  from finder-1 )", True),
        ("Promise(mask as Image from finder)", True),
        ("Promise(* as Image from finder-1)", True),
        ("Promise(mask as * from *)", True),
        ("Promise(* as * from *)", True),
        ("Promise(Mask as Image from finder-1)", False),
        ("Promise(* as Table from *)", False),
        ("Promise(mask as Image from finder-0)", False),
    ],
)
def test_what_matches(board, text, matches, early):
    source = board.add(Agent, n=2, name="finder")[1]
    if early:
        source.post_result("mask", "Image", {"n": 1})
    reader = board.add(Reader, input=text, timeout=5)
    if not early:
        source.post_result("mask", "Image", {"n": 1})
    board.run()
    assert (reader.met, reader.woke_at, reader.input) == ((True, 0, {"n": 1}) if matches else (False, 5, None))


def test_attributes_keep_their_types_and_a_missing_one_is_none(board):
    spec = '{"attributes": {"dwell": 3, "word": "a promise (kept)"}, "pollInterval_ms": 500}'
    assert Reader(spec, None).attributes("dwell") == 3
    reader = board.add(Reader(spec, None))
    assert [*map(reader.attribute, ["dwell", "word", "absent"])] == [3, "a promise (kept)", None]
    board.run()
    assert (reader.met, reader.woke_at) == (True, 0)


def test_promise_text_inside_data_stays_text(board, finder):
    reader = board.add(Reader({"name": "reader", "attributes": {"input": MASK}}))
    finder.post_result("mask", "Image", {"input_data": MASK})
    assert reader.attribute("input") == {"input_data": MASK}


def test_each_agent_waits_for_all_of_its_own_promises(board, finder):
    one = board.add(Reader, name="one", a=MASK)
    two = board.add(Reader, name="two", a=MASK, b="Promise(size as Number from *)", timeout=9)
    finder.post_result("mask", "Image")
    board.run(4)
    finder.post_result("size", "Number")
    board.run()
    assert (one.woke_at, two.woke_at, two.met) == (0, 4, True)


def test_results_can_be_awaited_one_by_one_or_until_the_final_one(board, spawn):
    got = []

    async def lung_finder(self):
        self.post_partial_result("mask", "Image", 1), self.post_partial_result("mask", "Image", 2)
        await self.sleep(3)
        self.post_result("mask", "Image", 3)
        await self.sleep(3)
        self.post_no_result("mask", "Image", 4)

    async def follower(self):
        while result := await self.next_result("input", timeout=10):
            got.append((result.time, result.kind, result.data, result.source))

    spawn(lung_finder), spawn(follower, input=MASK)
    patient = board.add(Reader, input=MASK, final=True)
    board.run()
    partial, final, empty = ResultType.PARTIAL_RESULT, ResultType.RESULT, ResultType.NO_RESULT
    assert [each[:3] for each in got] == [(0, partial, 1), (0, partial, 2), (3, final, 3), (6, empty, 4)]
    assert (patient.woke_at, patient.input, board.now) == (3, 3, 16)
    assert board.agents["follower"].input == 4  # a later match replaces even a final one


def test_a_final_result_that_a_partial_one_replaces_is_waited_for_again(board, finder):
    reader = board.add(Reader, a="Promise(a as T from *)", b="Promise(b as T from *)", final=True, timeout=9)
    for post, name in [(finder.post_result, "b"), (finder.post_partial_result, "b"), (finder.post_result, "a")]:
        board.run(1)
        post(name, "T")
    board.run()
    assert (reader.met, reader.woke_at) == (False, 9)


def test_an_error_in_run_posts_error_and_goodbye(spawn, board):
    async def faulty(self):
        raise OSError("no disk")

    spawn(faulty)
    with pytest.raises(OSError, match="no disk"):
        board.run()
    assert board.events(["status", "goodbye"]).topic.tolist() == ["ERROR", "failed"]
    assert board.states() == {"faulty": AgentState.ERROR}


class TestStuckRuns:
    def test_the_report_says_who_waits_for_what_and_the_run_can_go_on(self, board, finder):
        reader = board.add(Reader, a=MASK, b="Promise(size as Number from lung-finder)")
        finder.post_result("size", "Number")
        with pytest.warns(
            smlab.SmlabWarning, match="stuck at t=0: reader waits for mask as Image from lung-finder$"
        ):
            board.run()
        assert [each.attribute for each in board.waiting()["reader"]] == ["a"]
        finder.post_result("mask", "Image")
        board.run()
        assert (reader.met, board.waiting()) == (True, {})

    def test_a_long_report_is_cut_short_and_leaves_out_the_dead(self, board):
        board.add(Reader, n=13, a=MASK)
        board.crash("reader-0", at=1)
        with pytest.warns(smlab.SmlabWarning, match=r"t=1: reader-1 waits .* and 2 more, in board\.waiting"):
            board.run()

    def test_a_run_that_still_has_work_is_not_stuck(self, board):
        board.add(Reader, a=MASK, timeout=50)
        board.run(10)
        assert list(board.waiting()) == ["reader"]


class TestWithNoBoardInSight:
    def test_launch_runs_an_agent_made_from_the_command_line(self):
        argv = ["--spec", '{"name": "launched", "attributes": {"dwell": 3}}', "-f", "x"]
        reader = Reader(*Agent.default_args("reader.py", argv))
        reader.launch()
        assert reader.attribute("dwell") == 3
        assert reader.board.events(agent="launched").kind.tolist() == ["hello", "status", "goodbye"]

    def test_agents_that_start_together_run_together_on_the_current_board(self, board):
        class LungFinder(Agent):
            async def run(self):
                await asyncio.sleep(60)
                self.post_result("mask", "Image", {"n": 1})

        async def main():
            await asyncio.gather(reader.start(), LungFinder().start())

        reader = Reader({"attributes": {"input": MASK}})
        set_current_board(board)
        try:
            asyncio.run(main())
        finally:
            set_current_board(None)
        assert (reader.attribute("input"), board.now) == ({"n": 1}, 60)


def test_an_unknown_state_is_refused_with_an_example():
    agent = smlab.Board(seed=1).add(smlab.Agent)
    with pytest.raises(ValueError, match=r"state must be a member of AgentState, such as AgentState\.OK; not 99"):
        agent.post_status_update(99)
