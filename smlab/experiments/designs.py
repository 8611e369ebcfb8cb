"""Which settings and seeds a sweep runs: grids, lists and space-filling samples."""

from __future__ import annotations

import itertools
import math
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from smlab.core.errors import number, text, texts, unknown, whole

MAX_RUNS = 10_000_000

Setting = dict[str, Any]


def grid(values: Mapping[str, Any] | None = None, /, **more: Any) -> list[Setting]:
    """Every combination, the last param changing fastest. A lone value is the same in each. Grids add up.

    >>> grid(policy="lease", seconds=[2, 4]) + grid(policy="never")
    [{'policy': 'lease', 'seconds': 2}, {'policy': 'lease', 'seconds': 4}, {'policy': 'never'}]
    """
    axes = {text("a param's name", name): _axis(name, each) for name, each in {**(values or {}), **more}.items()}
    require_feasible(math.prod(map(len, axes.values())))
    return [dict(zip(axes, combination, strict=True)) for combination in itertools.product(*axes.values())]


def latin_hypercube(
    n: int, ranges: Mapping[str, Any], *, log: str | Iterable[str] | None = None, seed: int = 0
) -> list[Setting]:
    """`n` settings that put one sample in each nth of every range.

    A range is a (low, high) tuple of real numbers, or a list or `range` to choose from. Those named in `log` are
    sampled evenly in their logarithm.

    >>> sorted(setting["workers"] for setting in latin_hypercube(3, {"workers": range(3), "rate": (0, 1)}))
    [0, 1, 2]
    """
    from scipy.stats import qmc

    return _sample(qmc.LatinHypercube, whole("n", n, 1), ranges, log, seed)


def sobol(
    n: int, ranges: Mapping[str, Any], *, log: str | Iterable[str] | None = None, seed: int = 0
) -> list[Setting]:
    """Like `latin_hypercube`, from a scrambled Sobol sequence. `n` is a power of 2, and doubling it keeps these.

    >>> sobol(8, {"rate": (0.1, 10)}, log="rate")[:4] == sobol(4, {"rate": (0.1, 10)}, log="rate")
    True
    """
    from scipy.stats import qmc

    if whole("n", n, 1) & (n - 1):
        raise ValueError(
            f"a Sobol sample is balanced only if n is a power of 2, such as {1 << int(n).bit_length()}"
        )
    return _sample(qmc.Sobol, int(n), ranges, log, seed)


def settings_of(params: object) -> list[Setting]:
    """What `sweep` was given as `params`, as a list."""
    if isinstance(params, Mapping):
        return grid(params)
    given: list[Any] = list(params) if isinstance(params, Iterable) and not isinstance(params, str) else [params]
    if strays := [each for each in given if not isinstance(each, Mapping)]:
        raise TypeError(f"params must be a dict of lists or a list of dicts, and {strays[0]!r} is no dict")
    if not given:
        raise ValueError("params is an empty list, so there is nothing to run; {} runs the model as it is")
    return [{text("a param's name", name): value for name, value in each.items()} for each in given]


def seeds_of(seeds: object) -> list[int]:
    """A count, or distinct whole numbers, as a list."""
    if isinstance(seeds, numbers.Number | str) or not isinstance(seeds, Iterable):
        return list(range(require_feasible(whole("seeds", seeds, 1))))
    found = [whole("each of seeds", seed, -(1 << 63)) for seed in _axis("seeds", seeds)]
    if repeated := [seed for seed, count in Counter(found).items() if count > 1]:
        raise ValueError(f"seed {repeated[0]} is given twice, which would count one run as two")
    return found


def require_feasible(runs: int) -> int:
    if runs > MAX_RUNS:
        raise ValueError(f"a sweep holds at most {MAX_RUNS:,} runs, and this would be {runs:,} or more")
    return runs


def _axis(name: str, values: Any) -> Sequence[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, set | frozenset):  # whose own order differs from process to process
        values = sorted(values, key=lambda each: (0, each) if isinstance(each, numbers.Real) else (1, repr(each)))
    elif hasattr(values, "tolist") and getattr(values, "ndim", None) == 1:
        values = values.tolist()
    if not (found := values if isinstance(values, range) else list(itertools.islice(values, MAX_RUNS + 1))):
        raise ValueError(f"{name} has no values, so there is nothing to run")
    require_feasible(len(found))
    return found


def _sample(engine: Any, n: int, ranges: Mapping[str, Any], log: Any, seed: int) -> list[Setting]:
    if not isinstance(ranges, Mapping) or not ranges:
        raise TypeError(f"ranges must be like {{'rate': (0.1, 2)}}, not {ranges!r}")
    for name in (logarithmic := texts("log", log)):
        if not isinstance(ranges.get(name), tuple):
            raise KeyError(unknown("(low, high) range", name, [k for k in ranges if isinstance(ranges[k], tuple)]))
    shares = engine(len(ranges), seed=whole("seed", seed)).random(require_feasible(n)).T.tolist()
    columns = [
        _spread(name, span, column, name in logarithmic)
        for (name, span), column in zip(ranges.items(), shares, strict=True)
    ]
    return [dict(zip(ranges, row, strict=True)) for row in zip(*columns, strict=True)]


def _spread(name: str, span: Any, shares: list[float], logarithmic: bool) -> list[Any]:
    """Shares of 0 to 1, as values of the span."""
    if not isinstance(span, tuple):
        choices = _axis(name, span)
        return [choices[min(int(share * len(choices)), len(choices) - 1)] for share in shares]
    if len(span) != 2:
        raise ValueError(f"{name} must be (low, high), or a list to choose from; not {span!r}")
    low = number(f"the low end of {name}", span[0], 0 if logarithmic else -1e308, positive=logarithmic)
    high = number(f"the high end of {name}", span[1], low)
    return [low * (high / low) ** share if logarithmic else low + (high - low) * share for share in shares]
