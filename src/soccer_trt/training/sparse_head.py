"""The box branch at chosen cells only. The loss reads it nowhere else, and it is up to 44% of the arithmetic."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from soccer_trt.models.blocks import Conv
from soccer_trt.models.head import BINS, Detect

# Fewer cells than this would give batch norm noise for statistics.
_FEWEST_TO_NORMALISE = 32


def boxes_at(head: Detect, maps: Sequence[Tensor], images: Tensor, cells: Tensor) -> Tensor:
    """Box logits [count, 4 * BINS] for each (image, cell). In training, batch norm sees only the cells computed."""
    logits = torch.zeros(len(cells), 4 * BINS, dtype=head.dfl.conv.weight.dtype, device=cells.device)
    start = 0
    for branch, level in zip(head.cv2, maps, strict=True):
        assert isinstance(branch, nn.Sequential)
        area = level.shape[2] * level.shape[3]
        here = ((cells >= start) & (cells < start + area)).nonzero()[:, 0]
        if len(here):
            wanted, index = (images[here] * area + cells[here] - start).unique(return_inverse=True)
            logits = logits.index_put((here,), _branch_at(branch, level, wanted)[index].to(logits.dtype))
        start += area
    return logits


def _branch_at(branch: nn.Sequential, level: Tensor, wanted: Tensor) -> Tensor:
    first, second, last = branch
    assert isinstance(first, Conv) and isinstance(second, Conv) and isinstance(last, nn.Conv2d)
    around, inside = _neighbours(wanted, level)
    needed, index = around.unique(return_inverse=True)
    table = level.permute(0, 2, 3, 1).reshape(-1, level.shape[1])
    hidden = _convolve(second, _convolve(first, table, *_neighbours(needed, level)), index, inside)
    return functional.linear(hidden, last.weight.flatten(1), last.bias)


def _neighbours(cells: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """The 3x3 cells round each, and which of them are in the map. One that is not stands as the cell itself."""
    height, width = level.shape[2:]
    taps, cells = torch.arange(9, device=cells.device), cells[:, None]
    down, across = taps // 3 - 1, taps % 3 - 1
    row, column = cells // width % height + down, cells % width + across
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return cells + (down * width + across) * inside, inside


def _convolve(block: Conv, table: Tensor, around: Tensor, inside: Tensor) -> Tensor:
    patches = table.index_select(0, around.flatten()) * inside.reshape(-1, 1)
    mixed = functional.linear(patches.reshape(len(around), -1), block.conv.weight.permute(0, 2, 3, 1).flatten(1))
    was_training = block.bn.training
    block.bn.train(was_training and len(mixed) >= _FEWEST_TO_NORMALISE)
    result: Tensor = block.act(block.bn(mixed[..., None, None]))
    block.bn.train(was_training)
    return result.flatten(1)
