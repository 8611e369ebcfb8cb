import pytest

import smlab

COOK = """%%agent cook -n 2
@smlab.when("orders", "open", value=0.2)
async def cook(self, trigger):
    while claim := self.claim("orders", "open", lease=10):
        await self.sleep(self.params["pace"] * SLOWNESS)
        self.post_result("meal", "Meal", claim.payload)
        claim.complete()
"""


@pytest.fixture
def shop(notebook):
    notebook.run("%board shop --seed 1 pace=2\nSLOWNESS = 1")
    notebook.run("%%setup\nfor order in range(8): board.emit('orders', 'open', payload=order)")
    notebook.run(COOK)
    notebook.run("%advance 20")
    return notebook


def test_why_takes_an_agent_or_an_event(shop):
    result = shop["shop"].events("result").id[0]
    shop.run("first = shop.events('result').id[0]")
    assert shop.run("%why (first)") == shop.run(f"%why {result}") == repr(smlab.why(shop["shop"], result))
    assert shop.run("%why cook-1 --at 3  # what it saw").startswith(
        "At t=2, cook-1 claimed orders/open, the oldest of 5"
    )
    assert "was false" in shop.run("%why cook-1 --scent cook --at 15")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%why", "needs an agent's name"),
        ("%why cook", "is a group; name one of its agents, such as 'cook-0'"),
        ("%why cok-1", "did you mean 'cook-1'"),
        ("%why cook-1 --at 21", "from 0 to 20"),
        ("%why 9999", "ids run from 0"),
        ("%fork --at 5 pase=1", "did you mean 'pace'"),
        ("%fork shop", "another NAME"),
        ("%board nothing --use", "a board that exists"),
    ],
)
def test_a_mistake_gets_one_line(shop, line, message):
    [output] = shop.fail(line).splitlines()
    assert message in output
    assert shop["board"] is shop["shop"]


def test_a_fork_becomes_current_and_running_its_cell_again_branches_from_the_same_board(shop):
    for pace, last_meal in (1, 6), (3, 10):
        shop.run(f"%fork other --at 3 pace={pace}\n%advance --until 20")
        assert shop["board"] is shop["other"]
        assert shop["other"].events("result").time.max() == last_meal
    shop.run("%board shop --use")
    assert smlab.current_board() is shop["board"] is shop["shop"]


def test_a_cell_run_again_changes_only_the_fork_which_then_saves_with_its_sources(shop, tmp_path):
    before = shop["shop"].digest()
    shop.run("%fork --at 3\nSLOWNESS = 2")
    shop.run(COOK)
    shop.run(f"%advance --until 20\nsmlab.save(branch, {str(tmp_path / 'run')!r})")
    assert smlab.diff(shop["shop"], shop["branch"]).first_divergence == 3
    assert shop["branch"].events("result").time.max() == 15
    assert shop["shop"].digest() == before
    assert [source.split()[0] for source in smlab.load(tmp_path / "run").sources] == [
        "%%setup",
        "%%agent",
        "%%agent",
    ]
    assert smlab.load(tmp_path / "run", trust=True).digest() == shop["branch"].digest()


def test_a_recorded_run_continues_in_a_new_kernel(notebook, kernel, tmp_path):
    path = str(tmp_path / "run")
    notebook.run(f"%board shop --seed 1 --path {path!r} pace=2\nSLOWNESS = 1")
    notebook.run(COOK)
    notebook.run("%emit orders open\n%advance 1")
    kernel.run(f"shop = smlab.load({path!r}, trust=True)\n%board shop --use\n%advance")
    notebook.run("%advance")
    assert kernel.run("shop.digest()") == notebook.run("shop.digest()")
