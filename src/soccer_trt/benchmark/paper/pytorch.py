"""A network in plain PyTorch, as the papers ran theirs: eager, in FP32, with its batch norms folded."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from soccer_trt.engine.detections import Detections, StageTimes
from soccer_trt.engine.thresholds import DEFAULT_IOU, DEFAULT_MAX_DETECTIONS, Confidence, logit_thresholds
from soccer_trt.kernels import native
from soccer_trt.models import Conv, Detector
from soccer_trt.models.head import BINS

_UNTIMED = StageTimes(np.nan, np.nan, np.nan)


def as_images(frames: Sequence[NDArray[np.uint8]], size: tuple[int, int], device: str = "cpu") -> Tensor:
    pixels = np.empty((len(frames), *size, 3), np.uint8)
    for frame, into in zip(frames, pixels, strict=True):
        native.letterbox(frame, into)
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2).flip(1).contiguous() / 255


def folded(model: Detector) -> Detector:
    model = copy.deepcopy(model).eval()
    for block in list(model.modules()):
        if isinstance(block, Conv):
            block.fold_batch_norm()
    return model


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


@torch.no_grad()
def count_gflops(model: Detector, size: tuple[int, int]) -> float:
    """Twice the multiply-adds of the convolution layers, which is what the papers count."""
    operations, model = [], copy.deepcopy(model)
    for block in model.modules():
        if isinstance(block, nn.Conv2d):
            block.register_forward_hook(lambda conv, _, y: operations.append(2 * y.numel() * conv.weight[0].numel()))
    model.logits(torch.zeros(1, 3, *size))
    return float(sum(operations) / 1e9)


class PyTorchDetector:
    """The network between our letterbox and our NMS."""

    def __init__(self, model: Detector, size: tuple[int, int], device: str) -> None:
        self._model, self._size, self._device = folded(model).to(device), size, device
        strides, classes = list(model.head.strides), len(model.names)
        cells = sum(size[0] * size[1] // stride**2 for stride in strides)
        self._logits, self._boxes = np.zeros((cells, classes), np.float32), np.zeros((cells, 4 * BINS), np.float32)
        self._decoder = native.Decoder(size[1], size[0], strides, classes, BINS, False, DEFAULT_MAX_DETECTIONS)
        self._decoder.bind_dense(self._logits, self._boxes)

    @torch.inference_mode()
    def detect(self, frame: NDArray[np.uint8], conf: Confidence) -> Detections:
        thresholds = logit_thresholds(conf, self._model.names)
        boxes, logits = self._model.logits(as_images([frame], self._size, self._device))
        self._logits[:] = logits[0].T.cpu().numpy()
        # The decoder reads no other cell's box, so no other is copied from the device.
        passing = (logits[0].amax(0) >= float(thresholds.min())).nonzero()[:, 0]
        self._boxes[passing.cpu().numpy()] = boxes[0].T[passing].cpu().numpy()
        return Detections(*self._decoder.run(thresholds, DEFAULT_IOU, frame.shape[1], frame.shape[0]), _UNTIMED)
