"""Frames as capture cards and decoders give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.frame_buffers import Plane, host_planes
from soccer_trt.engine.frame_layout import FrameLayout, describe, packed_source
from soccer_trt.engine.gpu_arrays import is_on_gpu
from soccer_trt.kernels import native

Field = Literal["top", "bottom"]


class FrameOptions(TypedDict, total=False):
    stride: int | None
    matrix: str | None
    full_range: bool
    field: Field | None
    timestamp: Any


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Frame:
    """A buffer and how to read it. The buffer is borrowed: leave it alone until `detect` or `submit` returns.

    `stride` is the bytes from one row to the next, of the first plane. `matrix` is "bt601", "bt709" or "bt2020"; left
    out, it is BT.709 from 720 lines up, else BT.601. Y'CbCr is in the limited range unless `full_range`. `field`, "top"
    or "bottom", reads one field of an interlaced frame, and boxes stay in the whole frame's pixels. `timestamp` is
    anything, and comes back on the result.

    >>> found = engine.detect(Frame.uyvy(buffer, width=1920, height=1080, field="top", timestamp=12.04))
    """

    layout: FrameLayout
    planes: tuple[Plane, ...]
    timestamp: Any = None
    # In place of planes: an array and its stride. It tells its layout only to the stream that reads it.
    on_gpu: tuple[Any, int | None] | None = None

    @classmethod
    def nv12(cls, buffer: Any, width: int, height: int, **options: Unpack[FrameOptions]) -> Self:
        """8-bit 4:2:0: a plane of Y, then one of Cb and Cr in turn."""
        return cls._from_buffer("nv12", buffer, width, height, **options)

    @classmethod
    def i420(cls, buffer: Any, width: int, height: int, **options: Unpack[FrameOptions]) -> Self:
        """8-bit 4:2:0: planes of Y, Cb and Cr. The last two have half the stride."""
        return cls._from_buffer("yuv420p", buffer, width, height, **options)

    @classmethod
    def p010(cls, buffer: Any, width: int, height: int, **options: Unpack[FrameOptions]) -> Self:
        """NV12's layout, with 10 bits at the top of each little-endian 16-bit word."""
        return cls._from_buffer("p010le", buffer, width, height, **options)

    @classmethod
    def uyvy(cls, buffer: Any, width: int, height: int, **options: Unpack[FrameOptions]) -> Self:
        """8-bit 4:2:2: Cb, Y, Cr, Y."""
        return cls._from_buffer("uyvy422", buffer, width, height, **options)

    @classmethod
    def v210(cls, buffer: Any, width: int, height: int, **options: Unpack[FrameOptions]) -> Self:
        """10-bit 4:2:2, six pixels to 16 bytes. Rows are padded to 128 bytes, unless `stride` says otherwise."""
        return cls._from_buffer("v210", buffer, width, height, **options)

    @classmethod
    def bgra(
        cls, buffer: Any, width: int | None = None, height: int | None = None, **options: Unpack[FrameOptions]
    ) -> Self:
        """Alpha is ignored. An array of height x width x 4 needs no size."""
        return cls._from_buffer("bgra", buffer, *_size_of(buffer, width, height), **options)

    @classmethod
    def rgb(
        cls, buffer: Any, width: int | None = None, height: int | None = None, **options: Unpack[FrameOptions]
    ) -> Self:
        """An array of height x width x 3 needs no size."""
        return cls._from_buffer("rgb24", buffer, *_size_of(buffer, width, height), **options)

    @classmethod
    def from_planes(
        cls,
        pixel_format: str,
        planes: Sequence[Any],
        width: int,
        height: int,
        *,
        strides: Sequence[int] | None = None,
        matrix: str | None = None,
        full_range: bool = False,
        field: Field | None = None,
        rotation: int = 0,
        display_size: tuple[int, int] | None = None,
        timestamp: Any = None,
    ) -> Self:
        """A decoder's planes, each in a buffer of its own in host memory. `pixel_format` is FFmpeg's name.

        The picture is turned anticlockwise by `rotation` degrees, then stretched to `display_size` (width, height).
        Boxes are in the pixels of the result.

        >>> Frame.from_planes("yuv420p", f.planes, f.width, f.height, strides=[p.line_size for p in f.planes])
        """
        shown = None if display_size is None else tuple(display_size)
        layout = describe(pixel_format, width, height, matrix, full_range, field, rotation, shown)
        count = len(layout.plane_shapes)
        if len(planes) != count or (strides is not None and len(strides) != count):
            raise ValueError(f"A {layout} frame has {count} planes. Pass a buffer, and any stride, for each.")
        views = [
            host_planes(layout, plane, None if strides is None else strides[index], range(index, index + 1))[0]
            for index, plane in enumerate(planes)
        ]
        return cls(layout, tuple(views), timestamp)

    @classmethod
    def _from_buffer(
        cls,
        name: str,
        buffer: Any,
        width: int,
        height: int,
        *,
        stride: int | None = None,
        matrix: str | None = None,
        full_range: bool = False,
        field: Field | None = None,
        timestamp: Any = None,
    ) -> Self:
        layout = describe(name, width, height, matrix, full_range, field)
        if is_on_gpu(buffer):
            return cls(layout, (), timestamp, (buffer, stride))
        return cls(layout, tuple(host_planes(layout, buffer, stride, range(len(layout.plane_shapes)))), timestamp)

    @property
    def width(self) -> int:
        """As displayed, like the boxes."""
        return self.layout.shown_size[0]

    @property
    def height(self) -> int:
        return self.layout.shown_size[1]

    def copy(self) -> Self:
        """A frame with memory of its own, so that the buffer can go back to the capture card."""
        return replace(self, planes=tuple(plane.copy() for plane in self._host_planes()))

    def letterbox(self, into: NDArray[np.uint8], vectorised: bool = True) -> tuple[int, int, int, int]:
        """Fills a BGR array as the network's input is filled. Returns the picture's left, top, width and height."""
        planes = self._host_planes()
        source = packed_source(self.layout, tuple(plane.strides[0] for plane in planes))
        by_channel = [planes[channel.plane] for channel in self.layout.pixel_format.channels]
        return native.letterbox_planes(source, by_channel, into, vectorised)

    def _host_planes(self) -> tuple[Plane, ...]:
        if self.on_gpu:
            raise TypeError("The frame is on a GPU. Copy its array with the library that made it.")
        return self.planes

    def __repr__(self) -> str:
        return f"<Frame {self.layout}, timestamp={self.timestamp!r}>"


def _size_of(buffer: Any, width: int | None, height: int | None) -> tuple[int, int]:
    if width is not None and height is not None:
        return width, height
    shape: Sequence[int] = getattr(buffer, "shape", ())
    if len(shape) != 3:
        raise TypeError("Give the frame's width and height, or an array of height x width x channels.")
    return shape[1] if width is None else width, shape[0] if height is None else height
