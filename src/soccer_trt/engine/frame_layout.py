"""A frame's description without its memory: checked once, then turned into the `Source` that the kernels read."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from soccer_trt.engine.pixel_formats import PIXEL_FORMATS, PixelFormat
from soccer_trt.kernels import layouts, native

# Each standard's shares of red and blue in luma.
MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
_FIELDS = {None: layouts.BOTH_FIELDS, "top": layouts.TOP_FIELD, "bottom": layouts.BOTTOM_FIELD}
_FEWEST_HD_LINES = 720
_FEWEST_INTERLACED_LINES = 4
_REMEMBERED = 256


@dataclass(frozen=True, slots=True, eq=False)
class FrameLayout:
    name: str
    pixel_format: PixelFormat
    width: int  # as stored
    height: int
    plane_shapes: tuple[tuple[int, int], ...]
    shown_size: tuple[int, int]  # width, height
    conversion: tuple[int, ...]
    field: int
    quarter_turns: int  # anticlockwise

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.name}"

    def field_rows(self, rows: int) -> range:
        """Those of a plane's rows that are in the chosen field."""
        return range(self.field == layouts.BOTTOM_FIELD, rows, 1 if self.field == layouts.BOTH_FIELDS else 2)

    def source(self, offsets: Sequence[int], strides: Sequence[int]) -> Any:
        """The `layouts.Source` of planes at these offsets or addresses."""
        pixel_format, channels = self.pixel_format, []
        for index, (plane, first, step) in enumerate(pixel_format.channels):
            shift_x, shift_y = (pixel_format.shift_x, pixel_format.shift_y) if index else (0, 0)
            chosen, columns = self.field_rows(self.plane_shapes[plane][0]), -(-self.width >> shift_x)
            start, stride, rows = (
                offsets[plane] + chosen.start * strides[plane],
                chosen.step * strides[plane],
                len(chosen),
            )
            for _ in range(self.quarter_turns):  # The last column becomes the first row.
                start, stride, step = start + (columns - 1) * step, -step, stride
                rows, columns, shift_x, shift_y = columns, rows, shift_y, shift_x
            channels.append((start, stride, step, first, rows, shift_x, shift_y))
        size = (self.height, self.width) if self.quarter_turns % 2 else (self.width, self.height)
        return layouts.Source(
            tuple(channels),
            *size,
            *self.shown_size,
            self.field,
            pixel_format.packing,
            pixel_format.depth,
            self.conversion,
        )


def bgr_source(address: int, width: int, height: int, strides: Sequence[int]) -> Any:
    """The `layouts.Source` of a height x width x 3 array."""
    channels = tuple((address + index * strides[2], strides[0], strides[1], 0, height) for index in range(3))
    return layouts.Source(channels, width, height, width, height, layouts.BOTH_FIELDS, layouts.BYTES, 8)


@lru_cache(_REMEMBERED)
def packed_source(layout: FrameLayout, strides: tuple[int, ...]) -> bytes:
    """What `native.letterbox_planes` takes."""
    return bytes(layout.source([0] * len(strides), strides))


@lru_cache(_REMEMBERED, typed=True)
def describe(
    name: str,
    width: int,
    height: int,
    matrix: str | None = None,
    full_range: bool = False,
    field: str | None = None,
    rotation: int = 0,
    display_size: tuple[int, int] | None = None,
) -> FrameLayout:
    if (pixel_format := PIXEL_FORMATS.get(name)) is None:
        raise ValueError(f"A frame's pixel format must be one of {', '.join(PIXEL_FORMATS)}, not {name!r}.")
    width, height = _checked_size(width, height)
    if matrix is None:
        matrix = "bt709" if height >= _FEWEST_HD_LINES else "bt601"
    if (shares := MATRICES.get("bt" + str(matrix).lower().removeprefix("bt").removeprefix("."))) is None:
        raise ValueError(f"A frame's matrix must be one of {', '.join(MATRICES)}, not {matrix!r}.")
    if full_range not in (False, True):
        raise ValueError(f"A frame's full_range must be True or False, not {full_range!r}.")
    if field not in _FIELDS:
        raise ValueError(f"A frame's field must be 'top', 'bottom' or None, not {field!r}.")
    if field and height < _FEWEST_INTERLACED_LINES:
        raise ValueError(f"A frame needs {_FEWEST_INTERLACED_LINES} lines to have fields, not {height}.")
    if rotation % 90:
        raise ValueError(f"A frame's rotation must be a multiple of 90 degrees, not {rotation}.")
    if (quarter_turns := int(rotation) // 90 % 4) and (field or pixel_format.packing == layouts.V210):
        raise ValueError("A single field, or a v210 frame, cannot be rotated. Leave the rotation or the field out.")
    shown_size = _checked_size(*(display_size or ((height, width) if quarter_turns % 2 else (width, height))))
    full_range = bool(full_range) or pixel_format.always_full_range
    conversion = native.conversion(*shares, full_range, pixel_format.depth) if pixel_format.is_yuv else ()
    shapes = pixel_format.plane_shapes(width, height)
    return FrameLayout(name, pixel_format, width, height, shapes, shown_size, conversion, _FIELDS[field], quarter_turns)


def _checked_size(width: int, height: int) -> tuple[int, int]:
    try:
        size = operator.index(width), operator.index(height)
    except TypeError:
        raise TypeError(f"A frame's width and height must be integers, not {width!r} and {height!r}.") from None
    if not all(0 < side <= native.LARGEST_FRAME_SIDE for side in size):
        raise ValueError(f"A frame's sides must be 1 to {native.LARGEST_FRAME_SIDE} pixels, not {width}x{height}.")
    return size
