"""Where a frame lands in the input, and which of its rows are read. The GPU works it out, with the shared maths."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.cuda.driver import Context, Resources, call, cuda, launch
from soccer_trt.engine.cuda.kernels import Kernels
from soccer_trt.kernels import layouts

_REMEMBERED_SIZES = 256
_THREADS = 256


@dataclass(frozen=True, slots=True, eq=False)
class Geometry:
    at: Any  # layouts.Placement
    rows: NDArray[np.intp]  # those that each line blends, counted within the field
    rows_per_line: int  # 0 if they would be no fewer than all the rows


class Geometries:
    def __init__(
        self, input_size: list[int], context: Context, kernels: Kernels, stream: int, resources: Resources
    ) -> None:
        self._height, self._width = input_size
        self._context, self._kernel, self._stream = context, kernels["place_frame"], stream
        self._at = resources.pinned_struct(layouts.Placement)
        self._lines = resources.pinned((self._height, 2), np.int32)
        self._known: dict[tuple[int, ...], Geometry] = {}

    def of(self, shown_width: int, shown_height: int, stored_rows: int, field: int) -> Geometry:
        key = shown_width, shown_height, stored_rows, field
        if (geometry := self._known.get(key)) is None:
            if len(self._known) == _REMEMBERED_SIZES:
                self._known.clear()
            geometry = self._known[key] = self._work_out(*key)
        return geometry

    def _work_out(self, width: int, height: int, rows: int, field: int) -> Geometry:
        arguments = layouts.PlaceArguments(
            ctypes.addressof(self._at), self._lines.ctypes.data, width, height, self._width, self._height, rows, field
        )
        with self._context:
            launch(self._kernel, (1, 1, 1), _THREADS, self._stream, arguments)
            call(cuda.cuStreamSynchronize, self._stream)
        at = layouts.Placement.from_buffer_copy(self._at)
        first, weight = self._lines[: at.height].astype(np.intp).T
        # From 1080 to 360 lines, each line is exactly one row, so two thirds of the frame are never touched.
        read = np.stack([first, first + (weight > 0)] if weight.any() else [first], axis=1)
        saves = read.size < (rows if field == layouts.BOTH_FIELDS else rows // 2)
        return Geometry(at, read.ravel(), read.shape[1] if saves else 0)
