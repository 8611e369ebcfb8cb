import asyncio
import builtins
import dataclasses
import functools
import gc
import os
import random
import signal
import sys
import textwrap
import time
import types
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smlab
from tests.models import INTERVENTIONS, Cook, new_diner


@pytest.fixture
def notebook():
    """Runs cells in a namespace like a kernel's, and holds their names."""

    class Notebook(dict):
        def __call__(self, cell):
            exec(textwrap.dedent(cell), names)
            self.update(names)
            return self["board"]

    names = {"__name__": "__main__", "smlab": smlab, "board": smlab.Board(seed=1)}
    return Notebook()


COUNTER = """
    RATE, CONFIG, seen = 1, {"scale": [1]}, []
    def reading():
        return RATE * CONFIG["scale"][0] * Counter.gain
    class Counter(smlab.Agent):
        gain = 1
        @smlab.every(1)
        def tick(self):
            global total
            total += 1
            seen.append(self.now)
            print("tick")
            self.measure("x", [reading(), len(seen), total])
    total = 0
    board.add(Counter)
"""


@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(INTERVENTIONS)), max_size=12), st.floats(0, 1), st.integers(0, 99))
def test_an_unchanged_fork_reproduces_its_parent_whatever_was_done_to_it(moves, share, seed):
    board = new_diner(seed, params={"half_life": 5})
    for move in moves:
        INTERVENTIONS[move](board)
    assert smlab.fork(board).digest() == board.digest()
    board.run(10)
    branch = smlab.fork(board, at=share * board.now)
    assert branch.digest() == smlab.at(board, branch.now).digest()
    twig = smlab.fork(branch, at=branch.now / 2)
    for each in branch, twig:
        each.run(until=board.now)
        assert each.digest() == board.digest()
    assert smlab.check_determinism(branch)


def test_scheduled_entries_come_when_a_fork_is_stepped_or_played_too():
    board = new_diner()
    for move in "run", "step", "emit", "run", "replace", "run":
        INTERVENTIONS[move](board)
    board.run()

    async def play(branch):
        branch.play(speed=float("inf"))
        while len(branch.runtime.log) < len(board.runtime.log):
            await asyncio.sleep(0.01)
        branch.pause()

    stepped, played = smlab.fork(board, at=0), smlab.fork(board, at=0)
    while stepped.step():
        pass
    asyncio.run(asyncio.wait_for(play(played), 60))
    assert stepped.digest() == played.digest() == board.digest()


def test_a_fork_at_a_time_finishes_that_instant_even_if_its_parent_has_not():
    board, finished = new_diner(), new_diner()
    board.step(), finished.run(0)
    assert smlab.fork(board).digest() == board.digest() != finished.digest() == smlab.fork(board, at=0).digest()


def test_later_interventions_can_be_dropped():
    board, plain = new_diner(), new_diner()
    board.run(5)
    board.emit("orders", "open", payload={"order": -1})
    board.run(), plain.run()
    branch = smlab.fork(board, at=2, interventions=False)
    branch.run()
    assert branch.digest() == plain.digest() != board.digest()


