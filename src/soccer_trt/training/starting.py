"""The model that a run starts from."""

from collections.abc import Sequence
from pathlib import Path

import torch

from soccer_trt.errors import ModelError
from soccer_trt.models import Detector, load_weights
from soccer_trt.models.head import BINS, Detect


@torch.no_grad()
def starting_model(architecture: str, classes: Sequence[str], weights: Path | None, seed: int) -> Detector:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Detector(architecture, classes)
        if weights is not None:
            return _with_classes(_load(weights, architecture), classes)
    for layer in model.head.output_layers()[: len(model.head.strides)]:
        # Even odds would start each box 15 cells wide, where its overlap with a ball teaches nothing.
        layer.get_parameter("bias").copy_(-0.7 * torch.arange(BINS).repeat(4))
    return model


def _load(weights: Path, architecture: str) -> Detector:
    model = load_weights(weights)
    if model.architecture != architecture:
        raise ModelError(f"{weights}: holds {model.architecture}, not {architecture}. Train {model.architecture}.")
    return model


def _with_classes(model: Detector, classes: Sequence[str]) -> Detector:
    """A class that the weights know keeps what it has learnt, wherever it stands in the new list."""
    head, levels = model.head, len(model.head.strides)
    known = {name.strip().casefold(): row for row, name in enumerate(model.names)}
    old_layers = head.output_layers()[levels:]
    new_layers = Detect(head.widths, head.strides, len(classes), old_layers[0].in_channels).output_layers()[levels:]
    for branch, old, new in zip(head.cv3, old_layers, new_layers, strict=True):
        for row, name in enumerate(classes):
            if (old_row := known.get(name.strip().casefold())) is not None:
                for fresh, learnt in zip(new.parameters(), old.parameters(), strict=True):
                    fresh[row] = learnt[old_row]
        branch.set_submodule("2", new)
    model.names, head.classes = tuple(classes), len(classes)
    return model
