"""The CPU kernels' results, in the form that the GPU tests compare."""

import numpy as np

from soccer_trt.engine.frames import letterbox
from soccer_trt.kernels import native


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def cpu_letterbox(frame, size):
    pixels = np.empty((*size, 3), np.uint8)
    letterbox(frame, pixels)
    return pixels


def assert_cpu_selects_the_same(found, manifest, logits, boxes, thresholds, iou, frame_size, max_detections):
    (height, width), classes = manifest.input_size, len(manifest.classes)
    decoder = native.Decoder(width, height, manifest.strides, classes, manifest.bins, manifest.nms_free, max_detections)
    decoder.bind_dense(logits, boxes)
    xyxy, confidence, class_id = decoder.run(thresholds, iou, frame_size[1], frame_size[0])
    np.testing.assert_array_equal(found.class_id, class_id)
    # A GPU's expf differs from the C library's in its last bits.
    np.testing.assert_allclose(found.confidence, confidence, rtol=1e-5)
    np.testing.assert_allclose(found.xyxy, xyxy, atol=0.01)
