"""Means with Student's t intervals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    samples: NDArray[np.int64]
    mean: Floats
    low: Floats
    high: Floats


def estimate(values: Floats, confidence: float) -> Estimate:
    """For each row, over the values that are not NaN. One value has a mean but no interval.

    >>> [round(float(part[0]), 2) for part in estimate(np.array([[1, 2, 3, np.nan]]), 0.95)]
    [3.0, 2.0, -0.48, 4.48]
    """
    from scipy.special import stdtrit  # the t distribution's quantiles, without the second that scipy.stats takes

    samples = (~np.isnan(values)).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=1) / samples
        variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / (samples - 1)
        margin = stdtrit(samples - 1, (1 + confidence) / 2) * np.sqrt(variance / samples)
    margin[~np.isfinite(mean)] = np.nan
    return Estimate(samples, mean, mean - margin, mean + margin)
