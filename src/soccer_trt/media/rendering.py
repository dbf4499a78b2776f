"""Writes a source's frames with their detections drawn on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

import av
from av import AVRational
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from PIL import Image, ImageOps

from soccer_trt.errors import DataError
from soccer_trt.files import atomic_path
from soccer_trt.media.detecting import Detected
from soccer_trt.media.drawing import annotate
from soccer_trt.media.packets import open_video
from soccer_trt.media.render_paths import IMAGE_FORMATS, VIDEO_FORMATS
from soccer_trt.media.soundtrack import Soundtrack
from soccer_trt.media.sources import is_image
from soccer_trt.media.timeline import Timeline

_H264 = {"crf": "26", "preset": "veryfast"}
_STILL_QUALITY = 90


def render_all(results: Iterable[Detected], targets: Mapping[Path, Path], report: Callable[[DataError], None]) -> None:
    """A rendering that fails is reported, and all the results are still taken."""
    for source, of_source in groupby(results, lambda result: Path(result[0].source)):
        try:
            _render(source, of_source, targets[source])
        except DataError as error:
            report(error)


def _render(source: Path, results: Iterator[Detected], target: Path) -> None:
    suffix = target.suffix.lower()
    with atomic_path(target) as temporary:
        try:
            if is_image(source):
                for frame, found in results:
                    annotate(frame, found).save(temporary, IMAGE_FORMATS[suffix], quality=_STILL_QUALITY)
            else:
                options = {} if suffix == ".mkv" else {"movflags": "faststart"}
                with av.open(f"file:{temporary}", "w", VIDEO_FORMATS[suffix], container_options=options) as output:
                    _write_video(source, results, output)
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(f"{target}: cannot be written ({cause}). Try another format or place.") from error


def _write_video(source: Path, results: Iterator[Detected], output: OutputContainer) -> None:
    first = next(results)
    with open_video(source) as (container, original):
        rate, time_base = original.guessed_rate or AVRational(25), original.time_base or AVRational(1, 90_000)
        start = Fraction(container.start_time or 0, av.time_base)
        stream = _add_h264(output, first[0].width, first[0].height, rate, time_base)
        size = stream.codec_context.width, stream.codec_context.height
        sound, timeline, converter = Soundtrack(container, output, start), Timeline(start), VideoReformatter()
        for frame, found in chain([first], results):
            assert frame.picture is not None
            image = av.VideoFrame.from_image(_fitted(annotate(frame, found), *size))
            drawn = converter.reformat(
                image, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, threads=1
            )
            ticks = frame.picture.decoded.duration or max(round(1 / (rate * time_base)), 1)
            time = timeline.place(frame.picture.decoded.pts, time_base, ticks * time_base)
            drawn.pts, drawn.duration, drawn.time_base = round(time / time_base), ticks, time_base
            output.mux(stream.encode(drawn))
            sound.write_until(time)
        output.mux(stream.encode(None))
        sound.finish()


def _add_h264(
    output: OutputContainer, width: int, height: int, rate: AVRational, time_base: AVRational
) -> av.VideoStream:
    stream = output.add_stream("libx264", rate, _H264, time_base=time_base)
    assert isinstance(stream, av.VideoStream)
    encoder = stream.codec_context
    encoder.width, encoder.height, encoder.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
    encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
    encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    encoder.time_base, encoder.thread_type = time_base, "FRAME"
    return stream


def _fitted(image: Image.Image, width: int, height: int) -> Image.Image:
    """H.264 needs even sides, and one size throughout."""
    if 0 <= width - image.width <= 1 and 0 <= height - image.height <= 1:
        return image.crop((0, 0, width, height))
    return ImageOps.pad(image, (width, height))
