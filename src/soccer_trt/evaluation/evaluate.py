"""Scores a detector on a labelled split."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE, Confidence, per_class
from soccer_trt.errors import DataError
from soccer_trt.evaluation.labels import Dataset, Sample
from soccer_trt.evaluation.metrics import Boxes, average_precisions, count_matches
from soccer_trt.media.images import read_image
from soccer_trt.media.read_ahead import map_ahead

AP_CONFIDENCE = 0.001


class Found(Protocol):
    @property
    def xyxy(self) -> NDArray[Any]: ...
    @property
    def confidence(self) -> NDArray[Any]: ...
    @property
    def class_id(self) -> NDArray[Any]: ...


def evaluate(
    detect: Callable[[NDArray[np.uint8], float], Found],
    classes: Sequence[str],
    dataset: Dataset,
    conf: Confidence = DEFAULT_CONFIDENCE,
    track: Callable[[Sequence[Sample]], Iterable[Sample]] = iter,
) -> dict[str, Any]:
    """`classes` are the model's. They are matched to the dataset's by name, so their order may differ."""
    thresholds, model_ids = per_class(conf, classes), match_classes(classes, dataset)
    labelled = np.bincount(
        np.concatenate([sample.class_id[~sample.crowd] for sample in dataset.samples]), minlength=len(dataset.classes)
    )
    scored = [index for index, model_id in enumerate(model_ids) if model_id >= 0 and labelled[index]]
    if not scored:
        raise DataError(
            f"{dataset.path}: has no labels of the model's classes ({', '.join(classes)}); its own are "
            f"{', '.join(dataset.classes)}. Check the names, and that a `labels` folder lies beside `images`."
        )

    truth, found = [], []
    frames = map_ahead(read_image, (sample.image for sample in dataset.samples))
    for sample, frame in zip(track(dataset.samples), frames, strict=True):
        result = detect(frame, min(AP_CONFIDENCE, *thresholds))
        truth.append(label_boxes(sample, frame, model_ids))
        found.append(detection_boxes(result))

    precisions = average_precisions(truth, found, [int(model_ids[index]) for index in scored])
    rows = {}
    for index in scored:
        model_id, instances = int(model_ids[index]), int(labelled[index])
        true, false = count_matches(truth, found, model_id, thresholds[model_id])
        rows[dataset.classes[index]] = {
            "ap50": precisions[model_id][0],
            "ap50_95": precisions[model_id][1],
            "instances": instances,
            "conf": thresholds[model_id],
            "precision": true / (true + false) if true + false else None,
            "recall": true / instances,
        }
    return {
        "images": len(truth),
        "map50": fmean(ap50 for ap50, _ in precisions.values()),
        "map50_95": fmean(ap for _, ap in precisions.values()),
        "classes": rows,
        "not_in_model": [name for index, name in enumerate(dataset.classes) if labelled[index] and index not in scored],
    }


def match_classes(classes: Sequence[str], dataset: Dataset) -> NDArray[np.int64]:
    """The model's id for each of the dataset's classes, or -1."""
    ours, theirs = ([name.strip().casefold() for name in names] for names in (classes, dataset.classes))
    if ours == theirs or ours == [str(index) for index in range(len(theirs))]:
        return np.arange(len(theirs))
    if twice := [name for name in theirs if name in ours and max(ours.count(name), theirs.count(name)) > 1]:
        raise DataError(f"{dataset.path}: the class name {twice[0]!r} is used twice. Give each class its own.")
    return np.array([ours.index(name) if name in ours else -1 for name in theirs])


def label_boxes(sample: Sample, frame: NDArray[np.uint8], model_ids: NDArray[np.int64]) -> Boxes:
    xyxy = sample.xyxy * np.tile(frame.shape[1::-1], 2)
    return Boxes(xyxy, model_ids[sample.class_id], np.ones(len(xyxy)), sample.crowd)


def detection_boxes(found: Found) -> Boxes:
    return Boxes(found.xyxy, found.class_id, found.confidence, np.zeros(len(found.xyxy), bool))
