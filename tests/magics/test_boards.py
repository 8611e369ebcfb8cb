import gc
import weakref

import pytest

import smlab

CUSTOMER = """%%agent customer
async def run(self):
    for order in range(100):
        self.emit("orders", "open", 1.0, payload={"order": order}, decay=smlab.exponential_decay(half_life=20))
        await self.sleep(self.rng.expovariate(1.0))
"""
COOK = """%%agent cook -n 3
@smlab.when("orders", "open", value=0.2)
async def cook(self, trigger):
    while claim := self.claim("orders", "open", lease=10):
        await self.sleep(2)
        self.post_result("meal", "Meal", claim.payload)
        claim.complete()
"""


def test_the_first_five_minutes_is_one_run_in_a_shell_and_a_kernel(notebook, kernel):
    cells = ["%board shop --seed 1", CUSTOMER, COOK, "%advance 30     # as fast as possible", "shop.digest()"]
    outputs = [notebook.run(cell) for cell in cells]
    assert [kernel.run(cell) for cell in cells] == outputs
    board = notebook["shop"]
    assert outputs[3] == f"t=30: {len(board.events(since=0)) - 7} new events"
    assert set(board.events("result").agent) == {"cook-0", "cook-1", "cook-2"}


@pytest.mark.parametrize(
    "cell",
    [
        *("%board", "%advance", "%step", "%play", "%pause", "%emit a b", "%sniff", "%flow", "%trails"),
        *("%%agent a\npass", "%%setup\npass"),
    ],
)
def test_with_no_board_it_says_how_to_start_one(notebook, cell):
    assert notebook.fail(cell) == "UsageError: there is no board yet; start one with `%board NAME --seed 1`"


def test_board_binds_shows_and_lets_go(notebook):
    shown = notebook.run("%board shop --seed 4 --on-error continue rate=2")
    assert notebook["shop"] is notebook["board"] is smlab.current_board()
    assert notebook.run("%board  # bare") == shown and "seed=4" in shown
    notebook.run("%%agent a\nasync def run(self): 1 / 0", "one")
    assert "with 1 error (see board.errors)" in notebook.run("%advance")
    old = weakref.ref(notebook["shop"])
    notebook.run("%board shop")
    gc.collect()
    assert old() is None


def test_advance_and_step(notebook):
    notebook.run("%board --seed 1")
    notebook.run("%%agent a\nasync def run(self):\n    await self.sleep(2.5)\n    self.measure('x', 7)")
    assert notebook.run("%advance --until 1") == "t=1: 0 new events"
    lines = notebook.run("%step").splitlines()
    assert lines[0].split() == ["#1", "t=2.5", "a", "measure", "x", "7"]
    assert lines[-1] == "t=2.5: 3 new events"
    assert notebook.run("%step 5") == "t=2.5: 0 new events; nothing is left to do"


def test_step_shows_only_the_last_of_many_events(notebook):
    notebook.run("%board --seed 1")
    notebook.run("%%agent a\n@smlab.every(1)\ndef tick(self): self.measure('x', 'y' * 9999)")
    lines = notebook.run("%step 500").splitlines()
    assert "earlier events" in lines[0] and len(lines) == 52 and max(map(len, lines)) < 150


def test_emit_and_sniff(notebook):
    notebook.run("%board --seed 1")
    emitted = notebook.run("%emit orders open 0.8 --half-life 10 --tags urgent table=4 dish=soup")
    assert emitted == "t=0: created orders/open at intensity 0.8"
    notebook.run("%emit alarms fire --decay smlab.immortal()\n%advance 10")
    digest = notebook["board"].digest()
    notebook.run("table = %sniff orders")
    assert notebook["table"].to_numpy().tolist() == [
        ["orders", "open", 0.4, 10, {"table": 4, "dish": "soup"}, ["urgent"]]
    ]
    assert notebook.run("%sniff --limit 1").startswith("The strongest 1 of 2")
    assert notebook.run("%sniff orders closed").startswith("No live, unclaimed pheromone")
    assert notebook["board"].digest() == digest


def test_with_no_event_loop_play_is_in_the_foreground(notebook):
    notebook.run("%board --seed 1")
    notebook.run("""
        %%agent a
        import signal
        async def run(self):
            await self.sleep(5)
            signal.raise_signal(signal.SIGINT)
    """)
    output = notebook.run("%play 100")
    assert "Ctrl-C pauses" in output and notebook["board"].now >= 5 and not notebook["board"].playing
