"""Runs a new plan through the GPU pipeline, and compares its raw outputs with the CPU's in FP32."""

from contextlib import closing
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.hardware import Gpu
from soccer_trt.engine.manifest import BOXES, LOGITS, PIXELS, Manifest
from soccer_trt.engine.openvino_network import compile_model, core
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE, DEFAULT_IOU, DEFAULT_MAX_DETECTIONS, logit_thresholds
from soccer_trt.errors import ModelError
from soccer_trt.kernels import native

Outputs: TypeAlias = dict[str, NDArray[np.float32]]

# Above the error of a sound network, and below that of a broken one. docs/gpu.md gives both.
TOLERANCES = {"fp32": 0.002, "fp16": 0.03, "int8": 0.35}
_SWAP_MARGIN = 2


def verify_plan(
    plan: bytes, reference: bytes, manifest: Manifest, gpu: Gpu, frame: NDArray[np.uint8]
) -> tuple[float, float]:
    """Returns the plan's error and the most that was allowed."""
    from soccer_trt.engine.cuda.pipeline import CudaPipeline
    from soccer_trt.engine.cuda.tensorrt_network import TensorRtNetwork

    # Each slot gets another picture, so that a mix-up within the batch shows.
    frames = [np.roll(frame, slot * frame.shape[1] // manifest.batch, axis=1) for slot in range(manifest.batch)]
    network = partial(TensorRtNetwork, plan, manifest, gpu)
    try:
        with (
            closing(CudaPipeline(gpu, network, manifest, DEFAULT_MAX_DETECTIONS)) as pipeline,
            closing(pipeline.new_worker()) as worker,
        ):
            worker.run(frames, logit_thresholds(DEFAULT_CONFIDENCE, manifest.classes), DEFAULT_IOU)
            found = {name: worker.read(name) for name in (LOGITS, BOXES)}
    except ValueError as error:
        raise ModelError(f"{manifest.source}: its new engine does not load ({error}). Use --target cpu.") from error
    pixels = np.empty((manifest.batch, *manifest.input_size, 3), np.uint8)
    for shifted, into in zip(frames, pixels, strict=True):
        native.letterbox(shifted, into)
    return verify_outputs(found, reference, pixels, manifest)


def verify_outputs(
    found: Outputs, reference: bytes, pixels: NDArray[np.uint8], manifest: Manifest
) -> tuple[float, float]:
    model = core().read_model(reference)
    searches_neighbours = any(node.get_type_name() == "TopK" for node in model.get_ops())
    compiled = compile_model(model)
    expected, limit = _run(compiled, pixels), TOLERANCES[manifest.precision]
    if searches_neighbours:
        # Any rounding can swap two neighbours. So can noise of one grey level, which shows what that costs.
        noise = np.random.default_rng(0).integers(-1, 2, pixels.shape, np.int16)
        noisy = _run(compiled, (pixels + noise).clip(0, 255).astype(np.uint8))
        limit += _SWAP_MARGIN * worst_error(noisy, expected, manifest)[0]
    error, where = worst_error(found, expected, manifest)
    if error > limit:
        fix = "--fp32" if manifest.precision != "fp32" else "another TensorRT version"
        raise ModelError(
            f"{manifest.source}: its {manifest.precision} engine gives wrong results, and was not saved: {where} "
            f"are {error:.1%} off the CPU's, where {limit:.1%} is allowed. "
            f"Try {'building without --plugins' if manifest.plugins_sha256 else fix}, or --target cpu."
        )
    return error, limit


def worst_error(found: Outputs, expected: Outputs, manifest: Manifest) -> tuple[float, str]:
    """The RMS error over the outputs' spread. Each level and frame stands alone, or the largest would hide the rest."""
    ends, errors = list(accumulate(manifest.level_cells)), []
    for name in (LOGITS, BOXES):
        for stride, start, end in zip(manifest.strides, [0, *ends], ends, strict=False):
            for ours, theirs in zip(found[name][:, start:end], expected[name][:, start:end], strict=True):
                # These are logits, so a spread under 1 is no reason to be stricter.
                spread = max(float(np.sqrt(theirs.var(axis=0, dtype=np.float64).mean())), 1.0)
                error = float(np.sqrt(np.mean(np.square(ours.astype(np.float64) - theirs)))) / spread
                errors.append((error if np.isfinite(error) else np.inf, f"the {name} at stride {stride}"))
    return max(errors)


def _run(compiled: Any, pixels: NDArray[np.uint8]) -> Outputs:
    outputs = compiled({PIXELS: pixels})
    return {name: outputs[name].copy() for name in (LOGITS, BOXES)}
