import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpu.stand_in.toolchain import SANITIZER_OPTIONS, run, with_sanitizer

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "src/soccer_trt/kernels"
COMPILER = ["c++", "-std=c++17", "-O1", "-Wno-psabi", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FOR_CTYPES = """
#include "cpu/letterbox.h"
extern "C" soccer::Placement letterbox(const soccer::Source* source, uint8_t* input, int width, int height, int fast) {
    return soccer::letterbox(*source, input, width, height, fast);
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    (folder / "entry.cpp").write_text(FOR_CTYPES)
    sources = [path for path in (KERNELS / "cpu").glob("*.cpp") if path.name != "bindings.cpp"]
    command = [*COMPILER, "-shared", "-fPIC", "-I", KERNELS, folder / "entry.cpp", *sources]
    subprocess.run([*command, "-o", folder / "kernels.so"], check=True)
    return folder / "kernels.so"


@pytest.fixture(scope="module")
def exercise(library):
    program = library.with_name("exercise")
    subprocess.run([*COMPILER, "-I", KERNELS, HERE / "exercise.cpp", library, "-o", program], check=True)
    return program


def sanitized_python(library, *arguments):
    paths = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, **SANITIZER_OPTIONS, "SANITIZED_KERNELS": str(library), "PYTHONPATH": paths}
    return run(with_sanitizer([sys.executable, *arguments], "address"), env=environment, cwd=HERE.parents[1])


def test_the_kernels_are_clean_and_allocate_nothing_per_frame(exercise):
    result = subprocess.run([exercise], capture_output=True, text=True)
    assert (result.returncode, result.stderr, result.stdout) == (0, "", "0 allocations while selecting\n")


def test_every_pixel_format_is_clean_at_any_size_stride_and_length(library):
    plugins = ["-p", "kernels.sanitized_frames", "-p", "no:cacheprovider"]
    status, output = sanitized_python(library, "-m", "pytest", "-qxs", *plugins, HERE / "test_frame_properties.py")
    assert status == 0 and int(re.search(r"(\d+) passed", output)[1]) >= 22, output[-6000:]


def test_a_planted_overread_is_caught(exercise, library):
    assert "heap-buffer-overflow" in subprocess.run([exercise, "short"], capture_output=True, text=True).stderr
    assert "AddressSanitizer" in sanitized_python(library, "-m", "kernels.sanitized_frames")[1]
