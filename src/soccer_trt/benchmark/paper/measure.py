"""Builds each network of the tables at each precision, and times them all in turns."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from soccer_trt import bundled
from soccer_trt.benchmark.gpu_clocks import record_clocks
from soccer_trt.benchmark.latency import describe_host, summarise
from soccer_trt.benchmark.paper.published import INPUT_SIZE, TABLES, Table
from soccer_trt.benchmark.paper.pytorch import PyTorchDetector, count_gflops, count_parameters, folded
from soccer_trt.benchmark.paper.untrained import match_frame_confidence, untrained_detector
from soccer_trt.benchmark.race import BLOCK, race
from soccer_trt.benchmark.sweep import distinct
from soccer_trt.builder.build import build
from soccer_trt.builder.options import BuildOptions, Report
from soccer_trt.builder.targets import Target
from soccer_trt.calib.frames import FEWEST_FRAMES
from soccer_trt.engine.detections import Detections
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.hardware import cpu_name
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE
from soccer_trt.errors import DataError, ModelError
from soccer_trt.evaluation.evaluate import evaluate
from soccer_trt.evaluation.labels import Dataset
from soccer_trt.export import export_onnx
from soccer_trt.media.sampling import spread
from soccer_trt.models import Detector, load_weights

Detect: TypeAlias = Callable[[NDArray[np.uint8], float], Detections]

PYTORCH, BUNDLED = "PyTorch", "bundled"
FRAMES = 6
TIMING_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 40, 2, 60
_FRAMES_FOR_UNTRAINED = 2


@dataclass(frozen=True)
class Network:
    model: Detector
    weights: str
    trained: bool


@dataclass(frozen=True)
class Contender:
    detect: Detect
    confs: Sequence[float]  # one for each frame
    result: dict[str, Any]


@dataclass(frozen=True)
class PaperRun:
    """`calib` makes the INT8 engines of trained weights real ones, and `dataset` has all trained weights scored."""

    target: Target
    frames: Sequence[NDArray[np.uint8]]
    weights: Sequence[Path]
    dataset: Dataset | None
    calib: Path | None
    report: Report
    tables: Sequence[Table] = TABLES
    size: tuple[int, int] = INPUT_SIZE
    seconds: float = TIMING_SECONDS

    def measure(self) -> dict[str, Any]:
        networks, results, contenders = self._networks(), {}, list[Contender]()
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            self._save_calibration_frames(Path(folder) / "frames")
            for number, (architecture, network) in enumerate(networks.items(), 1):
                self.report(f"[{number}/{len(networks)}] Building {architecture}, {network.weights}")
                results[architecture] = self._describe(network)
                opened = dict(self._open(network, Path(folder), stack))
                results[architecture]["runs"] = {name: contender.result for name, contender in opened.items()}
                contenders += opened.values()
            self.report(f"Timing all {len(contenders)} in turns")
            with record_clocks(self.target.gpu) as clocks:
                self._time(contenders)
        return {
            "input_size": list(self.size),
            "tables": [asdict(table) for table in self.tables],
            "networks": results,
            "device": self.target.hardware,
            "runtime": f"{self.target.runtime} {self.target.runtime_version}",
            "pytorch": f"{torch.__version__} on {cpu_name() if self._torch_device == 'cpu' else self.target.hardware}",
            "on_gpu": not self.target.is_cpu,
            "gpu_clocks": clocks,
            **describe_host(),
        }

    @property
    def _torch_device(self) -> str:
        return f"cuda:{self.target.gpu.index}" if self.target.gpu and torch.cuda.is_available() else "cpu"

    def _networks(self) -> dict[str, Network]:
        classes = {row.architecture: table.classes for table in reversed(self.tables) for row in table.rows}
        given: dict[str, Network] = {}
        for path in self.weights:
            model = load_weights(path)
            if model.architecture not in classes:
                raise ModelError(f"{path}: is {model.architecture}, which no row is. Give one of {', '.join(classes)}.")
            if model.architecture in given:
                raise ModelError(f"{path}: is the second {model.architecture} among --weights. Give one of each.")
            given[model.architecture] = Network(model, path.name, True)
        networks = {}
        for name in dict.fromkeys(row.architecture for table in self.tables for row in table.rows):
            if name in given:
                networks[name] = given[name]
            elif name in bundled.NAMES:
                networks[name] = Network(load_weights(name), BUNDLED, True)
            else:
                frames = spread(self.frames, _FRAMES_FOR_UNTRAINED)
                networks[name] = Network(untrained_detector(name, classes[name], frames, self.size), "untrained", False)
        return networks

    def _save_calibration_frames(self, folder: Path) -> None:
        """Ranges do not change an engine's speed, so the fewest frames do for one that is only timed."""
        folder.mkdir()
        for index, frame in enumerate(spread(list(self.frames) * FEWEST_FRAMES, FEWEST_FRAMES)):
            Image.fromarray(frame[..., ::-1]).save(folder / f"{index}.bmp")

    def _describe(self, network: Network) -> dict[str, Any]:
        return {
            "weights": network.weights,
            "classes": len(network.model.names),
            "parameters": count_parameters(network.model),
            "folded_parameters": count_parameters(folded(network.model)),
            "gflops": count_gflops(network.model, self.size),
        }

    def _open(self, network: Network, folder: Path, stack: ExitStack) -> Iterator[tuple[str, Contender]]:
        source = folder / f"{network.model.architecture}.onnx"
        export_onnx(network.model, source, self.size)
        calib = self.calib if network.trained and self.calib else folder / "frames"
        builds = [BuildOptions("fp32"), BuildOptions("fp16"), BuildOptions("int8", calib=calib, gate=False)]
        for options in distinct(builds, self.target):
            artefact = source.with_suffix(f".{options.precision}")
            build(source, artefact, self.target, options)
            engine = stack.enter_context(Engine(artefact, target=self.target.name))
            confs = [DEFAULT_CONFIDENCE if network.trained else match_frame_confidence(engine, x) for x in self.frames]
            if options.precision == "fp32":
                pytorch = PyTorchDetector(network.model, self.size, self._torch_device)
                yield PYTORCH, Contender(pytorch.detect, confs, self._scores(pytorch.detect, network))
            yield engine.precision, Contender(engine.detect, confs, self._scores(engine.detect, network))

    def _scores(self, detect: Detect, network: Network) -> dict[str, Any]:
        if self.dataset is None or not network.trained:
            return {}
        try:
            scores = evaluate(detect, network.model.names, self.dataset)
        except DataError as error:
            if network.weights != BUNDLED:
                raise
            self.report(f"  not scored: {error}")  # The user's classes need not be the bundled models'.
            return {}
        means = {key: fmean(row[key] or 0 for row in scores["classes"].values()) for key in ("precision", "recall")}
        return {"accuracy": scores | means}

    def _time(self, contenders: Sequence[Contender]) -> None:
        def call(contender: Contender, boxes: list[int], index: int) -> None:
            boxes.append(len(contender.detect(self.frames[index], contender.confs[index])))

        boxes: list[list[int]] = [[] for _ in contenders]
        calls = [partial(call, *pair) for pair in zip(contenders, boxes, strict=True)]
        race(calls, [0], 1, block=1, settling=0)
        blocks, deadline = list[NDArray[np.float64]](), perf_counter() + self.seconds
        while len(blocks) < FEWEST_ROUNDS or (len(blocks) < MOST_ROUNDS and perf_counter() < deadline):
            indices = [(len(blocks) * BLOCK + step) % len(self.frames) for step in range(BLOCK + 1)]
            blocks.append(race(calls, indices, 1, settling=1)[:, 0])
        for contender, samples, counts in zip(contenders, np.hstack(blocks), boxes, strict=True):
            contender.result.update(
                latency_ms=summarise(samples),
                fps=float(1e3 / samples.mean()),
                calls=len(samples),
                boxes_per_frame=fmean(counts),
                samples_ms=samples.tolist(),
            )
