"""The labelled frames of a run, joined from one or more datasets."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from soccer_trt.errors import DataError
from soccer_trt.evaluation.datasets import read_dataset
from soccer_trt.evaluation.evaluate import match_classes
from soccer_trt.evaluation.labels import Dataset, Sample
from soccer_trt.media.images import read_image

_MEMORY_FOR_PICTURES = 4 << 30
_LARGEST_ZOOM = 2


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    ground: NDArray[np.float64]  # Its median colour, which in match footage is the grass.


class Footage:
    """The first dataset names the classes. In a later one, the classes that it does not name count as unlabelled.

    Frames whose file name matches a `hold_out` pattern are never trained on. Those of the first dataset are scored.
    """

    def __init__(self, paths: Sequence[Path], hold_out: Sequence[str], size: tuple[int, int]) -> None:
        datasets = [read_dataset(path, "train") for path in paths]
        self.classes, self._size = datasets[0].classes, size
        self.samples: list[Sample] = []
        self.labelled: list[NDArray[np.bool_]] = []  # For each sample, the classes that it is labelled for.
        names = [sample.image.name for dataset in datasets for sample in dataset.samples]
        if unused := [pattern for pattern in hold_out if not any(fnmatchcase(name, pattern) for name in names)]:
            raise DataError(f"--hold-out {unused[0]}: matches no training image. Give a pattern such as '{names[0]}'.")
        for dataset in datasets:
            self._add(dataset, [sample for sample in dataset.samples if not _matches(sample, hold_out)])
        self.held_out = replace(datasets[0], samples=[s for s in datasets[0].samples if _matches(s, hold_out)])
        if hold_out and not _has_labels(self.held_out.samples):
            raise DataError(f"{paths[0]}: has no label in the held-out frames. Hold out others.")
        self.capacity = max(64, _MEMORY_FOR_PICTURES // (4 * size[0] * size[1] * _LARGEST_ZOOM**2))
        self.picture = lru_cache(self.capacity + 256)(self._read)

    def _add(self, dataset: Dataset, samples: list[Sample]) -> None:
        ids = match_classes(self.classes, dataset)
        if (ids < 0).any():
            raise DataError(
                f"{dataset.path}: has the class {dataset.classes[ids.argmin()]!r}, which the first dataset lacks. "
                "Give the dataset with every class first."
            )
        if not _has_labels(samples):
            raise DataError(
                f"{dataset.path}: has no label to train on. Check that a `labels` folder lies beside `images`, "
                "and that not every frame is held out."
            )
        self.samples += [replace(sample, class_id=ids[sample.class_id]) for sample in samples]
        self.labelled += [np.isin(np.arange(len(self.classes)), ids)] * len(samples)

    def check_images(self) -> None:
        """Read every image now, so that a damaged one cannot end a run hours in."""
        with ThreadPoolExecutor() as threads:
            for _ in threads.map(self.picture, range(len(self.samples))):
                pass
        for sample in self.held_out.samples:
            read_image(sample.image)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for sample in (*self.samples, *self.held_out.samples):
            digest.update(repr((sample.image.name, sample.image.stat().st_size)).encode())
            digest.update(sample.xyxy.tobytes() + sample.class_id.tobytes())
        return f"{len(self.samples)} frames, {digest.hexdigest()[:12]}"

    def _read(self, index: int) -> Picture:
        pixels = read_image(self.samples[index].image)[..., ::-1]
        image = Image.fromarray(pixels)
        image.thumbnail((self._size[1] * _LARGEST_ZOOM, self._size[0] * _LARGEST_ZOOM))
        return Picture(image, np.median(pixels[:: 1 + len(pixels) // 24, :: 1 + len(pixels) // 24], (0, 1)))


def _matches(sample: Sample, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(sample.image.name, pattern) for pattern in patterns)


def _has_labels(samples: Sequence[Sample]) -> bool:
    return any((~sample.crowd).any() for sample in samples)
