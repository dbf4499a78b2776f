"""What `Engine` asks of a pipeline. The pipeline holds the weights; each worker holds one call's buffers."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.detections import Detections


class Worker(Protocol):
    def stage(self, frames: Sequence[Any]) -> None:
        """Read at most one batch of checked frames. Those in host memory are not touched again.

        Frames are NumPy arrays or `Frame`s. Only a pipeline on a GPU is also given those that lie on a GPU.
        """

    def finish(self, thresholds: NDArray[np.float32], iou: float) -> list[Detections]:
        """Detect on the staged frames, from any thread. `thresholds` has one logit per class."""

    def run(self, frames: Sequence[Any], thresholds: NDArray[np.float32], iou: float) -> list[Detections]:
        self.stage(frames)
        return self.finish(thresholds, iou)

    def close(self) -> None: ...


class Pipeline(Protocol):
    runtime: str
    device: str
    precision: str

    def new_worker(self) -> Worker: ...

    def close(self) -> None: ...
