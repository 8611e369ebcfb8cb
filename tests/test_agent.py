import asyncio
import gc
import math
import weakref

import numpy as np
import pytest

import smlab
from smlab import Agent, AgentState, Log


class HTTPWorker(Agent):
    async def run(self):
        while True:
            self.measure("draw", self.rng.random())
            await self.sleep(1)


class TestAdding:
    def test_names(self, board):
        assert board.add(HTTPWorker).name == "http-worker"
        assert [(each.name, each.index) for each in board.add(Agent, n=2, name="ant")] == [
            ("ant-0", 0),
            ("ant-1", 1),
        ]
        assert list(board.agents) == ["http-worker", "ant-0", "ant-1"]
        assert board.groups == {"ant": ["ant-0", "ant-1"]}

    def test_an_unconventional_name_warns_but_works(self, board):
        with pytest.warns(smlab.SmlabWarning, match="kebab-case"):
            agent = board.add(Agent({"name": "HelloAgent", "attributes": {"dwell": 3}, "runner": "ignored"}))
        assert (agent.name, agent.attribute("dwell"), agent.attributes("absent")) == ("HelloAgent", 3, None)

    def test_keywords_are_copied_for_each_agent(self, board):
        friend, bag = board.add(Agent, name="friend"), {"items": []}
        first, second = board.add(Agent, n=2, bag=bag, friends=[friend], home=board)
        first.bag["items"].append(1)
        assert (first.attribute("bag"), second.bag, bag) == ({"items": [1]}, {"items": []}, {"items": []})
        assert first.friends[0] is friend
        assert first.home is board

    def test_init_needs_no_super_and_sees_the_board(self):
        class Ant(Agent):
            def __init__(self, speed):
                self.pace, self.colour = speed * self.params["scale"], "black"
                self.start = self.rng.random()

        ant = smlab.Board(seed=1, params={"scale": 2}).add(Ant, speed=3, colour="red")
        assert (ant.pace, ant.colour, ant.start) == (6, "red", smlab.Board(seed=1).rng("ant").random())

    def test_an_instance_is_added_itself_or_copied(self, board):
        class Ant(Agent):
            def __init__(self, seen):
                self.seen = seen

        ant, template = Ant([1]), Ant([2])
        assert board.add(ant) is ant
        copies = board.add(template, n=2, name="copy")
        assert [each.seen for each in copies] == [[2], [2]]
        assert copies[0].seen is not copies[1].seen
        with pytest.raises(ValueError, match="on a board already"):
            board.add(ant)
        with pytest.raises(AttributeError, match=r"call board\.add"):
            template.emit("a", "b")

    def test_a_taken_name_replaces_the_group_and_leaks_nothing(self, board):
        class Watcher(HTTPWorker):
            @smlab.when("a", "b", value=0.5)
            @smlab.every(1)
            def react(self):
                self.log("reacted")

        old = [weakref.ref(each) for each in board.add(Watcher, n=3)]
        board.run(1.5)
        board.add(Agent, n=2, name="watcher")
        board.emit("a", "b")
        board.run()
        gc.collect()
        assert list(board.agents) == ["watcher-0", "watcher-1"]
        assert [each() for each in old] == [None] * 3
        assert (board.now, board.inspect().scents, len(board.events("log"))) == (1.5, [], 3)

    def test_a_replacement_that_fails_to_start_leaves_the_old_agent(self, board):
        class Broken(Agent):
            def __init__(self):
                raise ValueError("no")

        old = board.add(HTTPWorker)
        board.run(1)
        with pytest.raises(ValueError, match="no"):
            board.add(Broken, name="http-worker")
        board.run(1)
        assert board.agents["http-worker"] is old
        assert len(board.measures()) == 3

    def test_a_replacement_gets_the_unread_mail_and_frees_the_claims(self, board, spawn):
        async def worker(self):
            self.claim("jobs", lease=100)
            await self.sleep(50)

        board.emit("jobs", "open")
        spawn(worker)
        board.run(1)
        board.send("worker", "hello")

        async def worker(self):
            self.log(f"{(await self.receive()).payload} {self.claim('jobs', lease=1).complete()}")

        spawn(worker)
        board.run()
        assert board.events("log").payload.tolist() == ["hello True"]

    def test_agents_add_and_remove_agents(self, board, spawn):
        async def parent(self):
            self.board.add(HTTPWorker, name="child")
            await self.sleep(2.5)
            self.board.remove("child")
            self.board.remove(self.name)
            self.log("its last turn")
            await self.sleep(1)
            self.log("from beyond")

        spawn(parent)
        board.run()
        assert (len(board.measures()), dict(board.agents), board.events("log").payload.tolist()) == (
            3,
            {},
            ["its last turn"],
        )

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda board: board.add(int), TypeError, "Agent subclass"),
            (lambda board: board.add(Agent, n=-1), ValueError, "n must be"),
            (lambda board: board.add(Agent, n=2.0), TypeError, "n must be"),
            (lambda board: board.add(Agent, name=""), ValueError, "name"),
            (lambda board: board.add(Agent, rng=1), AttributeError, "'rng'"),
            (lambda board: board.add(Agent, x="Promise(a from b)"), ValueError, "attribute 'x' must read"),
            (lambda board: board.remove("http-wroker"), KeyError, "did you mean 'http-worker'"),
        ],
    )
    def test_bad_arguments_leave_the_board_as_it_was(self, board, call, error, message):
        board.add(HTTPWorker)
        before = board.digest()
        with pytest.raises(error, match=message):
            call(board)
        assert (board.digest(), list(board.agents)) == (before, ["http-worker"])


