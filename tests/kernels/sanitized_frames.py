"""A pytest plugin that sends `Frame`s to a sanitized build of the kernel, past the bindings' own bounds check."""

import ctypes
import os

import numpy as np

from soccer_trt import Frame
from soccer_trt.kernels import layouts, native

_library = ctypes.CDLL(os.environ["SANITIZED_KERNELS"])
_library.letterbox.restype = layouts.Placement


def _letterbox_planes(described, planes, into, vectorised):
    source, pixels = layouts.Source.from_buffer_copy(described), np.empty_like(into)
    for channel, plane in zip(source.channels, planes, strict=True):
        channel.data += plane.ctypes.data
    at = _library.letterbox(ctypes.byref(source), pixels.ctypes, into.shape[1], into.shape[0], vectorised)
    into[:] = pixels
    return at.left, at.top, at.width, at.height


native.letterbox_planes = _letterbox_planes

if __name__ == "__main__":  # The last plane is one byte short, to show that the sanitizer is watching.
    frame = Frame.nv12(bytes(64 * 96), 64, 64)
    short = np.lib.stride_tricks.as_strided(np.zeros(32 * 64 - 1, np.uint8), (32, 64), (64, 1))
    Frame(frame.layout, (frame.planes[0], short)).letterbox(np.empty((64, 64, 3), np.uint8))
