import pytest

STATE = """
class Water:
    degrees = 20
"""
HEAT = """
class HeatUp(Operator):
    def can_perform(self, state, io):
        return state.degrees < 100
    def perform(self, state, io):
        state.degrees += self.params.get("by", 20)
"""
BOILED = """
def boiled(state, io):
    return state.degrees >= 100
"""
KETTLE = STATE + HEAT + BOILED


@pytest.fixture
def lab(notebook):
    notebook.run("%board lab --seed 1")
    return notebook


def choices(board, agent=None):
    return [each["options"][each["chosen"]] for each in board.events("decision", agent).payload]


def test_a_state_operators_and_a_check_are_enough(lab):
    lab.run("%%process kettle -n 2 period=0.5" + KETTLE)
    board = lab["board"]
    board.run()
    assert board.now == 2
    assert [board.agents[f"kettle-{i}"].state.degrees for i in range(2)] == [100, 100]
    assert choices(board, "kettle-1") == ["heat-up"] * 4
    assert set(board.events("decision").topic) == {"kettle"}
    assert lab["kettle"].state.degrees == 20
    assert lab["kettle"].__smlab_source__.strip() == ("%%process kettle -n 2 period=0.5" + KETTLE).strip()


def test_a_bare_call_logs_nothing(lab):
    lab.run("%%process kettle" + KETTLE)
    digest = lab["board"].digest()
    assert lab.run("kettle().degrees") == "100"
    assert lab["board"].digest() == digest


@pytest.mark.parametrize(
    "cell",
    [
        STATE
        + "dp = DecisionProcess(Water)"
        + BOILED
        + "dp.add_termination_check(boiled)\n@dp.operator('h')"
        + HEAT,
        STATE + "kettle = DecisionProcess(Water)" + HEAT + BOILED,
        STATE + "dp = DecisionProcess(Water)" + HEAT + BOILED,
        STATE + "@kettle.operator('h')" + HEAT + "@kettle.termination_check" + BOILED,
        STATE + HEAT + BOILED + "kettle.add_operator(HeatUp('h'))",
        STATE + HEAT + BOILED + "heat = HeatUp('h')",
        STATE + HEAT + "boiled = lambda state, _: state.degrees >= 100",
        STATE + "    @staticmethod\n    def done(state, _io): return state.degrees >= 100" + HEAT,
        STATE + "    def done(self, io): return self.degrees >= 100" + HEAT,
        KETTLE + "def distance(a, b): return abs(a - b)\ndef show(state): print(state)",
        KETTLE + "def cold(state, io): return True\ndef use(): return cold(None, None)",
        "class Cup: pass" + KETTLE.replace("Operator", "Operator[Water]"),
        "class Cup: pass" + KETTLE.replace("Water", "State"),
        "import enum\nclass Mood(enum.Enum): CALM = 1" + KETTLE,
        "class Base(Operator): pass" + KETTLE.replace("Operator", "Base"),
        "sub = DecisionProcess(dict)" + STATE + "@kettle.operator('h')" + HEAT + BOILED,
        KETTLE + "from smlab.decisions import Cogent\ndp = DecisionProcess(Water)\nme = Cogent(dp)",
    ],
)
def test_each_way_of_writing_it_gives_one_process(lab, cell):
    for _ in range(2):  # running it again replaces it
        lab.run(f"%%process kettle\n{cell}")
    board = lab["board"]
    board.run()
    assert list(board.agents) == ["kettle"]
    assert (board.now, board.agents["kettle"].state.degrees) == (4, 100)
    assert set(board.events("decision").topic) == {"kettle"}
    assert [len(each["operators"]) for each in board.events("process").payload] == [1]
    assert lab["kettle"].__smlab_source__.startswith("%%process kettle")


def test_evaluators_terminal_operators_and_arguments(lab):
    cell = f"""{STATE}{HEAT}
from smlab.decisions import ActionRank
class Pour(Operator):
    terminal = True
    def can_perform(self, state, io):
        return state.degrees >= io.a.warm
    def perform(self, state, io):
        io.agent.post_result("tea", "Tea", state.degrees)
def thirsty(state, io, actions):
    return [ActionRank(each, 1) for each in actions if each.name == "pour"]
"""
    lab.run("%%process tea-maker warm=60" + cell)
    lab["board"].run()
    assert choices(lab["board"]) == ["heat-up", "heat-up", "pour[terminal=True]"]
    assert lab["tea_maker"].name == "tea-maker"


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        (HEAT + BOILED, "the state class must come first"),
        (STATE + BOILED, "no operator"),
        ("class Cup: pass" + KETTLE, "any of 'Cup', 'Water' could be the state"),
        ("class Water:\n    def __init__(self, degrees): pass" + HEAT, "needs a default for 'degrees'"),
        ("a = DecisionProcess(dict)\nb = DecisionProcess(dict)", "any of 'a', 'b' could be the root"),
        (KETTLE + "dp = DecisionProcess(Water).add_operator_c(HeatUp('h'))\nclass More(HeatUp): pass", "'more'"),
        (KETTLE + "class More(HeatUp): pass", "HeatUp could be an operator, or only the base of 'More'"),
        (STATE + HEAT + "def boiled(state): return True", "if it took (state, io)"),
        (KETTLE.replace("state.degrees < 100", "not boiled(state, io)"), "boiled is called in the cell"),
        (KETTLE.replace("boiled", "kettle"), "the cell defines 'kettle'"),
        (KETTLE.replace("can_perform", "can_preform"), "can_perform"),
    ],
)
def test_what_is_ambiguous_gets_one_line_and_changes_nothing(lab, cell, problem):
    lab.run("%%process kettle" + KETTLE)
    process, agent = lab["kettle"], lab["board"].agents["kettle"]
    output = lab.fail(f"%%process kettle\n{cell}")
    assert problem in output
    assert "\n" not in output
    assert lab["kettle"] is process
    assert lab["board"].agents["kettle"] is agent


def test_an_elaborator_is_not_silently_taken_for_a_check(lab):
    lab.run("%%process kettle" + KETTLE + "def derive(state, io): return {'hot': False}")
    assert "derive was taken for a termination check, but gave a dict" in lab.fail("board.run()")


def test_bad_lines(notebook):
    assert "%board" in notebook.fail("%%process kettle" + KETTLE)
    notebook.run("%board lab --seed 1")
    assert "period must be" in notebook.fail("%%process kettle period=-1" + KETTLE)
    assert "pick another name" in notebook.fail("%%process lab" + KETTLE)
    assert not notebook["board"].agents


def test_an_operators_error_shows_its_line_in_a_real_kernel(kernel):
    kernel.run("%board --seed 1")
    kernel.run("%%process kettle" + KETTLE.replace('self.params.get("by", 20)', "1 / 0"))
    output = kernel.fail("board.run()")
    assert "state.degrees += 1 / 0" in output
    assert "in operator 'heat-up' of process 'kettle', cycle 1" in output


def test_scripted_input_works_in_a_real_kernel(kernel):
    cell = "from smlab.decisions import scripted_input\nwith scripted_input('B'): print(input('Letter? '))"
    assert kernel.run(cell) == "B"