class TestMembers:
    @pytest.mark.parametrize("member", ["log", "name", "now", "rng", "claim", "params"])
    def test_assigning_over_one_raises_and_names_it(self, board, member):
        with pytest.raises(AttributeError, match=f"cannot set '{member}'"):
            setattr(board.add(Agent), member, [])
        with pytest.raises(AttributeError, match=f"cannot set '{member}'"):
            type("Hider", (Agent,), {member: []})

    def test_a_method_may_be_overridden_but_not_by_a_handler(self, board):
        class Loud(Agent):
            def log(self, message):
                super().log(message.upper())

        board.add(Loud).log("hi")
        assert board.events("log").payload.tolist() == ["HI"]
        with pytest.raises(AttributeError, match="cannot set 'send'"):
            type("Hider", (Agent,), {"send": smlab.every(1)(lambda self: None)})

    def test_run_must_be_async(self):
        with pytest.raises(TypeError, match="async def run"):
            type("Plain", (Agent,), {"run": lambda self: None})


def test_an_agents_draws_do_not_depend_on_the_others():
    def draws(others):
        board = smlab.Board(seed=7)
        board.add(HTTPWorker, n=others, name="other")
        agent = board.add(HTTPWorker)
        board.run(3)
        return board.measures(agent="http-worker").value.tolist(), agent.np_rng.random()

    assert draws(0) == draws(5)


class TestEnding:
    def test_returning_posts_completed_and_goodbye(self, board, spawn):
        async def brief(self):
            self.log(Log.WARNING, "low")
            self.post_status_update(AgentState.WORKING, "on it")

        spawn(brief)
        board.run()
        assert board.events()[["kind", "topic", "payload"]].values.tolist() == [
            ["hello", "brief", "brief"],
            ["log", "WARNING", "low"],
            ["status", "WORKING", "on it"],
            ["status", "COMPLETED", ""],
            ["goodbye", "completed", None],
        ]

    def test_an_error_is_logged_and_raised_from_its_own_line_and_the_run_can_go_on(self, board, spawn):
        async def faulty(self):
            await self.sleep(1.5)
            return 1 / 0

        spawn(faulty), board.add(HTTPWorker)
        with pytest.raises(ZeroDivisionError) as caught:
            board.run(10)
        assert caught.value.__notes__ == ["in agent 'faulty' at t=1.5"]
        assert str(caught.traceback[-1].statement).strip() == "return 1 / 0"
        assert board.events(agent="faulty").kind.tolist() == ["hello", "error", "status", "goodbye"]
        board.run(until=3)
        assert len(board.measures()) == 4

    def test_on_error_continue_only_logs_and_a_handler_survives(self):
        class Flaky(Agent):
            @smlab.every(1)
            def tick(self):
                raise ValueError(f"bad {object()}")

        board = smlab.Board(seed=1, on_error="continue")
        board.add(Flaky)
        board.run(3)
        assert board.events("error").payload.tolist() == ["bad <object object>"] * 3
        assert len(board.errors) == 3

    @pytest.mark.parametrize("asynchronous", [False, True])
    def test_stop_ends_handlers_and_tasks_but_lets_the_caller_finish_its_turn(self, board, asynchronous):
        def leave(self):
            self.stop()
            self.log("last words")

        async def leave_async(self):
            leave(self)
            await self.sleep(1)
            self.log("too late")

        class Leaver(Agent):
            async def run(self):
                try:
                    await asyncio.Event().wait()
                finally:
                    self.log("tidied")

            tick = smlab.every(2)(leave_async if asynchronous else leave)

        board.add(Leaver)
        board.run()
        assert board.events("log").payload.tolist() == ["last words", "tidied"]
        assert (board.now, board.events().kind.iloc[-1]) == (2, "goodbye")


