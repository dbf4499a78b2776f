import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from torch import nn

from export.onnx_runners import compile_openvino, openvino
from models.torch_blocks import noise, randomised
from soccer_trt.engine.hardware import cpu_flags
from soccer_trt.export import to_onnx
from soccer_trt.models import Conv, DCConv, Hamburger

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def model():
    """Convolutions at both ends, since OpenVINO keeps the tail of a graph in FP32 anyway."""
    blocks = Conv(3, 32), DCConv(32, 4), Conv(32, 32), Hamburger(32), Conv(32, 8), Conv(8, 8)
    return to_onnx(randomised(nn.Sequential(*blocks)), (12, 20))


def test_pinning_keeps_the_names_and_the_results(model):
    x = noise(1, 3, 12, 20).numpy()
    pinned, plain = (compile_openvino(model, pin=pin)({"images": x})["output0"] for pin in (True, False))
    np.testing.assert_allclose(pinned, plain, atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="preloads a library built with g++")
def test_the_cpu_plugin_sees_every_marked_node_as_pinned(model, tmp_path):
    """Holds on any CPU: the plugin asks this of each node as it builds its graph, whether or not it has bf16."""
    package, spy = Path(openvino.__file__).parent, tmp_path / "spy.so"
    (library,) = package.glob("libs/libopenvino.so*")
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{package}/include", f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["g++", *flags, HERE / "openvino_spy.cpp", library, "-o", spy], check=True)
    onnx.save(model, tmp_path / "m.onnx")
    script = "import sys, onnx, onnx_runners; onnx_runners.compile_openvino(onnx.load(sys.argv[1]))"
    command, environment = [sys.executable, "-c", script, tmp_path / "m.onnx"], os.environ | {"LD_PRELOAD": str(spy)}
    lines = subprocess.check_output(command, cwd=HERE, env=environment, text=True).splitlines()
    answers = [line.split(maxsplit=2) for line in lines]
    marked = [(pinned, kind, name) for pinned, kind, name in answers if "keep_fp32" in name and kind != "Constant"]
    assert {kind for _, kind, _ in marked} >= {"ReduceSum", "TopK", "MatMul", "Softmax", "Convolution"}
    assert [name for pinned, _, name in marked if pinned != "1"] == []
    assert any(pinned == "0" and kind == "Convolution" for pinned, kind, _ in answers)


@pytest.mark.skipif("avx512bw" not in cpu_flags(), reason="OpenVINO runs or emulates bf16 only with AVX-512")
def test_marked_nodes_run_in_fp32_under_bf16(model):
    def precisions(pin):
        nodes = compile_openvino(model, "bf16", pin).get_runtime_model().get_ops()
        return {
            node.rt_info["runtimePrecision"].astype(str)
            for node in nodes
            if "keep_fp32" in node.friendly_name
            and node.rt_info["layerType"].astype(str) in {"MatMul", "Reduce", "TopK", "Softmax", "Convolution"}
        }

    assert "bf16" in precisions(pin=False)
    assert precisions(pin=True) == {"f32"}
