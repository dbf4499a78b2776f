"""Training steps of YOLO11n beside Ultralytics', on the same crops and batch."""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.peer import keep_peer_offline
from benchmarks.race import speed_up
from soccer_trt.sizes import parse_size
from soccer_trt.training.batches import Batch, Batches
from soccer_trt.training.footage import Footage
from soccer_trt.training.learner import Learner
from soccer_trt.training.machine import tune_process
from soccer_trt.training.recipes import RECIPES, Recipe
from soccer_trt.training.starting import starting_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", choices=RECIPES, default="soccer")
    parser.add_argument("--crop", type=parse_size, default=(320, 320))
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=10)
    given = parser.parse_args()
    tune_process()  # The peer gains from it too.
    recipe = replace(RECIPES[given.recipe], crop=given.crop, batch=given.batch)
    footage = Footage([given.data], [], recipe.size)
    footage.check_images()
    batches = Batches(footage, recipe)
    learner = Learner(starting_model("yolo11n", footage.classes, None, 0), recipe, torch.device("cpu"))
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        keep_peer_offline(Path(folder))
        peer_step = _peer_step(len(footage.classes), recipe)
        for step in range(2 + given.rounds):
            marks = [time.perf_counter()]
            batch = batches[step]
            marks.append(time.perf_counter())
            learner.step(batch, 0.05)
            marks.append(time.perf_counter())
            peer_step(batch)
            seconds.append(np.diff([*marks, time.perf_counter()]))
    cutting, ours, theirs = np.array(seconds[2:]).T[..., None]
    for name, times in {
        "soccer-trt": ours,
        "with augmentation": ours + cutting,
        "Ultralytics, without": theirs,
    }.items():
        print(f"{name:<22}{given.batch / np.median(times):6.1f} images/s")
    print(f"Speed-up {speed_up(ours, theirs)}; with only our augmentation counted, {speed_up(ours + cutting, theirs)}")


def _peer_step(classes: int, recipe: Recipe) -> Callable[[Batch], None]:
    """The peer's own model, loss and average, with its cheapest optimiser. Channels-last is its faster layout."""
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel
    from ultralytics.utils.torch_utils import ModelEMA

    model = DetectionModel("yolo11n.yaml", nc=classes, verbose=False).train().to(memory_format=torch.channels_last)
    model.args = get_cfg()
    average, optimiser = ModelEMA(model), torch.optim.SGD(model.parameters(), 0.001, 0.9, nesterov=True)

    def step(batch: Batch) -> None:
        start, end = (batch.boxes / torch.tensor(recipe.crop[::-1] * 2)).chunk(2, 1)
        labels = {"batch_idx": batch.image_of.float(), "cls": batch.class_id[:, None].float()}
        boxes = torch.cat([(start + end) / 2, end - start], 1)
        model({"img": batch.images.permute(0, 3, 1, 2) / 255, "bboxes": boxes, **labels})[0].sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimiser.step()
        optimiser.zero_grad()
        average.update(model)

    return step
