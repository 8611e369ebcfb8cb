import asyncio
import pickle
import subprocess
import sys
import threading
import traceback

import pytest

import smlab
from smlab.thought import (
    Conversation,
    Model,
    ModelError,
    OpenAIModel,
    ScriptedModel,
    Secret,
    ThinkerError,
    ThoughtProcess,
    load_process,
    parse_config,
)

KEY = "sk-made-up-for-this-test-0123456789"


async def ask(wisdom, turn):
    return {"said": await turn.ask("hello")}


class Asker(smlab.Agent):
    async def run(self):
        try:
            self.said = await self.model.ask(f"I am {self.name}")
        except ModelError as error:
            self.said = f"failed: {error}"


def failure(model, **options):
    with pytest.raises(ModelError) as caught:
        model("hello", **options)
    return str(caught.value)


def stored(board):
    """Every byte that saving the board would keep."""
    journal = list(board.runtime.journal)
    assert {entry.form for entry in journal} <= {"code", "data"}
    return b"".join([*(entry.data for entry in journal), *(row.blob for row in board.runtime.log.select())])


def test_a_request_carries_the_messages_the_options_and_the_key(endpoint):
    model = OpenAIModel("tiny", base_url=endpoint.url + "/", api_key=f" {KEY}\n", temperature=0, seed=1)
    assert model("héllo", system="Be brief", seed=2) == "echo: héllo"
    assert endpoint.requests == [
        {
            "model": "tiny",
            "messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "héllo"}],
            "temperature": 0,
            "seed": 2,
            "path": "/v1/chat/completions",
            "authorization": f"Bearer {KEY}",
        }
    ]
    reply = asyncio.run(model.access_external_resource([{"role": "user", "content": "x"}]))
    assert (reply.wisdom, reply.raw_ai_response_object["usage"]) == ("echo: x", {"total_tokens": 7})


def test_the_openai_key_goes_to_another_endpoint_only_when_named(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    OpenAIModel("tiny", base_url=endpoint.url)("hello")
    OpenAIModel("tiny", base_url=endpoint.url, api_key_env="OPENAI_API_KEY")("hello")
    assert [request["authorization"] for request in endpoint.requests] == ["Bearer none", f"Bearer {KEY}"]


def test_a_missing_or_mangled_key_is_named_and_nothing_is_sent(endpoint, monkeypatch):
    monkeypatch.delenv("LAB_KEY", raising=False)
    assert "environment variable LAB_KEY" in failure(OpenAIModel("m", base_url=endpoint.url, api_key_env="LAB_KEY"))
    assert "line break" in failure(OpenAIModel("m", base_url=endpoint.url, api_key="first-half\nsecond-half"))
    assert not endpoint.requests


def test_a_429_is_retried_up_to_the_limit(endpoint):
    busy = (429, {"error": {"message": "slow down"}})
    endpoint.script += [busy, busy, "at last", busy, busy]
    assert OpenAIModel("tiny", base_url=endpoint.url)("hello") == "at last"
    assert "HTTP 429: slow down" in failure(OpenAIModel("tiny", base_url=endpoint.url, max_retries=1))
    assert len(endpoint.requests) == 5


def test_a_timeout_is_in_real_seconds_even_on_a_board(endpoint):
    endpoint.script.append(endpoint.hang)
    board = smlab.Board(seed=1)
    board.add(ThoughtProcess([ask], model=OpenAIModel("tiny", base_url=endpoint.url, timeout=0.2, max_retries=0)))
    with pytest.raises(ThinkerError, match=r"thinker 'ask' failed .* did not answer within 0.2 s"):
        board.run()
    assert board.now == 0


def test_a_dropped_connection_is_named(endpoint):
    endpoint.script.append(lambda request: 1 / 0)
    assert f"{endpoint.url} cannot be reached" in failure(OpenAIModel("m", base_url=endpoint.url, max_retries=0))


def test_each_unusable_reply_names_its_cause(endpoint):
    model = OpenAIModel("tiny", base_url=endpoint.url, max_retries=0)
    for answer, problem in [
        ("", "its reply was empty"),
        (" \n", "its reply was empty"),
        (None, "its reply was empty"),
        (endpoint.completion("", "length"), "empty, with finish_reason 'length'"),
        (endpoint.completion(None, refusal="No."), "it refused: No."),
        ((200, {"choices": []}), "sent no chat completion"),
        ((200, []), "sent no chat completion"),
        ((200, b""), "sent no chat completion"),
        ((200, b"<html>Sign in</html>"), "sent no chat completion, but '<html>Sign in"),
        ((404, {"error": {"message": "no model tiny"}}), "HTTP 404: no model tiny"),
        ((502, b""), "HTTP 502: Bad Gateway"),
        ((401, {}), "it wants a key"),
    ]:
        endpoint.script.append(answer)
        assert problem in failure(model)
    assert "cannot be streamed" in failure(model, stream=True)


def test_a_reply_cut_short_warns_unless_the_limit_was_asked_for(endpoint):
    endpoint.script += [endpoint.completion("Once upon", "length")] * 2
    model = OpenAIModel("tiny", base_url=endpoint.url)
    assert model("hello", max_tokens=2) == "Once upon"
    with pytest.warns(smlab.SmlabWarning, match="cut short"):
        model("hello")


def test_parallel_thinkers_and_ordinary_agents_all_overlap(endpoint):
    meeting = threading.Barrier(5)
    endpoint.script += [lambda request: f"met as {meeting.wait(20)}"] * 5
    model, board = OpenAIModel("tiny", base_url=endpoint.url, max_retries=0), smlab.Board(seed=1)
    panel = board.add(ThoughtProcess([Conversation("parallel", [ask, ask, ask, list])], model=model))
    askers = board.add(Asker, n=2, model=model)
    board.run()
    said = [*(each["said"] for each in panel.answer), *(each.said for each in askers)]
    assert sorted(said) == [f"met as {place}" for place in range(5)]


def test_no_key_is_shown_or_stored_even_if_the_server_repeats_it(endpoint, tmp_path, capsys):
    model = OpenAIModel("tiny", base_url=endpoint.url, api_key=KEY, max_retries=0)
    shown = [repr(model), repr(vars(model))]
    for answer in [
        f"your key is {KEY}",
        (400, {"error": {"message": f"bad header Bearer {KEY}"}}),
        (400, {"error": {"message": "x" * 480 + KEY}}),
        (401, {"error": {"message": f"Incorrect API key: {KEY[:16]}***"}}),
        (200, KEY.encode()),
    ]:
        endpoint.script.append(answer)
        board = smlab.Board(seed=1, on_error="continue")
        board.add(ThoughtProcess([ask], model=model, log_dir=tmp_path))
        board.run()
        shown += [stored(board).decode("latin-1"), *("".join(traceback.format_exception(e)) for e in board.errors)]
    shown += [*(file.read_text() for file in tmp_path.rglob("*.log")), *capsys.readouterr()]
    assert [request["authorization"] for request in endpoint.requests] == [f"Bearer {KEY}"] * 5
    assert "your key is [key]" in "".join(shown)
    assert KEY[:16] not in "".join(shown)


def test_a_key_in_a_configuration_or_a_closure_stays_out_of_the_journal(endpoint):
    secret = Secret("weather", KEY)

    def leaky(messages):
        raise ConnectionError(f"GET /?key={secret.reveal()}")

    text = f"""
        [p]
        thoughtProcessConversationList.0.facilitatorModuleName = get-answer
        thoughtProcessConversationList.0.conversationThinkerListName = all
        [conversation-generator]
        all.thinkerList.0.configName = ask
        [thinkers]
        ask.smartyPantsName = gpt
        [gpt]
        model = tiny
        baseUrl = {endpoint.url}
        apiKey = <!key!>
        maxTokens = 9
    """
    board = smlab.Board(seed=1)
    agent = board.add(load_process(parse_config(text, {"key": KEY}), thinkers=[ask]))
    asker = board.add(Asker, model=Model(leaky))
    board.run()
    assert agent.answer == {"said": "echo: hello"}
    assert asker.said == "failed: model 'leaky' failed: ConnectionError: GET /?key=[key]"
    assert (endpoint.requests[0]["authorization"], endpoint.requests[0]["max_tokens"]) == (f"Bearer {KEY}", 9)
    assert KEY.encode() not in stored(board)


def test_a_copy_has_its_own_key_here_and_none_in_another_process(endpoint):
    models = [OpenAIModel("tiny", base_url=endpoint.url, api_key=f"{KEY}-{user}") for user in "ab"]
    for model in models:
        pickle.loads(pickle.dumps(model))("hello")
    assert [request["authorization"][-2:] for request in endpoint.requests] == ["-a", "-b"]
    program = "import pickle, sys; pickle.load(sys.stdin.buffer)('hello')"
    other = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(models[0]), capture_output=True)
    assert b"stayed in the process that it was given to" in other.stderr
    assert len(endpoint.requests) == 2


