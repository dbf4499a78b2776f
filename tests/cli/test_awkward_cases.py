"""Every case in the awkward folder, through the command and a real model."""

import json
import shutil
from fractions import Fraction

import numpy as np
import pytest


@pytest.fixture
def folder(shared):
    return shared / "data/awkward"


@pytest.fixture
def model(shared_artefact):
    return shared_artefact("yolo11n-384x640")


def cases(folder, kind):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    return {folder / name: case for name, case in expected.items() if name.startswith(kind)}


def centres(line, least):
    boxes = np.array([box["xyxy"] for box in line["detections"] if box["confidence"] >= least])
    return (boxes[:, :2] + boxes[:, 2:]) / 2 * (1280 / line["width"], 720 / line["height"])


def check_same_people(line, reference, shift=0):
    offsets = centres(line, 0)[None] - (centres(reference, 0.6) + np.array([shift, 0]))[:, None]
    distances = np.linalg.norm(offsets, axis=2).min(axis=1)
    assert len(distances) >= 8
    assert np.percentile(distances, 80) < 3


@pytest.mark.parametrize(("kind", "first"), [("images", "reference.jpg"), ("videos", "h264_bt709_limited.mp4")])
def test_images_and_videos(cli, folder, model, subtests, kind, first):
    status, out, err = cli("detect", folder / kind, "--model", model)
    results = [json.loads(line) for line in out.splitlines()]
    reference = next(line for line in results if line["source"].endswith(first))
    errors = [line for line in err.splitlines() if line.startswith("Error")]
    assert (status, len(errors)) == (1, 2)
    for path, case in cases(folder, kind).items():
        with subtests.test(path.name):
            lines, failed = [line for line in results if line["source"] == str(path)], case["outcome"] == "error"
            assert any(all(word in error for word in case.get("mentions", [path.name])) for error in errors) == failed
            assert [line["frame"] for line in lines] == list(range(case.get("frames", int(not failed))))
            sizes = case.get("sizes") or [[case.get("width"), case.get("height")]] * len(lines)
            assert [[line["width"], line["height"]] for line in lines] == sizes
            times = [float(Fraction(time)) for time in case["pts"]] if "pts" in case else [None] * len(lines)
            assert [line["time"] for line in lines] == pytest.approx(times, abs=1e-9)
            if not case.get("greyscale"):
                for line in lines:
                    check_same_people(line, reference, case.get("pan_x", 0) * line["frame"])


def test_datasets(cli, folder, model, subtests):
    def score(path):
        return cli("eval", model, "--data", path, "--json")

    clean = json.loads(score(folder / "datasets/clean")[1])
    for path, case in cases(folder, "datasets").items():
        with subtests.test(path.parent.name):
            status, out, err = score(path)
            assert status == (case["outcome"] == "error")
            if status:
                assert f"{case['mentions'][0]}, line {case['line']}" in err
                continue
            scores = json.loads(out)
            assert scores["images"] == case["images"]
            assert {name: row["instances"] for name, row in scores["classes"].items()} == case["boxes"]
            if case["outcome"] == "same as reference":
                assert scores["map50_95"] == pytest.approx(clean["map50_95"], abs=0.005)


def test_nothing_is_written_to_a_dataset(cli, folder, tiny_artefact, tmp_path):
    def contents():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    dataset = shutil.copytree(folder / "datasets/clean", tmp_path / "clean")
    before = contents()
    assert cli("eval", tiny_artefact, "--data", dataset)[0] == cli("detect", dataset, "--model", tiny_artefact)[0] == 0
    assert contents() == before
