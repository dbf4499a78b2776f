"""Times candidate forms of a network on this machine."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from soccer_trt.builder.options import Report
from soccer_trt.engine.cpu_pipeline import CpuPipeline, CpuWorker
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.openvino_network import OpenVinoNetwork
from soccer_trt.engine.thresholds import DEFAULT_IOU, DEFAULT_MAX_DETECTIONS
from soccer_trt.graph.static_shapes import runnable

_SECONDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 1.5, 4, 30
_CLEAR_WINS = 6


def cpu_worker(model: ir.Model, manifest: Manifest, float_type: str | None = None) -> CpuWorker:
    """The production pipeline on a graph that has not been saved."""
    if float_type:
        manifest = replace(manifest, choices={"float_type": float_type})
    return CpuPipeline(OpenVinoNetwork(runnable(model), manifest), manifest, DEFAULT_MAX_DETECTIONS).new_worker()


def fastest(workers: Mapping[str, CpuWorker], manifest: Manifest, frame: NDArray[np.uint8], report: Report) -> str:
    """The candidates take turns, so that noise hits them alike."""
    nothing_passes = np.full(len(manifest.classes), np.inf, np.float32)
    seconds: dict[str, list[float]] = {name: [] for name in workers}
    deadline = perf_counter() + _SECONDS
    for rounds in range(_MOST_ROUNDS + 1):  # Round 0 warms up.
        for name, worker in workers.items():
            seconds[name].append(worker.run([frame], nothing_passes, DEFAULT_IOU)[0].seconds.network)
        winners = set(np.argmin(list(seconds.values()), axis=0)[1:])
        if (rounds >= _FEWEST_ROUNDS and perf_counter() > deadline) or (rounds >= _CLEAR_WINS and len(winners) == 1):
            break
    first = next(iter(workers))
    relative = {name: float(np.median(np.divide(times, seconds[first])[1:])) for name, times in seconds.items()}
    chosen = min(relative, key=relative.__getitem__)
    report(f"Relative time: {', '.join(f'{name} {time:.2f}' for name, time in relative.items())}; took {chosen}")
    return chosen
