"""What `Engine.detect` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class StageTimes(NamedTuple):
    """Seconds that one frame spent in each stage. A batch's network time is shared among its frames."""

    preprocess: float
    network: float
    nms: float


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """One frame's boxes in that frame's pixels, most confident first. The caller owns the arrays.

    `timestamp` is the `Frame`'s own, untouched, and `classes` are the names that `class_id` indexes.

    >>> balls = found.xyxy[found.class_id == engine.classes.index("ball")]
    """

    xyxy: NDArray[np.float32]
    confidence: NDArray[np.float32]
    class_id: NDArray[np.int32]
    seconds: StageTimes
    timestamp: Any = None
    classes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.confidence)

    def to_supervision(self) -> Any:
        """A copy as `supervision.Detections`, with class names, for its trackers and annotators.

        >>> tracked = tracker.update_with_detections(found.to_supervision())
        """
        try:
            import supervision
        except ImportError as error:
            raise ImportError(f"supervision cannot be imported ({error}). Run `pip install supervision`.") from error
        return supervision.Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=self.class_id.astype(int),
            data={"class_name": np.array(self.classes, str)[self.class_id]},
        )
