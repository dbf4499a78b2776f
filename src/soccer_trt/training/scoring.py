"""Runs a PyTorch model between the engine's own letterbox and NMS, so that it is scored as it will be deployed."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from soccer_trt.engine.detections import Detections, StageTimes
from soccer_trt.engine.thresholds import DEFAULT_IOU, DEFAULT_MAX_DETECTIONS, logit_thresholds
from soccer_trt.evaluation.evaluate import evaluate
from soccer_trt.evaluation.labels import Dataset
from soccer_trt.kernels import native
from soccer_trt.models import Detector
from soccer_trt.models.head import BINS


def score(model: Detector, dataset: Dataset, size: tuple[int, int]) -> dict[str, Any]:
    """As `soccer-trt eval --json` gives it. The model must be in eval mode."""
    pixels = np.empty((*size, 3), np.uint8)
    decoder = native.Decoder(*size[::-1], model.head.strides, len(model.names), BINS, False, DEFAULT_MAX_DETECTIONS)

    @torch.no_grad()
    def detect(frame: NDArray[np.uint8], conf: float) -> Detections:
        native.letterbox(frame, pixels)
        images = torch.from_numpy(pixels)[None].flip(3).permute(0, 3, 1, 2).to(model.head.dfl.conv.weight.device) / 255
        boxes, classes = (logits[0].T.contiguous().cpu().numpy() for logits in model.logits(images))
        decoder.bind_dense(classes, boxes)
        found = decoder.run(logit_thresholds(conf, model.names), DEFAULT_IOU, frame.shape[1], frame.shape[0])
        return Detections(*found, StageTimes(0, 0, 0))

    return evaluate(detect, model.names, dataset)
