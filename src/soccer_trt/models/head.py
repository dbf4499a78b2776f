"""The detection head: box distances and class logits for every cell, and their decoding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from soccer_trt.models.blocks import Conv
from soccer_trt.models.shapes import reshape

BINS = 16
_BOX_WIDTH = 4 * BINS
_OBJECTS_PER_IMAGE = 5


class Logits(NamedTuple):
    """What a loss needs. Cells run row by row, finest level first."""

    boxes: Tensor  # [batch, 4 * BINS, cells]: left, top, right, bottom
    classes: Tensor  # [batch, classes, cells]


def cell_grid(size: Sequence[int], strides: Sequence[int]) -> tuple[Tensor, Tensor]:
    """For an input of (height, width): each cell's centre [2, cells] as x, y in pixels, and its stride [1, cells]."""
    centres, cell_strides = [], []
    for stride in strides:
        rows, columns = ((torch.arange(side // stride) + 0.5) * stride for side in size)
        centres.append(torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1))
        cell_strides.append(torch.full((1, centres[-1].shape[1]), float(stride)))
    return torch.cat(centres, 1), torch.cat(cell_strides, 1)


def bin_values() -> Tensor:
    return torch.arange(float(BINS)).reshape(1, BINS, 1, 1)


class BinExpectation(nn.Module):
    """Box logits to the four distances from the cell's centre, in strides."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(BINS, 1, 1, bias=False)
        self.conv.weight = nn.Parameter(bin_values(), requires_grad=False)

    def forward(self, boxes: Tensor) -> Tensor:
        return reshape(self.conv(reshape(boxes, 0, 4, BINS, -1).transpose(1, 2).softmax(1)), 0, 4, -1)


class Detect(nn.Module):
    """`hidden` is the class branch's width. `separable=False` gives it the full convolutions of older checkpoints."""

    def __init__(
        self,
        widths: Sequence[int],
        strides: Sequence[int],
        classes: int,
        hidden: int | None = None,
        separable: bool = True,
    ) -> None:
        super().__init__()
        self.widths, self.strides, self.classes = tuple(widths), tuple(strides), classes
        hidden = hidden or max(widths[0], min(classes, 100))
        step = _separable_step if separable else _full_step
        self.cv2, self.cv3 = nn.ModuleList(), nn.ModuleList()
        for width, stride in zip(widths, strides, strict=True):
            # Training starts from scores as rare as objects are among the cells of a 640-pixel image.
            prior = math.log(_OBJECTS_PER_IMAGE / classes / (640 / stride) ** 2)
            box_steps = _full_step(width, _BOX_WIDTH), _full_step(_BOX_WIDTH, _BOX_WIDTH)
            self.cv2.append(nn.Sequential(*box_steps, _output(_BOX_WIDTH, _BOX_WIDTH, 0.0)))
            self.cv3.append(nn.Sequential(step(width, hidden), step(hidden, hidden), _output(hidden, classes, prior)))
        self.dfl = BinExpectation()

    def forward(self, *maps: Tensor) -> Logits:
        return Logits(_per_cell(self.cv2, maps), self.class_logits(*maps))

    def class_logits(self, *maps: Tensor) -> Tensor:
        return _per_cell(self.cv3, maps)

    def output_layers(self) -> list[nn.Conv2d]:
        """Each level's last box layer, then each level's last class layer."""
        return [layer for layer in self.modules() if isinstance(layer, nn.Conv2d) and layer.bias is not None]

    def decode(self, logits: Logits, centres: Tensor, strides: Tensor) -> Tensor:
        """[batch, 4 + classes, cells]: centre x, centre y, width and height in input pixels, then the scores."""
        if torch.is_autocast_enabled(centres.device.type):  # bf16 would round boxes to several pixels.
            with torch.autocast(centres.device.type, enabled=False):
                return self.decode(Logits(logits.boxes.float(), logits.classes.float()), centres, strides)
        before, after = (self.dfl(logits.boxes) * strides).chunk(2, 1)
        boxes = torch.cat([centres + (after - before) * 0.5, before + after], 1)
        return torch.cat([boxes, logits.classes.sigmoid()], 1)  # Tools find the head by this two-part join.


def _per_cell(branches: nn.ModuleList, maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([reshape(branch(x), 0, 0, -1) for branch, x in zip(branches, maps, strict=True)], 2)


def _full_step(inputs: int, outputs: int) -> nn.Module:
    return Conv(inputs, outputs, 3)


def _separable_step(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(Conv(inputs, inputs, 3, groups=inputs), Conv(inputs, outputs))


def _output(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    conv.bias = nn.Parameter(torch.full((outputs,), bias))
    return conv
