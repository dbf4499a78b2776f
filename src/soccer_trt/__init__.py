"""Deployment engine for soccer detectors."""

from soccer_trt.engine.detections import Detections
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.feed import Feed, LiveEvent
from soccer_trt.engine.frame import Frame
from soccer_trt.engine.live import Live, LiveResult
from soccer_trt.errors import ArtefactError, DataError, ModelError, SoccerTrtError, TargetError

__all__ = [
    "ArtefactError",
    "DataError",
    "Detections",
    "Engine",
    "Feed",
    "Frame",
    "Live",
    "LiveEvent",
    "LiveResult",
    "ModelError",
    "SoccerTrtError",
    "TargetError",
]
