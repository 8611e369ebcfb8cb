"""A Board as the model."""

import pytest

import smlab
from smlab import SmlabWarning

DIGEST = {"digest": smlab.Board.digest}


class Cook(smlab.Agent):
    extra = 0

    @smlab.when("orders", "open", value=0.2)
    async def cook(self):
        while claim := self.claim("orders", "open", lease=100):
            await self.sleep(self.params["pace"] + self.extra + self.rng.random())
            self.measure("meal", claim.payload)
            claim.complete()


def orders(count):
    return lambda board: [board.emit("orders", "open", payload=number) for number in range(count)]


def shop(seed=1, pace=1):
    board = smlab.Board(seed=seed, params={"pace": pace, "spare": 0})
    board.setup(orders(3), name="orders")
    board.add(Cook, 2)
    board.emit("orders", "open", payload="early")
    return board


def digest(board, until=20):
    board.run(until=until)
    return board.digest()


def test_each_run_is_the_same_cells_under_other_params(sweep):
    board = shop()
    before = digest(board, 5), list(board.runtime.journal)
    result = sweep(board, {"pace": [1, 2]}, seeds=[1, 4], until=20, metrics=DIGEST)
    assert result.frame.digest.tolist() == [digest(shop(seed, pace)) for pace in (1, 2) for seed in (1, 4)]
    assert (board.digest(), list(board.runtime.journal)) == before
    assert smlab.check_determinism(board) and smlab.check_determinism(result.open(3))
    assert dict(result.open(3).params) == {"pace": 2, "spare": 0}


def test_the_latest_version_of_each_cell_stands_where_its_first_did(sweep):
    board = shop()
    board.agents["cook-0"].extra = 5
    board.run(3)
    board.add(Cook, 3, extra=1)
    board.run(3)
    board.setup(orders(6), name="orders")
    with pytest.raises(ZeroDivisionError):
        board.setup(lambda b: 1 / 0)
    fresh = smlab.Board(seed=1, params={"pace": 1})
    fresh.setup(orders(6))
    fresh.add(Cook, 3, extra=1)
    fresh.emit("orders", "open", payload="early")
    assert sweep(board, {}, seeds=[1], until=20, metrics=DIGEST).frame.digest[0] == digest(fresh)


def test_a_cell_that_was_removed_and_added_again_is_there(sweep):
    board = shop()
    board.remove("cook")
    board.add(Cook)
    assert list(sweep(board, {}).open(0).agents) == ["cook"]


def test_later_entries_need_a_decision(sweep):
    board = shop()
    board.run(2)
    board.emit("orders", "open", payload="late")
    board.crash("cook-0", restart_after=1)
    board.agents["cook-1"].extra = 2
    board.run(until=20)
    with pytest.raises(ValueError, match=r"emit at t=2 and 2 more.*interventions=True"):
        sweep(board, {})
    kept, dropped = (sweep(board, {}, until=20, metrics=DIGEST, interventions=each) for each in (True, False))
    assert (kept.frame.digest[1], dropped.frame.digest[1]) == (board.digest(), digest(shop()))
    assert smlab.check_determinism(kept.open(2))


def test_a_swept_param_outranks_later_changes_to_it(sweep):
    board = shop()
    board.run(1)
    board.set_params(pace=9)
    result = sweep(board, {"pace": [2]}, until=20, metrics=DIGEST, interventions=True)
    assert result.frame.digest[1] == digest(shop(pace=2))


def test_an_unread_param_of_the_board_warns_only_when_swept(sweep):
    with pytest.warns(SmlabWarning, match="'spare'"):
        sweep(shop(), {"spare": [1, 2]})


def test_forks_and_loaded_boards_are_models_too(sweep, tmp_path):
    expected, board = digest(shop(0, 3)), shop()
    board.run(4)
    smlab.save(board, path := tmp_path / "shop.smlab")
    for model in (smlab.fork(board, at=2), smlab.load(path, trust=True)):
        assert sweep(model, {"pace": 3}, until=20, metrics=DIGEST).frame.digest[0] == expected
    with pytest.raises(PermissionError, match="trust=True"):
        sweep(smlab.load(path), {})
    with pytest.raises(ValueError, match="nothing to sweep"):
        sweep(smlab.Board(), {})


def test_the_store_goes_by_the_latest_cells_and_not_by_how_they_came_to_be(sweep, tmp_path):
    sweep(shop(), {}, store=tmp_path)
    board = shop(seed=9)
    board.run(3)
    board.add(Cook, 5)
    assert sweep(board, {}, store=tmp_path).reused == 0
    board.add(Cook, 2)
    assert sweep(board, {}, store=tmp_path).reused == 3
    assert sweep(shop(pace=2), {}, store=tmp_path).reused == 0


def test_fields_and_swarms_are_cells(sweep):
    from smlab import space

    class Walker(space.Swarm):
        def step(walker, world):
            world.sand.deposit(walker.x, walker.y, 0.5)

    board = smlab.Board(seed=1)
    sand = space.add_field(board, "sand", (5, 1))
    board.add(Walker, 3, compiled=False)
    board.run(4)
    metrics = {**DIGEST, "sand": lambda b: sand.values.sum()}
    result = sweep(board, {}, seeds=[1], until=4, metrics=metrics)
    assert (result.frame.digest[0], result.frame.sand[0]) == (board.digest(), sand.values.sum())
