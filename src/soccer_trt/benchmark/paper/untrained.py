"""Random weights that cost what trained ones do."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from soccer_trt.benchmark.paper.pytorch import as_images
from soccer_trt.engine.engine import Engine
from soccer_trt.models import Detector

# Cells over the default threshold in a wide shot of a match, with a trained WCC-YOLO.
CANDIDATES = 165


def untrained_detector(
    architecture: str, classes: int, frames: Sequence[NDArray[np.uint8]], size: tuple[int, int]
) -> Detector:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = Detector(architecture, [str(index) for index in range(classes)])
    for name, parameter in model.head.cv3.named_parameters():
        if name.endswith("bias"):  # Else the coarsest level's prior would give it every candidate.
            nn.init.zeros_(parameter)
    fit_batch_norms(model, frames, size)
    return model


@torch.no_grad()
def fit_batch_norms(model: nn.Module, frames: Sequence[NDArray[np.uint8]], size: tuple[int, int]) -> None:
    """As initialised, a network's signal dies away, and all its cells score the same."""
    for block in model.modules():
        if isinstance(block, nn.BatchNorm2d):
            block.momentum = 1  # One pass then leaves these frames' statistics.
            block.bias.fill_(1)  # Centred on the activations' bend, it is chaotic, and scores round to 1.
    model.train()(as_images(frames, size))
    model.eval()


def match_frame_confidence(engine: Engine, frame: NDArray[np.uint8]) -> float:
    """The threshold at which the box branch and NMS get as many cells as a match frame gives them."""
    scores = engine.detect(frame, conf=0, iou=1).confidence[: CANDIDATES + 1]
    return float(scores[-2:].mean())
