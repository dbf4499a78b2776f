"""Contenders take turns in blocks, because a machine's speed drifts within a run."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from time import perf_counter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")

BLOCK, SETTLING_CALLS = 5, 2


def race(
    contenders: Iterable[Callable[[Item], object]],
    items: Sequence[Item],
    rounds: int,
    block: int = BLOCK,
    settling: int = SETTLING_CALLS,
) -> NDArray[np.float64]:
    """Milliseconds, as contender x round x call. For long calls, use `block=1, settling=0`.

    >>> ours, theirs = race([engine.detect, peer.detect], frames, rounds=20)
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
