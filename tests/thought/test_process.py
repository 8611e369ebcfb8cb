import asyncio
import functools
import pickle
import random
import sqlite3
import threading

import pytest

import smlab
from smlab.thought import (
    Conversation,
    ScriptedModel,
    Thinker,
    ThinkerError,
    ThoughtError,
    ThoughtProcess,
    ValidationError,
)


def on_a_board(process, wisdom=None):
    board = smlab.Board(seed=1)
    agent = board.add(process, wisdom=wisdom)
    board.run()
    return agent.answer


def awaited(process, wisdom=None):
    return asyncio.run(process.arun(wisdom))


def called_in_a_running_loop(process, wisdom=None):
    async def cell():
        answer = process(wisdom)
        await asyncio.sleep(0)  # the outer loop still works
        return answer

    return asyncio.run(cell())


@pytest.fixture(params=[ThoughtProcess.__call__, awaited, called_in_a_running_loop, on_a_board])
def run(request):
    """Every way to run a process must give the same answer, or the same error."""
    return lambda *conversations, wisdom=None, **options: request.param(
        ThoughtProcess(conversations, **options), wisdom
    )


def signer(name):
    return Thinker(lambda wisdom: {**wisdom, "trail": [*wisdom.get("trail", []), name]}, name)


def broken(wisdom):
    raise ZeroDivisionError("no luck")


def test_wisdom_passes_through_thinkers_and_conversations(run):
    async def slow(wisdom):
        await asyncio.sleep(0.001)
        return {**wisdom, "slow": True}

    answer = run(Conversation("get-answer", [signer("a"), slow, signer("b")]), signer("c"), wisdom={"q": 1})
    assert answer == {"q": 1, "trail": ["a", "b", "c"], "slow": True}


def test_output_replaces_wisdom_and_the_first_is_empty(run):
    assert run(lambda wisdom: {"had": wisdom}, lambda wisdom: [wisdom["had"], 0]) == [{}, 0]


def test_a_thinker_that_edits_its_wisdom_harms_nobody(run):
    def edit(wisdom, turn):
        wisdom["seen"].append(turn.name)
        turn.settings["list"].append(1)
        return wisdom

    def report(wisdom, turn):
        return turn.thinker_responses, turn.last_thinker_name

    first, settings = {"seen": []}, {"list": []}
    answer = run(Thinker(edit, "a", settings=settings), Thinker(edit, "b", settings=settings), report, wisdom=first)
    assert answer == ({"a": {"seen": ["a"]}, "b": {"seen": ["a", "b"]}}, "b")
    assert (first, settings) == ({"seen": []}, {"list": []})


def test_each_form_of_thinker(run):
    class Counter:
        def __init__(self, thinker_spec, smarty_pants):
            self.turns, self.label = 0, f"{thinker_spec['selfName']}:{smarty_pants.name}"

        def execute_request(self, wisdom):
            self.turns += 1
            return [*wisdom, f"{self.label}:{self.turns}"]

    def with_a_default(wisdom, word="default"):
        return [*wisdom, word]

    def keyword_only(wisdom, *, turn):
        return [*wisdom, turn.name]

    thinkers = [Counter, Counter, with_a_default, functools.partial(with_a_default, word="bound"), keyword_only]
    answer = run(*thinkers, lambda w, t: [*w, t.round], wisdom=[], model=ScriptedModel({}))
    assert answer == ["Counter:scripted:1", "Counter:scripted:1", "default", "bound", "keyword_only", 1]


def test_a_thinkers_own_model_and_prompts_outrank_the_processs(run):
    async def ask(wisdom, turn):
        return {**wisdom, turn.name: await turn.ask(turn.prompt("q", mark="?"))}

    own = Thinker(ask, "own", model=lambda messages: messages[0]["content"], prompts={"q": "<!x!><!mark!>"})
    answer = run(ask, own, wisdom={"x": "ant"}, model=ScriptedModel({"is ant": "yes"}), prompts={"q": "is <!x!>"})
    assert answer == {"x": "ant", "ask": "yes", "own": "ant?"}


class TestAnswerUntilValid:
    @staticmethod
    def count(wisdom, turn):
        rounds = [*wisdom.get("rounds", []), turn.round]
        return {**wisdom, "rounds": rounds, "isValid": len(rounds) >= wisdom["need"], "validationMessage": "more"}

    def test_it_stops_at_the_first_valid_round(self, run):
        assert run(Conversation("answer-until-valid", [self.count]), wisdom={"need": 2})["rounds"] == [1, 2]

    @pytest.mark.parametrize(("limit", "rounds"), [(None, [1, 2, 3]), (0, [1]), (3, [1, 2, 3, 4])])
    def test_exhaustion_carries_the_message_and_the_wisdom(self, run, limit, rounds):
        settings = {} if limit is None else {"validation_repair_cycle_limit": limit}
        with pytest.raises(
            ValidationError, match=rf"after {len(rounds)} rounds?, by thinker 'count': more"
        ) as caught:
            run(Conversation("answer-until-valid", [self.count], **settings), wisdom={"need": 9})
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.validation_message, error.wisdom["rounds"]) == ("more", rounds)

    def test_only_a_flag_that_survives_the_round_counts(self, run):
        with pytest.raises(ValidationError, match="has no isValid"):
            run(Conversation("answer-until-valid", [lambda w: {"isValid": True}, lambda w: {}]))

    def test_the_text_false_is_no_success(self, run):
        with pytest.raises(ThinkerError, match="isValid to the text 'false'"):
            run(Conversation("answer-until-valid", [lambda w: {"isValid": "false"}]))

    def test_the_next_conversation_starts_at_round_one(self, run):
        until = Conversation("answer-until-valid", [self.count])
        assert run(until, lambda w, turn: turn.round, wisdom={"need": 3}) == 1


