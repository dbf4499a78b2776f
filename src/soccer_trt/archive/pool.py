"""Runs jobs on long-lived workers, and replaces any worker that dies."""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from queue import PriorityQueue
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from soccer_trt.archive.worker import Job, Loaded, WorkerLost
from soccer_trt.errors import DataError, SoccerTrtError, TargetError

Tag = TypeVar("Tag")
Result = TypeVar("Result")
Outcome: TypeAlias = Result | DataError | WorkerLost

ATTEMPTS = 3


class Process(Protocol):
    """A `Worker` somewhere else. `load` and `run` block, and raise WorkerLost once it has been killed."""

    def load(self) -> Loaded: ...
    def run(self, job: Job[Result]) -> Result: ...
    def kill(self) -> None: ...


class Workers(Protocol):
    count: int

    def start(self, index: int) -> Process: ...


@dataclass(order=True)
class _Task:
    number: int
    job: Job[Any] | None = field(compare=False)  # None ends a thread.
    outcome: Future[Any] = field(compare=False, default_factory=Future)
    attempts: int = field(compare=False, default=0)


class Pool:
    """One thread here serves each worker. It takes a job only when its worker is ready, so none waits on a start."""

    def __init__(self, workers: Workers) -> None:
        self.size, self._workers = workers.count, workers
        self._tasks: PriorityQueue[_Task] = PriorityQueue()
        self._numbers = itertools.count()
        self._threads: list[threading.Thread] = []
        self._processes: dict[int, Process] = {}
        self._lock, self._closed, self._unanswered = threading.Lock(), False, 0
        self._loaded: Future[Loaded] = Future()
        self._broken: Future[Any] = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        for _ in self._threads:
            self._tasks.put(_Task(-1, None))
        for thread in self._threads:
            thread.join()

    def load(self) -> Loaded:
        """Starts the first worker alone, so that a plain ONNX file is built once. The rest start as work piles up."""
        self._add_thread()
        return self._await(self._loaded)

    def in_order(self, jobs: Iterable[tuple[Tag, Job[Result]]], ahead: int) -> Iterator[tuple[Tag, Outcome[Result]]]:
        """Each job's tag and outcome, with at most `ahead` jobs taken and not yet answered."""
        source, waiting = iter(jobs), deque[tuple[Tag, Future[Outcome[Result]]]]()
        while True:
            for tag, job in itertools.islice(source, ahead - len(waiting)):
                waiting.append((tag, self._submit(job)))
            if not waiting:
                return
            tag, future = waiting.popleft()
            outcome = self._await(future)
            self._unanswered -= 1
            yield tag, outcome

    def _submit(self, job: Job[Result]) -> Future[Outcome[Result]]:
        self._tasks.put(task := _Task(next(self._numbers), job))
        self._unanswered += 1
        if len(self._threads) < min(self._unanswered, self.size):
            self._add_thread()
        return task.outcome

    def _await(self, future: Future[Result]) -> Result:
        wait([future, self._broken], return_when=FIRST_COMPLETED)
        return (future if future.done() else self._broken).result()

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, args=(len(self._threads),), daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve(self, index: int) -> None:
        try:
            while (process := self._started(index)) is not None:
                self._work(process)
                process.kill()
        except Exception as error:
            with self._lock:
                if not self._broken.done():
                    self._broken.set_exception(error)

    def _started(self, index: int) -> Process | None:
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._closed:
                    return None
                process = self._processes[index] = self._workers.start(index)
            try:
                loaded = process.load()
            except WorkerLost as error:
                process.kill()
                cause = error
                continue
            if not self._loaded.done():
                self._loaded.set_result(loaded)
            if loaded.arithmetic != (first := self._loaded.result()).arithmetic:
                raise TargetError(
                    f"One worker runs {first.arithmetic} and another {loaded.arithmetic}, whose results would mix. "
                    "Use machines of one kind, or an artefact built with --fp32."
                )
            return process
        raise SoccerTrtError(
            f"A worker was lost {ATTEMPTS} times while loading the model ({cause}). "
            "Check that its machine has this soccer-trt and enough memory, or give fewer --workers."
        )

    def _work(self, process: Process) -> None:
        """Until the worker is lost or the pool closes."""
        while (task := self._tasks.get()).job is not None:
            try:
                task.outcome.set_result(process.run(task.job))
            except DataError as error:
                task.outcome.set_result(error)
            except (WorkerLost, SoccerTrtError) as error:  # A fresh process may get past a fault of the GPU.
                task.attempts += 1
                if task.attempts < ATTEMPTS:
                    self._tasks.put(task)
                else:
                    task.outcome.set_result(WorkerLost(error))
                return
