"""Imports each inference runtime, with its telemetry stopped."""

import importlib
import importlib.util
import os
import sys
import threading
from collections import deque
from functools import cache
from typing import Any

from soccer_trt.errors import TargetError, install_extra

TENSORRT, TENSORRT_RTX, ONNXRUNTIME_GPU = "tensorrt", "tensorrt_rtx", "onnxruntime-gpu"

_EXTRAS = {TENSORRT: "tensorrt", TENSORRT_RTX: "rtx", "onnxruntime": "onnxruntime", ONNXRUNTIME_GPU: ONNXRUNTIME_GPU}
_importing_openvino = threading.Lock()


def install_command(module: str) -> str:
    return install_extra("cuda" if module.startswith("cuda.") else _EXTRAS[module])


def is_installed(module: str) -> bool:
    return module in sys.modules or importlib.util.find_spec(module) is not None


def import_extra(module: str, package: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        fix = install_command(package or module)
        raise TargetError(f"{module} cannot be imported ({error}). Run {fix}.") from error


def import_openvino() -> Any:
    # Importing openvino sends an event, unless it fails to import its telemetry package and takes a stub.
    modules: dict[str, Any] = sys.modules
    with _importing_openvino:
        if "openvino" in modules:
            return importlib.import_module("openvino")
        hosts_copy = modules.get("openvino_telemetry")
        modules["openvino_telemetry"] = None
        try:
            return importlib.import_module("openvino")
        finally:
            del modules["openvino_telemetry"]
            if hosts_copy is not None:
                modules["openvino_telemetry"] = hosts_copy


def import_onnxruntime(package: str | None = None) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_extra("onnxruntime", package)


def tensorrt_logger(module: str) -> Any:
    """The one logger that TensorRT wants for the life of a process. It keeps the latest errors and prints nothing."""
    return _logger_of(import_extra(module))


@cache
def _logger_of(trt: Any) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=4)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return Logger()
