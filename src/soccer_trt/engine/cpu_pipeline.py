"""Letterbox, network and NMS on the CPU, round any runtime's buffers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.detections import Detections, StageTimes
from soccer_trt.engine.frames import HostFrame, letterbox, shown_size
from soccer_trt.engine.hardware import cpu_name
from soccer_trt.engine.manifest import BOXES, LOGITS, PIXELS, Manifest, features_name
from soccer_trt.engine.pipeline import Worker
from soccer_trt.kernels import native


@dataclass(frozen=True)
class Request:
    """A runtime's own buffers. `run` reads the pixels and fills the outputs in place."""

    pixels: NDArray[np.uint8]
    outputs: dict[str, NDArray[np.float32]]
    run: Callable[[], object]


class CpuNetwork(Protocol):
    runtime: str
    precision: str
    # With these, the outputs hold each level's features in place of the boxes.
    box_branches: tuple[native.BoxBranch, ...]

    def new_request(self) -> Request: ...


class CpuPipeline:
    def __init__(self, network: CpuNetwork, manifest: Manifest, max_detections: int) -> None:
        self.runtime, self.device = network.runtime, cpu_name()
        self.precision = "int8" if manifest.precision == "int8" else network.precision
        self._network, self._manifest, self._max_detections = network, manifest, max_detections

    def new_worker(self) -> "CpuWorker":
        manifest, branches = self._manifest, self._network.box_branches
        request = self._network.new_request()
        height, width = manifest.input_size
        if request.pixels.shape != (manifest.batch, height, width, 3):
            raise ValueError(f"{PIXELS} has shape {request.pixels.shape}")
        decoders = []
        for slot in range(manifest.batch):
            decoder = native.Decoder(
                width,
                height,
                manifest.strides,
                len(manifest.classes),
                manifest.bins,
                manifest.nms_free,
                self._max_detections,
            )
            if branches:
                features = [request.outputs[features_name(level)][slot] for level in range(len(branches))]
                decoder.bind_sparse(request.outputs[LOGITS][slot], features, branches)
            else:
                decoder.bind_dense(request.outputs[LOGITS][slot], request.outputs[BOXES][slot])
            decoders.append(decoder)
        return CpuWorker(request, decoders)

    def close(self) -> None:
        del self._network


class CpuWorker(Worker):
    def __init__(self, request: Request, decoders: list[native.Decoder]) -> None:
        request.pixels.fill(0)
        self._request, self._inputs, self._decoders = request, list(request.pixels), decoders
        self._sizes: list[tuple[int, int]] = []
        self._staging_seconds = 0.0

    def stage(self, frames: Sequence[HostFrame]) -> None:
        start = perf_counter()
        for frame, pixels in zip(frames, self._inputs, strict=False):
            letterbox(frame, pixels)
        self._sizes, self._staging_seconds = [shown_size(frame) for frame in frames], perf_counter() - start

    def finish(self, thresholds: NDArray[np.float32], iou: float) -> list[Detections]:
        start, count = perf_counter(), len(self._sizes)
        self._request.run()
        preprocess, network = self._staging_seconds / count, (perf_counter() - start) / count
        results = []
        for size, decoder in zip(self._sizes, self._decoders, strict=False):
            start = perf_counter()
            arrays = decoder.run(thresholds, iou, *size)
            # The sparse box branch runs inside the decoder, but it is part of the network.
            nms = perf_counter() - start - decoder.box_seconds
            results.append(Detections(*arrays, StageTimes(preprocess, network + decoder.box_seconds, nms)))
        return results

    def close(self) -> None:
        del self._request, self._inputs, self._decoders
