"""A decoded video frame, and how it is displayed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from soccer_trt.engine.frame import Field, Frame
from soccer_trt.engine.frames import AnyFrame
from soccer_trt.engine.pixel_formats import PIXEL_FORMATS
from soccer_trt.kernels.native import LARGEST_FRAME_SIDE

# The matrices' codes in ITU-T H.273, which FFmpeg uses.
_BT709, _UNSPECIFIED, _BT601_PAL, _BT601, _BT2020 = 1, 2, 5, 6, 9
_MATRICES = {_BT709: "bt709", _BT601_PAL: "bt601", _BT601: "bt601", _BT2020: "bt2020"}
_FIRST_HD_HEIGHT = 720
_FEWEST_INTERLACED_ROWS = 4  # for each field to have a row of chroma
_BOTTOM_FIRST = (3, 5)  # AV_FIELD_BB and AV_FIELD_BT, as FFmpeg's own decoders read them


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.converter = VideoReformatter()


_per_thread = _PerThread()


@dataclass(frozen=True, slots=True)
class Picture:
    """To display it: stretch its rows to `stretched_width`, flip it top to bottom, turn it anticlockwise.

    Of an interlaced frame only the earlier `field` is used, which shows the play at the frame's time with no combing.
    """

    decoded: av.VideoFrame
    field: Field | None
    stretched_width: int
    flipped: bool
    quarter_turns: int

    @classmethod
    def of(cls, decoded: av.VideoFrame, pixel_aspect: av.AVRational, first_field: Field) -> "Picture":
        width = max(round(decoded.width * (pixel_aspect or 1)), 1)
        if max(width, decoded.width, decoded.height) > LARGEST_FRAME_SIDE:
            raise ValueError(f"{width}x{decoded.height} is over the limit of {LARGEST_FRAME_SIDE} pixels a side")
        field = first_field if decoded.interlaced_frame and decoded.height >= _FEWEST_INTERLACED_ROWS else None
        # `decoded.side_data` would make a cycle, which keeps the pixels until the collector runs.
        matrix = SideDataContainer(decoded).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if matrix is None:
            return cls(decoded, field, width, False, 0)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32, 5).tolist()
        return cls(decoded, field, width, a * d < b * c, round(decoded.rotation / 90) % 4)

    @property
    def size(self) -> tuple[int, int]:
        """The displayed width and height."""
        width, height = self.stretched_width, self.decoded.height
        return (height, width) if self.quarter_turns % 2 else (width, height)

    def for_engine(self) -> AnyFrame:
        """The decoder's own planes, with no copy. The few kinds that the kernels do not read are converted first."""
        frame, planes = self.decoded, self.decoded.planes
        name, strides = frame.format.name, [plane.line_size for plane in planes]
        matrix = "bt601" if frame.format.is_rgb else _MATRICES.get(self._matrix_tag())
        oddly_laid = self.flipped or min(strides) < 0 or (self.field and self.quarter_turns)
        if name not in PIXEL_FORMATS or matrix is None or oddly_laid:
            return self.bgr()
        return Frame.from_planes(
            name,
            planes,
            width=frame.width,
            height=frame.height,
            strides=strides,
            matrix=matrix,
            full_range=frame.color_range == ColorRange.JPEG or name.startswith("yuvj"),
            field=self.field,
            rotation=90 * self.quarter_turns,
            display_size=self.size,
        )

    def bgr(self) -> NDArray[np.uint8]:
        frame = self.decoded
        converted = _per_thread.converter.reformat(
            frame,
            self.stretched_width,
            frame.height,
            "bgr24",
            src_colorspace=Colorspace.ITU709 if self._matrix_tag() == _BT709 else None,
            src_color_range=frame.color_range,
            threads=1,
        )
        pixels = converted.to_ndarray().view(np.uint8)
        if self.field is not None:
            rows = pixels[int(self.field == "bottom") :: 2]
            pixels = rows.take(np.arange(frame.height) // 2, axis=0, mode="clip")
        return np.rot90(pixels[::-1] if self.flipped else pixels, self.quarter_turns)

    def _matrix_tag(self) -> int:
        if self.decoded.colorspace != _UNSPECIFIED:
            return self.decoded.colorspace
        return _BT709 if self.decoded.height >= _FIRST_HD_HEIGHT else _BT601


def picture_maker(stream: av.VideoStream) -> Callable[[av.VideoFrame], Picture]:
    """For the frames of one stream, as they leave its decoder. Make it before decoding any."""
    first_coded, aspect = stream.codec_context.sample_aspect_ratio, stream.sample_aspect_ratio
    first_field: Field = "bottom" if stream.codec_context.field_order in _BOTTOM_FIRST else "top"

    def picture_of(decoded: av.VideoFrame) -> Picture:
        nonlocal aspect
        if decoded.key_frame:  # The container may override the pixel shape, but a broadcast can change it on the way.
            coded = stream.codec_context.sample_aspect_ratio
            aspect = stream.sample_aspect_ratio if coded == first_coded else coded
        return Picture.of(decoded, aspect, first_field)

    return picture_of
