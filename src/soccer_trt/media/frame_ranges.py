"""Splits a video into ranges of frames that can be read apart, each exactly as a read from the start gives it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from soccer_trt.errors import DataError
from soccer_trt.media.packets import DAMAGE, is_broadcast, open_video, video_packets
from soccer_trt.media.picture import Picture
from soccer_trt.media.sources import SourceFrame, video_frame
from soccer_trt.media.video import LONGEST_REORDERING, damaged, decode, read_video

# Others, such as MPEG-4 part 2, have packets that hold two frames or none.
_ONE_FRAME_A_PACKET = frozenset({"h264", "hevc", "mpeg2video", "vp9", "av1"})
_TRIAL_FRAMES = 24
_LONGEST_LEAD_IN = 3000  # frames that a range may decode only to reach its start


@dataclass(frozen=True)
class FrameRange:
    """Frames `start` to `stop - 1`, or to the end. The other fields say how to get there, and check the arrival.

    Decoding begins at the keyframe `entry`, and counting at the next one, `mark`: in an open group of pictures, the
    frames just after a keyframe need those before it.
    """

    start: int = 0
    stop: int | None = None
    last_pts: int | None = None
    entry_position: int | None = None
    entry_pts: int = 0
    mark_pts: int = 0
    mark_frame: int = 0


class _Keyframe(NamedTuple):
    position: int
    pts: int


def plan_ranges(path: Path, length: int) -> list[FrameRange]:
    """Ranges of `length` frames, then one that runs to the end and reports any damage that was seen.

    A range is longer where there is no keyframe near its end.
    This reads the packets and decodes a second of video. Only where packets do not foretell frames is all decoded.
    """
    keyframes, foretold = _survey(path)
    shown = _confirmed(path, foretold) or _decoded_pts(path)
    uses = Counter(shown)
    numbers = {pts: number for number, pts in enumerate(shown) if uses[pts] == 1}
    ways_in = [(numbers[mark.pts], entry, mark) for entry, mark in pairwise(keyframes) if mark.pts in numbers]
    ways_in.sort()
    ranges = [FrameRange()]
    for start in range(length, len(shown), length):
        span = FrameRange(start)
        if before := bisect_right(ways_in, start, key=lambda way: way[0]):
            number, entry, mark = ways_in[before - 1]
            span = FrameRange(start, None, None, entry.position, entry.pts, mark.pts, number)
        if start - span.mark_frame <= _LONGEST_LEAD_IN:
            ranges[-1:] = replace(ranges[-1], stop=start, last_pts=shown[start - 1]), span
    return ranges


def read_range(path: Path, span: FrameRange, threads: int = 0) -> Iterator[SourceFrame]:
    """Raises DataError at damage, and at the end of a range whose frames were not those that were planned."""
    with closing(_numbered(path, span, threads)) as pictures:  # type: ignore[type-var]
        for number, picture in pictures:
            if number + 1 == span.stop and picture.decoded.pts != span.last_pts:
                break
            if number >= span.start:
                yield video_frame(path, number, picture)
            if number + 1 == span.stop:
                return
    if span.stop is not None:
        raise DataError(f"{path}: is damaged, since some frames before {span.stop} do not decode. Copy it again.")


def _numbered(path: Path, span: FrameRange, threads: int) -> Iterator[tuple[int, Picture]]:
    if span.entry_position is not None:
        with open_video(path) as (container, stream):
            number = None
            try:
                if container.format.name in ("mpegts", "mpeg"):  # They have no index, and their clocks may jump.
                    container.seek(span.entry_position, unsupported_byte_offset=True)
                else:
                    container.seek(span.entry_pts, stream=stream)
                entry = span.entry_position, span.entry_pts
                packets = dropwhile(lambda packet: (packet.pos, packet.pts) != entry, video_packets(container, stream))
                for picture in decode(container, stream, packets, threads):
                    if number is None and picture.decoded.pts == span.mark_pts:
                        number = span.mark_frame
                    if number is not None:
                        yield number, picture
                        number += 1
            except DAMAGE as error:
                if number is not None:
                    raise damaged(path, number, error) from error
            if number is not None:
                return
    # The slow way is always right, also where a seek has missed.
    yield from enumerate(read_video(path, threads))


def _survey(path: Path) -> tuple[list[_Keyframe], list[int]]:
    """The keyframes, and each frame's timestamp in display order if the packets tell it."""
    keyframes: list[_Keyframe] = []
    groups: list[list[int]] = [[]]
    durations, timed, whole = set(), True, False
    with open_video(path) as (container, stream):
        with suppress(*DAMAGE):
            for packet in video_packets(container, stream):
                if packet.pts is None:
                    timed = False
                    continue
                if packet.is_keyframe and packet.pos is not None:
                    keyframes.append(_Keyframe(packet.pos, packet.pts))
                    groups.append([])
                if not packet.is_discard:  # An edit list hides it.
                    groups[-1].append(packet.pts)
                    durations.add(packet.duration)
            whole = True
        codec = stream.codec_context.codec
        # In a broadcast, a shorter packet may be one field.
        regular = not (is_broadcast(container) and len(durations - {0, None}) > 1)
        regular = regular and (codec.intra_only or codec.canonical_name in _ONE_FRAME_A_PACKET)
    shown = list(chain.from_iterable(map(sorted, groups)))
    if not timed:
        return [], []
    if not regular or any(earlier >= later for earlier, later in pairwise(shown)):
        return keyframes, []
    return keyframes, shown if whole else shown[:-LONGEST_REORDERING]


def _confirmed(path: Path, foretold: list[int]) -> list[int]:
    """Without the frames that precede the first one to decode. Empty if the decoder's first frames disagree."""
    trial = _decoded_pts(path, _TRIAL_FRAMES) if foretold else []
    shown = list(dropwhile(lambda pts: [pts] != trial[:1], foretold))
    return shown if shown[: len(trial)] == trial else []


def _decoded_pts(path: Path, limit: int | None = None) -> list[int | None]:
    stamps = []
    with suppress(DataError):  # The last range meets the damage again.
        for picture in islice(read_video(path), limit):
            stamps.append(picture.decoded.pts)
    return stamps
