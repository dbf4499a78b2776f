"""Runs the GPU tests on the CPU: the shipped kernels under the shim, behind the stand-in driver."""

import re

import pytest

from gpu.stand_in.toolchain import Toolchain

FOLDER = "tests/gpu/on_device"
KERNEL_TESTS = [f"{FOLDER}/test_{name}.py" for name in ("letterbox", "selection", "fused_ops")]
PYTEST = ["-m", "pytest", "-q", "-x", "-s", "--tb=short", "-p", "no:cacheprovider", "-m", "gpu"]
CHECK = """
import sys
from soccer_trt.doctor.kernel_checks import KERNEL_CHECKS
from soccer_trt.engine.hardware import nvidia_gpus
KERNEL_CHECKS[sys.argv[1]](nvidia_gpus()[0])
"""

# For each sanitizer, the faults to plant, under the name of doctor's check that meets them.
FAULTS = {
    "address": {
        "letterbox": ("letterbox.cu", "left + (across.weight != 0)", "left + 2"),
        "WTConv": ("wavelet.cu", "y >= 0 && y < height &&", "y >= 0 &&"),
        "DCConv": ("clustering.cu", "other < cells ? other : own", "other + cells * 8"),
    },
    "thread": {
        "decode and NMS": ("select.cu", "    __syncthreads();\n    const int size =", "    const int size ="),
        "WTConv": (
            "wavelet.cu",
            "        __syncthreads();\n        const Value* weight",
            "        const Value* weight",
        ),
    },
    None: {
        "letterbox": ("letterbox.cu", "across.weight, down.weight)", "down.weight, across.weight)"),
        "pixel formats": ("letterbox.cu", "levels[0], levels[1], levels[2]);", "levels[0], levels[2], levels[1]);"),
        "decode and NMS": ("select.cu", "open = !beaten && waiting", "open = false"),
        "WTConv": ("wavelet.cu", "index & 1 ? -1.0f : 1.0f", "1.0f"),
        "DCConv": ("clustering.cu", "lane > 0 && new_key < key_before", "lane > 1 && new_key < key_before"),
    },
}
SYMPTOMS = {"address": "heap-buffer-overflow", "thread": "ThreadSanitizer: data race", None: "differ from the CPU's"}


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    return Toolchain(tmp_path_factory.mktemp("stand-in"))


def assert_passes(result, at_least):
    status, output = result
    assert status == 0, output[-6000:]
    assert int(re.search(r"(\d+) passed", output)[1]) >= at_least, output[-2000:]


def test_pipeline(toolchain):
    assert_passes(toolchain.python(*PYTEST, FOLDER, *(f"--ignore={path}" for path in KERNEL_TESTS)), 45)


def test_kernels_under_address_sanitizer(toolchain):
    tests = [*KERNEL_TESTS, f"{FOLDER}/test_device_frames.py"]
    assert_passes(toolchain.python(*PYTEST, *tests, sanitizer="address"), 47)


def test_kernels_under_thread_sanitizer(toolchain, monkeypatch):
    monkeypatch.setenv("SOCCER_TRT_EXAMPLES", "8")
    assert_passes(toolchain.python(*PYTEST, *KERNEL_TESTS, "-k", "not broadcast", sanitizer="thread"), 11)


@pytest.mark.parametrize(
    ("sanitizer", "check"), [(sanitizer, check) for sanitizer in FAULTS for check in FAULTS[sanitizer]]
)
def test_planted_fault_is_caught(toolchain, sanitizer, check):
    status, output = toolchain.python("-c", CHECK, check, sanitizer=sanitizer, faults=FAULTS[sanitizer].values())
    assert status != 0 and SYMPTOMS[sanitizer] in output, output[-3000:]
    assert sanitizer is None or FAULTS[sanitizer][check][0] in output
