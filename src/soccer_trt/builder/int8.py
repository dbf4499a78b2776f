"""An INT8 build: calibrate, quantise, and move layers back to 16 bits until the accuracy gate passes."""

import hashlib
from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from soccer_trt.builder.options import BuildOptions, Report
from soccer_trt.builder.timing import cpu_worker, fastest
from soccer_trt.calib.frames import divide_frames
from soccer_trt.calib.gate import FEWEST_EXAMPLES, Gate, Verdict
from soccer_trt.calib.range_cache import cached_ranges
from soccer_trt.calib.ranges import by_tensor, clipped, measure_channels, measure_limits
from soccer_trt.calib.sensitivity import rank_layers
from soccer_trt.engine.cpu_pipeline import CpuWorker
from soccer_trt.engine.manifest import Manifest
from soccer_trt.engine.openvino_network import fastest_float
from soccer_trt.engine.thresholds import DEFAULT_IOU, logit_thresholds
from soccer_trt.errors import DataError, ModelError
from soccer_trt.evaluation.evaluate import AP_CONFIDENCE, detection_boxes
from soccer_trt.evaluation.metrics import Boxes
from soccer_trt.graph.cost import multiply_adds, nodes_behind
from soccer_trt.graph.editing import name_of, nodes_named, tidy
from soccer_trt.graph.level_channels import level_channels
from soccer_trt.graph.quantise import CPU_SCHEME, TENSORRT_SCHEME, ChannelStats, can_quantise, write_int8
from soccer_trt.graph.scale_groups import scale_groups
from soccer_trt.graph.sparse_boxes import running_outputs
from soccer_trt.media.sampling import spread

SMALLEST_INT8_SHARE = 0.5
_SENSITIVITY_FRAMES = 4


