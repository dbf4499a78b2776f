"""The OpenVINO adapter."""

import io
import threading
import time
from functools import cache, partial
from typing import Any

import numpy as np

from soccer_trt.custom_ops import KEEP_FP32
from soccer_trt.engine.cpu_pipeline import Request
from soccer_trt.engine.hardware import cpu_flags
from soccer_trt.engine.manifest import BOXES, LOGITS, Manifest, box_weight_names, features_name
from soccer_trt.engine.openvino_fp32 import pin_fp32
from soccer_trt.engine.runtimes import import_openvino
from soccer_trt.kernels import native
from soccer_trt.kernels.cache import keep_compiled, read_compiled

_TYPE_NAMES = {"fp32": "f32", "bf16": "bf16", "fp16": "f16"}
_SECONDS_UNTIL_ALONE = 1.0


@cache
def core() -> Any:
    return import_openvino().Core()


def openvino_version() -> str:
    return str(import_openvino().__version__).partition("-")[0]


def fastest_float() -> str:
    """This CPU's fastest 16-bit type, or fp32 where it has none. That is what OpenVINO takes by default."""
    return _float_type(core().get_property("CPU", "INFERENCE_PRECISION_HINT"))


def compile_model(model: Any, float_type: str = "fp32", threads: int | None = None, lanes: int = 1) -> Any:
    """Compile an `openvino.Model` for the lowest latency, or to share the threads among `lanes` requests."""
    if float_type != "fp32":
        pin_fp32(model)
    return core().compile_model(model, "CPU", _settings(float_type, threads, lanes))


def _compile_or_recall(model: Any, sha256: str, float_type: str, threads: int | None, lanes: int) -> Any:
    """Compiling is most of the time that a load takes, and importing an earlier result halves it."""
    key = repr((sha256, import_openvino().__version__, cpu_flags(), float_type))
    if (blob := read_compiled(key)) is not None:
        return core().import_model(blob, "CPU", _settings(float_type, threads, lanes))
    compiled, exported = compile_model(model, float_type, threads, lanes), io.BytesIO()
    if lanes == 1:
        compiled.export_model(exported)
        keep_compiled(key, exported.getvalue())
    return compiled


def _settings(float_type: str, threads: int | None, lanes: int) -> dict[str, Any]:
    return {
        **({"PERFORMANCE_HINT": "LATENCY"} if lanes == 1 else {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": lanes}),
        "INFERENCE_PRECISION_HINT": _TYPE_NAMES[float_type],
        # Pinning would change the affinity of the host's calling thread.
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_NUM_THREADS": threads or 0,
    }


class OpenVinoNetwork:
    def __init__(self, onnx_model: bytes, manifest: Manifest, threads: int | None = None, lanes: int = 1) -> None:
        self._lanes, self._shared_until = lanes, 0.0
        self._last_caller: int | None = None
        model = core().read_model(onnx_model)
        levels = range(len(manifest.strides)) if manifest.sparse_boxes else range(0)
        constants = {node.get_friendly_name(): node for node in model.get_ops()}
        self.box_branches = tuple(
            native.BoxBranch(
                [(constants[weight].data, constants[bias].data) for weight, bias in box_weight_names(level)]
            )
            for level in levels
        )
        self._outputs = [LOGITS, *([features_name(level) for level in levels] or [BOXES])]
        results = [model.output(name).get_node() for name in self._outputs]
        trunk = import_openvino().Model(results, model.get_parameters())
        float_type = _float_type_for(manifest)
        # A graph that is still being built has no hash, and an export is not known to keep FP32 pins.
        if manifest.sha256 and (float_type == "fp32" or KEEP_FP32.encode() not in onnx_model):
            self._compiled = _compile_or_recall(trunk, manifest.sha256, float_type, threads, lanes)
        else:
            self._compiled = compile_model(trunk, float_type, threads, lanes)
        self.runtime = f"OpenVINO {openvino_version()}"
        self.precision = _float_type(self._compiled.get_property("INFERENCE_PRECISION_HINT"))

    def new_request(self) -> Request:
        request = self._compiled.create_infer_request()
        outputs = {}
        for name in self._outputs:
            # A tensor that we set is written in place; the request is free to move its own.
            tensor = import_openvino().Tensor(np.dtype(np.float32), self._compiled.output(name).shape)
            request.set_tensor(name, tensor)
            outputs[name] = tensor.data
        return Request(request.get_input_tensor().data, outputs, partial(self._run, request))

    def _run(self, request: Any) -> None:
        """A lone caller saves a thread switch with `infer`. Others go through OpenVINO's own threads.

        `infer` ties each calling thread to one lane, busy or not. It also gives each a TBB arena, in which tasks for
        a worker thread that is busy in another pile up by the megabyte.
        """
        caller, now = threading.get_ident(), time.monotonic()
        if self._last_caller not in (None, caller):
            self._shared_until = now + _SECONDS_UNTIL_ALONE
        self._last_caller = caller
        if self._lanes == 1 and now >= self._shared_until:
            request.infer(share_outputs=True)
            return
        try:
            request.start_async()
        finally:  # Even after an interrupt, nothing may still be reading buffers that the next call rewrites.
            request.wait()


def _float_type(element_type: Any) -> str:
    return {theirs: ours for ours, theirs in _TYPE_NAMES.items()}[element_type.get_type_name()]


def _float_type_for(manifest: Manifest) -> str:
    if manifest.choices.get("float_type", manifest.requested_precision) == "fp32":
        return "fp32"
    fastest = fastest_float()
    # An artefact may move between CPUs. Only a build for FP16 has checked its ranges; bf16 has FP32's.
    return "fp32" if fastest == "fp16" and manifest.precision != "fp16" else fastest