class TestAChange:
    def test_of_a_param_leaves_arrivals_and_faults_as_they_were(self):
        board = new_diner(params={"half_life": 5})
        board.run(40)
        branch = smlab.fork(board, at=5, params={"half_life": 1})
        branch.run(until=40)
        assert branch.events("emit").time.tolist() == board.events("emit").time.tolist()
        assert branch.events("fault", topic="crash").time.tolist() == [9]
        assert smlab.diff(board, branch).first_divergence == board.events("emit", since=5).time[0]
        assert (board.params["half_life"], branch.params["half_life"]) == (5, 1)
        assert smlab.check_determinism(branch)

    def test_at_time_0_runs_the_setup_again(self):
        board = smlab.Board(seed=1, params={"cooks": 1})
        board.setup(lambda board: board.add(Cook, n=board.params["cooks"]))
        board.run(5)
        branch = smlab.fork(board, at=0, params={"cooks": 3})
        assert (list(branch.agents), branch.now) == (["cook-0", "cook-1", "cook-2"], 0)
        assert smlab.check_determinism(branch)

    def test_of_an_agent_affects_only_the_fork(self):
        class Idle(smlab.Agent):
            pass

        board = new_diner()
        board.run(20)
        before, branch = board.digest(), smlab.fork(board, at=6)
        branch.add(Idle, n=3, name="cook")
        branch.run(until=20)
        assert branch.events("result", since=6).empty
        assert (board.digest(), smlab.diff(board, branch).first_divergence) == (before, 6)
        assert smlab.check_determinism(branch)

    def test_of_an_unknown_param_raises(self):
        with pytest.raises(KeyError, match="did you mean 'half_life'"):
            smlab.fork(new_diner(params={"half_life": 5}), params={"halflife": 1})

    def test_that_nothing_reads_warns(self):
        board = new_diner(params={"orders": 40, "unused": 1})
        board.run(10)
        with pytest.warns(smlab.SmlabWarning, match="nothing in the original run read the param 'unused'"):
            smlab.fork(board, at=5, params={"unused": 2})
        too_late = smlab.fork(board, at=5, params={"orders": 2})  # read once, at the start
        too_late.run(1)
        with pytest.warns(smlab.SmlabWarning, match="nothing has read the changed param 'orders'"):
            too_late.run(until=10)

    @pytest.mark.parametrize("time", [-1, 10.5, float("nan")])
    def test_outside_the_run_is_refused(self, board, time):
        board.run(10)
        with pytest.raises(ValueError, match=r"from 0 to 10|must be a number"):
            smlab.fork(board, at=time)


