import numpy as np
import pytest

from gpu.oracles import noise
from soccer_trt import Engine

pytestmark = pytest.mark.gpu


def test_submitted_frames_equal_serial_ones_though_their_buffers_are_reused(small_plan):
    frames = [noise(*size) for size in ((48, 96), (96, 192), (33, 21), (200, 300), (48, 96))]
    with Engine(small_plan()) as engine:
        serial, futures = [engine.detect(frame) for frame in frames], []
        for frame in frames:
            futures.append(engine.submit(buffer := frame.copy()))
            buffer[:] = 0
    for future, expected in zip(futures, serial, strict=True):
        assert len(expected) > 0
        np.testing.assert_array_equal(future.result(0).xyxy, expected.xyxy)
