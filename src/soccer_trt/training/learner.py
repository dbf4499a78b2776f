"""One step of learning, and the state that it changes."""

import math
from typing import Any

import torch
from torch import nn

from soccer_trt.errors import ModelError
from soccer_trt.models import Detector
from soccer_trt.models.blocks import BATCH_NORM_MOMENTUM
from soccer_trt.training.batches import Batch
from soccer_trt.training.fast_layers import use_fast_layers
from soccer_trt.training.loss import model_loss
from soccer_trt.training.optimisers import Average, make_optimisers
from soccer_trt.training.recipes import Recipe

_LARGEST_GRADIENT = 10.0
_LAST_RATE = 0.01  # As a share of the highest.


class Learner:
    """Takes `model` over; the weights to use are `average.model`'s."""

    def __init__(
        self, model: Detector, recipe: Recipe, device: torch.device, bf16: bool = False, fine_tuning: bool = False
    ) -> None:
        self._model = model.to(device).to(memory_format=torch.channels_last)
        self._recipe, self._device, self._bf16, self._fine_tuning = recipe, device, bf16, fine_tuning
        self.average, self.steps = Average(model), 0
        self._optimisers = make_optimisers(model, recipe)
        if device.type == "cpu" and not bf16:
            use_fast_layers(model)
        self._norms = [block for block in model.modules() if isinstance(block, nn.BatchNorm2d)]
        self.fix_batch_norm(False)

    def fix_batch_norm(self, fixed: bool) -> None:
        self._model.train(not fixed)
        if self._fine_tuning:  # Other trainers take these statistics from every cell, and we see only some.
            self._model.head.cv2.eval()

    def step(self, batch: Batch, progress: float) -> list[float]:
        """`progress` runs from 0 to 1. Returns the loss terms."""
        for norm in self._norms:  # At their usual pace, the statistics would trail a short run to its end.
            norm.momentum = max(BATCH_NORM_MOMENTUM, 4 / (4 + self.steps))
        terms = model_loss(self._model, batch.to(self._device), self._recipe, self._bf16)
        terms.sum().backward()
        if not nn.utils.clip_grad_norm_(self._model.parameters(), _LARGEST_GRADIENT, foreach=True).isfinite():
            raise ModelError(f"Training diverged at step {self.steps}. Start again with a lower --rate.")
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(self._recipe, progress)
            optimiser.step()
            optimiser.zero_grad()
        self.average.update(self.steps)
        self.steps += 1
        return terms.tolist()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "parts": [part.state_dict() for part in self._parts()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self._model, self.average.model, *self._optimisers]


def learning_rate(recipe: Recipe, progress: float) -> float:
    """A linear warm-up, under a cosine."""
    warmth = min(1.0, 0.05 + progress / recipe.warm_up) if recipe.warm_up else 1.0
    return recipe.rate * warmth * (_LAST_RATE + (1 - _LAST_RATE) * (1 + math.cos(math.pi * progress)) / 2)
