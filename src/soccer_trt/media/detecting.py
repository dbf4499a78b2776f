"""Runs frames through an Engine in order, while the next ones are decoded."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import TypeAlias

from soccer_trt.engine.detections import Detections
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.thresholds import Confidence
from soccer_trt.errors import DataError
from soccer_trt.media.read_ahead import read_ahead
from soccer_trt.media.sources import SourceFrame

Detected: TypeAlias = tuple[SourceFrame, Detections]

# A deep queue makes the Engine load a second copy of its network, which a few stills do not repay.
_FEW_STILLS, _SHALLOW_QUEUE = 16, 2


def detect_frames(engine: Engine, frames: Iterable[SourceFrame], conf: Confidence) -> Iterator[Detected]:
    """A DataError from `frames` is raised after the results of the frames before it."""
    damage: list[DataError] = []

    def sound_frames() -> Iterator[SourceFrame]:
        try:
            yield from frames
        except DataError as error:
            damage.append(error)

    run = _overlapped if engine.manifest.batch == 1 else _batched
    yield from run(engine, read_ahead(sound_frames(), engine.manifest.batch + 1), conf)
    if damage:
        raise damage[0]


def _overlapped(engine: Engine, frames: Iterator[SourceFrame], conf: Confidence) -> Iterator[Detected]:
    running: deque[tuple[SourceFrame, Future[Detections]]] = deque()
    for count, frame in enumerate(frames):
        running.append((frame, engine.submit(frame.pixels, conf)))
        # Frames finish out of order, so room for as many again keeps the Engine full behind a slow one.
        depth = _SHALLOW_QUEUE if frame.picture is None and count < _FEW_STILLS else 2 * engine.max_in_flight
        if len(running) >= depth:
            oldest, future = running.popleft()
            yield oldest, future.result()
    for frame, future in running:
        yield frame, future.result()


def _batched(engine: Engine, frames: Iterator[SourceFrame], conf: Confidence) -> Iterator[Detected]:
    while batch := list(islice(frames, engine.manifest.batch)):
        yield from zip(batch, engine.detect_batch([frame.pixels for frame in batch], conf), strict=True)
