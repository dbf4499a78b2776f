"""Batches of crops, each a collage of tiles. A batch depends only on the seed and step, so a run resumes exactly."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from soccer_trt.training.footage import Footage
from soccer_trt.training.recipes import Recipe
from soccer_trt.training.tiles import TileCutter

MASK_STRIDE = 4


class Batch(NamedTuple):
    images: Tensor  # [batch, height, width, 3], uint8 RGB
    labelled: Tensor  # [batch, classes, height / 4, width / 4]: where the lack of a label means background
    boxes: Tensor  # [objects, 4] in pixels
    class_id: Tensor
    image_of: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def on_whole_frames(recipe: Recipe) -> Recipe:
    """About as many pixels a batch, but as the model will meet them: its attention looks across the whole input."""
    batch = max(1, round(recipe.batch * np.prod(recipe.crop) / np.prod(recipe.size)))
    zoom = recipe.zoom[0] ** 0.5, recipe.zoom[1] ** 0.5
    return replace(recipe, crop=recipe.size, batch=batch, tile_heights=(1.0, 1.0), zoom=zoom)


class Batches(Dataset[Batch]):
    def __init__(self, footage: Footage, recipe: Recipe) -> None:
        self._footage, self._recipe = footage, recipe
        self._order = np.random.default_rng(recipe.seed).permutation(len(footage.samples))
        self._cutter = self._cutter_at(0)

    def __getitem__(self, step: int) -> Batch:
        recipe, random = self._recipe, np.random.default_rng([self._recipe.seed, step])
        cutter = self._cutter if len(self._order) <= self._footage.capacity else self._cutter_at(step)
        images = np.empty((recipe.batch, *recipe.crop, 3), np.uint8)
        mask_size = (side // MASK_STRIDE for side in recipe.crop)
        labelled = np.empty((recipe.batch, len(self._footage.classes), *mask_size), bool)
        objects = []
        for number, (image, mask) in enumerate(zip(images, labelled, strict=True)):
            for left, top, right, bottom in self._layout(random):
                tile = cutter.cut(right - left, bottom - top, random)
                image[top:bottom, left:right] = np.asarray(tile.image)
                mask[_covering(left, top, right, bottom)] = tile.labelled[:, None, None]
                boxes, used = np.add(tile.boxes, (left, top, left, top)), ~tile.ignored
                for box, class_id in zip(boxes[tile.ignored], tile.class_id[tile.ignored], strict=True):
                    mask[class_id][_covering(*box)] = False
                objects.append(np.column_stack([boxes[used], tile.class_id[used], np.full(used.sum(), number)]))
        table = torch.from_numpy(np.concatenate(objects))
        return Batch(torch.from_numpy(images), torch.from_numpy(labelled), table[:, :4].float(), *table[:, 4:].long().T)

    def _cutter_at(self, step: int) -> TileCutter:
        """Footage too large for memory passes through a window, so that a step decodes only a few new frames."""
        window = np.roll(self._order, -step * self._recipe.batch)[: self._footage.capacity]
        return TileCutter(self._footage, window.tolist(), self._recipe)

    def _layout(self, random: np.random.Generator) -> Iterator[tuple[int, int, int, int]]:
        height, width = self._recipe.crop
        share = np.exp(random.uniform(*np.log(self._recipe.tile_heights)))
        for top, bottom in pairwise(_cuts(height, share, random)):
            for left, right in pairwise(_cuts(width, share, random)):
                yield left, top, right, bottom


def _cuts(length: int, share: float, random: np.random.Generator) -> list[int]:
    parts = max(1, min(round(1 / share), length // (4 * MASK_STRIDE)))
    inner = (np.arange(1, parts) + random.uniform(-0.2, 0.2, parts - 1)) * length / parts
    return [0, *(int(cut) // MASK_STRIDE * MASK_STRIDE for cut in inner), length]


def _covering(left: float, top: float, right: float, bottom: float) -> tuple[object, slice, slice]:
    rows, columns = (slice(int(a // MASK_STRIDE), -int(-b // MASK_STRIDE)) for a, b in ((top, bottom), (left, right)))
    return ..., rows, columns