class Int8Build:
    def __init__(self, model: ir.Model, manifest: Manifest, options: BuildOptions, report: Report) -> None:
        assert options.calib is not None
        self._model, self._manifest = model, manifest
        self._frames = divide_frames(options.calib, (manifest.input_size[0], manifest.input_size[1]))
        self._options, self._report, self._for_cpu = options, report, manifest.is_cpu
        self._scheme = CPU_SCHEME if self._for_cpu else TENSORRT_SCHEME
        graph = self._model.graph
        running = nodes_behind(running_outputs(graph, manifest.sparse_boxes))
        self._work = {node.name or "": multiply_adds(node) for node in graph if node in running}
        self._layers = [node.name or "" for node in graph if node in running and can_quantise(node, self._scheme)]

    def run(self) -> tuple[ir.Model, dict[str, Any]]:
        """The quantised graph, and what the manifest records of it."""
        if self._share(self._layers) < SMALLEST_INT8_SHARE:
            raise ModelError(
                f"{self._manifest.source}: only {self._share(self._layers):.0%} of its multiply-adds can run in INT8. "
                "Build it with --fp16."
            )
        gate = self._open_gate() if self._options.gate else None
        self._report(f"Calibrating on {len(self._frames.calibration)} frames ({self._options.calib_method})")
        self._stats = self._calibrate()
        self._float_type = self._choose_float_type()
        layers, verdict = self._pass(gate) if gate else (self._layers, Verdict(["the accuracy gate is off"]))
        for line in verdict.lines:
            self._report(f"  {line}")
        if verdict.unjudged:
            self._report(f"  too few examples to judge (under {FEWEST_EXAMPLES}): {', '.join(verdict.unjudged)}")
        moved = [name for name in self._layers if name not in layers]
        self._report(f"INT8: {self._share(layers):.1%} of the multiply-adds, in {len(layers)} layers")
        record = {
            "share": self._share(layers),
            "moved_back": moved,
            "gate": verdict.lines,
            "unjudged": verdict.unjudged,
        }
        return self._quantised(layers), {"float_type": self._float_type, "int8": record}

    def _open_gate(self) -> Gate:
        self._report(f"Running FP32 on {len(self._frames.gate)} frames for the accuracy gate")
        gate = Gate(self._manifest.classes, self._frames, self._detect(cpu_worker(self._model, self._manifest, "fp32")))
        if not gate.can_judge:
            raise DataError(
                f"{self._options.calib}: the model finds under {FEWEST_EXAMPLES} objects of every class in these "
                "frames, so INT8 cannot be judged. Give --calib more match footage."
            )
        return gate

    def _calibrate(self) -> dict[str, ChannelStats]:
        model, frames, method = self._model, self._frames.calibration, self._options.calib_method
        layers = nodes_named(model.graph, self._layers)
        names = [name_of(value) for group in scale_groups(layers) for value in group]
        wiring = hashlib.sha256(repr([node.op_type for node in model.graph]).encode()).hexdigest()
        key = (
            self._manifest.source_sha256,
            self._manifest.input_size,
            wiring,
            self._scheme,
            self._frames.calibration_hash(),
        )
        table = cached_ranges(key, lambda: measure_channels(model, names, frames))
        stats = level_channels(layers, by_tensor(table, model, names))
        tidy(model)
        if method == "minmax":
            return stats
        names = [name_of(value) for group in scale_groups(layers) for value in group]
        levels = 128 if self._scheme.symmetric else 256
        limits = cached_ranges((key, method), lambda: measure_limits(model, names, stats, frames, method, levels))
        return {name: clipped(stats[name], limit) for name, limit in zip(names, limits, strict=True)}

    def _choose_float_type(self) -> str:
        """Whether the layers round the INT8 ones are faster in bf16 depends on the CPU."""
        if not self._for_cpu or fastest_float() != "bf16":
            return "fp32" if self._for_cpu else "fp16"
        quantised = self._quantised(self._layers)
        workers = {name: cpu_worker(quantised, self._manifest, name) for name in ("fp32", "bf16")}
        return fastest(workers, self._manifest, self._frames.gate[0], self._report)

    def _pass(self, gate: Gate) -> tuple[list[str], Verdict]:
        layers, ranked = self._layers, list[str]()
        while (verdict := gate.judge(self._detect(self._simulated(layers)))).failures:
            self._report(f"Gate failed at {self._share(layers):.1%} INT8: {'; '.join(verdict.failures)}")
            ranked = ranked or self._rank_layers()
            moved = len(ranked) - len(layers)
            steps = range(moved + 1, max(2 * moved, 3) + 1)
            count = max((n for n in steps if self._share(ranked[n:]) >= SMALLEST_INT8_SHARE), default=None)
            if count is None and self._float_type == "bf16":
                self._report("  bf16 may be the cause, so starting again with FP32 round the INT8 layers")
                self._float_type, layers = "fp32", self._layers
                continue
            if count is None:
                raise ModelError(
                    f"{self._manifest.source}: INT8 fails the accuracy gate ({'; '.join(verdict.failures)}), and "
                    "moving more layers back would leave under half of the multiply-adds in INT8. Build it with --fp16."
                )
            self._report(f"  moving back to 16 bits: {', '.join(ranked[moved:count])}")
            layers = [name for name in self._layers if name in ranked[count:]]
        self._report("Gate passed, FP32 -> INT8:")
        return layers, verdict

    def _rank_layers(self) -> list[str]:
        self._report(f"  trying each of {len(self._layers)} layers alone in INT8, which can take minutes")
        frames = spread(self._frames.calibration, _SENSITIVITY_FRAMES)
        return rank_layers(self._model, self._layers, self._stats, self._scheme, frames)

    def _share(self, layers: Sequence[str]) -> float:
        return sum(self._work[name] for name in layers) / sum(self._work.values())

    def _quantised(self, layers: Sequence[str], float_weights: bool = False) -> ir.Model:
        model = self._model.clone()
        write_int8(nodes_named(model.graph, layers), self._stats, self._scheme, float_weights)
        tidy(model)
        return model

    def _simulated(self, layers: Sequence[str]) -> CpuWorker:
        """A CPU artefact is judged as it will run. A TensorRT graph is judged with its rounding done in floats."""
        model = self._quantised(layers, float_weights=not self._for_cpu)
        return cpu_worker(model, self._manifest, self._float_type if self._for_cpu else "fp32")

    def _detect(self, worker: CpuWorker) -> list[Boxes]:
        frames, batch = self._frames.gate, self._manifest.batch
        thresholds = logit_thresholds(AP_CONFIDENCE, self._manifest.classes)
        batches = (
            worker.run(frames[start : start + batch], thresholds, DEFAULT_IOU) for start in range(0, len(frames), batch)
        )
        return [detection_boxes(found) for results in batches for found in results]
