"""A board with no index, cache or timer: it keeps everything, and recomputes every answer from the rules.

Times are seconds. Decay models and conditions are SBP's plain dicts.
"""

import itertools
import operator
from dataclasses import dataclass

FLOOR = 0.01
COMPARE = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "==": operator.eq}
COMPARE["!="] = operator.ne
DEFAULT_DECAY = {"type": "exponential", "half_life_ms": 300_000}


def passes(wanted, tags):
    some, every, none = ((wanted or {}).get(key, []) for key in ("any", "all", "none"))
    return (not some or bool({*some} & {*tags})) and {*every} <= {*tags} and not {*none} & {*tags}


@dataclass(eq=False)
class Pheromone:
    number: int
    trail: str
    type: str
    payload: dict
    tags: list
    decay: dict
    born: float
    since: float
    initial: float
    lease_ends: float | None = None

    def steps_reached(self, now):
        steps = self.decay.get("steps", ())
        return [step for step in steps if now > self.since and now >= self.since + step["at_ms"] / 1000]

    def intensity(self, now):
        elapsed = (now - self.since) * 1000
        if self.decay["type"] == "exponential":
            return self.initial * 0.5 ** (elapsed / self.decay["half_life_ms"])
        if self.decay["type"] == "linear":
            return max(0, self.initial - self.decay["rate_per_ms"] * elapsed)
        return reached[-1]["intensity"] if (reached := self.steps_reached(now)) else self.initial

    def matches(self, condition):
        named = self.trail == condition["trail"] and condition["signal_type"] in ("*", self.type)
        return named and passes(condition.get("tags"), self.tags)


@dataclass
class Scent:
    condition: dict
    trigger_mode: str
    cooldown_ms: float
    hysteresis: float
    context_trails: list
    was_true: bool = False
    spent: bool = False  # it has fired, and the value has yet to get back past the hysteresis
    cool_at: float | None = None


def leaves(condition):
    if condition["type"] != "composite":
        return [condition]
    return [leaf for child in condition["conditions"] for leaf in leaves(child)]


