"""The paired timing that every comparison with a peer uses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from soccer_trt.benchmark.race import BLOCK, SETTLING_CALLS, race

__all__ = ["BLOCK", "SETTLING_CALLS", "SpeedUp", "race", "speed_up"]


class SpeedUp(NamedTuple):
    median: float
    lower_quartile: float
    upper_quartile: float

    def __str__(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(*self)


def speed_up(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> SpeedUp:
    """From two of `race`'s round x call arrays. Each block is compared with its neighbour."""
    return SpeedUp(*np.percentile(np.median(theirs, axis=1) / np.median(ours, axis=1), [50, 25, 75]).tolist())
