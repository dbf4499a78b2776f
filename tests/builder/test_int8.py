import numpy as np
import onnx
import pytest
from PIL import Image

from soccer_trt import DataError, Engine, ModelError
from soccer_trt.builder import int8
from soccer_trt.engine.hardware import cpu_flags
from soccer_trt.evaluation.datasets import read_dataset
from soccer_trt.evaluation.evaluate import evaluate
from soccer_trt.graph.static_shapes import runnable
from tiny_model import SIZE, blotches, built, saved, session, tiny_detector


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for seed in range(60):
        Image.fromarray(blotches(seed, *SIZE)).save(folder / f"{seed}.png")
    return folder


def fragile(net, x):
    """A layer whose input sits on a large offset that it takes off again: harmless in floats, ruinous in 8 bits."""
    weight = np.eye(16)[net.random.permutation(16), :, None, None]
    return net("Conv", net("Add", x, 500.0), weight, np.full(16, -500.0))


def steady_detector(middle=None):
    """One class and calm boxes, so that ordinary rounding does not reshuffle the detections."""
    return tiny_detector(classes=["ball"], middle=middle, box_gain=0.2, class_bias=0)


def logits_of(model, frame):
    return session(model).run(["logits"], {"pixels": frame[None]})[0]


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy"])
def test_each_method_stays_close_to_fp32(tiny_onnx, tiny_artefact, frames, tmp_path, method):
    artefact = built(tiny_onnx, tmp_path / "int8.onnx", precision="int8", calib=frames, calib_method=method, gate=False)
    exact = logits_of(tiny_artefact, blotches(99, *SIZE))
    assert 0 < (logits_of(artefact, blotches(99, *SIZE)) - exact).std() < 0.08 * exact.std()
    engine = Engine(artefact)
    assert (engine.precision, Engine(artefact, runtime="onnxruntime").precision) == ("int8", "int8")
    assert engine.manifest.choices["int8"]["share"] > 0.95


def test_no_quantiser_covers_an_output_and_weights_cannot_saturate(tiny_onnx, frames, tmp_path):
    graph = onnx.load(built(tiny_onnx, tmp_path / "int8.onnx", precision="int8", calib=frames, gate=False)).graph
    writers = {output: node for node in graph.node for output in node.output}
    waiting = [writers["logits"], writers["boxes"]]
    for node in waiting:
        assert node.op_type in ("Concat", "Reshape", "Transpose", "Conv")
        waiting += [writers[name] for name in node.input if name in writers and node.op_type != "Conv"]
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.data_type == tensor.INT8]
    assert max(np.abs(weight).max() for weight in weights) == 64


def test_the_gate_moves_the_sensitive_layer_back(frames, tmp_path):
    model, said = steady_detector(fragile), []
    culprit = [node.name for node in model.graph.node if node.op_type == "Conv"][2]
    artefact = built(
        saved(model, tmp_path / "m.onnx"), tmp_path / "int8.onnx", precision="int8", calib=frames, report=said.append
    )
    record = Engine(artefact).manifest.choices["int8"]
    assert f"moving back to 16 bits: {culprit}," in "\n".join(said)
    assert culprit in record["moved_back"]
    assert 0.5 <= record["share"] < 1


@pytest.mark.skipif("avx512bw" not in cpu_flags(), reason="OpenVINO runs or emulates bf16 only with AVX-512")
def test_the_gate_gives_up_bf16_before_it_gives_up(frames, tmp_path, monkeypatch):
    monkeypatch.setattr("soccer_trt.engine.openvino_network.fastest_float", lambda: "bf16")
    monkeypatch.setattr("soccer_trt.builder.int8.Int8Build._choose_float_type", lambda _: "bf16")
    source = saved(steady_detector(fragile), tmp_path / "m.onnx")
    artefact = built(source, tmp_path / "int8.onnx", precision="int8", calib=frames)
    assert Engine(artefact).manifest.choices["float_type"] == "fp32"


