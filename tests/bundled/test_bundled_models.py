import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from models.conftest import one_torch_thread  # noqa: F401
from soccer_trt import Engine
from soccer_trt.bundled import NAMES, resolve_model
from soccer_trt.evaluation.datasets import read_dataset
from soccer_trt.models import load_weights
from soccer_trt.training.scoring import score


@pytest.mark.parametrize("name", NAMES)
def test_the_graph_gives_what_the_weights_give(name):
    images = np.random.default_rng(0).random((1, 3, 384, 640), np.float32)
    session = onnxruntime.InferenceSession(resolve_model(Path(name)), providers=["CPUExecutionProvider"])
    with torch.no_grad():
        wanted = load_weights(name)(torch.from_numpy(images)).numpy()
    boxes = np.abs(session.run(None, {"images": images})[0] - wanted)[0, :4]
    assert np.percentile(boxes, 100 if name == "wcc-yolo" else 50) < 0.01  # Clustering may swap neighbours.


@pytest.mark.parametrize(
    ("model", "data", "floor", "tolerance"), [((), "players", 0.75, 0.005), (("football-yolo",), "ball", 0.40, 0.01)]
)
def test_accuracy_as_deployed_and_against_pytorch(cli, shared, model, data, floor, tolerance):
    status, out, _ = cli("eval", *model, "--data", shared / "data" / data, "--target", "cpu", "--json")
    deployed = json.loads(out)
    assert status == 0 and deployed["map50"] >= floor
    if deployed["precision"] == "fp32":
        wanted = score(load_weights(*model or ["wcc-yolo"]), read_dataset(shared / "data" / data), (384, 640))
        for key in "map50", "map50_95":
            assert deployed[key] == pytest.approx(wanted[key], abs=tolerance)


def test_the_default_engine_is_wcc_yolo():
    with Engine(target="cpu") as engine:
        assert (engine.manifest.source, engine.classes) == ("wcc-yolo", ("ball", "goalkeeper", "player", "referee"))


def test_detect_needs_neither_a_model_nor_torch(tmp_path):
    Image.new("RGB", (640, 360), "green").save(tmp_path / "photo.jpg")
    script = "import sys; sys.modules['torch'] = None; from soccer_trt.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "detect", tmp_path / "photo.jpg"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["detections"] == []
