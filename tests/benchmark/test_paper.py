import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from soccer_trt import Engine
from soccer_trt.benchmark.paper import measure
from soccer_trt.benchmark.paper.published import TABLES
from soccer_trt.benchmark.paper.pytorch import as_images, count_gflops, count_parameters, folded
from soccer_trt.benchmark.paper.untrained import CANDIDATES, match_frame_confidence, untrained_detector
from soccer_trt.media.pitch_scene import draw_pitch
from soccer_trt.models import Detector
from tiny_model import blotches, built

ROWS = [(table, row) for table in TABLES for row in table.rows]
DISTINCT = {row.architecture: (table, row) for table, row in ROWS}


@pytest.mark.parametrize(("table", "row"), DISTINCT.values(), ids=DISTINCT)
def test_each_row_names_the_network_that_has_its_published_size(table, row):
    model = Detector(row.architecture, list("abc")[: table.classes]).eval()
    assert 100 * count_gflops(model, (64, 64)) == pytest.approx(row.gflops, rel=0.05)
    if row.parameters:
        counted = count_parameters(folded(model) if table.folded else model)
        assert counted / table.million == pytest.approx(row.parameters, abs=0.011)


def test_the_published_figures_are_the_papers(shared):
    wcc, football = ((shared / f"papers/{name}.txt").read_text() for name in ("wcc-yolo", "football-yolo"))
    for table, row in ROWS:
        if row.map50_95 is None:
            assert f"{100 * row.map50:.1f}\t{100 * row.recall:.1f}\t{100 * row.precision:.1f}\t{row.gflops}" in football
        else:
            scores = "".join(f"{value:.3f}\t" for value in (row.precision, row.recall, row.map50, row.map50_95))
            assert f"{scores}{row.parameters}\t{row.gflops}\t{row.latency_ms}" in wcc, table.title


def test_untrained_weights_tell_cells_apart_on_a_frame_that_they_were_not_fitted_to():
    frames, size = [draw_pitch(360, 640, seed) for seed in range(3)], (192, 320)
    scores = untrained_detector("yolo11n-p2", 3, frames[:2], size)(as_images(frames[2:], size))[0, 4:].amax(0)
    assert len(scores.topk(CANDIDATES).values.unique()) > 0.9 * CANDIDATES


def test_the_threshold_for_untrained_weights_passes_a_match_frames_cells(tiny_onnx, tmp_path):
    with Engine(built(tiny_onnx, tmp_path / "large.onnx", size=(192, 320))) as engine:
        for frame in map(blotches, range(3)):
            assert len(engine.detect(frame, match_frame_confidence(engine, frame), iou=1)) == CANDIDATES


def test_a_row_with_the_users_weights_is_timed_and_scored(cli, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one_row = [replace(TABLES[0], rows=TABLES[0].rows[:1])]
    monkeypatch.setattr(measure, "PaperRun", partial(measure.PaperRun, tables=one_row, size=(192, 320), seconds=0))
    data = shared / "data/players-1080p"
    arguments = ["--source", data / "val/images", "--data", data, "--calib", data / "val/images", "--target", "cpu"]
    outputs = ["-o", "paper.json", "--chart", "paper.png"]
    status, out, _ = cli("bench", "--paper", "--weights", shared / "models/yolo11n.pt", *arguments, *outputs)
    runs = json.loads(Path("paper.json").read_text())["networks"]["yolo11n"]["runs"]
    assert status == 0
    assert runs["PyTorch"]["accuracy"]["map50"] == pytest.approx(runs["fp32"]["accuracy"]["map50"], abs=0.002)
    assert runs["int8"]["accuracy"]["map50"] > 0.05
    for expected in ("Published (left): RTX 3090", "2.0 (500)", "neither reproduce", "yolo11n.pt"):
        assert expected in out
    assert f"{runs['int8']['accuracy']['map50']:.3f}" in out
    assert "untrained" not in out.lower()
    assert Path("paper.png").stat().st_size > 0

    status, _, err = cli("bench", "--paper", "--weights", shared / "models/wcc-yolo.pt", *arguments)
    assert (status, "which no row is" in err) == (1, True)
