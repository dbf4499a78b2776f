"""One model's whole call beside Ultralytics': same weights, frames, input size and precision.

    python bench.py MODEL.onnx --source FRAMES [--data DATASET] [--precision int8 --calib DATASET]

The peer runs on OpenVINO on a CPU. On a GPU it needs --checkpoint, and runs on TensorRT, else PyTorch.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.peer import open_peer
from benchmarks.race import BLOCK, SETTLING_CALLS, race, speed_up
from soccer_trt import Detections, Engine
from soccer_trt.benchmark.latency import describe, load_frames
from soccer_trt.builder.build import build
from soccer_trt.builder.options import BuildOptions
from soccer_trt.builder.targets import resolve_target
from soccer_trt.cli.terminal import print_table, say
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.evaluation.datasets import read_dataset
from soccer_trt.evaluation.evaluate import evaluate

Detect = Callable[[NDArray[np.uint8], float], Detections]


def time_calls(
    contenders: Sequence[Detect], frames: Sequence[NDArray[np.uint8]], rounds: int
) -> dict[str, NDArray[np.float64]]:
    """The whole call, and the part of it outside the network, each as contender x round x call."""

    def call(detect: Detect, outside: list[float], frame: NDArray[np.uint8]) -> None:
        stages = detect(frame, DEFAULT_CONFIDENCE).seconds
        outside.append(1e3 * (stages.preprocess + stages.nms))

    outside: list[list[float]] = [[] for _ in contenders]
    whole = race([partial(call, *pair) for pair in zip(contenders, outside, strict=True)], frames, rounds)
    return {"call_ms": whole, "pre_post_ms": np.reshape(outside, (len(contenders), rounds, -1))[..., SETTLING_CALLS:]}


def compare(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    frames, artefact, target = load_frames(options.source), folder / "artefact", resolve_target(options.target)
    build(options.model, artefact, target, BuildOptions(options.precision, calib=options.calib), say)
    with Engine(artefact) as engine:
        peer = open_peer(options.model, engine, folder, options.calib, options.checkpoint)
        contenders: dict[str, Detect] = {"soccer-trt": engine.detect, peer.name: peer.detect}
        timings, results = time_calls(list(contenders.values()), frames, options.rounds), {}
        for index, (name, detect) in enumerate(contenders.items()):
            results[name] = {key: float(np.median(samples[index])) for key, samples in timings.items()}
            if options.data:
                scores = evaluate(detect, engine.classes, read_dataset(options.data))
                results[name] |= {key: scores[key] for key in ("map50", "map50_95")}
                if ball := scores["classes"].get("ball"):
                    results[name]["balls_found"] = round(ball["recall"] * ball["instances"])
        ratios = {
            label: {key: speed_up(*samples)[index] for key, samples in timings.items()}
            for index, label in enumerate(("speed-up", "lower quartile", "upper quartile"))
        }
        return {"results": results, "speed_up": ratios, **describe(engine)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a detection model as ONNX")
    parser.add_argument("--source", type=Path, help="frames to time on; else drawn ones")
    parser.add_argument("--data", type=Path, help="a dataset on which to score both")
    parser.add_argument("--precision", choices=("fp16", "fp32", "int8"), default="fp16")
    parser.add_argument("--calib", type=Path, help="frames for INT8")
    parser.add_argument("--target", choices=("auto", "cpu", "gpu"), default="auto")
    parser.add_argument("--checkpoint", type=Path, help="the same weights as .pt, for the peer on a GPU")
    parser.add_argument("--rounds", type=int, default=40, help=f"blocks of {BLOCK} timed calls each")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.precision == "int8" and options.calib is None:
        parser.error("--precision int8 needs --calib")
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        report = compare(options, Path(folder))
    if options.json:
        print(json.dumps(report, indent=1))
        return
    print("{model}, {input_size[0]}x{input_size[1]}, {precision}, {runtime}, {device} ({host})".format(**report))
    columns = list(report["results"]["soccer-trt"])
    rows = report["results"] | report["speed_up"]
    cells = [[name, *(f"{row[key]:.4g}" if key in row else "" for key in columns)] for name, row in rows.items()]
    print_table([["", *columns], *cells])
