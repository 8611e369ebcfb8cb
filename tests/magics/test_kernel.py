"""What only a real kernel shows: interrupts, background play, and where output goes."""

import pytest

TICKER = "%%agent ticker\n@smlab.every(1)\ndef tick(self):\n    print('tick', self.now)"
BLOCKERS = ["while True: pass", "time.sleep(1000)"]


@pytest.fixture(autouse=True)
def started(kernel):
    kernel.run("import time\n%board shop --seed 1")


def agent(line):
    return (
        f"%%agent cook\nasync def run(self):\n    await self.sleep(1)\n    print('begun', flush=True)\n    {line}"
    )


def test_interrupt_leaves_advance_resumable(kernel):
    cell = """
        %%agent a
        @smlab.every(1)
        def tick(self):
            self.measure("x", self.rng.random())
            if self.now == 9: print("begun", flush=True)
    """
    kernel.run(cell)
    kernel.wait_for(request := kernel.start("%advance"), "begun")
    kernel.interrupt()
    succeeded, output = kernel.finish(request)
    assert not succeeded and "run again to continue" in output and "File " not in output
    digest = kernel.run("%advance 5\nend = board.now\nboard.digest()").splitlines()[-1]
    kernel.run("%board shop --seed 1")
    kernel.run(cell)
    assert kernel.run("%advance end\nboard.digest()").splitlines()[-1] == digest


@pytest.mark.parametrize("magic", ["%advance 5", "%play 50"])
@pytest.mark.parametrize("line", BLOCKERS)
def test_interrupt_stops_a_blocking_agent_and_names_it(kernel, magic, line):
    kernel.run(agent(line))
    kernel.wait_for(request := kernel.start(magic), "begun")
    kernel.interrupt()
    output = kernel.wait_for(request, "agent 'cook' was stopped")
    assert f"----> 5     {line}" in output
    kernel.finish(request)
    assert kernel.run("%advance 1\nboard.playing").endswith("False")


@pytest.mark.parametrize("magic", ["%advance 5", "%step 5", "%play 50"])
@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("self.sleep(1)", "without await"),
        ("self.emit('a', 'b', 2)", "between 0 and 1"),
    ],
)
def test_an_error_shows_the_cells_own_line(kernel, magic, line, complaint):
    kernel.run(agent(line))
    kernel.execute(magic)
    output = kernel.wait_for(kernel.last, "in agent 'cook' at t=1")
    assert f"----> 5     {line}" in output and complaint in output and "File " not in output
    assert kernel.run("board.playing") == "False"


@pytest.mark.parametrize("magic", ["%%setup", "%%agent a"])
def test_an_error_in_a_body_shows_its_line(kernel, magic):
    output = kernel.fail(f"{magic}\nx = 1\ny = x / 0")
    assert "----> 3 y = x / 0" in output and "File " not in output
    output = kernel.fail(f"{magic}\nx = 1\ny = (")
    assert "line 3" in output and "SyntaxError" in output and "Traceback" not in output


def test_play_prints_to_its_own_cell_while_others_run(kernel):
    kernel.run(TICKER)
    kernel.run("%play 50")
    play = kernel.last
    assert kernel.run("import asyncio\nawait asyncio.sleep(0.2)\nboard.playing") == "True"
    kernel.run("%%agent late\nasync def run(self): print('joined')")
    kernel.wait_for(play, "joined")
    assert "tick 1.0" in kernel.output(play)
    assert kernel.run("%pause").startswith("Paused at t=")
    assert kernel.run("now = board.now\nawait asyncio.sleep(0.1)\nboard.now == now") == "True"


@pytest.mark.parametrize("cell", ["%board other", "%step", "%reload_ext smlab", "%unload_ext smlab"])
def test_these_stop_play(kernel, cell):
    kernel.run("%play")
    kernel.run(cell)
    assert kernel.run("shop.playing") == "False"


def test_after_reload_the_board_plays_and_shows_errors_once(kernel):
    kernel.run(agent("1 / 0"))
    kernel.run("%reload_ext smlab")
    kernel.run("board.play(50)")
    assert kernel.wait_for(kernel.last, "in agent 'cook'").count("----> 5") == 1


def test_a_cell_keeps_each_of_its_views_until_it_runs_again(kernel):
    def count(kind, request):
        return sum(message["msg_type"] == kind for message in kernel.messages[request])

    kernel.run("%flow\n%trails a\n%trails b", "one")
    first = kernel.last
    assert (count("display_data", first), count("comm_close", first)) == (3, 0)
    kernel.run("%flow", "two")
    assert count("comm_close", kernel.last) == 0
    kernel.run("%flow --topics\n%trails a\n%trails c", "one")
    assert count("comm_close", kernel.last) == count("comm_open", first) > 0


def test_play_from_a_button_prints_to_the_cell_that_last_ran_the_board(kernel):
    kernel.run(TICKER)
    kernel.run("%play 50\n%pause")
    play = kernel.last
    [button] = [
        message["content"]["comm_id"]
        for message in kernel.messages[play]
        if message["msg_type"] == "comm_open" and "_frames" in str(message["content"])
    ]
    kernel.run("1 + 1")
    click = {"comm_id": button, "data": {"method": "custom", "content": {"action": "play"}}}
    kernel.client.shell_channel.send(kernel.client.session.msg("comm_msg", click))
    assert "tick 1.0" in kernel.wait_for(play, "tick 3.0")


def test_a_blocking_agent_is_named_before_any_interrupt(kernel):
    kernel.run(agent("time.sleep(1000)"))
    notice = kernel.wait_for(request := kernel.start("%play 50"), "Interrupt stops it")
    kernel.interrupt()
    kernel.wait_for(request, "was stopped")
    assert "agent 'cook' has run for 3 s without awaiting (in run, line 5)" in notice
