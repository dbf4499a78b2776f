"""Gives each concurrent call a worker of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from soccer_trt.engine.pipeline import Pipeline, Worker

CLOSED = "This Engine is closed. Make a new one."


class WorkerPool:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._idle = [pipeline.new_worker()]
        self._busy = 0
        self._closed = False
        self._changed = threading.Condition()

    @contextmanager
    def borrow(self) -> Iterator[Worker]:
        with self._changed:
            if self._closed:
                raise ValueError(CLOSED)
            self._busy += 1
            worker = self._idle.pop() if self._idle else None
        try:
            worker = worker or self._pipeline.new_worker()
            yield worker
        finally:
            with self._changed:
                if worker is not None:
                    self._idle.append(worker)
                self._busy -= 1
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            already_closed, self._closed = self._closed, True
            self._changed.wait_for(lambda: self._busy == 0)
            if not already_closed:
                while self._idle:
                    self._idle.pop().close()
                self._pipeline.close()
