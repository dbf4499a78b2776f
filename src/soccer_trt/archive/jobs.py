"""What workers do. They read sources and return bytes: only the command writes to the result folder."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from soccer_trt.archive.formats import encoded, name_in
from soccer_trt.archive.settings import Settings
from soccer_trt.archive.source import Source
from soccer_trt.archive.worker import Worker
from soccer_trt.errors import DataError
from soccer_trt.media.detecting import detect_frames
from soccer_trt.media.frame_ranges import FrameRange, plan_ranges, read_range
from soccer_trt.media.results import frame_record, jsonl_writer
from soccer_trt.media.sources import SourceFrame, read_frames


@dataclass
class Segment:
    data: bytes = b""
    frames: int = 0
    errors: list[DataError] = field(default_factory=list)


def hash_source(source: Source, worker: Worker) -> Source:
    return source.hashed()


def plan_video(source: Source, length: int, worker: Worker) -> tuple[Source, list[FrameRange]]:
    with source.steady():
        return source.hashed(), plan_ranges(source.path, length)


def detect_range(source: Source, span: FrameRange, settings: Settings, worker: Worker) -> Segment:
    with source.steady():
        frames = read_range(source.path, span, worker.threads)
        return _detect(_named(frames, source, settings), settings, worker)


def detect_stills(sources: Sequence[Source], settings: Settings, worker: Worker) -> tuple[list[Source], Segment]:
    """The stills that could be read, with their hashes, and their results."""
    read, errors = [], []

    def frames() -> Iterator[SourceFrame]:
        for source in sources:
            try:
                with source.steady():
                    hashed, pictures = source.hashed(), list(read_frames(source.path))
            except DataError as error:
                errors.append(error)
            else:
                read.append(hashed)
                yield from _named(pictures, source, settings)

    return read, replace(_detect(frames(), settings, worker), errors=errors)


def _named(frames: Iterable[SourceFrame], source: Source, settings: Settings) -> Iterator[SourceFrame]:
    name = Path(name_in(settings.format, source.name))
    return (replace(frame, source=name) for frame in frames)


def _detect(frames: Iterable[SourceFrame], settings: Settings, worker: Worker) -> Segment:
    segment, text = Segment(), io.StringIO()
    write = jsonl_writer(text)
    try:
        for frame, found in detect_frames(worker.engine, frames, settings.conf):
            write(frame_record(frame, found))
            segment.frames += 1
    except DataError as error:
        segment.errors.append(error)
    if segment.frames:
        segment.data = encoded(settings.format, text.getvalue().encode())
    return segment
