"""A few frames that stand for a whole folder or video."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from soccer_trt.media.sources import count_frames, find_media, read_frames

Item = TypeVar("Item")

_LONGEST_STEP = 25  # frames; decoding a whole match to pick a few would take minutes


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def sample_frames(source: Path, count: int) -> Iterator[NDArray[np.uint8]]:
    files = spread(find_media([str(source)]), count)
    share = count // len(files)
    for file in files:
        step = min(max(count_frames([file]) // share, 1), _LONGEST_STEP)
        yield from (frame.bgr() for frame in islice(read_frames(file), 0, (share - 1) * step + 1, step))
