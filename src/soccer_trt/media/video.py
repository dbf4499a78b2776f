"""Decodes a video file up to its end or its first damage."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.video.frame import PictureType

from soccer_trt.errors import DataError
from soccer_trt.media.packets import DAMAGE, VideoPacket, is_broadcast, open_video, video_packets
from soccer_trt.media.picture import Picture, picture_maker

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mxf", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".wmv"}
)
LONGEST_REORDERING = 16  # frames, in H.264 and HEVC


def read_video(path: Path, threads: int = 0) -> Iterator[Picture]:
    """Damage raises DataError, after the frames before it. `threads` is the decoder's; 0 leaves it to FFmpeg."""
    count = 0
    with open_video(path) as (container, stream):
        try:
            for picture in decode(container, stream, video_packets(container, stream), threads):
                yield picture
                count += 1
        except DAMAGE as error:
            raise damaged(path, count, error) from error
    if count == 0:
        raise DataError(f"{path}: has no frames that decode. Copy the file again.")


def damaged(path: Path, count: int, error: Exception) -> DataError:
    cause = getattr(error, "strerror", None) or error
    return DataError(f"{path}: is damaged or cut off after {count} frames ({cause}). Copy the file again.")


def estimate_frames(path: Path) -> int:
    """For progress bars and sampling only: headers are often wrong. 0 means unknown."""
    try:
        with open_video(path) as (container, stream):
            return round((container.duration or 0) / av.time_base * stream.average_rate)
    except DataError:
        return 0


def decode(
    container: InputContainer, stream: av.VideoStream, packets: Iterable[VideoPacket], threads: int
) -> Iterator[Picture]:
    decoder = stream.codec_context
    # H.264 marks the frames that it has patched up, but only on one thread. Made strict, it would also refuse a sound
    # recording that starts in an open group of pictures.
    decoder.thread_count = 1 if decoder.name == "h264" else threads
    # MPEG-2 marks them too. Made strict, the frames that it gives before damage would depend on its threads.
    if is_broadcast(container) and decoder.name not in ("h264", "mpeg2video"):
        decoder.options = {"err_detect": "explode"}
    picture_of = picture_maker(stream)
    # A B-frame comes out before the frame that it is predicted from, so it waits until that one proves sound.
    waiting: list[Picture] = []
    try:
        for frame in _frames(stream, packets):
            if frame.is_corrupt:
                waiting.clear()
                raise ValueError("a frame has errors")
            waiting.append(picture_of(frame))
            if frame.pict_type != PictureType.B or len(waiting) > LONGEST_REORDERING:
                yield from waiting
                waiting.clear()
    except DAMAGE:
        yield from waiting
        raise
    yield from waiting


def _frames(stream: av.VideoStream, packets: Iterable[VideoPacket]) -> Iterator[av.VideoFrame]:
    last, in_decoder, reordered = None, None, False
    decoding_times: deque[int | None] = deque(maxlen=LONGEST_REORDERING + 1)

    def decoded(packet: "VideoPacket | None") -> Iterator[av.VideoFrame]:
        if packet is not None and packet.pts is None:
            decoding_times.append(packet.dts)
        for frame in stream.decode(packet):
            if frame.pts is None and decoding_times:
                frame.pts = decoding_times.popleft()
            yield frame

    try:
        for packet in packets:
            in_decoder = packet
            for last in decoded(packet):
                reordered = reordered or last.pict_type == PictureType.B
                yield last
            in_decoder = None
    except DAMAGE:
        if reordered and stream.container.format.name == "mxf":  # Without its footer, the last time is only a guess.
            raise
        # The decoder still holds frames from before the damage, and some from beyond those that were lost.
        for frame in decoded(None):
            if (in_decoder is not None and frame.pts == in_decoder.pts) or not _follows(frame, last):
                break
            yield (last := frame)
        raise
    yield from decoded(None)


def _follows(frame: av.VideoFrame, last: av.VideoFrame | None) -> bool:
    if last is None:
        return True
    return frame.pts is not None and last.pts is not None and frame.pts - last.pts < 1.5 * last.duration
