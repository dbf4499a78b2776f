"""Contenders take turns in blocks, because a shared machine's speed drifts within a run."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")

BLOCK, SETTLING_CALLS = 5, 2


class SpeedUp(NamedTuple):
    median: float
    lower_quartile: float
    upper_quartile: float

    def __str__(self) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(*self)


def race(
    contenders: Iterable[Callable[[Item], object]],
    items: Sequence[Item],
    rounds: int,
    block: int = BLOCK,
    settling: int = SETTLING_CALLS,
) -> NDArray[np.float64]:
    """Milliseconds, as contender x round x call. For long calls, use `block=1, settling=0`.

    >>> ours, theirs = race([engine.detect, peer.detect], frames, rounds=20)
    >>> print(speed_up(ours, theirs))
    """
    calls, feed = list(contenders), cycle(items)
    seconds = np.empty((len(calls), rounds, settling + block))
    for turn in range(rounds):
        same_for_all = list(islice(feed, settling + block))
        for times, call in zip(seconds[:, turn], calls, strict=True):
            for index, item in enumerate(same_for_all):
                start = perf_counter()
                call(item)
                times[index] = perf_counter() - start
    # At the start of a block, the other contender's threads may still be spinning.
    return 1e3 * seconds[:, :, settling:]


def speed_up(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> SpeedUp:
    """From two of `race`'s round x call arrays. Each block is compared with its neighbour."""
    return SpeedUp(*np.percentile(np.median(theirs, axis=1) / np.median(ours, axis=1), [50, 25, 75]).tolist())
