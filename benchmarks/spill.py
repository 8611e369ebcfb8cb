"""Ten million events in bounded memory, all read back. A child process runs them, so its peak is their own."""

import json
import subprocess
import sys
import time
from pathlib import Path

import smlab

AGENTS, SECONDS = 1_000, 2_500  # each agent makes four events a second
PART = 250_000  # events read back at once


class Relay(smlab.Agent):
    async def run(self):
        neighbour, brief = f"relay-{(self.index + 1) % AGENTS}", smlab.linear_decay(rate=0.5)
        for second in range(SECONDS):
            self.emit("load", "reading", 1.0, payload={"agent": self.index, "second": second}, decay=brief)
            self.send(neighbour, second)
            self.measure("heard", (await self.receive()).payload)
            await self.sleep(1)


def peak_megabytes():
    """Linux's high-water mark. `getrusage` would count the parent's, which a child inherits."""
    [line] = [each for each in Path("/proc/self/status").read_text().splitlines() if each.startswith("VmHWM")]
    return int(line.split()[1]) * 1024 / 1e6


def run_and_read_back():
    board = smlab.Board(seed=0)
    board.add(Relay, n=AGENTS)
    start = time.process_time()
    board.run()
    events, ran, peak = len(board.runtime.log), time.process_time(), peak_megabytes()
    rows = heard = emitted = 0
    for first in range(0, events, PART):
        part = board.events(ids=range(first, first + PART))
        rows += len(part)
        heard += sum(part.payload[part.kind == "measure"])
        emitted += sum(each["payload"]["second"] for each in part.payload[part.kind == "emit"])
        del part
    return {
        "events": events,
        "whole": rows == events and heard == emitted == AGENTS * sum(range(SECONDS)),
        "peaks": [peak, peak_megabytes()],
        "rates": [events / (ran - start), events / (time.process_time() - ran)],
    }


def report(to):
    found = json.loads(subprocess.check_output([sys.executable, "-m", __name__], cwd=Path(__file__).parents[1]))
    to.verdict(f"{found['events']:,} events, all read back", found["whole"] and found["events"] >= 10_000_000)
    for phase, peak, rate in zip(("running", "reading back"), found["peaks"], found["rates"], strict=True):
        to.at_most(f"peak memory, {phase}", peak, 500, "MB")
        to.note(f"events, {phase}", rate)


if __name__ == "__main__":
    print(json.dumps(run_and_read_back()))
