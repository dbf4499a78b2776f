from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]

LARGEST_FRAME_SIDE: int

def has_avx2() -> bool: ...
def letterbox(frame: NDArray[np.uint8], into: NDArray[np.uint8], vectorised: bool = True) -> tuple[int, int, int, int]:
    """Returns the left, top, width and height of the picture within `into`."""

def letterbox_planes(
    source: bytes, planes: Sequence[NDArray[np.uint8]], into: NDArray[np.uint8], vectorised: bool = True
) -> tuple[int, int, int, int]:
    """`source` is a `layouts.Source` with offsets for addresses, and `planes` has the plane of each channel."""

def conversion(red: float, blue: float, full_range: bool, depth: int) -> tuple[int, ...]:
    """The fields of a `layouts.Conversion`."""

def copy_rows(plane: NDArray[np.uint8], rows: NDArray[np.int32], into: NDArray[np.uint8]) -> None: ...

class BoxBranch:
    def __init__(self, layers: Sequence[tuple[_Floats, _Floats]]) -> None: ...

class Decoder:
    def __init__(
        self,
        width: int,
        height: int,
        strides: Sequence[int],
        classes: int,
        bins: int,
        nms_free: bool,
        max_detections: int,
    ) -> None: ...
    def bind_dense(self, logits: _Floats, boxes: _Floats) -> None: ...
    def bind_sparse(
        self, logits: _Floats, features: Sequence[_Floats], branches: tuple[BoxBranch, ...], vectorised: bool = True
    ) -> None: ...
    def run(
        self, thresholds: _Floats, iou: float, frame_width: int, frame_height: int
    ) -> tuple[_Floats, _Floats, NDArray[np.int32]]: ...
    def all_boxes(self) -> _Floats: ...
    @property
    def box_seconds(self) -> float: ...
