"""From a model's path to a pipeline that can run it."""

import re
from functools import partial
from pathlib import Path

from soccer_trt.bundled import resolve_model
from soccer_trt.engine.artefact import Artefact, read_artefact
from soccer_trt.engine.cpu_pipeline import CpuPipeline
from soccer_trt.engine.hardware import Gpu, chosen_gpu
from soccer_trt.engine.onnxruntime_network import OnnxRuntimeNetwork
from soccer_trt.engine.openvino_network import OpenVinoNetwork
from soccer_trt.engine.pipeline import Pipeline
from soccer_trt.engine.plan_check import check_plan_fits
from soccer_trt.engine.plugin_library import load_plugins_for
from soccer_trt.errors import TargetError

CPU_RUNTIMES = ("openvino", "onnxruntime")
ONNXRUNTIME_CUDA = "onnxruntime-cuda"
ONNX_RUNTIMES = (*CPU_RUNTIMES, ONNXRUNTIME_CUDA)


def find_artefact(path: Path, target: str, runtime: str | None = None) -> Artefact:
    path = resolve_model(path)
    if (artefact := read_artefact(path)) is not None:
        return artefact
    # Only a plain ONNX file pays for importing the builder.
    from soccer_trt.builder.cache import cached_build

    needs_onnx = runtime == ONNXRUNTIME_CUDA or (runtime is not None and target == "auto")
    return cached_build(path, "cpu" if needs_onnx else target)


def open_pipeline(
    artefact: Artefact,
    runtime: str | None,
    threads: int | None,
    max_detections: int,
    target: str = "auto",
    plugins: Path | None = None,
) -> Pipeline:
    manifest = artefact.manifest
    if not manifest.is_cpu:
        return _open_plan(artefact, runtime, max_detections, target, plugins)
    if runtime == ONNXRUNTIME_CUDA:
        return _open_onnx_on_gpu(artefact, max_detections, target)
    if runtime == "onnxruntime":
        return CpuPipeline(OnnxRuntimeNetwork(artefact.data, threads), manifest, max_detections)
    return CpuPipeline(OpenVinoNetwork(artefact.data, manifest, threads), manifest, max_detections)


def _gpu_to_run_on(artefact: Artefact, target: str) -> Gpu | None:
    if not re.fullmatch(r"auto|gpu(:.*)?|sm_?\d.*", target.strip().lower()):
        raise TargetError(
            f"{artefact.path}: is to run on a GPU, so the target must be auto, gpu or gpu:N, not {target}. "
            "For the CPU, give the ONNX file that it was built from, with --target cpu and no --runtime."
        )
    return chosen_gpu(target)


def _open_plan(
    artefact: Artefact, runtime: str | None, max_detections: int, target: str, plugins: Path | None
) -> Pipeline:
    gpu = check_plan_fits(artefact, _gpu_to_run_on(artefact, target))
    if runtime is not None:
        raise TargetError(
            f"{artefact.path}: is a TensorRT plan, which does not run on {runtime}. "
            "Leave that option out, or give the ONNX file that it was built from."
        )
    load_plugins_for(artefact, plugins)
    from soccer_trt.engine.cuda.pipeline import CudaPipeline
    from soccer_trt.engine.cuda.tensorrt_network import TensorRtNetwork

    network = partial(TensorRtNetwork, artefact.data, artefact.manifest, gpu)
    return CudaPipeline(gpu, network, artefact.manifest, max_detections)


def _open_onnx_on_gpu(artefact: Artefact, max_detections: int, target: str) -> Pipeline:
    if (gpu := _gpu_to_run_on(artefact, target)) is None:
        raise TargetError(
            f"{ONNXRUNTIME_CUDA} needs an NVIDIA GPU with a working driver, and this machine has none. "
            "Leave the runtime out to use the CPU."
        )
    from soccer_trt.engine.cuda.onnxruntime_network import OnnxRuntimeCudaNetwork
    from soccer_trt.engine.cuda.pipeline import CudaPipeline

    network = partial(OnnxRuntimeCudaNetwork, artefact.data, artefact.manifest, gpu)
    return CudaPipeline(gpu, network, artefact.manifest, max_detections)
