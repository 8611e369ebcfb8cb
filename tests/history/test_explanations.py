import dataclasses

import pytest

import smlab
from smlab.decisions import DecisionProcess, Operator, sorting_evaluator
from tests.models import INTERVENTIONS, new_diner


class Cook(smlab.Agent):
    async def run(self):
        await self.sleep(10)
        while claim := self.claim("orders", "open", lease=10):
            dish = self.choose(["stew", "salad"], [3, 1])
            await self.sleep(2)
            self.post_result("meal", "Meal", {"dish": dish})
            claim.complete()


@pytest.fixture
def kitchen(board, spawn):
    async def customer(self):
        for order in range(2):
            self.emit("orders", "open", payload={"order": order}, decay=smlab.exponential_decay(half_life=10))
            await self.sleep(2)

    spawn(customer), board.add(Cook)
    board.run()
    return board


class TestWhy:
    def test_shows_what_was_read_who_wrote_it_how_it_had_decayed_and_the_odds(self, kitchen):
        result = kitchen.events("result").iloc[1]
        explanation = smlab.why(kitchen, result.id)
        assert explanation.event.equals(result.rename(0))
        assert explanation.chain.kind.tolist() == ["hello", "emit", "claim", "decision"]
        [read] = explanation.inputs.itertuples()
        assert (read.via, read.writer, read.written_at, read.payload) == ("claim", "customer", 2, {"order": 1})
        assert (read.emitted_intensity, read.intensity) == (1, 0.5)
        options = explanation.alternatives.set_index("option")
        assert options.odds.to_dict() == {"stew": 0.75, "salad": 0.25}
        assert options.chosen.idxmax() == result.payload["data"]["dish"]
        assert "written by customer at t=2; decayed from 1 to 0.5" in repr(explanation)

    def test_a_claims_alternatives_are_the_other_pheromones(self, kitchen):
        options = smlab.why(kitchen, kitchen.events("claim").id[0]).alternatives
        assert options[["option", "chosen", "rank"]].values.tolist() == [
            ["orders/open {'order': 0} at 0.5", True, 1],
            ["orders/open {'order': 1} at 0.574", False, 2],
        ]

    @pytest.mark.parametrize(
        ("at", "time", "kind"),
        [(0, 10, "claim"), (10.9, 10, "decision"), (11.1, 12, "result"), (None, 14, "complete")],
    )
    def test_picks_the_agents_nearest_action(self, kitchen, at, time, kind):
        event = smlab.why(kitchen, agent="cook", at=at).event
        assert (event.agent, event.time, event.kind) == ("cook", time, kind)

    def test_lists_each_message_read_since_the_last_action_and_no_older(self, board, spawn):
        async def judge(self):
            while True:
                votes = [(await self.receive()).payload for _ in range(3)]
                self.post_result("verdict", "Sum", sum(votes))

        async def voter(self):
            for round in range(2):
                await self.sleep(1)
                self.send("judge", 10 * round + self.index)

        spawn(judge), spawn(voter, n=3)
        board.run()
        inputs = smlab.why(board, agent="judge").inputs
        assert inputs[["writer", "payload"]].values.tolist() == [["voter-0", 10], ["voter-1", 11], ["voter-2", 12]]

    def test_a_trigger_that_came_while_the_handler_was_busy_was_not_read(self, board):
        class Worker(smlab.Agent):
            @smlab.when("jobs", "open", value=0.5)
            async def work(self, trigger):
                await self.sleep(2)
                self.log("done")

        board.add(Worker)
        for job in "first", "second":
            board.emit("jobs", "open", payload=job)
            board.run(1)
        assert smlab.why(board, agent="worker").inputs.payload.tolist() == ["first"]

    def test_a_read_that_found_nothing_counts(self, board, spawn):
        async def scout(self):
            if not self.sniff("food").pheromones:
                self.log("hungry")

        spawn(scout)
        board.run()
        assert "t=0  sniff food: nothing" in repr(smlab.why(board, agent="scout"))

    def test_a_long_chain_is_whole_in_the_table_and_short_in_the_account(self, board, spawn):
        async def player(self):
            for _ in range(3000):
                self.send(f"player-{1 - self.index}")
                await self.receive()

        spawn(player, n=2)
        board.run()
        explanation = smlab.why(board, agent="player-0")
        chain = explanation.chain
        assert (len(chain), chain.kind[0]) == (5999, "hello")
        assert chain.cause[1:].tolist() == chain.id[:-1].tolist()
        assert len(repr(explanation).splitlines()) < 15

    def test_explains_every_event_of_a_busy_run_and_changes_nothing(self):
        board = new_diner(params={"half_life": 5})
        for move in INTERVENTIONS.values():
            move(board), board.run(0.5)
        before = board.digest()
        for event in range(len(board.events())):
            explanation = smlab.why(board, event)
            assert f"(event {event})" in repr(explanation)
            assert (explanation.inputs.id <= event).all()
        assert board.digest() == before

    @pytest.mark.parametrize(
        ("arguments", "error", "message"),
        [
            ({"agent": "cok"}, KeyError, "did you mean 'cook'"),
            ({"agent": "cook", "at": 99}, ValueError, "from 0 to 14"),
            ({"event_id": 999}, IndexError, "ids run from 0 to"),
            ({}, TypeError, "either"),
        ],
    )
    def test_bad_questions(self, kitchen, arguments, error, message):
        with pytest.raises(error, match=message):
            smlab.why(kitchen, **arguments)


