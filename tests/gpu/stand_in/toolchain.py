"""Builds the stand-in driver round the shipped kernels, and runs Python with it in place of NVIDIA's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cuda.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib

from soccer_trt.kernels.cuda.compiler import INCLUDE_FOLDERS

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]
SANITIZERS = {"address": ("address,undefined", "libasan.so"), "thread": ("thread", "libtsan.so")}
COMPILER = ["g++", "-std=c++17", "-fPIC", "-ffp-contract=off", "-Wall", "-Werror", "-Wno-unknown-pragmas", f"-I{HERE}"]
INCLUDES = [f"-I{folder}" for folder in INCLUDE_FOLDERS]
SANITIZER_OPTIONS = {
    "OPENBLAS_NUM_THREADS": "1",
    "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:quarantine_size_mb=16",
    "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
}


def run(command, **options):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    return done.returncode, done.stdout


def compile_cpp(*arguments):
    status, output = run([*COMPILER, *arguments, *INCLUDES])
    assert status == 0, output


def sanitizer_flags(sanitizer):
    return (
        ["-O1", "-g1", f"-fsanitize={SANITIZERS[sanitizer][0]}", "-fno-sanitize-recover=all"] if sanitizer else ["-O2"]
    )


def with_sanitizer(command, sanitizer):
    """For a program that is not instrumented itself, but loads a library that is."""
    if not sanitizer:
        return command
    names = SANITIZERS[sanitizer][1], "libstdc++.so"
    runtimes = [run(["g++", f"-print-file-name={name}"])[1].strip() for name in names]
    command = ["env", f"LD_PRELOAD={' '.join(runtimes)}", *command]
    # Older sanitizers cannot cope with the address randomisation of newer Linux kernels.
    if shutil.which("setarch") and run(["setarch", "-R", "true"])[0] == 0:
        return ["setarch", "-R", *command]
    return command


def _ahead_of(variable, *folders):
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


class Toolchain:
    def __init__(self, folder):
        self._folder, self._built = folder, {}
        headers = find_nvidia_header_directory("cudart")
        assert headers, "cuda.h was not found: pip install nvidia-cuda-runtime"
        compile_cpp("-O2", "-fcf-protection=none", "-c", HERE / "fibers.cpp", "-o", folder / "fibers.o")
        compile_cpp("-O0", "-isystem", headers, "-c", HERE / "driver.cpp", "-o", folder / "driver.o")

    def python(self, *arguments, sanitizer=None, faults=()):
        """Returns the exit status and the output. `faults` are (file, old text, new text) to plant in the kernels."""
        library = self._library(sanitizer, tuple(faults))
        # Under a sanitizer's dlopen, NVRTC no longer finds the library that lies beside it.
        nvrtc = Path(load_nvidia_dynamic_lib("nvrtc").abs_path)
        environment = {
            **os.environ,
            "LD_LIBRARY_PATH": _ahead_of("LD_LIBRARY_PATH", library.parent, nvrtc.parent),
            "PYTHONPATH": _ahead_of("PYTHONPATH", HERE.parents[1]),
            "STAND_IN_CACHE": str(self._folder / "cache"),
            "SOCCER_TRT_CACHE": str(self._folder / "cache"),
            **SANITIZER_OPTIONS,
        }
        command = with_sanitizer([sys.executable, *arguments], sanitizer)
        return run(command, env=environment, cwd=REPOSITORY, timeout=900)

    def _library(self, sanitizer, faults):
        if (sanitizer, faults) not in self._built:
            folder = self._folder / str(len(self._built))
            folder.mkdir()
            for name, old, new in faults:
                source = (folder / name if (folder / name).exists() else INCLUDE_FOLDERS[0] / name).read_text()
                assert source.count(old) == 1, f"{name} no longer has one {old!r}"
                (folder / name).write_text(source.replace(old, new))
            library, objects = folder / "libcuda.so.1", [self._folder / "fibers.o", self._folder / "driver.o"]
            flags = [*sanitizer_flags(sanitizer), "-shared", "-Wl,-soname,libcuda.so.1,-Bsymbolic", f"-I{folder}"]
            compile_cpp(*flags, HERE / "kernels.cpp", *objects, "-o", library)
            self._built[sanitizer, faults] = library
        return self._built[sanitizer, faults]
