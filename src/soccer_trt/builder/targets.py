"""Turns `--target` into a runtime and the hardware to build for."""

import re
from dataclasses import dataclass, field

from soccer_trt.engine.hardware import Gpu, chosen_gpu, cpu_name
from soccer_trt.engine.openvino_network import openvino_version
from soccer_trt.engine.runtimes import TENSORRT, TENSORRT_RTX, import_extra, install_command, is_installed
from soccer_trt.errors import TargetError

_CPU_INSTEAD = "or build for the CPU with --target cpu"


@dataclass(frozen=True)
class Target:
    runtime: str
    runtime_version: str
    architectures: tuple[str, ...]
    hardware: str
    # The GPU of this machine that can run the result, if any. Like cards share cached builds, so it is not in the repr.
    gpu: Gpu | None = field(default=None, repr=False)

    @property
    def is_cpu(self) -> bool:
        return self.architectures == ("cpu",)

    @property
    def name(self) -> str:
        """What `--target` calls it."""
        return f"gpu:{self.gpu.index}" if self.gpu else ",".join(self.architectures)

    def __str__(self) -> str:
        return f"{', '.join(self.architectures)} ({self.hardware}) with {self.runtime} {self.runtime_version}"


def resolve_target(name: str) -> Target:
    name = name.lower().replace(" ", "")
    gpu = None if name == "cpu" else chosen_gpu(name)
    if name == "cpu" or (name == "auto" and gpu is None):
        return Target("openvino", openvino_version(), ("cpu",), cpu_name())
    if name == "gpu" and gpu is None:
        raise TargetError(
            "--target gpu: this machine has no NVIDIA GPU with a working driver. "
            f"Name the cards to build for, as in --target sm86,sm89, {_CPU_INSTEAD}."
        )
    if gpu is not None and (name in ("auto", "gpu") or name.startswith("gpu:")):
        if is_installed(TENSORRT):
            return Target(TENSORRT, import_extra(TENSORRT).__version__, (gpu.architecture,), gpu.name, gpu)
        if not is_installed(TENSORRT_RTX):
            raise TargetError(f"Found {gpu.name}, but no TensorRT. Run {install_command(TENSORRT)}, {_CPU_INSTEAD}.")
        return _rtx_target([gpu.architecture], gpu.name, gpu)
    if not (architectures := parse_architectures(name)):
        raise TargetError(f"--target {name}: expected auto, cpu, gpu, gpu:N, or GPU architectures such as sm86,sm89.")
    if not is_installed(TENSORRT_RTX):
        raise TargetError(f"--target {name} needs TensorRT-RTX. Run {install_command(TENSORRT_RTX)}, {_CPU_INSTEAD}.")
    return _rtx_target(architectures, "any such GPU", gpu if gpu and gpu.architecture in architectures else None)


def parse_architectures(text: str) -> list[str]:
    """Empty unless `text` is a list such as sm86,sm_89."""
    names = text.lower().replace(" ", "").replace("sm_", "sm").split(",")
    return list(dict.fromkeys(names)) if all(re.fullmatch(r"sm\d+", name) for name in names) else []


def _rtx_target(architectures: list[str], hardware: str, gpu: Gpu | None) -> Target:
    rtx = import_extra(TENSORRT_RTX)
    served = [name.lower() for name in rtx.ComputeCapability.__members__ if name.startswith("SM")]
    if unserved := [name for name in architectures if name not in served]:
        raise TargetError(
            f"TensorRT-RTX {rtx.__version__} builds for {', '.join(served)}, not {unserved[0]}. On that GPU's machine, "
            f"run {install_command(TENSORRT)} and build with --target gpu, {_CPU_INSTEAD}."
        )
    return Target(TENSORRT_RTX, rtx.__version__, tuple(architectures), hardware, gpu)
