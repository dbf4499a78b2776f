"""The launches on either side of the network, and the memory that they read and write."""

import ctypes
from ctypes import addressof, sizeof
from itertools import accumulate
from typing import Any

import numpy as np

from soccer_trt.engine.cuda.driver import Resources, blocks_for, launch
from soccer_trt.engine.cuda.kernels import Kernels
from soccer_trt.engine.detections import Detections, StageTimes
from soccer_trt.engine.manifest import BOXES, LOGITS, PIXELS, Manifest
from soccer_trt.kernels import layouts

_THREADS = 256
# 256 kB of reads in flight fill the bus, and leave most of the GPU to other workers.
_UPLOAD_BLOCKS = 64
_KEY_BYTES = 8


class Launches:
    """Fill `call`, `slots` and `thresholds`; enqueue; wait; then read `results`."""

    def __init__(
        self, manifest: Manifest, max_detections: int, addresses: dict[str, int], kernels: Kernels, own: Resources
    ) -> None:
        batch, classes, (height, width) = manifest.batch, len(manifest.classes), manifest.input_size
        slots_at = sizeof(layouts.Call)
        thresholds_at = slots_at + batch * sizeof(layouts.Slot)
        words = blocks_for(thresholds_at + classes * sizeof(ctypes.c_float), layouts.WORD_BYTES)
        host_block, block = own.pinned(words * layouts.WORD_BYTES), own.device_memory(words * layouts.WORD_BYTES)
        self.call = layouts.Call.from_buffer(host_block)
        self.slots = list((layouts.Slot * batch).from_buffer(host_block, slots_at))
        self.thresholds = np.frombuffer(host_block, np.float32, classes, thresholds_at)

        most_candidates = manifest.cells * (classes if manifest.nms_free else 1)
        most_found = min(max_detections, most_candidates)
        self._stamps, self._outcomes = own.pinned_struct(layouts.Stamps), own.pinned_struct(layouts.Outcome * batch)
        self._xyxy = own.pinned((batch, most_found, 4), np.float32)
        self._confidence = own.pinned((batch, most_found), np.float32)
        self._class_id = own.pinned((batch, most_found), np.int32)

        shared = {"call": block, "slots": block + slots_at, "stamps": addressof(self._stamps)}
        upload = layouts.UploadArguments(host_block.ctypes.data, block, addressof(self._stamps), words)
        letterbox = layouts.LetterboxArguments(**shared, pixels=addresses[PIXELS], width=width, height=height)
        select = layouts.SelectArguments(
            **shared,
            thresholds=block + thresholds_at,
            logits=addresses[LOGITS],
            raw_boxes=addresses[BOXES],
            keys=own.device_memory(batch * most_candidates * _KEY_BYTES),
            decoded=own.device_memory(batch * manifest.cells * sizeof(layouts.Box)),
            kept=own.device_memory(batch * most_found * sizeof(layouts.Kept)),
            outcomes=addressof(self._outcomes),
            xyxy=self._xyxy.ctypes.data,
            confidence=self._confidence.ctypes.data,
            class_id=self._class_id.ctypes.data,
            levels=_levels(manifest),
            level_count=len(manifest.strides),
            cells=manifest.cells,
            classes=classes,
            bins=manifest.bins,
            nms_free=manifest.nms_free,
            most_candidates=most_candidates,
            max_detections=most_found,
        )
        self._launches = {
            name: (kernels[name], grid, threads, arguments)
            for name, grid, threads, arguments in (
                ("upload", (_UPLOAD_BLOCKS, 1, 1), _THREADS, upload),
                ("letterbox", (blocks_for(height * width, _THREADS), batch, 1), _THREADS, letterbox),
                ("find_candidates", (blocks_for(manifest.cells, _THREADS), batch, 1), _THREADS, select),
                ("select_boxes", (batch, 1, 1), layouts.SELECT_THREADS, select),
            )
        }

    def enqueue(self, stream: int, *names: str) -> None:
        for name in names:
            kernel, grid, threads, arguments = self._launches[name]
            launch(kernel, grid, threads, stream, arguments)

    def results(self, staging_seconds: float) -> list[Detections]:
        stamps, outcomes = self._stamps, self._outcomes[: self.call.frames]
        share = 1e-9 / len(outcomes)
        seconds = StageTimes(
            staging_seconds / len(outcomes) + (stamps.network - stamps.upload) * share,
            (stamps.selection - stamps.network) * share,
            (max(outcome.finished for outcome in outcomes) - stamps.selection) * share,
        )
        found = [(slot, slice(outcome.count)) for slot, outcome in enumerate(outcomes)]
        return [
            Detections(self._xyxy[part].copy(), self._confidence[part].copy(), self._class_id[part].copy(), seconds)
            for part in found
        ]


def _levels(manifest: Manifest) -> tuple[Any, ...]:
    (height, width), first_cells = manifest.input_size, accumulate(manifest.level_cells, initial=0)
    return tuple(
        layouts.Level(stride, width // stride, height // stride, first_cell)
        for stride, first_cell in zip(manifest.strides, first_cells, strict=False)
    )