class TestMail:
    def test_a_message_has_its_sender_and_a_private_payload(self, board, spawn):
        got = []

        async def talker(self):
            words = ["hi"]
            self.send("listener", words)
            words.append("changed")

        async def listener(self):
            while message := await self.receive(timeout=5):
                got.append((self.name, message.sender, message.payload))

        spawn(talker), spawn(listener, n=2)
        board.send("listener-1", "from a cell")
        board.run()
        assert sorted(got, key=str) == [
            ("listener-0", "talker", ["hi"]),
            ("listener-1", "talker", ["hi"]),
            ("listener-1", None, "from a cell"),
        ]
        assert board.now == 5

    def test_polling_with_no_timeout_lets_others_run(self, board, spawn):
        async def poller(self):
            while not await self.receive(timeout=0):
                pass

        async def sender(self):
            self.send("poller")

        spawn(poller), spawn(sender)
        board.run()
        assert board.states()["poller"] is AgentState.COMPLETED

    def test_a_cancelled_receive_does_not_cut_a_later_sleep_short(self, board, spawn):
        async def sleeper(self):
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(1):
                    await self.receive()
            await self.sleep(10)

        spawn(sleeper)
        board.run(2)
        board.send("sleeper")
        board.run()
        assert board.now == 11


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda self: self.sleep(-1), ValueError, "seconds must be a number of 0 or more"),
        (lambda self: self.sleep(math.nan), ValueError, "seconds"),
        (lambda self: self.sleep("1"), TypeError, "seconds"),
        (lambda self: self.receive(-1), ValueError, "timeout"),
        (lambda self: self.send("nobody", 1), KeyError, "no agent named 'nobody'"),
        (lambda self: self.send(self, 1), TypeError, "to must be a string"),
        (lambda self: self.claim("a", lease=0), ValueError, "lease"),
        (lambda self: self.claim("a", lease=1, order="newest"), ValueError, "order"),
        (lambda self: self.post_result("", "T", {}), ValueError, "res_name"),
        (lambda self: self.post_no_result("n", "", {}), ValueError, "res_type"),
        (lambda self: self.log(AgentState.OK, "x"), ValueError, "severity"),
        (lambda self: self.choose([]), ValueError, "options"),
        (lambda self: self.choose("ab", [1]), ValueError, "2 options but 1 weights"),
        (lambda self: self.choose("ab", [1, -1]), ValueError, "weights"),
        (lambda self: self.external(3), TypeError, "takes a function"),
    ],
)
def test_a_bad_call_raises_there_and_logs_nothing(board, spawn, call, error, message):
    async def careful(self):
        with pytest.raises(error, match=message):
            await call(self)

    spawn(careful)
    board.run()
    assert board.events().kind.tolist() == ["hello", "status", "goodbye"]


def test_choose_follows_its_weights_and_logs_the_odds(board, spawn):
    picks = []

    async def chooser(self):
        picks.extend(self.choose(["a", "b", "never"], np.array([1, 3, 0])) for _ in range(2000))

    spawn(chooser)
    board.run()
    assert picks.count("b") / 2000 == pytest.approx(0.75, abs=0.03)
    assert "never" not in picks
    expected = {"chosen": "ab".index(picks[0]), "options": ["a", "b", "never"], "odds": [0.25, 0.75, 0]}
    assert board.events("decision").payload[0] == expected


def test_measures_are_a_numeric_table(board, spawn):
    async def meter(self):
        self.measure("level", np.float32(0.5))
        await self.sleep(np.int64(2))
        self.measure("level", 2)

    spawn(meter)
    board.run()
    assert board.measures().to_dict("list") == {
        "time": [0, 2],
        "agent": ["meter"] * 2,
        "name": ["level"] * 2,
        "value": [0.5, 2],
    }
    assert board.measures().value.dtype == float
