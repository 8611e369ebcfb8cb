import subprocess
import sys

import pytest

import smlab
from smlab.thought import Conversation, ModelError, OpenAIModel, ThoughtProcess, turns

KEY = "sk-made-up-for-replays-0123456789"


async def ask(wisdom, turn):
    params = turn.agent.params
    await turn.agent.sleep(1)
    try:
        return {"said": await turn.ask(params["question"], seed=params["luck"])}
    except ModelError as error:
        return {"failed": str(error)}


@pytest.fixture
def board(endpoint):
    """Three calls have been made, and the last one failed."""
    endpoint.script += ["one", "one", (404, {"error": {"message": f"nothing for {KEY}"}})]
    model = OpenAIModel("tiny", base_url=endpoint.url, api_key=KEY)
    board = smlab.Board(seed=1, params={"question": "Why?", "luck": 1})
    board.add(ThoughtProcess([Conversation("parallel", [ask, ask, list]), ask], "asker", model=model))
    board.run()
    assert "HTTP 404" in board.agents["asker"].answer["failed"]
    return board


def test_a_replay_calls_nothing_and_repeats_replies_and_errors(board, endpoint):
    twin = smlab.fork(board, at=0)
    twin.run()
    assert (twin.digest(), len(endpoint.requests)) == (board.digest(), 3)


@pytest.mark.parametrize(("change", "said"), [({"question": "How?"}, "echo: How?"), ({"luck": 2}, "echo: Why?")])
def test_a_fork_asks_only_what_is_new_and_still_has_the_key(board, endpoint, change, said):
    twin = smlab.fork(board, at=1.5, params=change)
    twin.run()
    assert twin.agents["asker"].answer == {"said": said}
    assert [request["authorization"] for request in endpoint.requests] == [f"Bearer {KEY}"] * 4


def test_another_models_replies_are_not_reused(endpoint):
    url, board = endpoint.url, smlab.Board(seed=1, params={"question": "Why?", "luck": 1, "model": "tiny"})
    board.setup(lambda b: b.add(ThoughtProcess([ask], model=OpenAIModel(b.params["model"], base_url=url))))
    board.run()
    smlab.fork(board, at=0, params={"model": "big"}).run()
    assert [request["model"] for request in endpoint.requests] == ["tiny", "big"]


def test_a_saved_run_has_no_key_and_replays_in_another_process_without_one(endpoint, tmp_path):
    async def recover(wisdom, turn):  # local, so that the file holds its code
        try:
            return await turn.ask("Why?")
        except ModelError:
            return await turn.ask("Please?")

    endpoint.script += [(400, {"error": {"message": KEY}}), f"Because {KEY}"]
    board = smlab.Board(seed=1)
    board.add(ThoughtProcess([recover], model=OpenAIModel("tiny", base_url=endpoint.url, api_key=KEY)))
    board.run()
    smlab.save(board, file := tmp_path / "run.smlab")
    assert list(turns(smlab.load(file)).wisdom) == ["Because [key]"]
    assert not any(KEY.encode() in bytes(entry.data) for entry in smlab.load(file).runtime.journal)
    assert (KEY.encode() in file.read_bytes(), b"Because [key]" in file.read_bytes()) == (False, True)
    program = "import smlab; b = smlab.fork(smlab.load('run.smlab', trust=True), at=0); b.run(); print(b.digest())"
    other = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (other.stdout.strip(), other.stderr, len(endpoint.requests)) == (board.digest(), "", 2)
