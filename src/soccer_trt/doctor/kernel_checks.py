"""Each CUDA kernel against the CPU's result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soccer_trt.custom_ops import CHANNEL_INTERVAL
from soccer_trt.doctor.kernel_runs import Array, bare_worker, head_manifest, noise_frame, run_fused_op
from soccer_trt.engine.frames import HostFrame, letterbox
from soccer_trt.engine.hardware import Gpu
from soccer_trt.engine.manifest import PIXELS
from soccer_trt.engine.pixel_formats import PIXEL_FORMATS
from soccer_trt.engine.thresholds import DEFAULT_IOU, DEFAULT_MAX_DETECTIONS
from soccer_trt.errors import TargetError
from soccer_trt.kernels import native

_SIZE, _STRIDES, _CLASSES = (192, 320), (8, 16, 32), 3


def check_letterbox(gpu: Gpu) -> str:
    random, sizes = np.random.default_rng(0), ((540, 960), (1080, 1920), (333, 201))
    _require_same_input(gpu, _SIZE, (random.integers(0, 256, (*size, 3), np.uint8) for size in sizes))
    return "gives the CPU's bytes"


def check_pixel_formats(gpu: Gpu) -> str:
    whole = [noise_frame(name, 72, 120, matrix="bt709") for name in PIXEL_FORMATS]
    fields = [noise_frame(name, 38, 51, full_range=True, field="bottom") for name in PIXEL_FORMATS]
    _require_same_input(gpu, (24, 40), whole + fields)
    return f"gives the CPU's bytes in all {len(PIXEL_FORMATS)}"


def _require_same_input(gpu: Gpu, size: tuple[int, int], frames: Iterable[HostFrame]) -> None:
    expected = np.empty((*size, 3), np.uint8)
    with bare_worker(gpu, head_manifest(size, [8], _CLASSES), 1) as worker:
        for frame in frames:
            worker.run([frame], np.full(_CLASSES, np.inf, np.float32), DEFAULT_IOU)
            letterbox(frame, expected)
            _require_close(worker.read(PIXELS)[0], expected, 0)


def check_selection(gpu: Gpu) -> str:
    random, manifest = np.random.default_rng(0), head_manifest(_SIZE, _STRIDES, _CLASSES)
    logits, boxes = (random.standard_normal((manifest.cells, width), np.float32) for width in (_CLASSES, 64))
    decoder = native.Decoder(_SIZE[1], _SIZE[0], _STRIDES, _CLASSES, manifest.bins, False, DEFAULT_MAX_DETECTIONS)
    decoder.bind_dense(logits, boxes)
    with bare_worker(gpu, manifest, DEFAULT_MAX_DETECTIONS, logits=logits, boxes=boxes) as worker:
        for threshold, iou in (2.0, DEFAULT_IOU), (-np.inf, 0.4):
            thresholds = np.full(_CLASSES, threshold, np.float32)
            (found,) = worker.run([np.zeros((72, 128, 3), np.uint8)], thresholds, iou)
            expected = decoder.run(thresholds, iou, 128, 72)
            for ours, theirs in zip((found.xyxy, found.confidence, found.class_id), expected, strict=True):
                _require_close(ours, theirs, 1e-3)
    return "gives the CPU's boxes"


def _wavelet(x: Array, base: Array, bias: Array, bands: Array) -> Array:
    """One level, on even sides."""
    haar = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]).reshape(4, 2, 2) / 2

    def depthwise(maps: Array, weight: Array) -> Array:
        padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(weight.shape[-1] // 2,) * 2] * 2)
        return np.asarray(
            np.einsum("...hwij,...ij->...hw", sliding_window_view(padded, weight.shape[-2:], (-2, -1)), weight)
        )

    cells = x.reshape(*x.shape[:2], x.shape[2] // 2, 2, -1, 2)
    filtered = depthwise(np.einsum("qij,bchiwj->bqchw", haar, cells), bands[0])
    restored = np.einsum("qij,bqchw->bchiwj", haar, filtered).reshape(x.shape)
    return np.asarray(depthwise(x, base) + bias[:, None, None] + restored)


def _clustering(x: Array, weight: Array, bias: Array) -> Array:
    """One image."""
    cells = x.reshape(x.shape[1], -1).T
    sampled = cells[:, ::CHANNEL_INTERVAL]
    distances = np.square(sampled[:, None] - sampled).sum(2) - np.eye(len(cells))
    nearest = distances.argsort(1, kind="stable")[:, : len(weight)]
    return np.asarray(((cells[nearest] * weight).sum(1) + bias).T.reshape(x.shape))


def _check_fused_op(name: str, on_cpu: Callable[..., Array], shapes: Sequence[tuple[int, ...]], gpu: Gpu) -> str:
    # Sixteenths are exact in FP16, and so are their distances in FP32, so no rounding can swap two neighbours.
    random = np.random.default_rng(0)
    x, *weights = (random.integers(-16, 17, shape) / 16 for shape in ((1, 16, 12, 20), *shapes))
    expected = on_cpu(x, *weights)
    for dtype, channels_last, tolerance in (
        (np.float32, False, 1e-4),
        (np.float16, False, 1e-2),
        (np.float16, True, 1e-2),
    ):
        _require_close(run_fused_op(gpu, name, x.astype(dtype), weights, channels_last), expected, tolerance)
    return "gives the CPU's values in FP32 and FP16"


def _require_close(found: Array, expected: Array, tolerance: float) -> None:
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=0, atol=tolerance):
        raise TargetError("Its results differ from the CPU's. Use --target cpu, and report this output as a bug.")


KERNEL_CHECKS: dict[str, Callable[[Gpu], str]] = {
    "letterbox": check_letterbox,
    "pixel formats": check_pixel_formats,
    "decode and NMS": check_selection,
    "WTConv": partial(_check_fused_op, "wavelet", _wavelet, [(16, 5, 5), (16,), (1, 4, 16, 5, 5)]),
    "DCConv": partial(_check_fused_op, "clustering", _clustering, [(12, 16), (16,)]),
}
