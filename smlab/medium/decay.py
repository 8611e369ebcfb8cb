"""SBP's four decay models. Their fields are in milliseconds; their methods and keyword builders take seconds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import exp2, inf, log2, nextafter
from typing import Any, Literal

from msgspec.structs import force_setattr

from smlab.core.errors import number
from smlab.medium.models import Model, from_tagged

FLOOR = 0.01  # strictly below this, a pheromone has evaporated


class ExponentialDecay(Model, frozen=True):
    """Halves every `half_life_ms`."""

    half_life_ms: float = 300_000
    type: Literal["exponential"] = "exponential"

    def __post_init__(self) -> None:
        force_setattr(self, "half_life_ms", number("half_life_ms", self.half_life_ms, positive=True))

    def intensity(self, initial: float, elapsed: float, count: int = 1) -> float:
        """What is left after `elapsed` seconds of `count` pheromones whose intensities summed to `initial`."""
        return initial * exp2(-1000.0 * elapsed / self.half_life_ms)

    def expiry(self, initial: float, since: float) -> float:
        """The first moment at which what was `initial` at `since` is below the floor."""
        return nextafter(since + log2(initial / FLOOR) * self.half_life_ms / 1000.0, inf)


class LinearDecay(Model, frozen=True):
    """Loses `rate_per_ms` each millisecond."""

    rate_per_ms: float
    type: Literal["linear"] = "linear"

    def __post_init__(self) -> None:
        force_setattr(self, "rate_per_ms", number("rate_per_ms", self.rate_per_ms, positive=True))

    def intensity(self, initial: float, elapsed: float, count: int = 1) -> float:
        return max(0.0, initial - 1000.0 * self.rate_per_ms * elapsed * count)

    def expiry(self, initial: float, since: float) -> float:
        return nextafter(since + (initial - FLOOR) / (1000.0 * self.rate_per_ms), inf)


class ImmortalDecay(Model, frozen=True):
    """Never fades."""

    type: Literal["immortal"] = "immortal"

    def intensity(self, initial: float, elapsed: float, count: int = 1) -> float:
        return initial

    def expiry(self, initial: float, since: float) -> float:
        return inf


class StepDecay(Model, frozen=True):
    """Jumps to each step's `intensity`, which is absolute, `at_ms` after the last emit."""

    steps: Sequence[Mapping[str, float]]
    type: Literal["step"] = "step"

    def __post_init__(self) -> None:
        steps: list[dict[str, float]] = []
        for step in self.steps:
            if not isinstance(step, Mapping) or set(step) != {"at_ms", "intensity"}:
                raise ValueError(f"each of steps must be a dict of at_ms and intensity, not {step!r}")
            at_ms = number("a step's at_ms", step["at_ms"])
            if steps and at_ms <= steps[-1]["at_ms"]:
                raise ValueError(f"steps must ascend in time, but {at_ms:g} ms follows {steps[-1]['at_ms']:g} ms")
            steps.append({"at_ms": at_ms, "intensity": number("a step's intensity", step["intensity"], 0, 1)})
        if not steps:
            raise ValueError("steps must not be empty")
        force_setattr(self, "steps", steps)

    def intensity(self, initial: float, elapsed: float) -> float:
        return self.stage(initial, 0.0, elapsed)[0]

    def stage(self, initial: float, since: float, now: float) -> tuple[float, float, bool]:
        """The level at `now`, when it next changes, and whether it will yet rise to a live level."""
        level, changes_at, rises = initial, inf, False
        previous = initial
        for step in self.steps:
            starts = max(since + step["at_ms"] / 1000, nextafter(since, inf))
            if starts <= now:
                level = step["intensity"]
            else:
                changes_at = min(changes_at, starts)
                rises = rises or (step["intensity"] > previous and step["intensity"] >= FLOOR)
            previous = step["intensity"]
        return level, changes_at, rises


Curve = ExponentialDecay | LinearDecay | ImmortalDecay  # the models with no jumps
DecayModel = Curve | StepDecay
MODELS: dict[str, type[DecayModel]] = {
    "exponential": ExponentialDecay,
    "linear": LinearDecay,
    "step": StepDecay,
    "immortal": ImmortalDecay,
}
DEFAULT_DECAY = ExponentialDecay()
CONSTANT = ImmortalDecay()


def as_decay(decay: DecayModel | Mapping[str, Any]) -> DecayModel:
    """The model, or the one that a dict describes, safe from later changes."""
    if isinstance(decay, Curve):
        return decay
    model: DecayModel = from_tagged("decay", decay, MODELS)
    return StepDecay(model.steps) if isinstance(model, StepDecay) else model


def exponential_decay(half_life_ms: float | None = None, *, half_life: float | None = None) -> ExponentialDecay:
    """Decay that halves every `half_life` seconds, or every `half_life_ms` milliseconds.

    >>> exponential_decay(half_life=20).intensity(1.0, 40)
    0.25
    """
    if (half_life is None) == (half_life_ms is None):
        raise TypeError("give either half_life= in seconds or half_life_ms")
    return ExponentialDecay(
        half_life_ms if half_life_ms is not None else 1000 * _above_zero("half_life", half_life)
    )


def linear_decay(rate_per_ms: float | None = None, *, rate: float | None = None) -> LinearDecay:
    """Decay that loses `rate` each second, or `rate_per_ms` each millisecond.

    >>> linear_decay(rate=0.25).intensity(1.0, 2)
    0.5
    """
    if (rate is None) == (rate_per_ms is None):
        raise TypeError("give either rate= per second or rate_per_ms")
    return LinearDecay(rate_per_ms if rate_per_ms is not None else _above_zero("rate", rate) / 1000)


def step_decay(
    steps: Sequence[Mapping[str, float]] | None = None,
    *,
    at: Mapping[float, float] | Iterable[tuple[float, float]] | None = None,
) -> StepDecay:
    """Decay in jumps: `at={seconds: intensity}`, or SBP's `steps` of `at_ms` and `intensity`.

    >>> step_decay(at={5: 0.5, 10: 0}).intensity(1.0, 7)
    0.5
    """
    if steps is not None and at is None:
        return StepDecay(steps)
    if steps is not None or at is None:
        raise TypeError("give either at={seconds: intensity} or steps")
    pairs = at.items() if isinstance(at, Mapping) else at
    return StepDecay([{"at_ms": 1000 * number("a step's time", time), "intensity": level} for time, level in pairs])


def immortal() -> ImmortalDecay:
    """No decay at all."""
    return ImmortalDecay()


def _above_zero(name: str, value: object) -> float:
    return number(name, value, positive=True)