@dataclasses.dataclass
class Tank:
    level: int = 0


class Change(Operator):
    def can_perform(self, state, io):
        return state.level + self.params["by"] >= 0

    def perform(self, state, io):
        state.level += self.params["by"]
        io.agent.sniff("weather")
        io.agent.emit("tank", "level", payload=state.level)


@pytest.fixture
def tank(board):
    process = DecisionProcess(Tank).add_termination_check(lambda state, io: state.level >= 4)
    for name, by in ("pour", 2), ("drip", 1), ("drain", -3):
        process.operator(name, by=by)(Change)
    process.add_action_evaluator(sorting_evaluator(lambda action, state, io: -action.params["by"]))
    board.emit("weather", "rain")
    board.add(process, name="tank")
    board.run()
    return board


def test_an_operators_action_shows_the_ranks_of_its_own_cycle(tank):
    explanation = smlab.why(tank, tank.events("emit", "tank").id.iloc[-1])
    assert explanation.alternatives[["option", "chosen", "rank"]].values.tolist() == [
        ["pour[by=2]", True, 1],
        ["drip[by=1]", False, 2],
    ]
    assert explanation.inputs.time.tolist() == [explanation.event.time]


class TestWhyNot:
    @pytest.mark.parametrize(
        ("operator", "reason"),
        [
            ("drain", "its can_perform was false"),
            ("drip", "had rank 2; pour[by=2] had 1"),
            ("pour", "the one chosen"),
        ],
    )
    def test_an_operator(self, tank, operator, reason):
        answer = smlab.why_not(tank, agent="tank", operator=operator, at=0)
        assert reason in answer.reasons[0]
        assert answer.happened == (operator == "pour")

    def test_an_unknown_operator(self, tank):
        with pytest.raises(KeyError, match="did you mean"):
            smlab.why_not(tank, agent="tank", operator="drain[by=-2]")

    @pytest.mark.parametrize(
        ("at", "reasons"),
        [
            (0.5, ["not been registered yet"]),
            (1.5, ["max(jobs/open) >= 0.5 was false: it stood at 0.", "but there was 'jobs/opne'"]),
            (2, ["did fire"]),
            (3, ["was true", "cooldown until t=4", "last fired at t=2"]),
            (5, ["was true", "fires only as the condition changes"]),
            (22, ["it stood at 0.25"]),
            (200, ["1 had evaporated"]),
        ],
    )
    def test_a_scent(self, board, at, reasons):
        class Worker(smlab.Agent):
            @smlab.when("jobs", "open", value=0.5, cooldown=2, trigger_mode="edge_rising")
            def work(self):
                pass

        board.run(1)
        board.add(Worker)
        board.emit("jobs", "opne")
        board.run(1)
        board.emit("jobs", "open", decay=smlab.exponential_decay(half_life=10))
        board.run(200)
        answer = repr(smlab.why_not(board, agent="worker", scent="work", at=at))
        assert [reason for reason in reasons if reason not in answer] == []

    def test_each_part_of_a_composite(self, board):
        board.register_scent("go", smlab.unless_paused(smlab.exists("jobs", "open")))
        board.emit("control", "pause"), board.emit("jobs", "open")
        assert smlab.why_not(board, scent="go").reasons[1:4] == [
            "  any(jobs/open) >= 1 was true: it stood at 1.",
            "  not max(control/pause) >= 0.5 was false.",
            "    max(control/pause) >= 0.5 was true: it stood at 1.",
        ]

    def test_a_promise(self, board, spawn):
        async def maker(self):
            await self.sleep(1)
            self.post_result("mask", "Maks")
            self.post_result("size", "Size")

        promises = {
            "mask": "mask as Mask from maker",
            "size": "size as Size from maker",
            "lost": "a as B from makre",
        }
        board.add(smlab.Agent, name="user", **{key: f"Promise({text})" for key, text in promises.items()})
        spawn(maker)
        board.run()

        def answer(promise, at=None):
            return smlab.why_not(board, agent="user", promise=promise, at=at)

        assert answer("mask", 0).reasons == ["maker was still running.", "No result like it had been posted."]
        assert answer("mask").reasons[:2] == [
            "maker had finished.",
            "Not a match: at t=1, maker posted the result mask (Maks).",
        ]
        assert "did you mean 'maker'" in answer("lost").reasons[0]
        assert answer("size").happened
