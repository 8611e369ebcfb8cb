"""Timing and reporting. A workload is a function that gives its rate per second of process CPU time."""

import gc
import time

ROUNDS = 5
SECONDS = 30  # after which no further round starts


def timed(function, *args, **kwargs):
    """CPU seconds taken by one call."""
    start = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start


def best(*workloads):
    """The best rate of each. They take turns, so that a slow spell of the machine falls on all alike."""
    rates, start = [0.0] * len(workloads), time.monotonic()
    for _ in range(ROUNDS):
        for index, workload in enumerate(workloads):
            gc.collect()
            rates[index] = max(rates[index], workload())
        if time.monotonic() - start > SECONDS:
            break
    return rates


class Report:
    """Prints each figure beside its target, and counts the misses."""

    def __init__(self):
        self.missed = 0

    def verdict(self, line, met):
        self.missed += not met
        print(f"  {'ok    ' if met else 'MISSED'} {line}", flush=True)

    def ratio(self, label, rate, peer, peer_rate, target):
        line = f"{label}: {rate:,.0f}/s; {peer} {peer_rate:,.0f}/s; {rate / peer_rate:.2f}x (target {target:g}x)"
        self.verdict(line, rate / peer_rate >= target)

    def scaling(self, label, rate, large_rate):
        """At ten times the size, an operation may cost twice as much at most."""
        line = f"{label}: {large_rate:,.0f}/s; {rate / large_rate:.2f} times the cost of each (at most 2)"
        self.verdict(line, rate / large_rate <= 2)

    def at_most(self, label, value, limit, unit):
        self.verdict(f"{label}: {value:,.1f} {unit} (at most {limit:,.1f})", value <= limit)

    def note(self, label, rate):
        print(f"         {label}: {rate:,.0f}/s", flush=True)