def test_journalled_code_cannot_hold_a_plain_key(endpoint):
    url = endpoint.url
    with pytest.raises(ValueError, match="must not hold a key"):
        smlab.Board(seed=1).setup(lambda board: OpenAIModel("tiny", base_url=url, api_key=KEY))


def test_a_misplaced_key_is_refused_without_being_quoted(endpoint):
    for arguments, problem in [
        ({"base_url": endpoint.url.replace("//", f"//me:{KEY}@")}, "no password or query"),
        ({"base_url": f"{endpoint.url}?key={KEY}"}, "no password or query"),
        ({"base_url": KEY}, "must start with http"),
        ({"api_key_env": KEY}, "not the key"),
        ({"extra_headers": {"api-key": KEY}}, "would be saved"),
    ]:
        with pytest.raises((TypeError, ValueError), match=problem) as caught:
            OpenAIModel("tiny", **{"base_url": endpoint.url, **arguments})
        assert KEY not in str(caught.value)


def test_a_missing_package_is_named(endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ImportError, match='"llm" extra'):
        OpenAIModel("tiny", base_url=endpoint.url)


def test_any_callable_is_a_model():
    async def chatty(messages, temperature=1):
        await asyncio.sleep(0)
        return f"{len(messages)} at {temperature}"

    assert Model(chatty, temperature=0)("hello", system="Hi") == "2 at 0"
    assert failure(Model(lambda messages: 7, name="seven")) == "model 'seven' failed: it gave int, not text"
    with pytest.raises(ModelError, match="ZeroDivisionError") as caught:
        Model(lambda messages: 1 / 0)("hello")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_scripted_model_says_so_and_never_invents():
    model = ScriptedModel({"cat": "Miaow", "dog": "Woof"})
    assert (model("dog and cat"), model.name) == ("Miaow", "scripted")
    assert "none of its cues ('cat', 'dog') is in the prompt 'hello'" in failure(model)
    with pytest.raises(TypeError, match="maps cues to replies"):
        ScriptedModel(["Miaow"])


@pytest.mark.parametrize("prompt", ["", [], ["hello"], {"role": "user", "content": "x"}, [{"content": "x"}], None])
def test_a_malformed_prompt_is_refused(prompt):
    with pytest.raises((TypeError, ValueError), match="prompt"):
        ScriptedModel({"": "ok"})(prompt)