def test_a_model_that_needs_most_layers_back_fails_and_writes_nothing(frames, tmp_path):
    def mostly_fragile(net, x):
        for _ in range(20):
            x = fragile(net, x)
        return x

    source, output = saved(steady_detector(mostly_fragile), tmp_path / "m.onnx"), tmp_path / "int8.onnx"
    output.write_bytes(b"earlier")
    with pytest.raises(ModelError, match=r"fails the accuracy gate.*under half.*--fp16"):
        built(source, output, precision="int8", calib=frames)
    assert output.read_bytes() == b"earlier"


def test_frames_that_cannot_judge_are_refused(tiny_onnx, frames, tmp_path):
    with pytest.raises(DataError, match="has 1 frames"):
        built(tiny_onnx, tmp_path / "int8.onnx", precision="int8", calib=frames / "0.png")
    blind = saved(tiny_detector(class_bias=-20), tmp_path / "blind.onnx")
    with pytest.raises(DataError, match="cannot be judged"):
        built(blind, tmp_path / "int8.onnx", precision="int8", calib=frames)


def test_ranges_are_measured_again_only_when_something_changed(tiny_onnx, frames, tmp_path, monkeypatch):
    monkeypatch.setenv("SOCCER_TRT_CACHE", str(tmp_path / "cache"))
    measure, calls = int8.measure_channels, []
    monkeypatch.setattr(int8, "measure_channels", lambda *arguments: calls.append(1) or measure(*arguments))

    def measurements(source=tiny_onnx, calib=frames, **options):
        built(source, tmp_path / "int8.onnx", precision="int8", calib=calib, gate=False, **options)
        return len(calls), logits_of(tmp_path / "int8.onnx", blotches(0, *options.get("size", SIZE))).tobytes()

    first = measurements()
    assert measurements() == first
    for entry in (tmp_path / "cache/kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert measurements() == (2, first[1])
    assert measurements(size=(32, 32))[0] == 3
    assert measurements(calib=frames / "1*.png")[0] == 4
    assert measurements(saved(tiny_detector(class_bias=0), tmp_path / "other.onnx"))[0] == 5


def test_wcc_yolo_keeps_its_accuracy_and_the_ball(shared, shared_artefact, tmp_path):
    artefact = built(
        shared / "models/wcc-yolo-384x640.onnx", tmp_path / "int8.onnx", precision="int8", calib=shared / "data/players"
    )
    engines = Engine(shared_artefact("wcc-yolo-384x640")), Engine(artefact)
    exact, rounded = (evaluate(e.detect, e.classes, read_dataset(shared / "data/players")) for e in engines)
    assert exact["map50_95"] - rounded["map50_95"] <= 0.01
    assert round(53 * (exact["classes"]["ball"]["recall"] - rounded["classes"]["ball"]["recall"])) <= 2


@pytest.mark.parametrize("name", ["yolo11n-384x640", "wcc-yolo-384x640"])
def test_tensorrt_builds_a_real_int8_graph(tensorrt_graph, shared, name):
    calib = shared / "data/players-1080p"
    graph, manifest = tensorrt_graph(shared / f"models/{name}.onnx", "int8", calib=calib, gate=False)
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.graph.initializer}
    zero_points = [constants[node.input[2]] for node in graph.graph.node if node.op_type.endswith("uantizeLinear")]
    assert len(zero_points) > 200
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zero_points)
    assert manifest.choices["int8"]["share"] > 0.9
    assert manifest.choices["rewrites"]


def test_the_gates_simulation_errs_as_much_as_the_graph_that_tensorrt_is_given(
    tensorrt_graph, frames, tmp_path, monkeypatch
):
    worker, judged = int8.cpu_worker, []
    monkeypatch.setattr(int8, "cpu_worker", lambda model, *rest: judged.append(runnable(model)) or worker(model, *rest))
    given = tensorrt_graph(saved(steady_detector(), tmp_path / "m.onnx"), "int8", calib=frames)[0]
    exact, simulated, real = (
        np.array([logits_of(graph, blotches(seed, *SIZE)) for seed in range(90, 96)])
        for graph in (judged[0], judged[-1], given)
    )
    assert (simulated - exact).std() == pytest.approx((real - exact).std(), rel=0.2)
    assert (simulated - exact).std() > 0.01
