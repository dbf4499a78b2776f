"""One call at a time on the GPU: stage the frames, launch one graph, wait once."""

import math
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.cuda.device_frames import DeviceFrames
from soccer_trt.engine.cuda.driver import Context, Resources, call, copy_to_host, cuda
from soccer_trt.engine.cuda.geometry import Geometries
from soccer_trt.engine.cuda.kernels import Kernels
from soccer_trt.engine.cuda.launches import Launches
from soccer_trt.engine.cuda.network import GpuNetwork, contract_tensors
from soccer_trt.engine.cuda.staging import Staging
from soccer_trt.engine.detections import Detections
from soccer_trt.engine.frames import is_on_host
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.pipeline import Worker


class CudaWorker(Worker):
    """Owns a stream, the buffers, an execution context and the graph. Any thread may use it, one at a time."""

    def __init__(
        self, context: Context, kernels: Kernels, network: GpuNetwork, manifest: Manifest, max_detections: int
    ) -> None:
        self._context, self._tensors = context, contract_tensors(manifest)
        self._borrowed: list[object] = []
        self._staging_seconds = 0.0
        with context, Resources() as own:
            self.stream = own.stream()
            self.addresses = {
                name: own.device_memory(math.prod(shape) * dtype.itemsize)
                for name, (shape, dtype) in self._tensors.items()
            }
            self.launches = Launches(manifest, max_detections, self.addresses, kernels, own)
            self._geometries = Geometries(manifest.input_size, context, kernels, self.stream, own)
            self._device_frames = DeviceFrames(context, self.stream, own.event())
            self._staging = Staging(manifest.input_size, context, self._geometries)
            own.callback(self._staging.close)
            self._step = network.new_step(self.addresses, self.stream)
            own.callback(self._step.close)
            # A runtime finishes setting up in its first run, in ways that cannot be captured. No slot is in use yet.
            self._graph = None
            self._run_and_wait()
            if self._step.capturable:
                self._graph = own.graph(self.stream, self._enqueue)
            own.callback(call, cuda.cuStreamSynchronize, self.stream)  # A refused frame may have left a wait queued.
            self._resources = own.pop_all()

    def stage(self, frames: Sequence[Any]) -> None:
        start, launches = perf_counter(), self.launches
        on_host, borrowed = [], []
        for frame, slot in zip(frames, launches.slots, strict=False):
            if is_on_host(frame):
                on_host.append((frame, slot))
                continue
            with self._context:
                source, owner = self._device_frames.describe(frame)
            slot.source, slot.rows_per_line = source, 0
            slot.at = self._geometries.of(source.shown_width, source.shown_height, source.height, source.field).at
            borrowed.append(owner)
        self._staging.stage(on_host, launches.call)
        launches.call.frames, self._borrowed, self._staging_seconds = len(frames), borrowed, perf_counter() - start

    def finish(self, thresholds: NDArray[np.float32], iou: float) -> list[Detections]:
        self.launches.call.iou, self.launches.thresholds[:] = iou, thresholds
        try:
            with self._context:
                self._run_and_wait()
        finally:
            self._borrowed = []
        return self.launches.results(self._staging_seconds)

    def read(self, name: str) -> NDArray[Any]:
        """A tensor of the network, as the last call left it."""
        with self._context:
            return copy_to_host(self.addresses[name], *self._tensors[name], self.stream)

    def close(self) -> None:
        with self._context:
            self._resources.close()

    def _enqueue(self) -> None:
        self.launches.enqueue(self.stream, "upload", "letterbox")
        self._step.enqueue()
        self.launches.enqueue(self.stream, "find_candidates", "select_boxes")

    def _run_and_wait(self) -> None:
        try:
            if self._graph is None:
                self._enqueue()
            else:
                call(cuda.cuGraphLaunch, self._graph, self.stream)
        finally:  # Even after an interrupt, nothing may still be reading buffers that the next call rewrites.
            call(cuda.cuStreamSynchronize, self.stream)
