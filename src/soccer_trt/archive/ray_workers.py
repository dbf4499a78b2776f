"""Workers as actors on a Ray cluster. The model travels to them once, and only detections come back."""

import logging
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from soccer_trt.archive.model import Model
from soccer_trt.archive.sharing import share_out
from soccer_trt.archive.worker import Job, Loaded, Worker, WorkerLost, load, unwrapped
from soccer_trt.errors import TargetError, install_extra

Result = TypeVar("Result")

_RESOURCE_STEPS = 10_000  # Ray counts resources in steps of 0.0001.
_PATIENCE_SECONDS = 30
_RAY_SETTINGS = {
    # Otherwise Ray looks up its route to a public DNS server, and swaps a loopback address for the result.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise `uv run` makes Ray upload the working folder, videos and all.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Otherwise a wrong address takes ten minutes to fail.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "10",
}


@contextmanager
def ray_workers(
    address: str, model: Model, target: str, count: int | None, report: Callable[[str], None]
) -> Iterator["RayWorkers"]:
    # Ray takes other words as an order to start a cluster, which looks for a cloud's metadata service.
    if not re.fullmatch(r"auto|[^/@\s]+:\d+", address):
        raise TargetError(
            "--ray: expected auto or HOST:PORT, of a running cluster that this machine has joined. "
            "Leave --ray out to use this machine alone."
        )
    if target not in ("auto", "cpu", "gpu"):
        raise TargetError(f"--target {target}: Ray chooses each worker's GPU. Give auto, cpu or gpu.")
    ray = _import_ray()
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise TargetError(
            f"--ray {address}: cannot join the cluster ({_last_line(error)}). "
            "Check that it is running, and that `ray start` has made this machine one of its nodes."
        ) from error
    try:
        yield RayWorkers(ray, model, target, count, report)
    finally:
        ray.shutdown()


class RayWorkers:
    def __init__(self, ray: Any, model: Model, target: str, count: int | None, report: Callable[[str], None]) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(sum(node.get("GPU", 0) for node in nodes)) if model.can_use_gpu(target) else 0
        cores = [int(node.get("CPU", 0)) for node in nodes if node.get("GPU" if gpus else "CPU")]
        if not gpus and not any(cores):
            raise TargetError("The Ray cluster has no node with CPUs for workers. Start one, then run again.")
        self.count, threads = share_out(cores, gpus, count)
        self._resources = {
            "num_cpus": 0 if gpus else threads * _share(sum(cores), self.count),
            "num_gpus": _share(gpus, self.count) if gpus else 0,
        }
        # Ray shows each actor its own GPU alone.
        target = "gpu" if gpus else target
        self._loading = ray.put(partial(_load_sent, model, model.packed(), target, threads))
        self._ray, self._actor_class, self._report = ray, ray.remote(Worker), report

    def start(self, index: int) -> "RayProcess":
        actor = self._actor_class.options(**self._resources).remote()
        return RayProcess(self._ray, actor, self._loading, self._report)


class RayProcess:
    """Ray ends an actor when the command that made it dies."""

    def __init__(self, ray: Any, actor: Any, loading: Any, report: Callable[[str], None]) -> None:
        self._ray, self._actor, self._loading, self._report = ray, actor, loading, report

    def load(self) -> Loaded:
        answer = self._actor.answer.remote(self._loading)
        if self._ray.wait([answer], timeout=_PATIENCE_SECONDS)[1]:
            self._report("A worker is still waiting for room on the cluster, or building the model. See `ray status`.")
        loaded: Loaded = self._fetch(answer)
        return loaded

    def run(self, job: Job[Result]) -> Result:
        result: Result = self._fetch(self._actor.answer.remote(job))
        return result

    def kill(self) -> None:
        self._ray.kill(self._actor)

    def _fetch(self, answer: Any) -> Any:
        try:
            return unwrapped(self._ray.get(answer))
        except self._ray.exceptions.RayError as error:
            raise WorkerLost(_last_line(error)) from error


def _load_sent(model: Model, files: dict[str, bytes], target: str, threads: int, worker: Worker) -> Loaded:
    return load(model.unpacked(files), target, threads, worker)


def _share(devices: int, workers: int) -> float:
    """The part of one device that a worker may hold if all are to fit."""
    return _RESOURCE_STEPS // math.ceil(workers / devices) / _RESOURCE_STEPS


def _import_ray() -> Any:
    for name, value in _RAY_SETTINGS.items():
        os.environ.setdefault(name, value)
    try:
        import ray
    except ImportError as error:
        raise TargetError(f"--ray needs Ray ({error}). Run {install_extra('ray')}, or leave --ray out.") from error
    return ray


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".")
