"""What a second run does with the first one's folder. Workers are threads here, which start faster."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import pyarrow.dataset
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from archive_runs import identities, in_order, published, segments
from clips import packet_positions, panning, write_video
from soccer_trt.archive import jobs, local_workers
from soccer_trt.archive.model import Model
from soccer_trt.archive.source import Source
from soccer_trt.archive.worker import Worker, unwrapped
from soccer_trt.engine.hardware import Gpu
from soccer_trt.errors import DataError, ModelError
from tiny_model import blotches, built, saved, tiny_detector


class InThisProcess:
    def __init__(self, loading):
        self.loading, self.worker = loading, Worker()

    def load(self):
        return self.run(self.loading)

    def run(self, job):
        return unwrapped(pickle.loads(pickle.dumps(self.worker.answer(pickle.loads(pickle.dumps(job))))))

    def kill(self):
        pass


def video(path, frames=30, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_video(str(path), panning(frames), "libx264", encoder={"g": "6", "preset": "veryfast"}, **settings)


def still(path, seed):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(blotches(seed, 48, 64)).save(path)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local_workers, "LocalProcess", InThisProcess)
    video("in/a.mp4")


@pytest.fixture
def batch(cli, tiny_artefact):
    def run(*arguments, status=0):
        usual = ["--model", tiny_artefact, "--conf", "0.6", "-o", "out", "--segment-frames", "8", "--workers", "2"]
        sys.stderr.reconfigure(errors="backslashreplace")  # As outside pytest.
        ended, out, message = cli("batch", *usual, *arguments)
        assert (ended, out) == (status, ""), message
        return message

    return run


@pytest.fixture
def detect(cli, tiny_artefact):
    return lambda *more: in_order(cli("detect", "--model", tiny_artefact, "--conf", "0.6", *more)[1].splitlines())


def test_same_names_odd_names_and_stills_give_what_detect_gives(batch, detect):
    video("in/day 2/a.mp4", 17)
    video("in/_x=1.jsonl.mp4", 8)
    Path(video("in/b.mp4", 3)).rename(os.fsdecode(b"in/caf\xe9.mp4"))
    for seed in range(3):
        still(f"in/{seed}/축구.png", seed)
    batch("in", "./in/../in/a.mp4")
    assert published("out") == detect("in")
    assert len(published("out")) == 30 + 17 + 8 + 3 + 3


def test_parquet_has_the_same_records_and_reads_as_one_dataset(batch, detect):
    still("in/b.png", 0)
    Path(video("in/b.mp4", 3)).rename(os.fsdecode(b"in/caf\xe9.mp4"))
    scores = sorted(max(box["confidence"] for box in record["detections"]) for record in detect("in", "--conf", "0"))
    conf = str(scores[len(scores) // 2] + 1e-4)
    batch("in", "--format", "parquet", "--conf", conf, "--segment-frames", "1")
    expected = detect("in", "--conf", conf)
    assert {bool(record["detections"]) for record in expected} == {True, False}
    rows = pyarrow.dataset.dataset("out").to_table().to_pylist()
    assert in_order(json.dumps(row).replace(r"\\udce9", r"\udce9") for row in rows) == expected


def test_finished_files_are_not_read_again(batch, monkeypatch):
    still("in/b.png", 0)
    batch("in")
    before = identities("out")
    for owner, name in (Source, "hashed"), (jobs, "plan_ranges"), (jobs, "read_range"), (jobs, "read_frames"):
        monkeypatch.setattr(owner, name, None)
    assert "New frames: 0. Files done before: 2." in batch(Path("in").resolve(), "--segment-frames", "5")
    assert identities("out") == before


def test_any_missing_segments_are_made_again_and_no_others(batch, detect):
    batch("in", "--segment-frames", "4")
    expected = detect("in")

    @settings(max_examples=6, suppress_health_check=list(HealthCheck))
    @given(st.sets(st.sampled_from(segments("out"))), st.integers(1, 40), st.integers(1, 3))
    def check(lost, length, workers):
        for file in lost:
            file.rename(file.with_name(f".{file.name}.0.part"))
        before = identities("out")
        batch("in", "--segment-frames", length, "--workers", workers)
        assert published("out") == expected
        assert before.items() <= identities("out").items()
        assert not list(Path("out").rglob("*.part"))

    check()


def test_a_changed_model_or_option_is_refused(batch, tiny_artefact):
    model = shutil.copy(tiny_artefact, "model.onnx")
    batch("in", "--model", model)
    segments("out")[0].unlink()
    before = identities("out")
    built(saved(tiny_detector(class_bias=-1), Path("other.onnx")), Path(model))
    assert "the model with SHA-256" in batch("in", "--model", model, status=1)
    assert "(now ball=0.1,player=0.6,referee=0.6)" in batch("in", "--conf", "0.6,ball=0.1", status=1)
    assert "--format jsonl (now parquet)" in batch("in", "--format", "parquet", status=1)
    assert "(now ONNX Runtime, fp32)" in batch("in", "--runtime", "onnxruntime", status=1)
    assert identities("out") == before
    assert "New frames: 8." in batch("in", "--conf", "ball=0.6,0.6")


def test_a_worker_refuses_a_model_that_changed_during_the_run(tiny_artefact, tiny_onnx):
    model = Model.of(Path(shutil.copy(tiny_onnx, "model.onnx")))
    shutil.copy(tiny_artefact, "model.onnx")
    with pytest.raises(ModelError, match="changed during the run"):
        model.open("cpu", 1)


def test_a_changed_video_starts_again_and_its_old_results_are_kept(batch, detect):
    batch("in")
    old = [file.read_bytes() for file in segments("out")]
    video("in/a.mp4", 12)
    assert "in/a.mp4: has changed" in batch("in")
    assert published("out") == detect("in")
    assert [file.read_bytes() for file in sorted(Path("out/_superseded").glob("*/*.old"))] == old


def test_a_change_that_keeps_size_and_time_is_seen(batch, detect):
    for seed in range(4):
        still(f"stills/{seed}.bmp", seed)
    batch("stills")
    status = Path("stills/0.bmp").stat()
    still("stills/0.bmp", 9)
    os.utime("stills/0.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    batch("stills/0.bmp")
    assert published("out") == detect("stills")


def test_a_touched_or_copied_archive_keeps_its_results(batch, monkeypatch):
    still("in/b.png", 0)
    batch("in")
    Path("in/a.mp4").touch()
    assert "New frames: 0." in batch("in")
    for name in "in", "out":
        shutil.copytree(name, f"copy/{name}")
    monkeypatch.chdir("copy")
    assert "New frames: 0. Files done before: 2." in batch("in")


def test_one_name_from_two_working_folders_stays_two_videos(batch, detect, monkeypatch):
    other, expected = Path(video("day2/in/a.mp4", 12)).resolve(), detect("in")
    batch("in")
    monkeypatch.chdir("day2")
    batch("in", "-o", "../out")
    assert "New frames: 0." in batch("in", "-o", "../out")
    assert published("../out") == detect(other) + expected


@pytest.mark.parametrize("damage", ["cut off", "in the middle"])
def test_a_damaged_video_keeps_what_detect_keeps_until_it_is_copied_again(batch, detect, damage):
    path = Path(video("in/bad.mp4", 60, options={"movflags": "faststart"}))
    whole, place = path.read_bytes(), packet_positions(path)[28]
    path.write_bytes(whole[: place + 5] if damage == "cut off" else whole[:place] + b"\xff" * 8 + whole[place + 8 :])
    Path("in/empty.mp4").touch()
    expected = detect("in")
    assert 30 < len(expected) < 60
    assert "bad.mp4: is damaged" in batch("in", status=1)
    before = identities("out")
    assert "New frames: 0. Files done before: 1. Files that failed: 2." in batch("in", status=1)
    assert published("out") == expected
    assert identities("out") == before

    path.write_bytes(whole)
    Path("in/empty.mp4").unlink()
    batch("in")
    assert published("out") == detect("in")


def test_a_passing_read_error_costs_no_frames(batch, detect, monkeypatch, read_range=jobs.read_range):
    def failing_at(number):
        def read(*arguments):
            for frame in read_range(*arguments):
                if frame.index == number:
                    raise DataError("the share went away")
                yield frame

        return read

    expected = detect("in")
    for number, kept in (12, 12), (10, 12), (14, 14):
        monkeypatch.setattr(jobs, "read_range", failing_at(number))
        batch("in", status=1)
        assert published("out") == expected[:kept]
    monkeypatch.setattr(jobs, "read_range", read_range)
    batch("in")
    assert published("out") == expected


def test_a_bad_still_is_tried_again_alone(batch, detect):
    for seed in range(4):
        still(f"stills/{seed}.png", seed)
    Path("stills/1.png").write_bytes(b"no picture")
    assert "1.png: is empty or not an image" in batch("stills", status=1)
    assert published("out") == detect("stills")
    still("stills/1.png", 1)
    assert "New frames: 1. Files done before: 3." in batch("stills")
    segments("out")[0].unlink()
    batch("stills")
    assert published("out") == detect("stills")


def test_a_video_that_grows_during_the_run_is_not_published(batch, monkeypatch, read_range=jobs.read_range):
    def read_and_grow(path, *arguments):
        yield from read_range(path, *arguments)
        with path.open("ab") as file:
            file.write(b"\0")

    monkeypatch.setattr(jobs, "read_range", read_and_grow)
    assert "changed during the run" in batch("in", status=1)
    assert segments("out") == []


def test_a_video_that_breaks_every_worker_does_not_stop_the_rest(batch, detect, monkeypatch, read=jobs.read_range):
    video("in/b.mp4", 5)
    monkeypatch.setattr(jobs, "read_range", lambda path, *more: read(path, *more) if path.stem == "a" else 1 / 0)
    assert "in/b.mp4: 3 workers in turn were lost on it (ZeroDivisionError" in batch("in", status=1)
    assert published("out") == detect("in/a.mp4")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("out/mine.jsonl", "{}", "holds mine.jsonl"),
        ("out", "", "cannot be written as a folder"),
        ("out/_settings.json", '{"format_version": 2}', "has format 2"),
        ("out/_settings.json", "[", "is damaged"),
        ("out/a-0/_sources.json", '{"format_version": 1, "sources": 3}', "is damaged"),
    ],
)
def test_a_folder_that_is_not_as_a_run_left_it_is_refused(batch, file, text, message):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)
    assert message in batch("in", status=1)
    assert Path(file).read_text() == text


@pytest.mark.parametrize(
    "arguments", [("--model", "in/a.mp4"), ("--conf", "goal=0.1"), ("--runtime", "tvm"), ("--target", "gpu:7")]
)
def test_a_bad_option_is_named_and_does_not_bind_the_folder(batch, tiny_onnx, arguments):
    message = batch("in", "--model", tiny_onnx, *arguments, status=1)
    assert arguments[1] in message
    assert "lost" not in message
    batch("in")


@pytest.mark.parametrize(
    ("target", "count", "targets"),
    [
        ("auto", None, ["gpu:0", "gpu:1"] * 3),
        ("gpu", 3, ["gpu:0", "gpu:1", "gpu:0"]),
        ("gpu:1", None, ["gpu:1"] * 4),
        ("cpu", 2, ["cpu"] * 2),
    ],
)
def test_workers_are_dealt_out_among_the_gpus(tiny_onnx, monkeypatch, target, count, targets):
    monkeypatch.setattr(local_workers, "nvidia_gpus", lambda: [Gpu(index, "a GPU", "sm89") for index in range(2)])
    monkeypatch.setattr(local_workers, "cpu_count", lambda: 12)
    workers = local_workers.LocalWorkers(Model.of(tiny_onnx), target, count)
    assert [workers.start(index).loading.args[1] for index in range(workers.count)] == targets
