import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from clips import panning, write_video
from soccer_trt import Engine
from soccer_trt.builder import targets
from soccer_trt.engine.hardware import Gpu
from soccer_trt.media.sources import read_frames
from tiny_model import CLASSES, blotches


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for seed, name in enumerate(["photos/a.png", "photos/ü b.png", "=1+1.png"]):
        Image.fromarray(blotches(seed)[..., ::-1]).save(name)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_build_prints_its_target_and_writes_the_default_name(cli, tiny_onnx):
    status, out, err = cli("build", tiny_onnx, "--target", "cpu")
    assert (status, out) == (0, "tiny.cpu-fp16.onnx\n")
    assert "Target: cpu" in err
    assert "GFLOPs" in err
    assert f"Precision: {Engine('tiny.cpu-fp16.onnx').precision}" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "model.onnx"], "also an input"),
        (["-o", "photos"], "is a folder"),
        (["--fp16", "--fp32"], "exclude each other"),
        (["--int8"], "needs frames"),
        (["--size", "100x100"], "multiple of 32"),
        (["--target", "tpu"], "expected auto"),
        (["--target", "sm61"], "--target cpu"),
        (["--calib", "nowhere"], "nowhere"),
    ],
)
def test_a_bad_build_says_why_and_keeps_the_model(cli, tiny_onnx, arguments, message):
    shutil.copy(tiny_onnx, "model.onnx")
    status, out, err = cli("build", "model.onnx", *arguments)
    assert (status, out) == (1, "")
    assert message in err
    assert Path("model.onnx").read_bytes() == tiny_onnx.read_bytes()


def test_a_gpu_without_a_runtime_is_an_error_not_a_cpu_build(cli, tiny_onnx, monkeypatch):
    monkeypatch.setattr(targets, "chosen_gpu", lambda name: Gpu(0, "RTX 4090", "sm89"))
    monkeypatch.setattr(targets, "is_installed", lambda module: False)
    status, _, err = cli("build", tiny_onnx)
    assert status == 1
    assert all(words in err for words in ("RTX 4090", "pip install", "--target cpu"))


def test_detect_prints_what_the_engine_finds(cli, tiny_artefact):
    status, out, _ = cli("detect", "photos", "--model", tiny_artefact, "--conf", "0.3,ball=0.1")
    first, second = records(out)
    found = Engine(tiny_artefact).detect(blotches(0), {"ball": 0.1, "player": 0.3, "referee": 0.3})
    assert (status, second["source"]) == (0, "photos/ü b.png")
    boxes = [
        {
            "class_id": c,
            "class_name": CLASSES[c],
            "confidence": pytest.approx(p, abs=1e-5),
            "xyxy": pytest.approx(box, abs=0.006),
        }
        for c, p, box in zip(found.class_id, found.confidence, found.xyxy.tolist(), strict=True)
    ]
    assert first == {
        "source": "photos/a.png",
        "frame": 0,
        "time": None,
        "width": 200,
        "height": 120,
        "detections": boxes,
    }
    assert first["detections"]
    assert [
        line["detections"] for line in records(cli("detect", "photos", "--model", tiny_artefact, "--conf", "1")[1])
    ] == [[], []]


def test_csv_has_a_row_for_each_detection_and_no_formulas(cli, tiny_artefact):
    assert cli("detect", "=*.png", "--model", tiny_artefact, "-o", "out.csv")[:2] == (0, "")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["source"] for row in rows] == ["'=1+1.png"] * len(Engine(tiny_artefact).detect(blotches(2)))
    assert float(rows[0]["x2"]) > float(rows[0]["x1"])


def test_one_bad_image_is_reported_and_the_rest_finish(cli, tiny_artefact):
    Path("photos/broken.jpg").write_bytes(b"")
    status, _, err = cli("detect", "photos", "--model", tiny_artefact, "-o", "out.jsonl")
    assert (status, len(records(Path("out.jsonl").read_text()))) == (1, 2)
    assert "broken.jpg" in err


@pytest.mark.parametrize(
    "arguments", [["empty.jpg"], ["missing.jpg"], ["photos", "--conf", "0,3"], ["photos", "--conf", "bal=0.1"]]
)
def test_a_failed_run_keeps_the_earlier_output(cli, tiny_artefact, arguments):
    Path("empty.jpg").touch()
    Path("out.jsonl").write_text("earlier")
    status, _, err = cli("detect", *arguments, "--model", tiny_artefact, "-o", "out.jsonl")
    assert (status, Path("out.jsonl").read_text(), list(Path().glob(".*"))) == (1, "earlier", [])
    assert arguments[-1] in err


def test_detect_gives_each_frame_its_own_boxes_at_any_batch_size(cli, tiny_onnx, tiny_artefact):
    clip = write_video(Path("clip.mp4"), panning(23))
    with Engine(tiny_artefact) as engine:
        expected = [engine.detect(frame.pixels, 0.05).confidence.sum() for frame in read_frames(clip)]
    assert len(set(expected)) == 23
    assert cli("build", tiny_onnx, "--fp32", "--batch", "4", "--target", "cpu", "-o", "four.onnx")[0] == 0
    for model in (tiny_artefact, "four.onnx"):
        lines = records(cli("detect", clip, "--model", model, "--conf", "0.05")[1])
        sums = [sum(box["confidence"] for box in line["detections"]) for line in lines]
        assert sums == pytest.approx(expected, abs=0.01)


def test_detect_gives_every_frame_of_the_clip(cli, shared, tiny_artefact):
    status, out, _ = cli("detect", shared / "data/video/broadcast-720p.mp4", "--model", tiny_artefact)
    times = [line["time"] for line in records(out)]
    assert (status, [line["frame"] for line in records(out)]) == (0, list(range(630)))
    assert times == sorted(set(times))


def test_eval_prints_json_and_a_table(cli, shared, shared_artefact):
    arguments = "eval", shared_artefact("yolo11n-384x640"), "--data", shared / "data/awkward/datasets/coco"
    scores = json.loads(cli(*arguments, "--json")[1])
    assert (scores["images"], scores["classes"]["player"]["instances"]) == (2, 40)
    assert scores["map50"] > scores["map50_95"] > 0.2
    assert f"{scores['classes']['player']['ap50']:.3f}" in cli(*arguments)[1]


def test_bench_reports_what_ran(cli, tiny_artefact):
    result = json.loads(cli("bench", tiny_artefact, "--source", "photos", "--calls", "30", "--json")[1])
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"] <= result["latency_ms"]["max"]
    assert (result["precision"], result["calls"], result["frame_sizes"]) == ("fp32", 30, ["200x120"])
    assert list(result["stages_ms"]) == ["preprocess", "network", "nms"]
    assert "drawn pitch" in cli("bench", tiny_artefact, "--calls", "3")[1]


def test_the_peer_benchmark_compares_equal_detections(shared):
    pytest.importorskip("ultralytics")
    arguments = [shared / "models/yolo11n-384x640.onnx", "--source", "photos", "--data", shared / "data/players-1080p"]
    command = [
        sys.executable,
        Path(__file__).parents[2] / "bench.py",
        *arguments,
        "--target",
        "cpu",
        "--rounds",
        "1",
        "--json",
    ]
    ours, peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["results"].values()
    assert ours["map50_95"] == pytest.approx(peer["map50_95"], abs=0.02)
    assert ours["map50_95"] > 0.3
