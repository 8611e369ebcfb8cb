"""Tab on a magic's line, as a real kernel answers it."""

SHOP = """
%board shop --seed 1 pace=2
class Cook(smlab.Agent):
    @smlab.when("orders", "open", value=0.2)
    def serve(self): ...
board.add(Cook, n=2)
board.emit("orders", "open")
board.emit("door-bell", "rung")
coconut = 1
"""
COMPLETED = {
    "%why co": ["%why cook-0", "%why cook-1"],
    "%why cook-": ["%why cook-0", "%why cook-1"],
    "%why cook-1 --a": ["%why cook-1 --at"],
    "%why --at 3 cook-1": ["%why --at 3 cook-1"],
    "%why cook-1 --scent ": ["%why cook-1 --scent serve"],
    "%timeline cook-0 c": ["%timeline cook-0 cook", "%timeline cook-0 cook-1"],
    "%trails orders ": ["%trails orders door-bell"],
    "%trails door-b": ["%trails door-bell"],
    "%sniff orders ": ["%sniff orders open"],
    "%flow ": ["%flow --topics"],
    "%board x --on-": ["%board x --on-error"],
    "%board x --clock w": ["%board x --clock wall"],
    "%fork other p": ["%fork other pace="],
    "%%agent cook -": ["%%agent cook -n"],
    "%advance 3\n%dashboard --w": ["%advance 3\n%dashboard --window"],
    "%advance 3\ncoco": ["%advance 3\ncoconut"],
}


def test_options_agents_trails_and_params_are_completed(kernel):
    kernel.run(SHOP)

    def completed(code):
        reply = kernel.client.complete(code, reply=True, timeout=60)["content"]
        return sorted(code[: reply["cursor_start"]] + match for match in reply["matches"])

    assert {code: completed(code) for code in COMPLETED} == COMPLETED