class TestTheNotebook:
    def test_is_never_touched_and_nothing_prints_twice(self, notebook, capsys):
        board = notebook(COUNTER + "    board.run(4)")
        capsys.readouterr()
        branch = smlab.fork(board, at=3)
        assert capsys.readouterr().out == ""
        notebook("RATE = 100; CONFIG['scale'][0] = 7")
        branch.run(until=4)
        assert capsys.readouterr().out == "tick\n"
        assert branch.digest() == board.digest()
        notebook("")
        assert (notebook["seen"], notebook["total"]) == ([1, 2, 3, 4], 4)

    @pytest.mark.parametrize(
        "change",
        [
            "RATE = 2",
            "CONFIG['scale'][0] = 3",
            "seen.clear()",
            "total = 50",
            "Counter.gain = 4",
            "board.agents['counter'].reading = 5; reading = lambda: board.agents['counter'].reading",
            "def reading(): return 'new'",
        ],
    )
    def test_a_change_between_runs_is_replayed_at_its_time(self, notebook, change):
        board = notebook(COUNTER + f"    board.run(2)\n    {change}\n    board.run(2)")
        values = board.measures().value.tolist()
        assert values[2] != [1, 3, 3]
        branch = smlab.fork(board, at=1)
        branch.run(until=4)
        assert branch.measures().value.tolist() == values

    @pytest.mark.parametrize(
        ("make", "look", "change"),
        [
            ("import networkx as nx; X = nx.path_graph(4)", "X.size()", "X.remove_edge(0, 1)"),
            ("import networkx as nx; X = nx.path_graph(2)", "X.edges[0, 1].get('w')", "X.edges[1, 0]['w'] = 2"),
            ("import numpy as np; X = np.random.default_rng(1)", "X.random()", "X.random()"),
            ("X = {'tax': 1, 'book': (book := [])}", "book.append(1) or len(X['book']) * X['tax']", "X['tax'] = 2"),
            ("X = {'a': 1, 'b': {2}}", "list(X.items())", "X['a'] = X.pop('a'); X['b'].add(3)"),
            ("X = [[1], [2], [3]]", "X", "X[2].append(4); X.pop(0)"),
            ("X = list(range(200_000))", "len(X)", "X.append(0)"),
            ("board.set_params(rates={'a': 1})", "self.params['rates']", "board.params['rates']['a'] = 2"),
            ("board.setup(lambda b: make())", "X[0]", "X[0] = 5"),
            ("X = board.agents", "len(X)", "board.add(smlab.Agent)"),
            ("import functools; X = functools.cache(lambda n: RATE * n)", "X(self.now)", "RATE = 3"),
        ],
    )
    def test_a_change_in_place_is_replayed_at_its_time(self, notebook, make, look, change):
        notebook("RATE = 1\ndef make():\n    global X\n    X = [1]")
        notebook(make)
        notebook(f"class Probe(smlab.Agent):\n    @smlab.every(1)\n    def look(self): self.measure('x', {look})")
        board = notebook(f"board.add(Probe); board.run(1); {change}; board.run(1)")
        first, second = board.measures().value
        branch = smlab.fork(board, at=0.5)
        branch.run(until=2)
        assert first != second
        assert branch.digest() == board.digest()

    def test_a_module_of_the_users_is_copied_too(self, notebook, tmp_path, monkeypatch):
        (tmp_path / "my_settings.py").write_text("import threading\nRATE, seen, lock = 1, [], threading.Lock()")
        monkeypatch.syspath_prepend(tmp_path)
        board = notebook("""
            import my_settings
            class Probe(smlab.Agent):
                @smlab.every(1)
                def look(self):
                    with my_settings.lock:
                        my_settings.seen.append(my_settings.RATE)
                    self.measure("seen", my_settings.seen)
            board.add(Probe); board.run(1)
            my_settings.RATE = 2
            board.run(1)
            my_settings.RATE = 3
        """)
        assert smlab.fork(board).measures().value.tolist() == [[1], [1, 2]]
        assert sys.modules.pop("my_settings").seen == [1, 2]

    def test_appending_between_runs_journals_only_what_is_new(self, notebook):
        board = notebook(COUNTER + "    for turn in range(400): seen.append(turn); board.run(0.01)")
        assert sum(len(entry.data) for entry in board.runtime.journal) < 400 * 300

    def test_a_name_may_be_defined_after_the_agent_that_uses_it(self, notebook):
        board = notebook("""
            class Late(smlab.Agent):
                async def run(self):
                    self.measure("x", helper() + GRID.sum())
            board.add(Late)
            import numpy as np
            GRID, helper = np.zeros(2), lambda: 1
            GRID += 1
            board.run()
        """)
        assert smlab.fork(board).measures().value.tolist() == [3]

    def test_its_enums_and_dataclasses_are_the_forks_too(self, notebook):
        board = notebook("""
            import dataclasses, enum
            class Size(enum.Enum):
                BIG = 1
            @dataclasses.dataclass
            class Order:
                size: Size = Size.BIG
                def is_big(self): return self.size is Size.BIG
            board.emit("orders", "open", payload=Order())
            class Reader(smlab.Agent):
                async def run(self):
                    order = self.sniff().pheromones[0].payload
                    self.emit("orders", "seen", payload=[order.is_big(), isinstance(order, Order), Order()])
            board.add(Reader)
            board.run(1)
        """)
        assert smlab.fork(board).sniff(types="seen").pheromones[0].payload == [True, True, notebook["Order"]()]

    def test_a_dataclass_that_reads_a_variable_is_copied_with_it(self, notebook):
        board = notebook("""
            import dataclasses
            RATE = 1
            @dataclasses.dataclass
            class Job:
                def cost(self): return RATE
            class Worker(smlab.Agent):
                async def run(self):
                    self.measure("cost", (await self.receive()).payload.cost())
                    self.send("worker", Job())
            board.add(Worker)
            board.send("worker", Job())
            board.run()
            RATE = 2
        """)
        assert smlab.check_determinism(board)

    def test_what_cannot_be_copied_runs_normally_and_replay_names_it(self, notebook):
        board = notebook("""
            import threading
            lock = threading.Lock()
            class Locker(smlab.Agent):
                async def run(self):
                    await self.sleep(5)
                    with lock:
                        self.log("locked")
            board.add(Locker)
            board.run()
        """)
        assert len(board.events("log")) == 1
        with pytest.raises(smlab.ReplayError, match="notebook name 'lock', which cannot be copied"):
            smlab.fork(board)
        with pytest.raises(smlab.ReplayError, match="'lock'"):
            smlab.fork(board, at=1).run()
        other = smlab.Board()
        other.add(smlab.Agent, door=notebook["lock"])
        with pytest.raises(smlab.ReplayError, match=r"given to add at t=0 could not be copied.*lock"):
            smlab.fork(other)

    def test_a_stale_name_from_an_earlier_board_does_no_harm(self, notebook):
        cell = """
            board = smlab.Board(seed=1)
            def build(board):
                global cooks
                cooks = board.add(smlab.Agent, n=2)
                cooks[0].log("first")
            board.setup(build)
        """
        notebook(cell)
        assert smlab.check_determinism(notebook(cell))


