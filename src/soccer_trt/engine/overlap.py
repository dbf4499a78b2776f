"""Runs submitted frames side by side. The caller's thread reads the pixels, and a thread of ours does the rest."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from soccer_trt.engine.detections import Detections
from soccer_trt.engine.pipeline import Pipeline, Worker
from soccer_trt.engine.worker_pool import CLOSED, WorkerPool

# Beyond those in the network, one frame is being read and one is in NMS.
_FRAMES_OUTSIDE_NETWORK = 2
# A frame takes longer on its share of the cores, which pays only once this many others are ahead of it.
_BACKLOG = 2


class Overlap:
    """`open_lanes` loads the network again, to run `lanes` frames at once, each on its share of the cores."""

    def __init__(self, workers: WorkerPool, lanes: int = 1, open_lanes: Callable[[], Pipeline] | None = None) -> None:
        self.limit = lanes + _FRAMES_OUTSIDE_NETWORK
        self._workers, self._open_lanes = workers, open_lanes
        self._lanes: Future[WorkerPool] | None = None
        self._in_flight, self._closed = 0, False
        self._changed = threading.Condition()
        self._thread = threading.local()
        self._threads = ThreadPoolExecutor(self.limit, "soccer-trt", setattr, (self._thread, "is_ours", True))

    def submit(self, frame: Any, finish: Callable[[Worker], Detections]) -> Future[Detections]:
        result: Future[Detections] = Future()
        result.set_running_or_notify_cancel()
        with ExitStack() as held:
            workers = self._enter()
            held.callback(self._leave)
            worker = held.enter_context(workers.borrow())
            worker.stage((frame,))
            complete = partial(_complete, result, finish, worker, held.pop_all())
        if not self._start(complete):
            complete()
        return result

    def close(self) -> None:
        if self._in_callback():
            raise RuntimeError("An Engine cannot be closed from the callback of one of its futures.")
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._in_flight == 0)
        self._threads.shutdown()
        if lanes := self._loaded_lanes():
            lanes.close()
        self._open_lanes = None

    def _start(self, job: Callable[[], Any]) -> Future[Any] | None:
        """None once the main thread has ended: Python then shuts executors down, though other threads may go on."""
        try:
            return self._threads.submit(job)
        except RuntimeError as error:
            if "shutdown" not in str(error):
                raise
            return None

    def _enter(self) -> WorkerPool:
        with self._changed:
            # A callback that waited for room would hold the very thread that makes room.
            self._changed.wait_for(lambda: self._in_flight < self.limit or self._closed or self._in_callback())
            if self._closed:
                raise ValueError(CLOSED)
            backlog = self._in_flight >= _BACKLOG
            if backlog and self._lanes is None and (open_lanes := self._open_lanes):
                self._lanes = self._start(lambda: WorkerPool(open_lanes()))
            self._in_flight += 1
            return (self._loaded_lanes() if backlog else None) or self._workers

    def _leave(self) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()

    def _loaded_lanes(self) -> WorkerPool | None:
        """Lanes only save time, so frames go on without them while they load, or if they cannot."""
        loading = self._lanes
        return loading.result() if loading and loading.done() and not loading.exception() else None

    def _in_callback(self) -> bool:
        return hasattr(self._thread, "is_ours")


def _complete(
    result: Future[Detections], finish: Callable[[Worker], Detections], worker: Worker, held: ExitStack
) -> None:
    try:
        with held:
            found = finish(worker)
    except BaseException as error:
        result.set_exception(error)
    else:
        result.set_result(found)