class TestParallel:
    def test_the_reducer_gets_answers_in_listed_order(self, run):
        async def slow(wisdom):
            wisdom["by"].append("slow")
            await asyncio.sleep(0.01)
            return wisdom

        def deaf(wisdom, turn):
            return {**wisdom, "heard": list(turn.thinker_responses)}

        def reduce(answers, turn):
            return answers, list(turn.thinker_responses)

        answers, heard = run(Conversation("parallel", [slow, signer("a"), deaf, reduce]), wisdom={"by": []})
        assert answers == [{"by": ["slow"]}, {"by": [], "trail": ["a"]}, {"by": [], "heard": []}]
        assert heard == ["slow", "a", "deaf"]

    def test_model_calls_really_overlap(self, run):
        meeting = threading.Barrier(12)

        async def ask(wisdom, turn):
            return await turn.ask("hello")

        panel = Conversation("parallel", [*[ask] * 12, len])
        assert run(panel, model=lambda messages: f"{meeting.wait(20)}") == 12

    def test_a_failure_does_not_wait_for_the_others(self, run):
        release, finished = threading.Event(), []

        async def forever(wisdom):
            await asyncio.Event().wait()

        async def in_a_call(wisdom, turn):
            await turn.external(lambda: finished.append(release.wait(20)))

        with pytest.raises(ThinkerError, match="thinker 'broken'"):
            run(Conversation("parallel", [forever, in_a_call, broken, len]))
        assert not finished
        release.set()


class TestIterate:
    @staticmethod
    def invert(wisdom, turn):
        return {"at": turn.item, "inverse": wisdom["top"] / wisdom["currentElement"]}

    def iterate(self, run, items, **settings):
        conversation = Conversation("iterate-over-collection", [self.invert], **settings)
        return run(conversation, wisdom={"top": 8, "elementsToProcess": items})

    def test_each_item_has_its_own_conversation(self, run):
        assert self.iterate(run, [2, 4, 2]) == {
            "top": 8,
            "elementsToProcess": [2, 4, 2],
            "processedElements": [{"at": 0, "inverse": 4}, {"at": 1, "inverse": 2}, {"at": 2, "inverse": 4}],
        }
        assert self.iterate(run, [])["processedElements"] == []

    def test_a_source_thinker_and_another_key(self, run):
        conversation = Conversation(
            "iterate-over-collection",
            [lambda wisdom: wisdom["word"].upper()],
            iterable_source_thinker=lambda wisdom: {"elementsToProcess": {"b", "a"}},
            result_value_wisdom_property_name="word",
        )
        assert run(conversation)["processedElements"] == ["A", "B"]

    @pytest.mark.parametrize(("settings", "most"), [({}, 1), ({"max_concurrent_requests": 3}, 3)])
    def test_concurrency_is_bounded(self, run, settings, most):
        busy, counts = set(), []

        async def work(wisdom, turn):
            busy.add(turn.item)
            counts.append(len(busy))
            await asyncio.sleep(0.001 * (7 - turn.item))
            busy.remove(turn.item)
            return turn.item

        answer = run(
            Conversation("iterate-over-collection", [work], **settings), wisdom={"elementsToProcess": [0] * 7}
        )
        assert (answer["processedElements"], max(counts)) == ([*range(7)], most)

    def test_by_default_the_rest_run_and_then_the_failure_is_raised(self, run):
        with pytest.raises(ThinkerError, match=r"'invert' failed in .* item 1: ZeroDivisionError") as caught:
            self.iterate(run, [2, 0, 4])
        assert [each and each["inverse"] for each in caught.value.wisdom["processedElements"]] == [4, None, 2]

    def test_continuing_marks_the_answer_invalid(self, run, capsys):
        answer = self.iterate(run, [2, 0, 4], continue_on_error=True)
        assert (answer["isValid"], list(answer["elementErrors"])) == (False, [1])
        assert "1 of 3 items failed; first, thinker 'invert'" in capsys.readouterr().err
        with pytest.raises(ThinkerError):
            self.iterate(run, [0, 0], continue_on_error=True)

    def test_not_continuing_stops_at_once(self, run):
        with pytest.raises(ThinkerError) as caught:
            self.iterate(run, [0, 4], continue_on_error=False)
        assert caught.value.wisdom == {"top": 8, "currentElement": 0}

    @pytest.mark.parametrize("items", [None, "abc", {"a": 1}, 3])
    def test_what_is_no_collection_is_refused(self, run, items):
        with pytest.raises(ThoughtError, match="needs a list under 'elementsToProcess'"):
            self.iterate(run, items)


