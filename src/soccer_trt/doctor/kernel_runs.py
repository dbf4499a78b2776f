"""Runs the CUDA kernels on given arrays, with no network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soccer_trt.custom_ops import CHANNEL_INTERVAL
from soccer_trt.engine.cuda.driver import Resources, blocks_for, copy_to_device, copy_to_host, launch, scratch
from soccer_trt.engine.cuda.kernels import Kernels
from soccer_trt.engine.cuda.network import contract_tensors
from soccer_trt.engine.cuda.pipeline import CudaPipeline
from soccer_trt.engine.cuda.worker import CudaWorker
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.hardware import Gpu
from soccer_trt.engine.manifest import LOGITS, Manifest
from soccer_trt.engine.pixel_formats import PIXEL_FORMATS
from soccer_trt.kernels import layouts
from soccer_trt.kernels.cuda.compiler import FUSED_OP_SOURCES

Array = NDArray[Any]


def head_manifest(
    size: tuple[int, int], strides: Sequence[int], classes: int, batch: int = 1, bins: int = 16, nms_free: bool = False
) -> Manifest:
    """Describes a network that has no artefact."""
    return Manifest(
        classes=[f"class {index}" for index in range(classes)],
        input_size=list(size),
        batch=batch,
        strides=list(strides),
        bins=bins,
        nms_free=nms_free,
        sparse_boxes=False,
        precision="fp32",
        requested_precision="fp32",
        source="the test network",
        source_sha256="",
        build_arguments=["--fp32"],
        runtime="none",
        runtime_version="",
        targets=["gpu"],
        hardware="",
        choices={},
    )


def noise_frame(pixel_format: str, height: int, width: int, **options: Any) -> Frame:
    """Any bytes are a picture, in every format. The rows are padded, as a decoder's are."""
    random, shapes = np.random.default_rng(0), PIXEL_FORMATS[pixel_format].plane_shapes(width, height)
    planes = [random.integers(0, 256, (rows, row_bytes + 64), np.uint8) for rows, row_bytes in shapes]
    return Frame.from_planes(pixel_format, planes, width, height, **options)


class NoNetwork:
    """Leaves the network's outputs as the caller wrote them."""

    runtime, precision, capturable = "no network", "fp32", True

    def new_step(self, addresses: dict[str, int], stream: int) -> "NoNetwork":
        return self

    def enqueue(self) -> None:
        pass

    def close(self) -> None:
        pass


@contextmanager
def bare_worker(gpu: Gpu, manifest: Manifest, max_detections: int, **outputs: Array) -> Iterator[CudaWorker]:
    """The real pipeline round fixed `logits` and `boxes`, with its context current. By default no class fires."""
    outputs.setdefault(LOGITS, np.full(contract_tensors(manifest)[LOGITS].shape, -np.inf))
    with (
        closing(CudaPipeline(gpu, NoNetwork, manifest, max_detections)) as pipeline,
        closing(pipeline.new_worker()) as worker,
        pipeline.context,
    ):
        for name, array in outputs.items():
            copy_to_device(worker.addresses[name], array.astype(np.float32), worker.stream)
        yield worker


class FusedOp:
    """One fused op on a [B, C, H, W] map and its weights, which take the map's type."""

    def __init__(self, gpu: Gpu, own: Resources, x: Array, weights: Sequence[Array], channels_last: bool) -> None:
        self.stream, self._kernels = own.stream(), Kernels(FUSED_OP_SOURCES, gpu, own)
        self._axes = (0, 2, 3, 1) if channels_last else (0, 1, 2, 3)
        self._stored, self._weights = x.transpose(self._axes), weights
        _, channels, height, width = x.shape
        self._map = layouts.FeatureMap(*x.shape, *((1, channels) if channels_last else (height * width, 1)))
        # The output starts as NaN, so that an element left unwritten shows.
        arrays = [self._stored, *(weight.astype(x.dtype) for weight in weights), np.full_like(x, np.nan)]
        self._addresses = [own.device_memory(array.nbytes) for array in arrays]
        for address, array in zip(self._addresses, arrays, strict=True):
            copy_to_device(address, array, self.stream)

    def wavelet(self) -> Callable[[], None]:
        """The weights are base [C, k, k], bias [C] and bands [levels, 4, C, k, k]."""
        shape, bands = self._map, self._weights[2]
        tiles = blocks_for(shape.height, layouts.WAVELET_TILE) * blocks_for(shape.width, layouts.WAVELET_TILE)
        arguments = layouts.WaveletArguments(*self._addresses, shape, bands.shape[-1], len(bands))
        return self._launcher("wavelet", (tiles, shape.channels, shape.batch), layouts.WAVELET_TILE**2, arguments)

    def clustering(self) -> Callable[[], None]:
        """The weights are [K, C] and bias [C]."""
        shape, cells = self._map, layouts.CLUSTERING_CELLS_PER_BLOCK
        arguments = layouts.ClusteringArguments(*self._addresses, shape, len(self._weights[0]), CHANNEL_INTERVAL)
        grid = (blocks_for(shape.height * shape.width, cells), shape.batch, 1)
        return self._launcher("clustering", grid, cells * layouts.WARP, arguments)

    def output(self) -> Array:
        stored = copy_to_host(self._addresses[-1], self._stored.shape, self._stored.dtype, self.stream)
        return stored.transpose(np.argsort(self._axes))

    def _launcher(self, name: str, grid: tuple[int, int, int], threads: int, arguments: Any) -> Callable[[], None]:
        kernel = self._kernels[f"{name}_fp{8 * self._stored.itemsize}"]
        return partial(launch, kernel, grid, threads, self.stream, arguments)


def run_fused_op(gpu: Gpu, name: str, x: Array, weights: Sequence[Array], channels_last: bool = False) -> Array:
    with scratch(gpu) as own:
        op = FusedOp(gpu, own, x, weights, channels_last)
        getattr(op, name)()()
        return op.output()
