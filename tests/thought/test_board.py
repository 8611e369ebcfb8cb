import asyncio
import subprocess
import sys

import numpy as np
import pytest

import smlab
from smlab.thought import Conversation, ScriptedModel, Thinker, ThinkerError, ThoughtError, ThoughtProcess, turns


async def draft(wisdom, turn):
    await asyncio.sleep(2)
    return {"text": await turn.ask(wisdom["topic"]), "marks": np.zeros(2)}


async def extend(wisdom):
    await asyncio.sleep(1)
    return {**wisdom, "text": wisdom["text"] + "!", "isValid": wisdom["text"].endswith("!")}


def writer():
    conversations = [draft, Conversation("answer-until-valid", [extend], name="polish")]
    return ThoughtProcess(conversations, "Story_Writer", wisdom={"topic": "ants"}, model=ScriptedModel({"": "Hi"}))


@pytest.fixture
def board():
    return smlab.Board(seed=1)


def test_each_turn_is_posted_with_what_it_changed(board):
    agent = board.add(writer())
    board.run()
    table = turns(board)
    assert table[["time", "conversation", "round", "thinker", "changed", "removed"]].to_numpy().tolist() == [
        [2, "draft", 1, "draft", ["text", "marks"], ["topic"]],
        [3, "polish", 1, "extend", ["text", "isValid"], []],
        [4, "polish", 2, "extend", ["text", "isValid"], []],
    ]
    assert [wisdom["text"] for wisdom in table.wisdom] == ["Hi", "Hi!", "Hi!!"]
    results = board.events("result")
    assert [each["kind"] for each in results.payload] == ["PARTIAL_RESULT"] * 3 + ["RESULT"]
    assert list(results.cause[1:]) == list(results.id[:-1])
    assert (agent.name, agent.answer["text"]) == ("story-writer", "Hi!!")
    assert list(board.events("external").topic) == ["model scripted"]


def test_a_reducers_changes_are_against_all_that_it_got(board):
    panel = [lambda w: {"a": 1, "x": 1}, lambda w: {"b": 2, "x": 2}, lambda both: {"a": 1, "b": 2, "sum": 3}]
    board.add(ThoughtProcess([Conversation("parallel", panel)]))
    board.run()
    assert turns(board)[["changed", "removed"]].iloc[-1].tolist() == [["sum"], ["x"]]


def test_a_board_with_no_turns_gives_an_empty_table(board):
    assert turns(board).empty
    assert "thinker" in turns(board)


def test_promises_feed_a_process_and_read_it(board):
    class Asker(smlab.Agent):
        async def run(self):
            self.post_partial_result("question", "Topic", {})
            await self.sleep(10)
            self.post_result("question", "Topic", {"topic": "bees"})

    class Reader(smlab.Agent):
        async def run(self):
            self.drafts = [(await self.next_result("turn")).data["wisdom"]["text"] for _ in range(3)]
            await self.await_data()

    board.add(Asker)
    board.add(writer(), name="writer", wisdom="Promise(question as Topic from asker)")
    reader = board.add(Reader, turn="Promise(* as Turn from writer)", final="Promise(answer as Wisdom from writer)")
    board.run()
    assert (board.now, reader.drafts, reader.final["text"]) == (14, ["Hi", "Hi!", "Hi!!"], "Hi!!")
    assert set(smlab.flow_graph(board).edges) == {("asker", "writer"), ("writer", "reader")}


def test_a_no_result_is_no_first_wisdom(board):
    class Asker(smlab.Agent):
        async def run(self):
            self.post_no_result("question", "Topic")

    board.add(Asker)
    board.add(ThoughtProcess([dict]), wisdom="Promise(question as Topic from asker)")
    with pytest.raises(ThoughtError, match="came as a no-result"):
        board.run()


