"""How each pixel format lays out its samples. The names are FFmpeg's."""

from typing import NamedTuple

from soccer_trt.kernels.layouts import BYTES, HIGH_BITS, LOW_BITS, V210

_V210_GROUP_PIXELS, _V210_GROUP_BYTES, _V210_ROW_ALIGNMENT = 6, 16, 128


class Samples(NamedTuple):
    """One channel: its plane, and where its samples lie in a row. In bytes, but v210 counts samples."""

    plane: int
    first: int
    step: int


class PixelFormat(NamedTuple):
    channels: tuple[Samples, Samples, Samples]  # B, G, R or Y, Cb, Cr
    shift_x: int = 0  # 1 where two pixels share their chroma
    shift_y: int = 0
    packing: int = BYTES
    depth: int = 8
    is_yuv: bool = True
    always_full_range: bool = False

    def plane_shapes(self, width: int, height: int) -> tuple[tuple[int, int], ...]:
        """Each plane's rows, and the bytes in a row without padding."""
        if self.packing == V210:
            return ((height, -(-width // _V210_GROUP_PIXELS) * _V210_GROUP_BYTES),)
        chroma_rows, chroma_width = -(-height >> self.shift_y), -(-width >> self.shift_x)
        shapes = {0: (height, width * self.channels[0].step)}
        shapes.update({plane: (chroma_rows, chroma_width * step) for plane, _, step in self.channels[1:]})
        return tuple(shapes.values())

    def usual_stride(self, row_bytes: int) -> int:
        return -(-row_bytes // _V210_ROW_ALIGNMENT) * _V210_ROW_ALIGNMENT if self.packing == V210 else row_bytes


def _channels(*channels: tuple[int, int, int]) -> tuple[Samples, Samples, Samples]:
    first, second, third = (Samples(*channel) for channel in channels)
    return first, second, third


def _rgb(blue: int, red: int, step: int) -> PixelFormat:
    return PixelFormat(_channels((0, blue, step), (0, 1, step), (0, red, step)), is_yuv=False)


def _planar() -> dict[str, PixelFormat]:
    formats = {}
    for name, shifts in {"420": (1, 1), "422": (1, 0), "444": (0, 0)}.items():
        in_bytes, in_words = (_channels((0, 0, step), (1, 0, step), (2, 0, step)) for step in (1, 2))
        formats[f"yuv{name}p"] = PixelFormat(in_bytes, *shifts)
        formats[f"yuvj{name}p"] = PixelFormat(in_bytes, *shifts, always_full_range=True)
        formats |= {f"yuv{name}p{depth}le": PixelFormat(in_words, *shifts, LOW_BITS, depth) for depth in (10, 12)}
    return formats


_UYVY = _channels((0, 1, 2), (0, 0, 4), (0, 2, 4))

PIXEL_FORMATS: dict[str, PixelFormat] = {
    **_planar(),
    "nv12": PixelFormat(_channels((0, 0, 1), (1, 0, 2), (1, 1, 2)), 1, 1),
    "nv21": PixelFormat(_channels((0, 0, 1), (1, 1, 2), (1, 0, 2)), 1, 1),
    "p010le": PixelFormat(_channels((0, 0, 2), (1, 0, 4), (1, 2, 4)), 1, 1, HIGH_BITS, 10),
    "uyvy422": PixelFormat(_UYVY, 1),
    "yuyv422": PixelFormat(_channels((0, 0, 2), (0, 1, 4), (0, 3, 4)), 1),
    "v210": PixelFormat(_UYVY, 1, 0, V210, 10),
    "bgr24": _rgb(0, 2, 3),
    "rgb24": _rgb(2, 0, 3),
    "bgra": _rgb(0, 2, 4),
    "rgba": _rgb(2, 0, 4),
}
