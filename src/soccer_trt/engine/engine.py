"""The embedding interface."""

import os
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Self

from soccer_trt.bundled import DEFAULT_MODEL
from soccer_trt.engine.artefact import Artefact
from soccer_trt.engine.cpu_pipeline import CpuPipeline
from soccer_trt.engine.detections import Detections
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.frames import AnyFrame, check_frame, is_on_host
from soccer_trt.engine.hardware import cpu_count
from soccer_trt.engine.loading import ONNX_RUNTIMES, find_artefact, open_pipeline
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.openvino_network import OpenVinoNetwork
from soccer_trt.engine.overlap import Overlap
from soccer_trt.engine.pipeline import Pipeline
from soccer_trt.engine.thresholds import (
    DEFAULT_CONFIDENCE,
    DEFAULT_IOU,
    DEFAULT_MAX_DETECTIONS,
    Confidence,
    check_fraction,
    logit_thresholds,
)
from soccer_trt.engine.worker_pool import WorkerPool
from soccer_trt.errors import ArtefactError

LARGEST_MAX_DETECTIONS = 100_000
# Each lane holds its own activations, and makes a frame take longer.
_MOST_LANES = 4


class Engine:
    """A loaded detector. Any number of threads may call it at once: they share weights and nothing else.

    `model` is a built artefact, or a plain ONNX file, which is built for `target` on first use and cached. Left out,
    it is the bundled WCC-YOLO.
    `target="gpu:1"` chooses among GPUs. `runtime` is for ONNX: "onnxruntime" is the reference, and "onnxruntime-cuda"
    uses a GPU without TensorRT. `threads` limits the CPU threads of the network. `plugins` names the library that a
    plan was built with, if that was on another machine.

    >>> with Engine("model.onnx") as engine:
    ...     found = engine.detect(bgr, conf={"ball": 0.1})
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        target: str = "auto",
        runtime: str | None = None,
        threads: int | None = None,
        max_detections: int = DEFAULT_MAX_DETECTIONS,
        plugins: str | os.PathLike[str] | None = None,
    ) -> None:
        if runtime is not None and runtime not in ONNX_RUNTIMES:
            raise ValueError(f"runtime must be {' or '.join(ONNX_RUNTIMES)}, not {runtime!r}.")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}.")
        if not 1 <= max_detections <= LARGEST_MAX_DETECTIONS:
            raise ValueError(f"max_detections must be from 1 to {LARGEST_MAX_DETECTIONS}, not {max_detections}.")
        artefact = find_artefact(Path(model), target, runtime)
        library = None if plugins is None else Path(plugins)
        lanes, open_lanes = 1, None
        if artefact.manifest.is_cpu and runtime in (None, "openvino"):
            lanes = min(cpu_count(), threads or _MOST_LANES, _MOST_LANES)
        if lanes > 1:
            open_lanes = partial(_open_lanes, artefact, threads, lanes, max_detections)
        try:
            pipeline = open_pipeline(artefact, runtime, threads, max_detections, target, library)
            self._start(pipeline, artefact.manifest, lanes, open_lanes)
        except (ValueError, KeyError, RuntimeError) as error:
            raise ArtefactError(
                f"{artefact.path}: does not load as its manifest describes ({error}). "
                f"Rebuild it: {artefact.manifest.rebuild_command(artefact.path)}"
            ) from error

    def _start(
        self, pipeline: Pipeline, manifest: Manifest, lanes: int = 1, open_lanes: Callable[[], Pipeline] | None = None
    ) -> None:
        self.manifest, self.classes = manifest, tuple(manifest.classes)
        self.runtime, self.device, self.precision = pipeline.runtime, pipeline.device, pipeline.precision
        self._runs_on_gpu = not isinstance(pipeline, CpuPipeline)
        try:
            self._workers = WorkerPool(pipeline)
        except BaseException:
            pipeline.close()
            raise
        self._overlap = Overlap(self._workers, lanes, open_lanes)
        self.max_in_flight = self._overlap.limit
        if self._runs_on_gpu:  # The garbage collector knows nothing of GPU memory.
            weakref.finalize(self, self._workers.close)

    def detect(self, frame: AnyFrame, conf: Confidence = DEFAULT_CONFIDENCE, iou: float = DEFAULT_IOU) -> Detections:
        """Detect on a `Frame`, or a height x width x 3 BGR array with any strides. Classes not in `conf` keep 0.25.

        An Engine on a GPU also reads a torch, CuPy or pycuda array on that GPU, with no copy.

        >>> found = engine.detect(rgb[..., ::-1], conf=0.4)
        """
        return self.detect_batch((frame,), conf, iou)[0]

    def detect_batch(
        self, frames: Iterable[AnyFrame], conf: Confidence = DEFAULT_CONFIDENCE, iou: float = DEFAULT_IOU
    ) -> list[Detections]:
        """Detect on any number of frames, of any sizes, as many at a time as the artefact was built for.

        >>> left, right = engine.detect_batch([left_camera, right_camera])
        """
        checked = [check_frame(frame, self._runs_on_gpu) for frame in frames]
        thresholds, iou, batch = logit_thresholds(conf, self.classes), check_fraction("iou", iou), self.manifest.batch
        results = []
        with self._workers.borrow() as worker:
            for start in range(0, len(checked), batch):
                results += worker.run(checked[start : start + batch], thresholds, iou)
        return list(map(self._labelled, results, map(_timestamp, checked)))

    def submit(
        self, frame: AnyFrame, conf: Confidence = DEFAULT_CONFIDENCE, iou: float = DEFAULT_IOU
    ) -> Future[Detections]:
        """Start to detect on a frame, so that it overlaps others. The result is `detect`'s.

        The pixels have been read when this returns, so the buffer can be reused at once. No frame is dropped: with
        `max_in_flight` frames unfinished, it waits for one. Futures may finish out of order, and cannot be cancelled.

        >>> left, right = engine.submit(left_camera), engine.submit(right_camera)
        >>> balls = left.result().xyxy
        """
        if not is_on_host(check_frame(frame, self._runs_on_gpu)):
            # The GPU reads it where it lies, so its owner must not have it back before the end.
            finished: Future[Detections] = Future()
            finished.set_result(self.detect(frame, conf, iou))
            return finished
        timestamp = _timestamp(frame)
        thresholds, iou = logit_thresholds(conf, self.classes), check_fraction("iou", iou)
        return self._overlap.submit(frame, lambda worker: self._labelled(worker.finish(thresholds, iou)[0], timestamp))

    def _labelled(self, found: Detections, timestamp: Any) -> Detections:
        return Detections(found.xyxy, found.confidence, found.class_id, found.seconds, timestamp, self.classes)

    def close(self) -> None:
        """Wait for the calls in progress and the submitted frames, then free the model. Closing twice is harmless."""
        self._overlap.close()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _timestamp(frame: AnyFrame) -> Any:
    return frame.timestamp if isinstance(frame, Frame) else None


def _open_lanes(artefact: Artefact, threads: int | None, lanes: int, max_detections: int) -> Pipeline:
    network = OpenVinoNetwork(artefact.data, artefact.manifest, threads, lanes)
    return CpuPipeline(network, artefact.manifest, max_detections)
