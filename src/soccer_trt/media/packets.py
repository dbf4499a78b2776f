"""Opens a video file and reads its packets, holding it to the length that it promises."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import av
from av.container import InputContainer

from soccer_trt.errors import DataError

VideoPacket: TypeAlias = "av.Packet[av.VideoStream]"

# What FFmpeg and our own checks raise on a damaged file.
DAMAGE = (av.FFmpegError, ValueError)
_TOLERATED_SHORTFALL = 1.0  # seconds by which a whole file's streams may end before its stated duration


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # The prefix and the whitelist keep a file's name or contents from opening anything but local files.
        container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
    except (av.FFmpegError, OSError) as error:
        raise DataError(
            f"{path}: cannot be opened as a video or an image ({error.strerror}). If it was cut off, copy it again."
        ) from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise DataError(f"{path}: has no video stream. Give a video or an image.")
        if stream.codec_context is None:
            raise DataError(f"{path}: uses a video codec that FFmpeg cannot decode. Export it again as H.264.")
        yield container, stream


def is_broadcast(container: InputContainer) -> bool:
    return container.format.name in ("mpegts", "hls")


def video_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[VideoPacket]:
    """From wherever the container stands to its end. Raises one of DAMAGE in place of a packet that is missing."""
    # A transport stream starts anywhere, and joining its segments flags whole packets, so the decoder judges it.
    broadcast = is_broadcast(container)
    # AVI stores no presentation times, and FFmpeg's guesses for these codecs ignore B-frames.
    untimed = container.format.name == "avi" and stream.codec_context.name in ("h264", "hevc")
    end, position, started = 0.0, None, not broadcast
    for packet in container.demux():
        start = packet.dts if packet.pts is None else packet.pts
        end = max(end, float(((start or 0) + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index != stream.index:
            continue
        if packet.is_corrupt and not broadcast:
            raise ValueError("a packet is incomplete")
        position = position if packet.pos is None else packet.pos
        started = started or packet.is_keyframe
        if untimed:
            packet.pts = None
        if started and packet.size:
            yield packet  # type: ignore[misc]
    # A file cut between two packets ends with no error, so hold it to what its index or header promised.
    index = stream.index_entries
    if "mp4" in container.format.name and len(index) and position != index[-1].pos:
        raise ValueError(f"its index lists {len(index)} frames")
    if end < (promised := _stated_duration(container, stream)) - _TOLERATED_SHORTFALL:
        raise ValueError(f"it ends at {end:.1f} of {promised:.1f} s")


def _stated_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """0 for formats whose duration is only worked out from the data that is there."""
    if container.format.name == "avi":
        return float(stream.frames * stream.time_base)
    stated = container.format.name in ("matroska,webm", "mxf", "flv")
    return (container.duration or 0) / av.time_base if stated else 0
