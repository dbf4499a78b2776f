"""Keeps measured ranges, so that building the same model on the same frames does not measure them again."""

import io
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from soccer_trt.kernels.cache import keep_compiled, read_compiled


def cached_ranges(key: object, measure: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
    name = repr(("ranges", key))
    if (stored := read_compiled(name)) is not None:
        return np.asarray(np.load(io.BytesIO(stored)))
    ranges, saved = measure(), io.BytesIO()
    np.save(saved, ranges)
    keep_compiled(name, saved.getvalue())
    return ranges
