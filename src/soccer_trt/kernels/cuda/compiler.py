"""Compiles the kernels with NVRTC, so that users need a driver and no toolkit."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from soccer_trt.errors import TargetError, install_extra
from soccer_trt.kernels.cache import keep_compiled, read_compiled

INCLUDE_FOLDERS = (Path(__file__).parent, Path(__file__).parents[1])
PIPELINE_SOURCES = ("upload.cu", "letterbox.cu", "select.cu")
FUSED_OP_SOURCES = ("wavelet.cu", "clustering.cu")
# Multiplies and adds fuse only where the source says so, which makes overlaps and distances round as on the CPU.
COMPILER_OPTIONS = ("--std=c++17", "--fmad=false")
INSTALL_NVRTC = f"Run {install_extra('cuda')}."


def cached_cubin(sources: Sequence[str], architecture: str) -> bytes:
    """A cubin and not PTX, which a driver older than NVRTC may refuse."""
    key = repr((sources, architecture, COMPILER_OPTIONS, _source_texts()))
    if (cubin := read_compiled(key)) is None:
        cubin, _ = compile_cubin(sources, architecture)
        keep_compiled(key, cubin)
    return cubin


def compile_cubin(sources: Sequence[str], architecture: str) -> tuple[bytes, str]:
    """Returns the cubin, and the compiler's report of each kernel's registers and spills."""
    version, nvrtc = nvrtc_version(), _bindings()
    known = _checked(nvrtc.nvrtcGetSupportedArchs())
    if (number := int(architecture.removeprefix("sm"))) not in known:
        raise TargetError(
            f"NVRTC {version} compiles for sm{min(known)} to sm{max(known)}, not {architecture}. "
            + ("Use --target cpu." if number < min(known) else "Run `pip install --upgrade nvidia-cuda-nvrtc`.")
        )
    main = "".join(f'#include "{source}"\n' for source in sources).encode()
    program = _checked(nvrtc.nvrtcCreateProgram(main, b"soccer.cu", 0, [], []))
    try:
        # NVRTC's own cache goes through the driver, and would only repeat ours.
        options = [*COMPILER_OPTIONS, f"--gpu-architecture=sm_{number}", "--ptxas-options=-v", "--no-cache"]
        options += [f"-I{folder}" for folder in INCLUDE_FOLDERS]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [os.fsencode(option) for option in options])
        log = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode(errors="replace")
        if status:
            raise TargetError(f"NVRTC {version} cannot compile our kernels ({log.strip(chr(0))}). {INSTALL_NVRTC}")
        return _read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log
    finally:
        _checked(nvrtc.nvrtcDestroyProgram(program))


def nvrtc_version() -> str:
    try:
        _, major, minor = _bindings().nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise TargetError(f"NVRTC cannot be loaded ({str(error).splitlines()[0]}). {INSTALL_NVRTC}") from error
    return f"{major}.{minor}"


def _bindings() -> Any:
    return importlib.import_module("cuda.bindings.nvrtc")


def _source_texts() -> list[bytes]:
    own, kernels = INCLUDE_FOLDERS
    return [path.read_bytes() for path in sorted([*own.glob("*.cu"), *own.glob("*.h"), *kernels.glob("maths/*.h")])]


def _read(program: Any, get_size: Any, get_content: Any) -> bytes:
    content = bytearray(_checked(get_size(program)))
    _checked(get_content(program, content))
    return bytes(content)


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise TargetError(f"NVRTC failed with {result[0].name}. {INSTALL_NVRTC}")
    return result[-1]
