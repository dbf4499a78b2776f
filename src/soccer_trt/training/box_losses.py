"""Overlap losses between matched boxes, each [count, 4] as left, top, right, bottom."""

import math

import torch
from torch import Tensor

_EPSILON = 1e-7


def _centre_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]


def _squared_diagonal(found: Tensor, truth: Tensor) -> Tensor:
    enclosing = torch.maximum(found[:, 2:], truth[:, 2:]) - torch.minimum(found[:, :2], truth[:, :2])
    return enclosing.square().sum(1) + _EPSILON


def iou(found: Tensor, truth: Tensor, ratio: float = 1.0) -> Tensor:
    """After scaling both boxes about their centres by `ratio`."""
    (centre, size), (true_centre, true_size) = _centre_and_size(found), _centre_and_size(truth)
    size, true_size = size * ratio, true_size * ratio
    end = torch.minimum(centre + size / 2, true_centre + true_size / 2)
    start = torch.maximum(centre - size / 2, true_centre - true_size / 2)
    shared = _area((end - start).clamp(min=0))
    return shared / (_area(size) + _area(true_size) - shared + _EPSILON)


def _area(size: Tensor) -> Tensor:
    return size[:, 0] * size[:, 1]


def ciou_loss(found: Tensor, truth: Tensor) -> Tensor:
    (centre, size), (true_centre, true_size) = _centre_and_size(found), _centre_and_size(truth)
    miss = 1 - iou(found, truth)
    angle, true_angle = (torch.atan(sides[:, 0] / (sides[:, 1] + _EPSILON)) for sides in (size, true_size))
    aspect = (2 / math.pi * (true_angle - angle)).square()
    trade_off = (aspect / (miss + aspect + _EPSILON)).detach()
    loss: Tensor = miss + (centre - true_centre).square().sum(1) / _squared_diagonal(found, truth) + trade_off * aspect
    return loss


def inner_shape_iou_loss(found: Tensor, truth: Tensor, ratio: float, shape_scale: float) -> Tensor:
    (centre, size), (true_centre, true_size) = _centre_and_size(found), _centre_and_size(truth)
    powers = true_size**shape_scale
    weights = (2 * powers / powers.sum(1, keepdim=True)).flip(1)  # Across is weighted by the height, down by the width.
    distance = (weights * (centre - true_centre).square()).sum(1) / _squared_diagonal(found, truth)
    stretch = weights * (size - true_size).abs() / torch.maximum(size, true_size)
    loss: Tensor = 1 - iou(found, truth, ratio) + distance + 0.5 * ((1 - torch.exp(-stretch)) ** 4).sum(1)
    return loss
