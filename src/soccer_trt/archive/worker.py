"""What lives in a worker's process: one Engine, for all the jobs that it is sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from soccer_trt.archive.model import Model
from soccer_trt.engine.engine import Engine
from soccer_trt.errors import SoccerTrtError

Result = TypeVar("Result")
Job: TypeAlias = Callable[["Worker"], Result]


class WorkerLost(Exception):
    """A worker died, or failed in a way that leaves its state in doubt."""


@dataclass(frozen=True)
class Loaded:
    classes: tuple[str, ...]
    device: str
    runtime: str
    precision: str

    @property
    def arithmetic(self) -> str:
        """Without the runtime's version, so that an upgrade does not strand a half-done archive."""
        return f"{' '.join(word for word in self.runtime.split() if not word[0].isdigit())}, {self.precision}"


class Worker:
    engine: Engine
    threads: int

    def answer(self, job: Job[Result]) -> Result | Exception:
        """Errors go back as values, which every transport delivers unchanged."""
        try:
            return job(self)
        except SoccerTrtError as error:
            return error
        except Exception as error:
            return WorkerLost(f"{type(error).__name__}: {error}")


def unwrapped(answer: Result | Exception) -> Result:
    if isinstance(answer, Exception):
        raise answer
    return answer


def load(model: Model, target: str, threads: int, worker: Worker) -> Loaded:
    engine = model.open(target, threads)
    worker.engine, worker.threads = engine, threads
    return Loaded(engine.classes, engine.device, engine.runtime, engine.precision)
