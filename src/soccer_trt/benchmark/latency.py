"""ImgLatency: one whole call, from a frame in host memory to boxes in that frame's pixels."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.detections import StageTimes
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.hardware import cpu_count, cpu_name
from soccer_trt.engine.thresholds import Confidence
from soccer_trt.media.pitch_scene import draw_pitch
from soccer_trt.media.sampling import sample_frames

WARM_UP_FRAMES = 20
DISTINCT_FRAMES = 24  # At 1080p these outgrow a CPU's cache, so that each call reads memory as a live feed's does.
PERCENTILES = {"p50": 50, "p99": 99, "p99_9": 99.9, "max": 100}


@dataclass(frozen=True)
class Feed:
    """Cameras in step with each other, which is the worst case: all their frames arrive at once."""

    fps: float
    cameras: int
    deadline_ms: float


def load_frames(source: Path | None) -> list[NDArray[np.uint8]]:
    if source is None:
        return [draw_pitch(1080, 1920, seed) for seed in range(DISTINCT_FRAMES // 2)]
    return [np.ascontiguousarray(frame) for frame in sample_frames(source, DISTINCT_FRAMES)]


def measure_latency(
    engine: Engine,
    frames: Sequence[NDArray[np.uint8]],
    conf: Confidence,
    calls: Iterable[object],
    feed: Feed | None = None,
) -> dict[str, Any]:
    """After a warm-up, time a full batch for each item of `calls`, or a frame from each of the feed's cameras.

    A feed's frame is timed from when it was due, so waiting behind others counts. No frame or sample is dropped.
    """
    batch, supply = engine.manifest.batch, cycle(frames)
    for _ in range(0, max(WARM_UP_FRAMES, 3 * batch), batch):
        engine.detect_batch(islice(supply, batch), conf)
    arrivals = feed.cameras if feed else batch
    seconds, stages, boxes, first = list[float](), list[StageTimes](), 0, None
    for tick, _ in enumerate(calls):
        due = perf_counter()
        first = due if first is None else first
        if feed:
            due = first + tick / feed.fps
            if (early := due - perf_counter()) > 0:
                sleep(early)
        for start in range(0, arrivals, batch):
            results = engine.detect_batch(islice(supply, min(batch, arrivals - start)), conf)
            seconds += [perf_counter() - due] * len(results)
            stages += [found.seconds for found in results]
            boxes += sum(map(len, results))
    assert first is not None
    elapsed, milliseconds = perf_counter() - first, 1e3 * np.array(seconds)
    result = {
        "latency_ms": summarise(milliseconds),
        "fps": len(seconds) / max(elapsed, (tick + 1) / feed.fps) if feed else float(1e3 * batch / milliseconds.mean()),
        "stages_ms": dict(zip(StageTimes._fields, (1e3 * np.median(stages, axis=0)).tolist(), strict=True)),
        "calls": tick + 1,
        "frames": len(seconds),
        "boxes_per_frame": boxes / len(seconds),
        "frame_sizes": sorted({f"{frame.shape[1]}x{frame.shape[0]}" for frame in frames}),
        **describe(engine),
        "samples_ms": milliseconds.tolist(),
    }
    if feed:
        result["feed"] = asdict(feed) | {"missed": int(np.sum(milliseconds > feed.deadline_ms))}
    return result


def summarise(milliseconds: NDArray[np.float64]) -> dict[str, float]:
    return {name: float(np.percentile(milliseconds, rank)) for name, rank in PERCENTILES.items()}


def describe(engine: Engine) -> dict[str, Any]:
    return {
        "model": engine.manifest.source,
        "input_size": engine.manifest.input_size,
        "batch": engine.manifest.batch,
        "precision": engine.precision,
        "device": engine.device,
        "runtime": engine.runtime,
        **describe_host(),
    }


def describe_host() -> dict[str, Any]:
    return {
        "host": f"{cpu_name()}, {cpu_count()} CPUs",
        "versions": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in ("soccer-trt", "numpy")},
        },
    }
