"""Opt in with SMLAB_REAL_MODEL=1. It needs torch and transformers, and downloads about 270 MB."""

import os

import pytest

import smlab
from smlab.thought import Conversation, Model, OpenAIModel, ThoughtProcess, turns

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.skipif(not os.environ.get("SMLAB_REAL_MODEL"), reason="set SMLAB_REAL_MODEL=1 to run it")


@pytest.fixture(scope="module")
def generate():
    from transformers import pipeline

    chat = pipeline("text-generation", NAME)
    return lambda messages: chat(messages, max_new_tokens=16, do_sample=False)[0]["generated_text"][-1]["content"]


async def answer(wisdom, turn):
    return {**wisdom, "reply": await turn.ask(f"What is the capital of {wisdom['currentElement'][0]}?")}


def check(wisdom):
    return {
        **wisdom,
        "isValid": wisdom["currentElement"][1] in wisdom["reply"],
        "validationMessage": wisdom["reply"],
    }


@pytest.mark.parametrize("served", [False, True], ids=["callable", "endpoint"])
def test_a_real_model_names_capitals_on_a_board(generate, endpoint, served):
    endpoint.script += [lambda request: generate(request["messages"])] * 6
    model = OpenAIModel(NAME, base_url=endpoint.url) if served else Model(generate, name=NAME)
    quiz = Conversation("iterate-over-collection", [Conversation("answer-until-valid", [answer, check])])

    class Examiner(smlab.Agent):
        async def run(self):
            pairs = [("France", "Paris"), ("Japan", "Tokyo")]
            await ThoughtProcess([quiz], model=model).arun({"elementsToProcess": pairs})

    board = smlab.Board(seed=1)
    board.setup(lambda board: board.add(Examiner))
    board.run()
    replies = [each["reply"] for each in board.events("external").payload.map(lambda posted: posted["answer"])]
    print(replies)
    assert ["Paris" in replies[0], "Tokyo" in replies[1]] == [True, True]
    assert list(turns(board).thinker) == ["answer", "check"] * 2
    assert len(endpoint.requests) == (2 if served else 0)
