import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from soccer_trt.builder import int8


@pytest.fixture
def bench(cli, dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = ["--source", dataset.parent / "images/val", "--target", "cpu"]
    return lambda *arguments: cli("bench", *source, *arguments)


def test_a_sweep_scores_and_times_each_artefact(bench, tiny_onnx, dataset):
    sweep = ["--size", "64x96, 32X32", "--batch", "1,2,2", "--precision", "fp32", "--calls", "4", "--data", dataset]
    status, out, _ = bench(tiny_onnx, *sweep, "-o", "runs.json", "--chart", "runs.png")
    runs = json.loads(Path("runs.json").read_text())["runs"]
    assert status == 0
    assert [(run["input_size"], run["batch"], len(run["samples_ms"])) for run in runs] == [
        ([64, 96], 1, 4),
        ([64, 96], 2, 8),
        ([32, 32], 1, 4),
        ([32, 32], 2, 8),
    ]
    balls = [run["accuracy"]["classes"]["ball"]["ap50"] for run in runs]
    assert balls[0] == pytest.approx(balls[1], abs=0.01)
    assert balls[0] > 0.9 > balls[2]  # The labels are what it finds at the first size.
    for run, ball, line in zip(runs, balls, out.splitlines()[1:], strict=False):
        assert f"{max(run['samples_ms']):.2f}" in line
        assert line.split()[-2] == f"{ball:.3f}"
    assert Image.open("runs.png").convert("L").getextrema() == (0, 255)


def test_a_failed_build_loses_no_other_result(bench, tiny_onnx, dataset, monkeypatch):
    monkeypatch.setattr(int8, "SMALLEST_INT8_SHARE", 1.1)
    status, out, err = bench(tiny_onnx, "--precision", "int8,fp32", "--calib", dataset, "--calls", "2", "--json")
    failed, timed = json.loads(out)["runs"]
    assert (status, timed["precision"], "samples_ms" in timed) == (1, "fp32", False)
    assert "can run in INT8" in failed["error"]
    assert failed["error"] in err


def test_a_feed_that_is_too_fast_misses_its_deadlines(bench, tiny_artefact):
    feed = ["--fps", "10000", "--cameras", "8", "--calls", "5", "--deadline-ms", "0.001"]
    status, out, _ = bench(tiny_artefact, *feed, "--chart", "feed.SVG")
    assert status == 0
    assert "40 of 40 deadlines" in out
    assert "frames queue" in out
    assert "deadline" in Path("feed.SVG").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fps", "nan"], "expected a rate"),
        (["--fps", "0"], "expected a rate"),
        (["--fps", "50", "--deadline-ms", "0"], "above 0"),
        (["--fps", "50", "--cameras", "64", "--calls", "20000"], "limited to"),
        (["--cameras", "2"], "--fps 50"),
        (["--precision", "fp8"], "fp32,fp16,int8"),
        (["--precision", "int8"], "needs frames"),
        (["--calib", "."], "--precision int8"),
        (["--precision", "int8", "--calib", "nowhere"], "nowhere"),
        (["--batch", "0,1"], "from 1 to 64"),
        (["--size", "64x96,100"], "multiple of 32"),
        (["--size", "32,64", "--batch", ",".join(map(str, range(1, 64)))], "over the limit"),
        (["--size", "64"], "already a built artefact"),
        (["--size", "64", "--data", "nowhere.yaml"], "nowhere.yaml"),
        (["--chart", "chart.bmp"], ".png"),
        (["-o", "model.built"], ".json"),
        (["--data", "labels.json", "-o", "labels.json"], "also an input"),
        (["--weights", "best.pt"], "for --paper"),
        (["--paper"], "leave out model"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(bench, tiny_artefact, arguments, message):
    shutil.copy(tiny_artefact, "model.built")
    Path("labels.json").write_text("{}")
    status, out, err = bench("model.built", *arguments)
    assert (status, out) == (1, "")
    assert message in err
    assert sorted(path.name for path in Path().iterdir()) == ["labels.json", "model.built"]
    assert Path("labels.json").read_text() == "{}"
