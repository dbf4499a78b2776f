"""Workers as processes on this machine."""

import signal
import subprocess
import sys
from functools import partial
from multiprocessing import Pipe
from typing import TypeVar

from soccer_trt.archive.model import Model
from soccer_trt.archive.sharing import share_out
from soccer_trt.archive.worker import Job, Loaded, WorkerLost, load, unwrapped
from soccer_trt.engine.hardware import cpu_count, nvidia_gpus

Result = TypeVar("Result")


class LocalWorkers:
    def __init__(self, model: Model, target: str, count: int | None = None) -> None:
        gpus = nvidia_gpus() if model.can_use_gpu(target) else []
        spread = gpus and target in ("auto", "gpu")
        self._model, self._targets = model, [f"gpu:{gpu.index}" for gpu in gpus] if spread else [target]
        self.count, self._threads = share_out([cpu_count()], len(self._targets) if gpus else 0, count)

    def start(self, index: int) -> "LocalProcess":
        target = self._targets[index % len(self._targets)]
        return LocalProcess(partial(load, self._model, target, self._threads))


class LocalProcess:
    """A fresh interpreter: a forked one would inherit the CUDA driver's state and the folder's lock."""

    def __init__(self, loading: Job[Loaded]) -> None:
        self._loading = loading
        self._connection, theirs = Pipe()
        # Ctrl-C is for the command, which then ends its workers. The child inherits this thread's mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with theirs:
            command = [sys.executable, "-P", "-m", "soccer_trt.archive.serve", str(theirs.fileno())]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])

    def load(self) -> Loaded:
        return self.run(self._loading)

    def run(self, job: Job[Result]) -> Result:
        try:
            self._connection.send(job)
            answer: Result | Exception = self._connection.recv()
        except (EOFError, OSError) as error:
            code = self._process.wait()
            raise WorkerLost(signal.strsignal(-code) if code < 0 else f"exit status {code}") from error
        return unwrapped(answer)

    def kill(self) -> None:
        with self._process:
            self._process.kill()
