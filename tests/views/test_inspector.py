import numpy as np

import smlab
from smlab.components import Controller, Plane, TimeSeries
from smlab.decisions import DecisionProcess, Operator
from smlab.thought import ThoughtProcess
from smlab.views import InspectorScene


def sections(board, subject=None, t=None):
    return {each.heading: list(map(str, each.lines)) for each in InspectorScene(board, subject).at(t).sections}


class Cook(smlab.Agent):
    async def run(self):
        self.dishes = 0
        while True:
            await self.sleep(2)
            self.dishes += 1
            self.post_result("meal", "Meal", self.dishes)


def test_an_agent_shows_its_latest_action_and_never_a_later_one():
    board = smlab.Board(seed=1)
    board.add(Cook)
    board.run(5)
    assert sections(board, "cook")["Variables"] == ["dishes 2"]
    past = sections(board, "cook", 3.9)
    assert past["Latest action"] == [smlab.why(board, agent="cook", at=2).account()[0]]
    assert "Variables" not in past
    assert sections(board, 1)["Payload"] == ["type 'Meal'", "kind 'RESULT'", "data 1"]


def test_a_promise_is_unmet_until_its_result_comes():
    board = smlab.Board(seed=1)
    board.add(Cook)
    board.add(smlab.Agent, name="guest", dinner="Promise(meal as Meal from cook)")
    board.run(3)
    assert sections(board, None, 1)["Unmet promises"] == ["guest meal as Meal from cook"]
    assert sections(board, "guest", 1)["Unmet promises"] == ["dinner meal as Meal from cook"]
    assert "Unmet promises" not in {*sections(board), *sections(board, "guest")}


def test_a_group_lists_its_members_and_an_absent_agent_says_so():
    board = smlab.Board(seed=1)
    board.run(1)
    board.add(Cook, n=2)
    assert sections(board, "cook") == {"Members": ["cook-0 (ok)", "cook-1 (ok)"]}
    assert InspectorScene(board, "cook-0").at(0.5).facts == "not an agent on the board at t=0.5"


def test_a_decision_process_shows_its_candidates_under_the_process_that_called_it():
    class Step(Operator):
        def can_perform(self, state, io):
            return self.name != "rest"

        def perform(self, state, io):
            if self.name == "delegate":
                inner(max_cycles=1)

    inner = DecisionProcess(dict, name="inner").add_operator_c(Step("chop")).add_operator_c(Step("rest"))
    board = smlab.Board(seed=1)
    board.add(DecisionProcess(dict, name="outer").add_operator_c(Step("delegate")))
    board.run(5)
    assert sections(board, "outer", 1.5)["Decision process"] == [
        "outer (cycle 2, t=1)",
        "  * delegate",
        "  inner (cycle 2, t=1)",
        "    * chop",
        "    - rest (not a candidate)",
    ]


def test_a_component_agent_shows_what_it_sees_and_where_it_has_been():
    class East(Controller):
        def _compute(self):
            return np.array([1.0, 0.0]), TimeSeries()

    plane = Plane(time_step=1)
    for y in (0, 1):
        plane.spawn((0, y), East, sight=5)
    board = smlab.Board(seed=1)
    board.add(plane, name="robot")
    board.run(10)
    [section] = [each for each in InspectorScene(board, "robot-1").at(4).sections if each.path]
    walked = smlab.components.paths(smlab.at(board, 4), "robot-1")
    assert section.path == list(zip(walked.x, walked.y, strict=True))
    assert [line.label for line in section.lines] == ["state", "sees", "control"]
    assert section.lines[2].text == "[1.0, 0.0]"


def test_a_thought_process_shows_what_each_turn_changed():
    def draft(wisdom):
        return {"title": "ants", "note": "rough"}

    def polish(wisdom):
        return {"title": "Ants"}

    board = smlab.Board(seed=1)
    board.add(ThoughtProcess([draft, polish]), name="writer")
    board.run()
    assert sections(board, "writer")["Wisdom, turn by turn"] == [
        *("draft (round 1, t=0)", "  title 'ants'", "  note 'rough'"),
        *("polish (round 1, t=0)", "  title 'Ants'", "  note removed"),
    ]
