"""What changes the weights, and their running average."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from soccer_trt.models import Detector
from soccer_trt.training.recipes import Recipe

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_NEWTON_SCHULZ_STEPS = 3
_UPDATE_SIZE = 0.2  # The root mean square of AdamW's usual step, so that both take the same rate.
# Behind a dead ReLU the momentum fades until its squares, and so its norm, underflow. This must be far above that.
_FAINTEST_NORM = 1e-10


def make_optimisers(model: Detector, recipe: Recipe) -> list[torch.optim.Optimizer]:
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    decayed = {name for name, weight in trained.items() if weight.ndim > 1 and "scale" not in name}
    outputs = {id(layer.weight) for layer in model.head.output_layers()}
    mixing = {
        name
        for name in decayed
        if recipe.optimiser == "muon" and min(trained[name].shape[:2]) > 1 and id(trained[name]) not in outputs
    }

    def group(names: set[str], decay: float) -> dict[str, Any]:
        return {"params": [weight for name, weight in trained.items() if name in names], "weight_decay": decay}

    groups = [group(decayed - mixing, recipe.weight_decay), group(set(trained) - decayed, 0.0)]
    if recipe.optimiser == "sgd":
        return [torch.optim.SGD(groups, recipe.rate, recipe.momentum, nesterov=True)]
    adam = torch.optim.AdamW(groups, recipe.rate, (recipe.momentum, 0.99), fused=True)
    return [adam, Muon([group(mixing, recipe.weight_decay)], recipe.rate, recipe.momentum)]


class Muon(torch.optim.Optimizer):
    """Momentum with its singular values evened out. PyTorch's own takes no convolutions, and needs bf16."""

    def __init__(self, groups: Iterable[dict[str, Any]], rate: float, momentum: float) -> None:
        super().__init__(groups, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if "momentum" not in (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - group["momentum"]), group["momentum"])
                ahead = ahead.movedim(1, -1)  # Flattens with no copy when channels are last.
                update = _even_out(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _even_out(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _even_out(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + _FAINTEST_NORM)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    scaled: Tensor = matrix.mul_(_UPDATE_SIZE * matrix.numel() ** 0.5 / (matrix.norm() + _FAINTEST_NORM))
    return scaled


class Average:
    """An exponential moving average of a model, over about the last twentieth of its steps."""

    def __init__(self, model: Detector) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self._tensors = _float_tensors(self.model), _float_tensors(model)

    @torch.no_grad()
    def update(self, steps: int) -> None:
        torch._foreach_lerp_(*self._tensors, 1 / (1 + steps / 20))


def _float_tensors(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
