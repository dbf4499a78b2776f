import ast
import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer.main

from clips import panning, write_video
from docs.pages import PAGES, ROOT, examples
from labelled_frames import write_dataset
from soccer_trt import Engine, Frame, bundled
from soccer_trt.cli.main import app
from soccer_trt.kernels import native
from tiny_model import SIZE, assert_same_detections, blotches, brute_force_nms, session

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def readers_files(tiny_onnx, tiny_artefact, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    shutil.copy(tiny_onnx, folder / "model.onnx")
    shutil.copy(tiny_artefact, folder / "model.built")
    write_dataset(folder, tiny_artefact)
    shutil.copytree(folder / "images/val", folder / "frames")
    (folder / "matches").mkdir()
    shutil.copy(write_video(folder / "match.mp4", panning(12)), folder / "matches")
    panning(1)[0].to_image().save(folder / "frame.jpg")
    return folder


@pytest.fixture
def readers_folder(readers_files, tiny_onnx, tmp_path, monkeypatch):
    """The tiny model stands in for the bundled ones too, and timings are short."""
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    for name in bundled.NAMES:
        for suffix in ("graph", "safetensors"):
            (tmp_path / f"{name}.{suffix}").touch()
    monkeypatch.setattr(bundled, "FOLDER", tmp_path)
    monkeypatch.setattr("soccer_trt.bundled.graphs.with_weights", lambda *_: tiny_onnx.read_bytes())
    for name in ("CALLS", "PACED_CALLS"):
        monkeypatch.setattr(f"soccer_trt.cli.bench.{name}", 3)
    for name in ("MEAN_AP", "CLASS_AP", "DETECTION"):  # Random weights do not keep their accuracy in INT8.
        monkeypatch.setattr(f"soccer_trt.calib.gate.{name}_BUDGET", 1)


@each_page
def test_every_example_fits_the_interface(page):
    group = typer.main.get_command(app)
    for example in examples(page):
        if example.arguments is None:
            for node in ast.walk(ast.parse(example.text)):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("soccer_trt"):
                    module = importlib.import_module(node.module)
                    assert all(hasattr(module, alias.name) for alias in node.names), example.text
        else:
            verb, *arguments = example.arguments
            assert verb in group.commands, example.text
            group.commands[verb].make_context(verb, arguments)


@each_page
def test_the_examples_run_in_order(page, readers_folder, cli):
    with Engine("model.built") as engine:
        names = {"bgr": blotches(0, 1080, 1920), "engine": engine, "Engine": Engine, "Frame": Frame, "np": np}
        for example in examples(page):
            if example.can_run and example.arguments is None:
                exec(compile(example.text, str(page), "exec"), names)
                names["engine"] = engine  # An example may have closed its own.
            elif example.can_run:
                status, _, err = cli(*example.arguments)
                assert status == 0, f"{example.text}\n{err}"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("shape", [(120, 200), (333, 101)])
def test_the_hand_off_decoding_gives_the_engines_boxes(tiny_artefact, shape):
    (code,) = (example.text for example in examples(ROOT / "docs/handoff.md") if example.arguments is None)
    exec(code, names := {})
    frame, pixels = blotches(1, *shape), np.empty((1, *SIZE, 3), np.uint8)
    native.letterbox(frame, pixels[0])
    logits, boxes = session(Path(tiny_artefact).read_bytes()).run(["logits", "boxes"], {"pixels": pixels})
    with Engine(tiny_artefact) as engine:
        manifest = json.loads(engine.manifest.to_json())
        xyxy, scores, class_id = names["decode"](logits[0], boxes[0], manifest, shape[1], shape[0])
        kept = brute_force_nms(xyxy, scores, class_id, 0.7)
        clipped = xyxy[kept].clip(0, shape[::-1] * 2)
        assert_same_detections(engine.detect(frame), (clipped, scores[kept], class_id[kept]))
