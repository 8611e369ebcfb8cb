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


def test_an_error_in_a_fork_shows_the_cells_own_line(shop):
    shop.run("%fork --at 1 pace=slow")
    assert 'await self.sleep(self.params["pace"] * SLOWNESS)' in shop.fail("%advance 5")


def test_diff_compares_a_fork_with_its_parent(shop):
    assert "needs the names of boards" in shop.fail("%diff")
    shop.run("%fork other --at 3 pace=1\n%advance --until 20")
    assert shop.run("%diff") == shop.run("%diff shop other") == repr(smlab.diff(shop["shop"], shop["other"]))


class TestAForksOwnWorld:
    EATER = (
        "%%agent eater\n@smlab.every(1)\ndef eat(self):\n    STOCK['n'] -= BITE\n    self.measure('n', STOCK['n'])"
    )

    @pytest.fixture
    def pantry(self, notebook):
        notebook.run("%board pantry --seed 1 stock=10 bite=1")
        notebook.run("%%setup world\nSTOCK, BITE = {'n': board.params['stock']}, board.params['bite']")
        notebook.run(self.EATER)
        notebook.run("%advance 5")
        return notebook

    @staticmethod
    def left(board):
        assert smlab.check_determinism(board)
        return board.measures().value.tolist()

    def test_has_what_its_own_setup_assigned(self, pantry):
        pantry.run("%fork --at 0 stock=20 bite=2\n%advance 2")
        assert self.left(pantry["branch"]) == [18, 16]

    def test_is_what_an_agent_cell_run_again_sees(self, pantry, tmp_path):
        pantry.run("%fork --at 2\nBITE = 3")
        pantry.run(self.EATER)
        pantry.run(f"%advance 1\nsmlab.save(branch, {str(tmp_path / 'run')!r})\n%fork twig --at 2.5")
        pantry.run(self.EATER.replace("-= BITE", "-= 4"))
        pantry.run("%advance 1")
        assert self.left(pantry["branch"]) == self.left(smlab.load(tmp_path / "run", trust=True)) == [9, 8, 5]
        assert (self.left(pantry["twig"]), pantry["STOCK"]) == ([9, 8, 4], {"n": 5})

    @pytest.mark.parametrize(
        "reopen",
        [
            "smlab.save(pantry, FILE); other = smlab.load(FILE, trust=True)",
            "smlab.save(pantry, FILE); del STOCK, BITE; other = smlab.load(FILE, trust=True)",
            "smlab.save(pantry, FILE); other = smlab.fork(smlab.load(FILE, trust=True))",
            "other = smlab.sweep(pantry, {'bite': [1]}, seeds=[1], until=5, metrics={'t': repr}, n_jobs=1).open(0)",
        ],
    )
    def test_is_shared_with_a_cell_run_on_a_loaded_or_opened_board(self, pantry, reopen, tmp_path):
        pantry.run(f"FILE = {str(tmp_path / 'run')!r}\n{reopen}\n%board other --use")
        pantry.run(self.EATER.replace("eater", "guest"))
        pantry.run("%advance 1")
        assert self.left(pantry["other"]) == [9, 8, 7, 6, 5, 4, 3]
        assert pantry.shell.user_ns.get("STOCK", {"n": 5}) == {"n": 5}

    def test_is_what_a_setup_cell_run_again_assigns(self, pantry):
        pantry.run("%fork --at 1")
        pantry.run("%%setup world\nBITE = 5")
        pantry.run("%advance 1")
        assert (self.left(pantry["branch"]), pantry["BITE"]) == ([9, 4], 1)

    def test_leaves_the_parents_agents_their_own_board(self, pantry):
        pantry.run("%%agent eater\n@smlab.every(1)\ndef eat(self): board.measure('n', board.params['bite'])")
        pantry.run("%fork bite=2\n%advance 1\npantry.run(1)")
        assert (self.left(pantry["pantry"])[-1], self.left(pantry["branch"])[-1]) == (1, 2)
        assert pantry["board"] is pantry["branch"]


def test_a_recorded_run_continues_in_a_new_kernel(notebook, kernel, tmp_path):
    path = str(tmp_path / "run")
    notebook.run(f"%board shop --seed 1 --path {path!r} pace=2\nSLOWNESS = 1")
    notebook.run(COOK)
    notebook.run("%emit orders open\n%advance 1")
    kernel.run(f"shop = smlab.load({path!r}, trust=True)\n%board shop --use\n%advance")
    notebook.run("%advance")
    assert kernel.run("shop.digest()") == notebook.run("shop.digest()")
