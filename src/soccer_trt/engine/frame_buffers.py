"""Finds a frame's planes in the caller's memory, and refuses memory that does not fit the description."""

import math
import operator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.frame_layout import FrameLayout

Plane = NDArray[np.uint8]

# Drivers round a buffer up to whole pages. More than that is padding that the description leaves out.
_MOST_SPARE_BYTES = 4096
_REMEMBERED = 256
_IF_SHORT = "Check the pixel format, width, height and stride."
_IF_LONG = (
    "If its rows are padded, give the stride. If there is a gap between its planes, use Frame.from_planes. "
    "If the rest is unused, slice it off."
)
# "|S1" is ctypes' char.
_INTEGER_BYTES = {"|S1": 1} | {f"{sign}int{8 * size}": size for sign in ("u", "") for size in (1, 2, 4)}


def host_planes(layout: FrameLayout, buffer: Any, stride: int | None, which: range) -> list[Plane]:
    """Views, as rows of bytes, of the planes that `buffer` holds one after another."""
    array = _as_array(buffer)
    check_elements(layout, array.shape, "uint8" if array.dtype == np.uint8 else str(array.dtype))
    if array.flags.c_contiguous:
        places = locate_planes(layout, array.shape, array.itemsize, stride, which)
        return [
            np.ndarray(layout.plane_shapes[plane], np.uint8, array, offset, (plane_stride, 1))
            for plane, (offset, plane_stride) in zip(which, places, strict=True)
        ]
    if stride not in (None, array.strides[0]):
        raise ValueError(f"The frame's array has a stride of {array.strides[0]} bytes, not {stride}. Leave stride out.")
    if array.ndim > 1 and array[0].flags.c_contiguous:
        rows = array.reshape(len(array), -1).view(np.uint8)
        places = locate_planes(layout, rows.shape, 1, None, which)
        if all(plane_stride == rows.shape[1] for _, plane_stride in places):
            return [
                rows[offset // rows.shape[1] :][: layout.plane_shapes[plane][0], : layout.plane_shapes[plane][1]]
                for plane, (offset, _) in zip(which, places, strict=True)
            ]
    return host_planes(layout, np.ascontiguousarray(array), None, which)


@lru_cache(_REMEMBERED)
def check_elements(layout: FrameLayout, shape: tuple[int, ...], dtype: str) -> int:
    """Catches an array of another format, whose longer rows would pass for padding. Returns an element's bytes."""
    steps, itemsize = [channel.step for channel in layout.pixel_format.channels], _INTEGER_BYTES.get(dtype)
    if itemsize is None or itemsize > (4 if layout.name == "v210" else steps[0]):
        raise TypeError(f"A {layout} frame cannot be in an array of {dtype}. Pass its bytes, as uint8.")
    if len(shape) > 3 or (len(shape) == 3 and shape[2] * itemsize not in steps):
        raise ValueError(f"A {layout} frame cannot be in an array of shape {shape}. Check its pixel format.")
    return itemsize


@lru_cache(_REMEMBERED, typed=True)
def locate_planes(
    layout: FrameLayout, shape: tuple[int, ...], itemsize: int, stride: int | None, which: range
) -> tuple[tuple[int, int], ...]:
    """The offset and stride of each plane in a packed array. `stride` is the first plane's."""
    size, shapes = math.prod(shape) * itemsize, [layout.plane_shapes[plane] for plane in which]
    if stride is None and len(shape) > 1 and min(shape[0], math.prod(shape[1:])) > 1:
        stride = size // shape[0]
    # Spare bytes are harmless where nothing is placed by a guess.
    may_be_longer, row_bytes = stride is not None and len(shapes) == 1, shapes[0][1]
    stride = layout.pixel_format.usual_stride(row_bytes) if stride is None else operator.index(stride)
    if stride < row_bytes:
        raise ValueError(
            f"A row of a {layout} frame takes {row_bytes} bytes, but the stride is {stride}. "
            "A stride counts bytes, not pixels; check the width too."
        )
    places: list[tuple[int, int]] = []
    end = 0
    for rows, row_bytes in shapes:
        # Separate Cb and Cr planes share out the luma's padding.
        halved = layout.pixel_format.shift_x if places and len(shapes) == 3 else 0
        places.append((end, max(row_bytes, -(-stride >> halved))))
        end += rows * places[-1][1]
    if size < end or (size > end + _MOST_SPARE_BYTES and not may_be_longer):
        problem, fix = ("short", _IF_SHORT) if size < end else ("long", _IF_LONG)
        raise ValueError(
            f"The buffer is too {problem}: a {layout} frame with a stride of {stride} takes {end} bytes, "
            f"and it has {size}. {fix}"
        )
    return tuple(places)


def _as_array(buffer: Any) -> NDArray[Any]:
    if isinstance(buffer, np.ndarray):
        return buffer
    try:
        return np.asarray(memoryview(buffer))
    except (TypeError, ValueError):  # NumPy raises the second for a pointer, which has no length.
        raise TypeError(
            f"A frame's buffer must be bytes, a memoryview, a NumPy array or the like, not {type(buffer).__name__}."
        ) from None