def test_closures_are_copied_and_go_on_sharing_their_variables(board):
    count, step = 0, 1

    class Pair(smlab.Agent):
        @smlab.every(1)
        def raise_it(self):
            nonlocal count
            count += step

        @smlab.every(1)
        def report(self):
            self.measure("count", count)

    board.add(Pair)
    board.run(2)
    step = 10
    board.run(1)
    assert smlab.fork(board).measures().value.tolist() == [1, 2, 12]
    assert count == 12


def test_external_answers_and_errors_are_reused(board, spawn, tmp_path):
    calls = tmp_path / "calls"

    def ask(question):
        with calls.open("a") as file:
            file.write(".")
        if question == 1:
            raise LookupError("no such thing", os.urandom(4))
        return os.urandom(4)

    async def asker(self):
        for question in range(self.params.get("questions", 3)):
            try:
                self.measure("answer", await self.external(ask, question))
            except LookupError as error:
                self.measure("error", error.args)
            await self.sleep(1)

    spawn(asker)
    board.run()
    branch = smlab.fork(smlab.fork(board, at=0.5))
    branch.run()
    assert (branch.digest(), calls.read_text()) == (board.digest(), "...")
    smlab.fork(board, at=0, params={"questions": 4}).run()
    assert calls.read_text() == "...."


@pytest.mark.parametrize("form", ["argument", "lambda", "attribute", "partial", "object"])
def test_an_external_call_is_made_again_only_if_it_asks_something_new(board, spawn, form):
    def ask(x):
        return [getattr(x, "x", x), os.urandom(4)]

    async def asker(self):
        await self.sleep(2)
        self.x = x = self.params["x"]
        calls = {
            "argument": [ask, x],
            "lambda": [lambda: ask(x)],
            "attribute": [lambda: ask(self.x)],
            "partial": [functools.partial(ask, x)],
            "object": [ask, types.SimpleNamespace(x=x)],
        }
        self.measure("answer", await self.external(*calls[form]))

    board.set_params(x=1)
    spawn(asker)
    board.run()
    branch = smlab.fork(board, at=1, params={"x": 2})
    branch.run()
    assert branch.measures().value[0][0] == 2
    assert smlab.check_determinism(board) and smlab.check_determinism(branch)


def test_a_cancelled_external_call_is_not_started_again_and_an_error_keeps_its_details(board, spawn, tmp_path):
    def slow():
        (tmp_path / "started").touch()

    async def racer(self):
        first, second = (
            asyncio.create_task(self.external(*call)) for call in ([open, tmp_path / "absent"], [slow])
        )
        await asyncio.wait([first])
        second.cancel()
        self.log(f"{first.exception()}")

    spawn(racer)
    board.run()
    time.sleep(0.1)
    (tmp_path / "started").unlink(missing_ok=True)
    assert smlab.check_determinism(board)
    time.sleep(0.1)
    assert "absent" in board.events("log").payload[0]
    assert not (tmp_path / "started").exists()


def test_what_a_cell_does_to_agents_attributes_is_replayed(board):
    class Buyer(smlab.Agent):
        @functools.cached_property
        def appetite(self):
            return self.rng.randint(1, 9)

        @smlab.every(1)
        def buy(self):
            self.market["sold"] += self.appetite
            self.measure("sold", self.market["sold"])

    market, buyers = {"sold": 0}, board.add(Buyer, n=2)
    for buyer in buyers:
        buyer.market = market
    board.run(1)
    market["sold"] = 100
    del buyers[0].appetite
    board.partition(buyer.name for buyer in buyers)
    board.run(1)
    assert smlab.check_determinism(board)


def test_a_dataclass_that_counts_its_instances_is_not_shared_with_a_fork(board):
    @dataclasses.dataclass
    class Order:
        id: int = dataclasses.field(default_factory=iter(range(99)).__next__)

    class Maker(smlab.Agent):
        @smlab.every(1)
        def make(self):
            self.measure("order", Order())

    board.add(Maker)
    board.run(2)
    smlab.fork(board)
    board.run(1)
    assert [order.id for order in board.measures().value] == [0, 1, 2]


