"""Many frames from several threads, through detect and through submit: results, memory and throughput."""

import argparse
import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import numpy as np

from soccer_trt import Detections, Engine, Frame
from soccer_trt.media.sources import find_media, read_frames

MOST_GROWTH_MB = 5
_PICTURES, _SAMPLES = 8, 20
_LAPS = 3  # so that filling and emptying the queue is a small part of a block


class Job(NamedTuple):
    frame: Frame
    conf: float
    serial: Detections


def serial_jobs(engine: Engine, source: str) -> list[Job]:
    """Each picture in three formats, with thresholds of their own, so that a mix-up between calls shows."""
    jobs: list[Job] = []
    for file in find_media([source])[:_PICTURES]:
        bgr = next(read_frames(file)).bgr()
        height, width = bgr.shape[0] // 2 * 2, bgr.shape[1] // 2 * 2
        grey = bgr[:height, :width, 1]
        uyvy, nv12 = np.dstack([np.full_like(grey, 120), grey]), np.vstack([grey, np.full_like(grey[::2], 120)])
        for make in (
            partial(Frame.rgb, bgr[..., ::-1].copy()),
            partial(Frame.uyvy, uyvy, width, height),
            partial(Frame.nv12, nv12, width, height),
        ):
            frame, conf = make(timestamp=len(jobs)), 0.001 * (1 + len(jobs) % 7)
            jobs.append(Job(frame, conf, engine.detect(frame, conf)))
    return jobs


def differs(found: Detections, job: Job) -> bool:
    names = ("xyxy", "confidence", "class_id", "timestamp")
    return not all(np.array_equal(getattr(found, name), getattr(job.serial, name)) for name in names)


def through_detect(engine: Engine, jobs: Sequence[Job]) -> int:
    return sum(differs(engine.detect(job.frame, job.conf), job) for job in jobs)


def through_submit(engine: Engine, jobs: Sequence[Job]) -> int:
    wrong, waiting = 0, deque[tuple[Future[Detections], Job]]()
    for job in jobs:
        waiting.append((engine.submit(job.frame, job.conf), job))
        if len(waiting) > engine.max_in_flight:
            future, oldest = waiting.popleft()
            wrong += differs(future.result(), oldest)
    return wrong + sum(differs(future.result(), job) for future, job in waiting)


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(run: Callable[[Sequence[Job]], int], jobs: list[Job], frames: int, warm_up: int, threads: int) -> bool:
    random = np.random.default_rng(0)
    with ThreadPoolExecutor(threads) as pool:

        def count_wrong(count: int) -> int:
            return sum(
                pool.map(run, [[jobs[n] for n in row] for row in random.integers(len(jobs), size=(threads, count))])
            )

        wrong = count_wrong(-(-warm_up // threads))
        share, before, start, growth = -(-frames // (threads * _SAMPLES)), resident_mb(), perf_counter(), 0.0
        for _ in range(_SAMPLES):
            wrong += count_wrong(share)
            growth = max(growth, resident_mb() - before)
    done, seconds = share * threads * _SAMPLES, perf_counter() - start
    print(f"{done} frames, {wrong} unlike the serial ones, {before:.0f} MB + {growth:.2f} MB, {done / seconds:.0f} fps")
    return wrong == 0 and growth < MOST_GROWTH_MB


def compare_throughput(engine: Engine, jobs: list[Job], rounds: int) -> None:
    def rate(run: Callable[[Engine, Sequence[Job]], int]) -> float:
        start = perf_counter()
        if run(engine, jobs):
            sys.exit("Error: results differ from the serial ones.")
        return len(jobs) / (perf_counter() - start)

    # The first round is the warm-up.
    serial, overlapped = zip(
        *[(rate(through_detect), rate(through_submit)) for _ in range(rounds + 1)][1:], strict=True
    )
    low, middle, high = np.percentile(np.divide(overlapped, serial), [25, 50, 75])
    print(f"one thread: detect {median(serial):.1f} fps, submit {median(overlapped):.1f} fps, ", end="")
    print(f"ratio {middle:.2f} ({low:.2f} to {high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a built artefact, or an ONNX file")
    parser.add_argument("--source", required=True, help="a folder of pictures")
    parser.add_argument("--frames", type=int, default=50_000, help="for each of detect and submit; 0 for none")
    parser.add_argument("--warm-up", type=int, default=2000)
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=8, help="of submit beside serial detect; 0 for none")
    options = parser.parse_args()
    with Engine(options.model) as engine:
        jobs, passed = serial_jobs(engine, options.source), True
        boxes = sum(len(job.serial) for job in jobs)
        print(f"{engine.device}, {engine.runtime}, {engine.precision}: {len(jobs)} different frames, {boxes} boxes")
        if not boxes:
            sys.exit(f"Error: {options.source}: the model finds nothing to compare. Give other pictures.")
        for name, run in (("detect", through_detect), ("submit", through_submit)) if options.frames else ():
            print(f"{name}, {options.threads} threads: ", end="", flush=True)
            passed &= soak(partial(run, engine), jobs, options.frames, options.warm_up, options.threads)
        if options.rounds:
            compare_throughput(engine, jobs * _LAPS, options.rounds)
    if not passed:
        sys.exit(f"Error: results differ, or memory grew by {MOST_GROWTH_MB} MB or more.")
