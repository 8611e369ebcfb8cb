"""Code that is added to a fork uses the fork's state, and leaves its parent's alone."""

import asyncio
import functools
import importlib
import itertools
import sys

import pytest

import smlab


@pytest.fixture
def values(tmp_path):
    """A fork's measures, once it has been replayed, and saved and loaded."""

    def checked(branch):
        assert smlab.check_determinism(branch)
        smlab.save(branch, tmp_path / "run")
        assert smlab.load(tmp_path / "run", trust=True).digest() == branch.digest()
        return branch.measures().value.tolist()

    return checked


def meter(read):
    class Meter(smlab.Agent):
        @smlab.every(1)
        def tick(self):
            self.measure("value", read())

    return Meter


def forked(board, agent):
    board.add(agent, name="meter")
    board.run(5)
    return smlab.fork(board, at=2)


def test_a_subclass_counts_on_from_the_forks_class_attribute(board, values):
    class Counter(smlab.Agent):
        count, scale = 0, 1

        @smlab.every(1)
        def tick(self):
            Counter.count += 1
            self.measure("value", self.scale * Counter.count)

    class Louder(Counter):
        scale = 10

    branch = forked(board, Counter)
    branch.add(Louder, name="meter")
    branch.run(2)
    assert (values(branch), Counter.count) == ([1, 2, 30, 40], 5)


def test_a_class_without_state_is_added_as_it_is(board):
    class Plain(smlab.Agent):
        @smlab.every(1)
        def tick(self):
            self.measure("value", 1)

    assert type(forked(board, Plain).add(Plain)) is Plain


@pytest.mark.parametrize("form", ["instance", "partial"])
def test_an_instance_or_a_partial_uses_the_forks_list(board, values, form):
    seen = []
    cls = meter(lambda: seen.append(0) or len(seen))
    branch = forked(board, cls)
    if form == "instance":
        branch.add(cls())
    else:
        branch.setup(functools.partial(lambda on, what: on.add(what), what=cls))
    branch.run(2)
    assert (values(branch), len(seen)) == ([1, 2, 3, 4], 5)


def test_a_new_container_leads_to_the_forks_list(board, values):
    seen = []
    branch = forked(board, meter(lambda: seen.append(0) or len(seen)))
    holder = {"seen": seen}
    branch.add(meter(lambda: holder["seen"].append(0) or -len(holder["seen"])))
    branch.run(2)
    assert (values(branch), len(seen)) == ([1, 2, -3, -4], 5)


@pytest.mark.filterwarnings("ignore:Pickle, copy, and deepcopy support:DeprecationWarning")
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="itertools no longer pickles")
def test_an_iterator_in_a_global_goes_on_from_the_forks_place(board, values):
    names = {"__name__": "__main__", "ids": itertools.count(1)}
    branch = forked(board, global_meter("next(ids)", names))
    branch.add(global_meter("-next(ids)", names), name="meter")
    branch.run(2)
    assert (values(branch), next(names["ids"])) == ([1, 2, -3, -4], 6)


def global_meter(expression, names):
    """An agent whose only link to other code is through the global `names`."""
    names["smlab"] = smlab
    exec(f"class M(smlab.Agent):\n @smlab.every(1)\n def tick(self): self.measure('value', {expression})", names)
    return names["M"]


def test_a_queue_is_the_forks(board, values):
    names = {"__name__": "__main__", "queue": asyncio.Queue()}
    branch = forked(board, global_meter("queue.put_nowait(0) or queue.qsize()", names))
    branch.add(global_meter("queue.get_nowait() or queue.qsize()", names), name="meter")
    branch.run(2)
    assert (values(branch), names["queue"].qsize()) == ([1, 2, 1, 0], 5)


def test_the_parents_board_and_agents_mean_the_forks(board, values):
    names = {"__name__": "__main__", "shop": board}
    names["first"] = board.add(global_meter("0", names), name="first")
    board.run(5)
    branch, before = smlab.fork(board, at=0), board.digest()
    branch.add(global_meter("shop.emit('a', 'b') and first.now", names))
    branch.run(2)
    assert (values(branch), board.digest()) == ([0, 1, 0, 2], before)


def test_a_module_of_the_users_is_the_forks(board, values, tmp_path, monkeypatch):
    (tmp_path / "tally.py").write_text("seen = []")
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__", "tally": importlib.import_module("tally")}
    try:
        branch = forked(board, global_meter("tally.seen.append(0) or len(tally.seen)", names))
        branch.add(global_meter("tally.seen.append(0) or -len(tally.seen)", names), name="meter")
        branch.run(2)
        assert (values(branch), len(names["tally"].seen)) == ([1, 2, -3, -4], 5)
    finally:
        del sys.modules["tally"]


@pytest.mark.parametrize("by_setup", [False, True])
def test_an_edit_in_place_reaches_the_fork_once(board, values, by_setup):
    names = {"__name__": "__main__"}
    exec("def stock(board):\n global STOCK\n STOCK = {'n': 10, 'bite': 1}", names)
    board.setup(names["stock"]) if by_setup else names["stock"](board)
    eat = "STOCK.update(n=STOCK['n'] - STOCK['bite']) or STOCK['n']"
    branch = forked(board, global_meter(eat, names))
    for edit in {"bite": 3}, {"n": 100}, {}:
        names["STOCK"].update(edit)
        branch.add(global_meter(eat, names), name="meter")
        branch.run(1)
    assert values(branch) == [9, 8, 5, 97, 94]
    assert names["STOCK"] == {"n": 100, "bite": 3}


def test_a_method_assigned_to_a_known_class_reaches_the_fork(board, values):
    seen = []

    class Reader(smlab.Agent):
        def read(self):
            return 0

        @smlab.every(1)
        def tick(self):
            seen.append(0)
            self.measure("value", self.read())

    branch = forked(board, Reader)
    Reader.read = lambda self: len(seen)
    branch.add(Reader, name="meter")
    branch.run(1)
    assert values(branch) == [0, 0, 3]