def test_an_ordinary_agent_awaits_a_process_whose_thinkers_use_the_board(board):
    def look(wisdom, turn):
        [found] = turn.agent.sniff("jobs").pheromones
        turn.agent.emit("jobs", "seen", payload={"by": turn.name})
        turn.log.emphatic("found one")
        return found.payload

    process = ThoughtProcess([look])

    class Boss(smlab.Agent):
        async def run(self):
            self.emit("jobs", "open", payload={"job": 7})

    class Worker(smlab.Agent):
        async def run(self):
            self.found = await process.arun()

    board.add(Boss)
    worker = board.add(Worker)
    board.run()
    assert (worker.found, list(turns(board).agent)) == ({"job": 7}, ["worker"])
    assert list(board.events("emit").agent) == ["boss", "worker"]
    assert board.events("log")[["topic", "payload"]].to_numpy().tolist() == [["WARNING", "look: found one"]]
    assert smlab.flow_graph(board).has_edge("boss", "worker")


def test_a_blocking_call_in_an_agent_says_what_to_write(board):
    class Hasty(smlab.Agent):
        async def run(self):
            writer()()

    board.add(Hasty)
    with pytest.raises(RuntimeError, match=r"await process.arun"):
        board.run()


def test_the_reducer_is_caused_by_the_last_answer_and_time_overlaps(board):
    async def wait(wisdom, turn):
        await asyncio.sleep(turn.settings["seconds"])
        return turn.agent.now

    thinkers = [Thinker(wait, f"wait-{seconds}", settings={"seconds": seconds}) for seconds in (5, 3)]
    agent = board.add(ThoughtProcess([Conversation("parallel", [*thinkers, list])]))
    board.run()
    results = board.events("result").set_index("topic")
    assert (agent.answer, board.now, results.cause["list"]) == ([5, 3], 5, results.id["wait-5"])


def test_the_answer_of_an_iteration_is_caused_by_its_last_item(board):
    board.add(
        ThoughtProcess([Conversation("iterate-over-collection", [dict])]), wisdom={"elementsToProcess": [1, 2]}
    )
    board.run()
    results = board.events("result")
    assert list(results.cause[1:]) == list(results.id[:2])


def test_a_failure_is_logged_and_no_answer_is_posted():
    board = smlab.Board(seed=1, on_error="continue")
    agent = board.add(ThoughtProcess([Thinker(lambda wisdom: {"f": object()}, "odd")]))
    board.run()
    assert board.states() == {"thought-process": smlab.AgentState.ERROR}
    assert isinstance(board.errors[0], ThinkerError)
    assert "thinker 'odd' failed" in board.events("error").payload.item()
    assert board.events("result").empty
    assert not hasattr(agent, "answer")


def test_a_crashed_process_starts_afresh_and_copies_share_nothing(board):
    process = writer()
    board.add(process, n=2, name="writer")
    board.crash("writer-0", at=2.5, restart_after=10)
    board.run()
    assert list(turns(board, "writer-0").time) == [2, 14.5, 15.5, 16.5]
    assert list(turns(board, "writer-1").time) == [2, 3, 4]
    assert process.wisdom == {"topic": "ants"}


PROGRAM = """
import random, sys, time, smlab
from smlab.thought import *
jitter = random.SystemRandom()
def model(messages):
    time.sleep(jitter.random() / 100)
    return messages[0]["content"].upper()
async def ask(wisdom, turn):
    return {"said": await turn.ask(wisdom["currentElement"])}
panel = Conversation("parallel", [ask, ask, list])
each = Conversation("iterate-over-collection", [panel], max_concurrent_requests=3)
board = smlab.Board(seed=1)
board.add(ThoughtProcess([each], model=model, wisdom={"elementsToProcess": set("abcde")}), n=2)
while board.step() if sys.argv[1] == "1" else board.run():
    pass
print(len(turns(board)), board.digest())
"""


def test_the_digest_does_not_depend_on_the_process_or_on_which_reply_comes_first(monkeypatch):
    def output(seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        return subprocess.run(
            [sys.executable, "-c", PROGRAM, seed], capture_output=True, text=True, check=True
        ).stdout

    first = output("1")
    assert first.startswith("30 ")
    assert output("2") == first
