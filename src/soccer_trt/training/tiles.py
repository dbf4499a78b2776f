"""Cuts augmented tiles from the footage. Most are round an object, since objects cover 2% of a match frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from soccer_trt.training.colour import recolour
from soccer_trt.training.footage import Footage
from soccer_trt.training.pasting import paste_ball
from soccer_trt.training.recipes import Recipe

_PADDING = (114, 114, 114)
_FILTERS = (Image.Resampling.HAMMING, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
_LEAST_VISIBLE = 0.6
_RARITY = 0.75  # At 1 every class would be chosen as often; at 0, every object.


@dataclass(frozen=True)
class Tile:
    image: Image.Image
    boxes: NDArray[np.float64]
    class_id: NDArray[np.int64]
    ignored: NDArray[np.bool_]  # A crowd, or an object mostly cut off: neither an object nor background.
    labelled: NDArray[np.bool_]  # For each class.


class TileCutter:
    """Draws on `frames`, which are indices into the footage."""

    def __init__(self, footage: Footage, frames: Sequence[int], recipe: Recipe) -> None:
        self._footage, self._frames, self._recipe = footage, frames, recipe
        samples = [footage.samples[frame] for frame in frames]
        self._frame_of = np.repeat(frames, [len(sample.xyxy) for sample in samples])
        self._boxes = np.concatenate([sample.xyxy for sample in samples])
        class_id = np.concatenate([sample.class_id for sample in samples])
        self._odds = np.cumsum(np.bincount(class_id)[class_id] ** -_RARITY)
        self._ball = next((i for i, name in enumerate(footage.classes) if name.strip().casefold() == "ball"), -1)
        self._balls = np.flatnonzero(class_id == self._ball)

    def cut(self, width: int, height: int, random: np.random.Generator) -> Tile:
        recipe, size = self._recipe, np.array([width, height])
        if len(self._odds) and random.random() < recipe.focus:
            chosen = np.searchsorted(self._odds, random.random() * self._odds[-1])
            frame, aim = int(self._frame_of[chosen]), self._boxes[chosen].reshape(2, 2).mean(0)
        else:
            frame, aim = int(random.choice(self._frames)), random.random(2)
        picture, sample = self._footage.picture(frame), self._footage.samples[frame]
        zoom = np.exp(random.triangular(np.log(recipe.zoom[0]), 0, np.log(recipe.zoom[1])))
        scale = self._fit(picture.image) * zoom * np.exp(random.uniform(-0.08, 0.08, 2))
        whole = np.maximum(picture.image.size * scale, 1)
        shown = np.minimum(size, whole.astype(int))
        corner = np.clip(aim * whole - random.uniform(0.15, 0.85, 2) * shown, 0, whole - shown)
        region = np.concatenate([corner, corner + shown]) / np.tile(whole, 2) * np.tile(picture.image.size, 2)
        region[2:] = np.minimum(region[2:], picture.image.size)
        image = picture.image.resize(tuple(shown), _FILTERS[random.integers(len(_FILTERS))], tuple(region))

        uncut = sample.xyxy * np.tile(whole, 2) - np.tile(corner, 2)
        boxes = uncut.clip(0, np.tile(shown, 2))
        kept = (boxes[:, 2:] > boxes[:, :2]).all(1)
        ignored = (sample.crowd | (_areas(boxes) < _LEAST_VISIBLE * _areas(uncut)))[kept]
        boxes, class_id = boxes[kept], sample.class_id[kept]
        for _ in range(random.poisson(recipe.pasted_balls) if len(self._balls) else 0):
            if (ball := self._paste(image, picture.ground, zoom, random)) is not None:
                boxes, class_id, ignored = np.vstack([boxes, ball]), np.r_[class_id, self._ball], np.r_[ignored, False]

        image = recolour(image, picture.ground, recipe.colour, random.random() < recipe.recolour_kits, random)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            boxes[:, [0, 2]] = image.width - boxes[:, [2, 0]]
        padded, margin = Image.new("RGB", (width, height), _PADDING), random.integers(size - shown + 1)
        padded.paste(image, tuple(margin))
        return Tile(padded, boxes + np.tile(margin, 2), class_id, ignored, self._footage.labelled[frame])

    def _fit(self, image: Image.Image) -> float:
        return min(self._recipe.size[0] / image.height, self._recipe.size[1] / image.width)

    def _paste(
        self, image: Image.Image, ground: NDArray[np.float64], zoom: float, random: np.random.Generator
    ) -> NDArray[np.float64] | None:
        chosen = random.choice(self._balls)
        source = self._footage.picture(int(self._frame_of[chosen])).image
        ball = self._boxes[chosen] * np.tile(source.size, 2)
        if (ball[2:] <= ball[:2]).any():
            return None
        return paste_ball(image, ground, source, ball, self._fit(source) * zoom, random)


def _areas(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
