"""Checks the frames that callers pass in."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.frame import Frame
from soccer_trt.engine.gpu_arrays import CudaArray, DlpackArray, is_on_gpu
from soccer_trt.kernels import native
from soccer_trt.kernels.native import LARGEST_FRAME_SIDE

HostFrame: TypeAlias = NDArray[np.uint8] | Frame
AnyFrame: TypeAlias = HostFrame | DlpackArray | CudaArray

_DESCRIBE_IT = "A raw buffer needs its format, as in Frame.nv12(buffer, width=1920, height=1080)."


def check_frame(frame: Any, runs_on_gpu: bool = False) -> Any:
    """A frame on a GPU tells its layout only to the stream that reads it, so the worker checks that."""
    if isinstance(frame, np.ndarray):
        check_layout("uint8" if frame.dtype == np.uint8 else str(frame.dtype), frame.shape)
    elif not isinstance(frame, Frame) and not is_on_gpu(frame):
        raise TypeError(
            f"A frame must be a NumPy array of height x width x 3 BGR bytes, or a Frame, not {type(frame).__name__}. "
            + _DESCRIBE_IT
        )
    elif not runs_on_gpu and not is_on_host(frame):
        raise TypeError("The frame is on a GPU, but this Engine runs on the CPU. Copy it to a NumPy array.")
    return frame


def check_layout(dtype: str, shape: tuple[int, ...]) -> None:
    is_picture = len(shape) == 3 and shape[2] == 3
    if dtype != "uint8":
        fix = "Scale it to 0..255, then use .astype('uint8')." if is_picture else _DESCRIBE_IT
        raise TypeError(f"A frame must be uint8, not {dtype}. {fix}")
    if not is_picture:
        raise ValueError(
            f"A frame must be height x width x 3 (BGR), not {shape}. {_DESCRIBE_IT} "
            "For BGRA use Frame.bgra(array); for several frames use detect_batch."
        )
    if not (0 < shape[0] <= LARGEST_FRAME_SIDE and 0 < shape[1] <= LARGEST_FRAME_SIDE):
        raise ValueError(f"A frame's sides must be 1 to {LARGEST_FRAME_SIDE} pixels, not {shape[:2]}.")


def is_on_host(frame: AnyFrame) -> bool:
    return isinstance(frame, np.ndarray) or (isinstance(frame, Frame) and not frame.on_gpu)


def shown_size(frame: HostFrame) -> tuple[int, int]:
    """The width and height that the frame's boxes refer to."""
    return frame.layout.shown_size if isinstance(frame, Frame) else (frame.shape[1], frame.shape[0])


def letterbox(frame: HostFrame, into: NDArray[np.uint8]) -> tuple[int, int, int, int]:
    """Returns the left, top, width and height of the picture within `into`."""
    return frame.letterbox(into) if isinstance(frame, Frame) else native.letterbox(frame, into)
