"""Frames that are already on the GPU. They are read where they lie, after the work that their stream has queued."""

import math
from typing import Any, NamedTuple

import numpy as np

from soccer_trt.engine.cuda.dlpack import read_capsule
from soccer_trt.engine.cuda.driver import Context, call, cuda
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.frame_buffers import check_elements, locate_planes
from soccer_trt.engine.frame_layout import FrameLayout, bgr_source
from soccer_trt.engine.frames import check_layout
from soccer_trt.engine.gpu_arrays import dlpack_gpu

_LEGACY_STREAM = 1
_POINTER_ATTRIBUTES = [
    getattr(cuda.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}")
    for name in ("RANGE_START_ADDR", "RANGE_SIZE", "DEVICE_ORDINAL", "CONTEXT")
]


class _Array(NamedTuple):
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes; None if it is packed
    owner: object


class DeviceFrames:
    def __init__(self, context: Context, stream: int, event: Any) -> None:
        self._context, self._stream, self._event = context, stream, event

    def describe(self, frame: Any) -> tuple[Any, object]:
        """Returns the frame's `layouts.Source`, and an object to hold until the GPU has read it."""
        if isinstance(frame, Frame) and frame.on_gpu:
            array = self._borrow(frame.on_gpu[0])
            return self._planes_source(frame.layout, array, frame.on_gpu[1]), array.owner
        address, dtype, shape, strides, owner = self._borrow(frame)
        check_layout(dtype, shape)
        strides = strides or (3 * shape[1], 3, 1)
        self._check_memory(address, [(side - 1) * stride for side, stride in zip(shape, strides, strict=True)])
        return bgr_source(address, shape[1], shape[0], strides), owner

    def _borrow(self, array: Any) -> _Array:
        if (index := dlpack_gpu(array)) is not None:
            self._check_gpu(index)
            # The producer makes our stream wait for its current one.
            capsule = array.__dlpack__(stream=self._stream)
            return _Array(*read_capsule(capsule), capsule)
        interface = array.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise ValueError("A frame on the GPU cannot have a mask. Pass its plain array.")
        # Older producers name no stream, and work on the default one.
        call(cuda.cuEventRecord, self._event, interface.get("stream") or _LEGACY_STREAM)
        call(cuda.cuStreamWaitEvent, self._stream, self._event, 0)
        address, dtype = int(interface["data"][0]), np.dtype(interface["typestr"]).name
        return _Array(address, dtype, tuple(interface["shape"]), interface.get("strides"), array)

    def _planes_source(self, layout: FrameLayout, array: _Array, stride: int | None) -> Any:
        shape, itemsize = array.shape, check_elements(layout, array.shape, array.dtype)
        packed = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        strides = array.strides or tuple(packed)
        loose = [axis for axis, side in enumerate(shape) if side > 1 and strides[axis] != packed[axis]]
        places = locate_planes(layout, shape, itemsize, None if loose else stride, range(len(layout.plane_shapes)))
        if loose:  # Only the rows may be padded, as a GPU's decoder leaves them.
            if loose != [0] or stride not in (None, strides[0]) or any(step != packed[0] for _, step in places):
                raise ValueError(f"A {layout} frame on the GPU cannot have strides of {strides}. Make it contiguous.")
            places = tuple((offset // packed[0] * strides[0], strides[0]) for offset, _ in places)
        for (offset, row_stride), (rows, row_bytes) in zip(places, layout.plane_shapes, strict=True):
            self._check_memory(array.address + offset, [(rows - 1) * row_stride, row_bytes - 1])
        return layout.source([array.address + offset for offset, _ in places], [step for _, step in places])

    def _check_gpu(self, index: int) -> None:
        if index != self._context.gpu.index:
            raise ValueError(
                f"The frame is on GPU {index}, but this Engine runs on GPU {self._context.gpu.index}. "
                f'Move the frame, or make the Engine with target="gpu:{index}".'
            )

    def _check_memory(self, address: int, spans: list[int]) -> None:
        """One stray read would end the context for the whole process."""
        start, size, index, context = map(
            int, call(cuda.cuPointerGetAttributes, len(_POINTER_ATTRIBUTES), _POINTER_ATTRIBUTES, address)
        )
        lowest, highest = (address + sum(pick(span, 0) for span in spans) for pick in (min, max))
        if not start <= lowest <= highest < start + size:
            raise ValueError(
                "The frame's address, shape and strides reach outside any one allocation on the GPU. "
                "Check that its memory is still held, and is as large as described."
            )
        self._check_gpu(index)
        if context not in (0, int(self._context.handle)):  # Memory from a pool belongs to no context.
            raise ValueError(
                "The frame belongs to another CUDA context. Allocate it in the primary one; "
                "with pycuda, import pycuda.autoprimaryctx in place of pycuda.autoinit."
            )
