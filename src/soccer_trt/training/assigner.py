"""The task-aligned assigner, on a list of (object, cell) pairs rather than on every cell."""

import torch
from torch import Tensor

CELLS_PER_OBJECT = 10
SCORE_POWER = 0.5
OVERLAP_POWER = 6.0
# In strides of the finest level. A ball can be smaller than a cell, and so hold no cell's centre.
SMALLEST_REACH = 1.5
_PAIRS_PER_BLOCK = 1 << 24
_TINY = 1e-12


def candidate_pairs(boxes: Tensor, centres: Tensor, finest_stride: int) -> tuple[Tensor, Tensor]:
    """Each object and each cell whose centre lies in it, sorted by object."""
    middle = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = (boxes[:, 2:] - boxes[:, :2]).clamp(min=SMALLEST_REACH * finest_stride) / 2
    blocks = torch.cat([middle - reach, middle + reach], 1)[..., None].split(_PAIRS_PER_BLOCK // centres.shape[1])
    x, y = centres
    inside = torch.cat([(x > box[:, 0]) & (y > box[:, 1]) & (x < box[:, 2]) & (y < box[:, 3]) for box in blocks])
    objects, cells = inside.nonzero().unbind(1)
    return objects, cells


@torch.no_grad()
def assign(objects: Tensor, cells: Tensor, scores: Tensor, overlaps: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs to train, and the score that each should reach. `cells` must be distinct across the batch.

    An object takes its best aligned cells, and a cell that two objects take goes to the one it overlaps more.
    An object's best cell aims at the best overlap that it has, and the rest in proportion to their alignment.
    """
    alignment = SCORE_POWER * scores.clamp(min=_TINY).log() + OVERLAP_POWER * overlaps.clamp(min=_TINY).log()
    pairs = (_rank_within(objects, alignment) < CELLS_PER_OBJECT).nonzero()[:, 0]
    pairs = pairs[_rank_within(cells[pairs], overlaps[pairs]) == 0]
    objects, alignment = objects[pairs], alignment[pairs]
    return pairs, (alignment - _best_within(objects, alignment)).exp() * _best_within(objects, overlaps[pairs])


def _rank_within(groups: Tensor, values: Tensor) -> Tensor:
    order = values.argsort(descending=True, stable=True)
    sorted_groups, by_group = groups[order].sort(stable=True)
    ranks = torch.arange(len(groups), device=groups.device) - torch.searchsorted(sorted_groups, sorted_groups)
    return torch.empty_like(ranks).index_put_((order[by_group],), ranks)


def _best_within(groups: Tensor, values: Tensor) -> Tensor:
    distinct, index = groups.unique(return_inverse=True)
    return values.new_empty(len(distinct)).scatter_reduce_(0, index, values, "amax", include_self=False)[index]