def test_a_users_own_facilitator(run):
    async def debate(panel, wisdom, *, rounds):
        for panel.round in range(1, rounds + 1):
            wisdom = await panel.in_order(wisdom, reversed(panel.thinkers))
        return await panel.consult(lambda wisdom, turn: (wisdom["trail"], turn.round, turn.conversation), wisdom)

    assert run(Conversation(debate, [signer("a"), signer("b")], rounds=2)) == (["b", "a", "b", "a"], 2, "debate")


@pytest.mark.parametrize("seed", range(10))
def test_nested_conversations_agree_with_a_recursive_reference(run, seed):
    rng = random.Random(seed)

    def grow(depth):
        """A speaker, and a plain function that should do the same."""
        if depth == 0:
            step = rng.randrange(1, 9)
            return (lambda n: n * 3 + step,) * 2
        speakers, functions = zip(*(grow(rng.randrange(depth)) for _ in range(rng.randint(1, 3))), strict=True)
        if rng.random() < 0.4:
            return Conversation("parallel", [*speakers, sum]), lambda n: sum(each(n) for each in functions)
        chain = rng.choice([ThoughtProcess(speakers), Conversation("get-answer", speakers)])
        return chain, lambda n: functools.reduce(lambda value, each: each(value), functions, n)

    speaker, reference = grow(4)
    assert run(speaker, wisdom=1) == reference(1)


async def cancels_itself(wisdom):
    task = asyncio.ensure_future(asyncio.sleep(1))
    task.cancel()
    await task


async def waits_forever(wisdom):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (broken, "ZeroDivisionError: no luck"),
        (lambda wisdom: None, "returned no wisdom"),
        (lambda wisdom: (yield wisdom), "returned no wisdom"),
        (lambda wisdom: next(iter([])), "StopIteration"),
        (lambda wisdom, turn: {"reply": turn.ask("hi")}, r"write `await turn.ask\(...\)`"),
        (lambda wisdom, turn: turn.ask("hi"), "it has no model"),
        (lambda wisdom, turn: turn.prompt("absent"), "no prompt named 'absent'"),
        (cancels_itself, "CancelledError"),
        (waits_forever, "took more than 0.05 s"),
    ],
)
def test_a_failing_thinker_is_raised_by_name_and_ends_the_process(run, function, problem):
    later = []
    with pytest.raises(ThinkerError, match=f"thinker 'culprit' failed in conversation 'talk'.*{problem}") as caught:
        run(
            Conversation("get-answer", [signer("a"), Thinker(function, "culprit", timeout=0.05)], name="talk"),
            later.append,
        )
    assert (caught.value.thinker, caught.value.wisdom, later) == ("culprit", {"trail": ["a"]}, [])
    assert caught.value.__cause__ is not None


def test_a_facilitator_must_give_wisdom(run):
    async def forgetful(panel, wisdom):
        return panel.in_order(wisdom)

    with pytest.raises(ThoughtError, match="facilitator of 'forgetful' must await"):
        run(Conversation(forgetful, [dict]))
    with pytest.raises(ThoughtError, match="facilitator of 'mute' returned no wisdom"):
        run(Conversation(lambda panel, wisdom: None, [dict], name="mute"))


def test_a_blocking_call_stays_on_the_callers_thread():
    connection = sqlite3.connect(":memory:")
    process = ThoughtProcess([lambda wisdom: connection.execute("select 6 * 7").fetchone()])
    assert called_in_a_running_loop(process) == (42,)
    connection.close()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: Conversation("get-answr", [dict]),
            "did you mean 'get-answer'.*'iterate-over-collection', 'parallel'",
        ),
        (lambda: Conversation("get-answer", []), "thinkers must not be empty"),
        (lambda: Conversation("get-answer", broken), "thinkers must be a list"),
        (lambda: Conversation("get-answer", ["draft"]), "a thinker is a function"),
        (lambda: Conversation("parallel", [dict]), "the last is its reducer"),
        (lambda: Conversation("answer-until-valid", [dict], limit=2), "'validation_repair_cycle_limit'"),
        (lambda: Conversation("answer-until-valid", [dict], validation_repair_cycle_limit=-1), "0 or more"),
        (lambda: Conversation("iterate-over-collection", [dict], max_concurrent_requests=0), "1 or more"),
        (lambda: Conversation(broken, [dict]), r"must take \(panel, wisdom\)"),
        (lambda: Thinker(lambda: 1, "idle"), r"'idle' must take \(wisdom\) or \(wisdom, turn\)"),
        (lambda: ThoughtProcess([]), "conversations must not be empty"),
        (lambda: ThoughtProcess([dict], model="gpt-4o"), "a model is a function of the messages or an OpenAIModel"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
