import re
import socket

import pytest

from smlab.sbp import SbpClient
from tests.server.conftest import until


def address_in(output):
    return re.fullmatch(r"Serving \w+ at (http://127\.0\.0\.1:\d+)", output.splitlines()[-1])[1]


def test_serve_shows_no_token_and_running_it_again_leaks_no_server(notebook):
    assert "there is no board yet" in notebook.fail("%serve")
    output = notebook.run("%board shop --seed 1\n%serve")
    first = notebook["server"]
    assert address_in(output) == first.address
    assert first.token not in output + notebook.run("server, server.url, server.token") + notebook.run("server.url")
    notebook.run(f"%board shop --seed 1\n%serve --port {first.port}")
    second = notebook["server"]
    with SbpClient(first.address) as client:
        client.emit("orders", "open")
    assert first.closed and len(notebook["shop"].sniff().pheromones) == 1
    assert notebook.run("%serve --stop") == "Stopped serving" and second.closed
    notebook.run("%serve\n%reload_ext smlab")
    assert notebook["server"].closed


def test_refusals_take_one_line(notebook):
    notebook.run("%board shop --seed 1")
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        assert "choose another port" in notebook.fail(f"%serve --port {squatter.getsockname()[1]}")
    assert "give a TLS certfile" in notebook.fail("%serve --host 0.0.0.0")


@pytest.mark.parametrize(
    ("clock", "cell"),
    [
        ("wall", "while not board.sniff('done').pheromones: time.sleep(0.2)"),
        ("simulated", "board.run(stop_when=lambda board: board.sniff('done').pheromones)"),
    ],
)
def test_it_answers_while_a_cell_is_busy(kernel, clock, cell):
    serving = kernel.start(f"import time\n%board shop --seed 1 --clock {clock}\n%serve")
    address = address_in(kernel.finish(serving)[1])
    kernel.run("""
        %%agent cook
        @smlab.every(0.01)
        def cook(self):
            if claim := self.claim("orders", lease=1):
                claim.complete()
                self.emit("meals", "ready")
    """)
    kernel.run("%flow")
    busy = kernel.start(f"print('busy', flush=True)\n{cell}")
    kernel.wait_for(busy, "busy")
    with SbpClient(address, "guest") as client:
        client.emit("orders", "open")
        until(lambda: client.sniff("meals").pheromones)
        client.emit("done", "eating")
    assert kernel.finish(busy)[0]
    assert kernel.run("smlab.check_determinism(board), sorted(smlab.flow_graph(board).edges)") == (
        "(True, [('cook', 'guest'), ('guest', 'cook')])"
    )