class NaiveBoard:
    def __init__(self):
        self.now = 0.0
        self.pheromones, self.emits, self.traces, self.scents = [], [], {}, {}
        self.fired = []  # scent id, time, value, and the intensity of each pheromone in the context
        self._numbers = itertools.count()

    def live(self, now):
        return [p for p in self.pheromones if p.lease_ends is None and p.intensity(now) >= FLOOR]

    def emit(self, trail, type, intensity, decay, payload, tags, merge_strategy):
        twins = [p for p in self.live(self.now) if (p.trail, p.type, p.payload) == (trail, type, payload)]
        decay, previous, action = decay or DEFAULT_DECAY, None, "created"
        if merge_strategy == "new" or not twins:
            p = Pheromone(next(self._numbers), trail, type, payload, tags, decay, self.now, self.now, intensity)
            self.pheromones.append(p)
        else:
            p, previous = twins[0], twins[0].intensity(self.now)
            action, p.initial = {
                "reinforce": ("reinforced", intensity),
                "replace": ("replaced", intensity),
                "max": ("merged", max(previous, intensity)),
                "add": ("merged", min(1, previous + intensity)),
            }[merge_strategy]
            p.since = self.now
            if merge_strategy == "replace":
                p.tags, p.decay = tags, decay
        emit = (self.now, trail, type, intensity, p.initial - (previous or 0))
        self.emits.append(emit)
        self.look(lambda leaf: self._hears(leaf, p, emit))
        return p, action, previous

    def _hears(self, leaf, pheromone, emit):
        if leaf["type"] == "pattern":
            return any(self._fits(step, emit) for step in leaf["sequence"])
        return leaf["type"] != "trace" and pheromone.matches(leaf)

    @staticmethod
    def _fits(step, emit):
        named = step["trail"] == emit[1] and step["signal_type"] in ("*", emit[2])
        return named and emit[3] >= step.get("min_intensity", 0)

    def evaporate(self, trail, below_intensity, tags):
        doomed = [p for p in self.pheromones if p.trail == trail and p.lease_ends is None and passes(tags, p.tags)]
        doomed = [p for p in doomed if p.intensity(self.now) < below_intensity]
        self.pheromones = [p for p in self.pheromones if p not in doomed]
        self.look()
        return doomed

    def claim(self, trail, type, lease, order):
        found = [p for p in self.live(self.now) if p.trail == trail and type in (None, p.type)]
        if not found:
            return None
        taken = found[0] if order == "oldest" else max(found, key=lambda p: p.intensity(self.now))
        taken.lease_ends = self.now + lease
        self.look()
        return taken

    def release(self, p):
        p.lease_ends = None
        self.look(lambda leaf: leaf["type"] == "threshold" and p.matches(leaf) and p in self.live(self.now))

    def inscribe(self, trail, key, value):
        version = self.traces.pop((trail, key), (None, 0))[1] + 1
        self.traces[trail, key] = value, version
        self.look(lambda leaf: leaf["type"] == "trace" and leaf["trail"] == trail and leaf["key"] in ("*", key))
        return version

    def erase(self, trail, key):
        erased = self.traces.pop((trail, key), None) is not None
        self.look()
        return erased

    def value(self, c, now):
        if c["type"] == "composite":
            return sum(self.met(child, now) for child in c["conditions"])
        if c["type"] == "threshold":
            levels = [p.intensity(now) for p in self.live(now) if p.matches(c)]
            if not levels:
                return 0
            totals = {"sum": sum(levels), "max": max(levels), "count": len(levels), "any": 1}
            return totals.get(c["aggregation"], sum(levels) / len(levels))
        if c["type"] == "rate":
            added = [emit[4] for emit in self._window(c, now) if self._fits(c, emit)]
            return sum(added) if c["metric"] == "intensity_delta" else len(added) / (c["window_ms"] / 1000)
        return self.met(c, now)

    def _window(self, c, now):
        return [emit for emit in self.emits if now <= emit[0] + c["window_ms"] / 1000]

    def met(self, c, now):
        if c["type"] == "composite":
            truths = [self.met(child, now) for child in c["conditions"]]
            return {"and": all(truths), "or": any(truths), "not": not truths[0]}[c["operator"]]
        if c["type"] == "pattern":
            emits = [emit for emit in self._window(c, now) if any(self._fits(s, emit) for s in c["sequence"])]
            orders = [c["sequence"]] if c["ordered"] else itertools.permutations(c["sequence"])
            return any(self._in_order(steps, iter(emits)) for steps in orders)
        if c["type"] == "trace":
            found = [v for (t, key), (v, _) in self.traces.items() if t == c["trail"] and c["key"] in ("*", key)]
            equal = any(value["job"].get("state") == c["expected"] for value in found)
            answers = {"exists": bool(found), "not_exists": not found, "value_eq": equal}
            return answers.get(c["operator"], bool(found) and not equal)
        return COMPARE[c["operator"]](self.value(c, now), c["value"])

    def _in_order(self, steps, emits):
        return all(any(self._fits(step, emit) for emit in emits) for step in steps)

    def _clear_of_the_band(self, scent, now):
        c = scent.condition
        if not scent.hysteresis:
            return True
        if (c["operator"][0] == ">") == (scent.trigger_mode == "edge_rising"):
            return self.value(c, now) <= c["value"] - scent.hysteresis
        return self.value(c, now) >= c["value"] + scent.hysteresis

    def look(self, arrived=lambda leaf: False):
        """Evaluate every scent. `arrived(leaf)` says whether something has just come that the leaf is about."""
        now = self.now
        for id, scent in self.scents.items():
            if scent.cool_at is not None and now < scent.cool_at:
                continue
            cooled, scent.cool_at = scent.cool_at is not None, None
            true, was_true = self.met(scent.condition, now), scent.was_true
            scent.was_true = true
            scent.spent = scent.spent and not self._clear_of_the_band(scent, now)
            if scent.trigger_mode == "level":
                fires = true and (not was_true or cooled or any(map(arrived, leaves(scent.condition))))
            else:
                fires = true != was_true and true == (scent.trigger_mode == "edge_rising") and not scent.spent
            if fires:
                scent.spent = bool(scent.hysteresis)
                scent.cool_at = now + scent.cooldown_ms / 1000 if scent.cooldown_ms else None
                self.fired.append((id, now, float(self.value(scent.condition, now)), self._context(scent)))

    def _context(self, scent):
        thresholds = [leaf for leaf in leaves(scent.condition) if leaf["type"] == "threshold"]
        return {
            p.number: p.intensity(self.now)
            for p in self.live(self.now)
            if (p.trail in scent.context_trails if scent.context_trails else any(map(p.matches, thresholds)))
        }

    def _signature(self, now):
        """Whatever time can change. No part of it ever comes back, unless another has changed for good."""
        parts = [leaf for scent in self.scents.values() for leaf in leaves(scent.condition)]
        return (
            [(len(p.steps_reached(now)), p.intensity(now) >= FLOOR) for p in self.pheromones],
            [p.lease_ends is not None and now >= p.lease_ends for p in self.pheromones],
            [len(self._window(leaf, now)) for leaf in parts if "window_ms" in leaf],
            [self.met(leaf, now) for leaf in parts if leaf["type"] == "threshold"],
            [(s.cool_at is not None and now >= s.cool_at) for s in self.scents.values()],
            [self._clear_of_the_band(s, now) for s in self.scents.values()],
        )

    def advance(self, until):
        """Stop at each moment at which anything changes, found by bisection down to neighbouring floats."""
        while (before := self._signature(self.now)) != self._signature(until):
            low, high = self.now, until
            while low < (middle := (low + high) / 2) < high and high > 1e-300:
                low, high = (middle, high) if self._signature(middle) == before else (low, middle)
            self.now = high
            self.look()
            for p in self.pheromones:
                if p.lease_ends is not None and p.lease_ends <= high:
                    self.release(p)
        self.now = until
