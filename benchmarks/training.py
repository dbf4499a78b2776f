"""Training steps of YOLO11n beside Ultralytics', on the same crops and batch."""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.peer import keep_peer_offline
from benchmarks.race import speed_up
from soccer_trt.sizes import parse_size
from soccer_trt.training.batches import Batch, Batches
from soccer_trt.training.footage import Footage
from soccer_trt.training.learner import Learner
from soccer_trt.training.machine import tune_process
from soccer_trt.training.recipes import RECIPES, Recipe
from soccer_trt.training.starting import starting_model

_WARM_UP = 2
_PEERS = {"Ultralytics": False, "Ultralytics, tuned": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", choices=RECIPES, default="soccer")
    parser.add_argument("--crop", type=parse_size, default=(320, 320))
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--bf16", action="store_true", help="for soccer-trt only")
    given = parser.parse_args()
    tune_process()
    recipe = replace(RECIPES[given.recipe], crop=given.crop, batch=given.batch)
    footage = Footage([given.data], [], recipe.size)
    footage.check_images()
    batches = Batches(footage, recipe)
    learner = Learner(starting_model("yolo11n", footage.classes, None, 0), recipe, torch.device("cpu"), given.bf16)
    seconds = []
    with ExitStack() as stack:
        keep_peer_offline(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        # A process each, because the allocator's settings are a process's.
        spawn = multiprocessing.get_context("spawn")
        peers = {tuned: stack.enter_context(ProcessPoolExecutor(1, spawn)) for tuned in _PEERS.values()}
        for step in range(_WARM_UP + given.rounds):
            began = time.perf_counter()
            batch = batches[step]
            cut = time.perf_counter()
            learner.step(batch, 0.05)
            seconds.append([cut - began, time.perf_counter() - cut])
            # Sending tensors would start a second OpenMP team here, and libgomp then stops its threads spinning.
            arrays = [tensor.numpy() for tensor in batch]
            for tuned, peer in peers.items():
                seconds[-1].append(peer.submit(_time_peer, len(footage.classes), recipe, tuned, arrays).result())
    cutting, ours, *theirs = np.array(seconds[_WARM_UP:]).T[..., None]
    print(f"soccer-trt: {given.batch / np.median(ours):.1f} images/s")
    print(f"soccer-trt, cutting the crops too: {given.batch / np.median(ours + cutting):.1f} images/s")
    for name, times in zip(_PEERS, theirs, strict=True):
        print(f"{name}: {given.batch / np.median(times):.1f} images/s; speed-up {speed_up(ours, times)}")


def _time_peer(classes: int, recipe: Recipe, tuned: bool, arrays: list[NDArray[Any]]) -> float:
    step, batch = _peer_step(classes, recipe, tuned), Batch(*map(torch.from_numpy, arrays))
    began = time.perf_counter()
    step(batch)
    return time.perf_counter() - began


@cache
def _peer_step(classes: int, recipe: Recipe, tuned: bool) -> Callable[[Batch], None]:
    """The peer's own model, loss and average, with its cheapest optimiser.

    `tuned` adds what its trainer does not offer on a CPU: channels last, and our settings for the process.
    """
    threads = torch.get_num_threads()
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel
    from ultralytics.utils.torch_utils import ModelEMA

    torch.set_num_threads(threads)  # As many as ours. Its own trainer would leave a core idle.
    if tuned:
        tune_process()
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = DetectionModel("yolo11n.yaml", nc=classes, verbose=False).train().to(memory_format=layout)
    model.args = get_cfg()
    average, optimiser = ModelEMA(model), torch.optim.SGD(model.parameters(), 0.001, 0.9, nesterov=True)

    def step(batch: Batch) -> None:
        start, end = (batch.boxes / torch.tensor(recipe.crop[::-1] * 2)).chunk(2, 1)
        labels = {"batch_idx": batch.image_of.float(), "cls": batch.class_id[:, None].float()}
        boxes = torch.cat([(start + end) / 2, end - start], 1)
        images = batch.images.permute(0, 3, 1, 2).contiguous(memory_format=layout) / 255
        model({"img": images, "bboxes": boxes, **labels})[0].sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimiser.step()
        optimiser.zero_grad()
        average.update(model)

    return step
