"""Whole programs that read `input()`."""

import builtins
import io
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import smlab
from smlab.decisions import Cogent, DecisionProcess, Operator, scripted_input

SOURCE = next(Path(__file__).parents[3].glob("shared/seeds/003_*"), None)


@pytest.mark.skipif(SOURCE is None, reason="the cognition library's example program is not beside this checkout")
@pytest.mark.skipif(sys.version_info < (3, 12), reason="the example program needs Python 3.12")
def test_a_cognition_program_runs_with_only_its_import_changed():
    program = re.search(r'(?s)""".*?# let.s play!', SOURCE.read_text(encoding="utf-8"))[0]
    program = program.replace("from cognition import", "from smlab.decisions import")
    typed = "\n".join(["Q", "B", "99", "7", "no", "B", "7", "O", "61", "bingo", "y", ""])
    output = subprocess.check_output([sys.executable, "-c", program], input=typed, text=True)
    assert output.startswith("Tests passed: 160\n")
    assert "Already called: B7" in output
    assert output.endswith("Draw O61 (bingo?): Prior: {'B7'}\nConfirmed (y/n)? ")


@dataclass
class Answer:
    text: str | None = None


@dataclass
class Order:
    cups: list = field(default_factory=list)
    paid: bool = False


asking = DecisionProcess(Answer).add_termination_check(lambda state, io: state.text in io.args["choices"])
ordering = DecisionProcess(Order).add_termination_check(lambda state, io: state.paid)


def ask(question, *choices):
    return asking.reinit()(question=question, choices=choices).text


@asking.operator("ask")
class Ask(Operator[Answer]):
    def can_perform(self, state, io):
        return True

    def perform(self, state, io):
        state.text = input(io.args["question"])


@ordering.operator("serve")
class Serve(Operator[Order]):
    def can_perform(self, state, io):
        return True

    def perform(self, state, io):
        state.cups.append(ask("Drink? ", "tea", "cocoa"))
        state.paid = ask("More? ", "y", "n") == "n"


TYPED = ["soup", "tea", "y", "cocoa", "maybe", "n"]


def test_a_hierarchy_reads_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(TYPED)))
    assert Cogent(ordering, name="cafe")().dp.state == Order(["tea", "cocoa"], paid=True)
    assert capsys.readouterr().out == "Drink? Drink? More? Drink? More? More? "


def test_the_same_hierarchy_on_a_board():
    board = smlab.Board(seed=1)
    agent = board.add(Cogent(ordering, name="cafe"))
    with scripted_input(TYPED):
        board.run()
    assert agent.state.cups == ["tea", "cocoa"]
    assert [each["depth"] for each in board.events("decision").payload] == [0, 1, 1, 1, 0, 1, 1, 1]


def test_a_script_keeps_the_prompts_and_the_unused_answers(capsys):
    with scripted_input("x", 2, 3) as script:
        assert ask("Floor? ", "1", "2") == "2"
    assert (script.prompts, script.unused) == (["Floor? "] * 2, ["3"])
    assert not capsys.readouterr().out


def test_a_script_that_runs_out_names_the_question():
    original = builtins.input
    with pytest.raises(EOFError, match=r"question 2, 'Floor\? '"), scripted_input("xyz"):
        ask("Floor? ", "1")
    assert builtins.input is original
