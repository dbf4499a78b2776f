import math
from dataclasses import replace

import pytest
import torch

from soccer_trt.errors import ModelError
from soccer_trt.evaluation.datasets import read_dataset
from soccer_trt.models import ARCHITECTURES, Detector, load_weights, save_weights
from soccer_trt.training import run as run_module
from soccer_trt.training.batches import Batches
from soccer_trt.training.footage import Footage
from soccer_trt.training.learner import Learner
from soccer_trt.training.recipes import RECIPES, Recipe, preset
from soccer_trt.training.run import Run
from soccer_trt.training.scoring import score
from soccer_trt.training.starting import starting_model

SMALL = Recipe(size=(64, 96), crop=(64, 96), batch=4, epochs=4)
QUICK = ["--size", "64x96", "--crop", "64x96", "--batch", "4"]


@pytest.fixture(autouse=True)
def few_reports(monkeypatch):
    monkeypatch.setattr(run_module, "REPORTS", 1)


def test_overfits_a_few_frames(drawn_dataset, tmp_path):
    data, output = drawn_dataset(), tmp_path / "out.safetensors"
    plain = replace(SMALL, tile_heights=(1, 1), zoom=(0.99, 1.01), colour=0, recolour_kits=0, pasted_balls=0)
    Run("wcc-yolo", [data], output, replace(plain, epochs=70)).finish()
    assert score(load_weights(output), read_dataset(data), SMALL.size)["map50"] > 0.9


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_step_reaches_every_layer_before_the_head(drawn_dataset, architecture):
    recipe = replace(preset("soccer", architecture), size=(64, 96), crop=(64, 96), batch=2, weight_decay=0)
    model = starting_model(architecture, ["ball", "player"], None, 0)
    before = {name: weight.clone() for name, weight in model.model[:-1].named_parameters() if weight.requires_grad}
    Learner(model, recipe, torch.device("cpu")).step(
        Batches(Footage([drawn_dataset()], [], recipe.size), recipe)[0], 0.5
    )
    assert [name for name, weight in before.items() if weight.equal(model.model.get_parameter(name))] == []


def test_bf16_gives_about_the_same_loss(drawn_dataset):
    batch = Batches(Footage([drawn_dataset()], [], SMALL.size), SMALL)[0]
    full, half = (
        Learner(starting_model("football-yolo", ["a", "b"], None, 0), SMALL, torch.device("cpu"), bf16).step(batch, 0)
        for bf16 in (False, True)
    )
    assert half == pytest.approx(full, rel=0.15)
    assert half != full


def test_a_killed_run_resumes_to_the_same_weights(drawn_dataset, tmp_path, monkeypatch):
    data, whole, killed = [drawn_dataset()], tmp_path / "whole.safetensors", tmp_path / "killed.safetensors"
    recipe = replace(SMALL, whole_frames=0.3)
    Run("yolo11n", data, whole, recipe).finish()

    def kill_half_way(percentages):
        yield from percentages[:50]
        raise KeyboardInterrupt

    monkeypatch.setattr(run_module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        Run("yolo11n", data, killed, recipe).finish(kill_half_way)
    assert not killed.exists()
    with pytest.raises(ModelError, match=r"other settings \(rate was"):
        Run("yolo11n", data, killed, replace(recipe, rate=0.5))
    resumed = Run("yolo11n", data, killed, recipe)
    assert resumed.progress == 0.5
    resumed.finish()
    assert killed.read_bytes() == whole.read_bytes()
    assert not resumed.checkpoint.exists()


def test_fine_tuning_keeps_what_a_known_class_has_learnt(tmp_path):
    source, images = Detector("yolo11n", ["ball", "player"]).eval(), torch.rand(1, 3, 64, 64)
    save_weights(source, tmp_path / "source.safetensors")
    tuned = starting_model("yolo11n", ["coach", "Player", "ball"], tmp_path / "source.safetensors", 0)
    torch.testing.assert_close(tuned(images)[:, [0, 1, 2, 3, 6, 5]], source(images))
    save_weights(tuned, tmp_path / "tuned.safetensors")
    assert load_weights(tmp_path / "tuned.safetensors").names == ("coach", "Player", "ball")


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_command_trains_within_a_time_budget(cli, drawn_dataset, tmp_path, recipe):
    output = tmp_path / "out.safetensors"
    options = "--recipe", recipe, "--minutes", "0.002", "--hold-out", "m0*", *QUICK
    status, out, err = cli("train", "yolo11n", "--data", drawn_dataset(), "-o", output, *options)
    assert (status, out.strip()) == (0, str(output))
    assert "100%" in err and "Held-out AP50: ball" in err
    assert load_weights(output).names == ("ball", "player")
    assert (tmp_path / "out.safetensors.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("damaged", "content", "options", "message"),
    [
        ("data/labels/m2.txt", "0 .5 .5 .1 .1\n7 .5 .5 .1 .1", [], "m2.txt, line 2"),
        ("data/images/m3.png", "", [], "m3.png: is empty"),
        ("out.safetensors.checkpoint", "half", [], "is not a whole training checkpoint"),
        ("unused", "", ["--hold-out", "typo*"], "matches no training image"),
        ("unused", "", ["--hold-out", "*"], "no label to train on"),
        ("unused", "", ["--minutes", math.nan], "--minutes nan"),
        ("unused", "", ["--weights", "wcc-yolo"], "holds wcc-yolo, not yolo11n"),
        ("unused", "", ["--target", "gpu:99"], "PyTorch sees"),
    ],
)
def test_bad_input_is_refused_before_training(cli, drawn_dataset, tmp_path, damaged, content, options, message):
    data, output = drawn_dataset(), tmp_path / "out.safetensors"
    (tmp_path / damaged).write_text(content)
    output.write_text("earlier")
    status, _, err = cli("train", "yolo11n", "--data", data, "-o", output, "--epochs", "1", *QUICK, *options)
    assert status == 1 and message in err and "Training yolo11n" not in err
    assert output.read_text() == "earlier"
