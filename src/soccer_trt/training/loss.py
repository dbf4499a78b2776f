"""The detection loss: BCE on the classes, and an overlap loss and DFL on the assigned boxes."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from soccer_trt.models import Detector, cell_grid
from soccer_trt.models.head import BINS
from soccer_trt.training.assigner import assign, candidate_pairs
from soccer_trt.training.batches import MASK_STRIDE, Batch
from soccer_trt.training.box_losses import ciou_loss, inner_shape_iou_loss, iou
from soccer_trt.training.recipes import Recipe
from soccer_trt.training.sparse_head import boxes_at

TERMS = ("box", "class", "dfl")
_BOX_GAIN = 7.5
_DFL_GAIN = 1.5


def model_loss(model: Detector, batch: Batch, recipe: Recipe, bf16: bool = False) -> Tensor:
    """The three weighted terms, in the order of TERMS."""
    autocast = partial(torch.autocast, batch.images.device.type, torch.bfloat16, bf16)
    with autocast():
        maps = model.features(batch.images.permute(0, 3, 1, 2) / 255)
        classes = model.head.class_logits(*maps).float()
    return detection_loss(classes, autocast()(partial(boxes_at, model.head, maps)), model.head.strides, batch, recipe)


def detection_loss(
    classes: Tensor,
    box_logits: Callable[[Tensor, Tensor], Tensor],
    strides: Sequence[int],
    batch: Batch,
    recipe: Recipe,
) -> Tensor:
    """`classes` is logits [batch, classes, cells]. `box_logits` gives [count, 4 * BINS] for images and their cells."""
    centres, cell_strides = (grid.to(classes) for grid in cell_grid(batch.images.shape[1:3], strides))
    objects, cells = candidate_pairs(batch.boxes, centres, min(strides))
    images, labels = batch.image_of[objects], batch.class_id[objects]

    # From here boxes are in strides, from their cell's centre.
    truth = (batch.boxes[objects] - centres.T[cells].repeat(1, 2)) / cell_strides.T[cells]
    outwards = classes.new_tensor([-1, -1, 1, 1])
    bins = torch.arange(BINS).to(classes)
    log_odds = box_logits(images, cells).reshape(-1, 4, BINS).log_softmax(2)
    found = (log_odds.exp() * bins).sum(2) * outwards

    scores = classes.detach()[images, labels, cells].sigmoid()
    pairs, aims = assign(objects, images * classes.shape[2] + cells, scores, iou(found.detach(), truth))
    images, labels, cells, truth = images[pairs], labels[pairs], cells[pairs], truth[pairs]

    wanted = torch.zeros_like(classes).index_put_((images, labels, cells), aims)
    columns, rows = (centres // MASK_STRIDE).long()
    counted = batch.labelled[:, :, rows, columns].to(classes)
    counted[images, labels, cells] = 1
    class_loss = functional.binary_cross_entropy_with_logits(classes, wanted, counted, reduction="sum")

    if recipe.box_loss == "ciou":
        box_loss = ciou_loss(found[pairs], truth)
    else:
        box_loss = inner_shape_iou_loss(found[pairs], truth, recipe.inner_ratio, recipe.shape_scale)
    shares = (1 - ((truth * outwards).clamp(0, BINS - 1)[..., None] - bins).abs()).clamp(min=0)
    dfl = -(shares * log_odds[pairs]).sum(2).mean(1)

    terms = _BOX_GAIN * (box_loss @ aims), recipe.class_gain * class_loss, _DFL_GAIN * (dfl @ aims)
    return torch.stack(terms) / aims.sum().clamp(min=1)