class TestARunThatWentWrong:
    def test_with_errors_that_the_user_ran_past(self, board, spawn):
        async def faulty(self):
            await self.sleep(1 + self.index)
            raise ValueError("burnt")

        def broken(board):
            board.emit("half", "done")
            raise KeyError("oops")

        spawn(faulty, n=2)
        for action in board.run, lambda: board.setup(broken), board.run:
            with pytest.raises((ValueError, KeyError)):
                action()
        assert smlab.check_determinism(board)
        with pytest.raises(ValueError, match="burnt"):
            smlab.fork(board, at=1.5).run()

    def test_with_an_agent_that_an_interrupt_had_to_stop(self, board, spawn):
        async def hog(self):
            await self.sleep(1)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(60)

        spawn(hog)
        with pytest.raises(smlab.AgentBlocked):
            board.run()
        board.emit("after", "wards")
        board.run(1)
        assert smlab.check_determinism(smlab.fork(board))


class TestCheckDeterminism:
    def test_names_the_first_event_that_differs(self, board, spawn):
        async def clocker(self):
            self.log("fine")
            await self.sleep(2)
            self.measure("real", time.perf_counter_ns())

        spawn(clocker)
        board.run()
        with pytest.raises(
            smlab.ReplayError, match=r"(?s)event 2 \(measure, agent 'clocker'\).*real time"
        ) as caught:
            smlab.check_determinism(board)
        assert caught.value.event == 2
        assert smlab.fork(board, at=1).now == 1

    @pytest.mark.parametrize("module", [random, np.random])
    def test_blames_global_randomness_and_leaves_it_as_it_was(self, board, spawn, module):
        async def gambler(self):
            self.measure("draw", module.random())

        spawn(gambler, n=1)
        with pytest.warns(smlab.SmlabWarning):
            board.run()
        state = random.getstate()
        with pytest.raises(smlab.ReplayError, match="global random"):
            smlab.check_determinism(board)
        assert random.getstate() == state

    def test_notices_a_replay_that_does_less(self, board, spawn, tmp_path):
        async def reader(self):
            self.log("file") if (tmp_path / "flag").exists() else None
            await self.receive()

        (tmp_path / "flag").touch()
        spawn(reader)
        board.run()
        (tmp_path / "flag").unlink()
        with pytest.raises(smlab.ReplayError, match=r"replay: +nothing more"):
            smlab.check_determinism(board)

    def test_never_asks_for_input_again(self, board, spawn, monkeypatch):
        async def asker(self):
            self.log(input())

        monkeypatch.setattr(builtins, "input", lambda: "yes")
        spawn(asker)
        board.run()
        with pytest.raises(smlab.ReplayError, match=r"self\.external\(input"):
            smlab.check_determinism(board)


def test_a_fork_does_not_keep_its_parent_alive():
    board = new_diner()
    board.run(5)
    branch, parent = smlab.fork(board, at=2), weakref.ref(board)
    del board
    gc.collect()
    assert parent() is None
    branch.run(1)


def test_a_diff_puts_both_branches_side_by_side(board, spawn):
    async def meter(self):
        while True:
            self.measure("level", self.params["level"])
            await self.sleep(1)

    board.set_params(level=1)
    spawn(meter)
    board.run(10)
    same, changed = smlab.fork(board, at=1.5, params={"level": 1}), smlab.fork(board, at=1.5, params={"level": 4})
    same.run(until=20), changed.run(until=3)
    changed.agents["meter"].measure("extra", "text")
    assert repr(smlab.diff(board, same)) == "No difference up to t=10."
    difference = smlab.diff(board, changed)
    assert (difference.first_divergence, difference.until) == (2, 3)
    assert difference.measures.loc["level"].tolist() == [4, 4, 1, 2.5, 1, 4]
    assert difference.measures.loc["extra", "count"].tolist() == [0, 1]
    assert difference.agents.loc["meter", "measure"].tolist() == [4, 5, 1]
    assert "a: t=2  meter measured level = 1\n  b: t=2  meter measured level = 4" in repr(difference)


def test_a_closures_variable_that_cannot_be_copied_is_named(board, spawn, tmp_path):
    fine = [1]
    with (tmp_path / "notes").open("w") as notes:

        async def writer(self):
            notes.write(str(fine))

        spawn(writer)
        board.run(1)
        with pytest.raises(smlab.ReplayError, match="in the variable 'notes'"):
            smlab.fork(board)
