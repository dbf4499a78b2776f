"""Puts host frames in pinned memory, and describes where the graph's upload will leave them."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.cuda.driver import Context, Resources, blocks_for
from soccer_trt.engine.cuda.geometry import Geometries, Geometry
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.frame_layout import FrameLayout, bgr_source, describe
from soccer_trt.engine.frames import HostFrame, letterbox, shown_size
from soccer_trt.kernels import layouts, native

# Past this much for each byte of input, resizing on the host is less work than copying, and pins less memory.
_MOST_BYTES_PER_INPUT_BYTE = 16
_REMEMBERED_PLANS = 64


@dataclass(frozen=True, slots=True)
class _Plan:
    """The rows that the resize reads, packed plane after plane, in the frame's own format."""

    rows: list[NDArray[np.int32]]
    offsets: list[int]
    size: int
    source: Any  # layouts.Source, as if the rows were at address 0
    rows_per_line: int


class Staging:
    """A pinned buffer and its twin on the device. Both grow to the largest call so far."""

    def __init__(self, input_size: list[int], context: Context, geometries: Geometries) -> None:
        self._input_shape, self._context, self._geometries = (*input_size, 3), context, geometries
        self._input_bytes = input_size[0] * input_size[1] * 3
        self._resources = Resources()
        self._host: NDArray[np.uint8] = np.empty(0, np.uint8)
        self._host_address = self._device_address = 0

    def stage(self, frames: list[tuple[HostFrame, Any]], call: Any) -> None:
        """Each frame comes with the slot that is to describe it. `call` is told what to upload."""
        planned = [(*self._plan(frame, slot), slot) for frame, slot in frames]
        words = [blocks_for(plan.size if plan else self._input_bytes, layouts.WORD_BYTES) for _, plan, _ in planned]
        self._reserve(sum(words) * layouts.WORD_BYTES)
        offset = 0
        for (frame, plan, slot), length in zip(planned, words, strict=True):
            if plan:
                self._copy_rows(frame, plan, slot, offset)
            else:
                self._resize(frame, slot, offset)
            offset += length * layouts.WORD_BYTES
        call.staged, call.uploaded, call.words = self._host_address, self._device_address, sum(words)

    def close(self) -> None:
        self._host = np.empty(0, np.uint8)
        self._resources.close()

    def _plan(self, frame: HostFrame, slot: Any) -> tuple[Any, _Plan | None]:
        """Also places the frame. There is no plan where its rows are not worth copying."""
        frame = _as_frame(frame)
        if not isinstance(frame, Frame) or frame.layout.quarter_turns:
            width, height = shown_size(frame)
            slot.at = self._geometries.of(width, height, height, layouts.BOTH_FIELDS).at
            return frame, None
        layout = frame.layout
        geometry = self._geometries.of(*layout.shown_size, layout.height, layout.field)
        slot.at, plan = geometry.at, _plan_rows(layout, geometry)
        return frame, plan if plan.size <= _MOST_BYTES_PER_INPUT_BYTE * self._input_bytes else None

    def _reserve(self, size: int) -> None:
        if size > len(self._host):
            with self._context:
                self.close()
                self._device_address = self._resources.device_memory(size)
                self._host = self._resources.pinned(size)
            self._host_address = self._host.ctypes.data

    def _copy_rows(self, frame: Frame, plan: _Plan, slot: Any, offset: int) -> None:
        for plane, rows, start in zip(frame.planes, plan.rows, plan.offsets, strict=True):
            native.copy_rows(plane, rows, np.ndarray((len(rows), plane.shape[1]), np.uint8, self._host, offset + start))
        slot.source, slot.rows_per_line = plan.source, plan.rows_per_line
        channels, address = slot.source.channels, self._device_address + offset
        for index in range(3):
            channels[index].data += address

    def _resize(self, frame: HostFrame, slot: Any, offset: int) -> None:
        """The CPU kernel takes any strides and gives the same bytes. The GPU's then only copies the picture."""
        left, top, width, height = letterbox(frame, np.ndarray(self._input_shape, np.uint8, self._host, offset))
        row_stride = 3 * self._input_shape[1]
        start = self._device_address + offset + top * row_stride + 3 * left
        slot.source, slot.rows_per_line = bgr_source(start, width, height, (row_stride, 3, 1)), 0


def _as_frame(frame: HostFrame) -> HostFrame:
    """An array whose rows are packed, in either channel order, is a plane like any other."""
    if isinstance(frame, Frame) or frame.strides[1:] not in ((3, 1), (3, -1)):
        return frame
    name, in_memory_order = ("rgb24", frame[..., ::-1]) if frame.strides[2] < 0 else ("bgr24", frame)
    return Frame(describe(name, frame.shape[1], frame.shape[0]), (in_memory_order.reshape(len(frame), -1),))


@lru_cache(_REMEMBERED_PLANS)
def _plan_rows(layout: FrameLayout, geometry: Geometry) -> _Plan:
    rows, strides = [], [row_bytes for _, row_bytes in layout.plane_shapes]
    for plane, (count, _) in enumerate(layout.plane_shapes):
        chosen = np.array(layout.field_rows(count), np.int32)
        if geometry.rows_per_line:
            chosen = chosen.take(geometry.rows >> (layout.pixel_format.shift_y if plane else 0), mode="clip")
        rows.append(chosen)
    *offsets, size = accumulate((len(chosen) * stride for chosen, stride in zip(rows, strides, strict=True)), initial=0)
    source = layout.source(offsets, strides)
    for channel, (plane, _, _) in zip(source.channels, layout.pixel_format.channels, strict=True):
        channel.data, channel.row_stride, channel.rows = offsets[plane], strides[plane], len(rows[plane])
        if geometry.rows_per_line:  # Every luma row has a chroma row staged for it.
            channel.shift_y = 0
    return _Plan(rows, offsets, size, source, geometry.rows_per_line)
