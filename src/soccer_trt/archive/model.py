"""The model that a run uses, and how it reaches another machine."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from soccer_trt.bundled import resolve_model
from soccer_trt.engine.artefact import read_artefact, read_model_bytes, sidecar
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.loading import ONNXRUNTIME_CUDA
from soccer_trt.errors import ModelError
from soccer_trt.files import cache_folder, write_atomically


@dataclass(frozen=True)
class Model:
    path: Path
    sha256: str
    runtime: str | None
    plugins: Path | None

    @classmethod
    def of(cls, name: Path, runtime: str | None = None, plugins: Path | None = None) -> "Model":
        path = resolve_model(name)
        return cls(path, _hash(path), runtime, plugins)

    def can_use_gpu(self, target: str) -> bool:
        if self.runtime is not None:
            return self.runtime == ONNXRUNTIME_CUDA
        artefact = read_artefact(self.path)
        return target != "cpu" and (artefact is None or not artefact.manifest.is_cpu)

    def open(self, target: str, threads: int) -> Engine:
        engine = Engine(self.path, target=target, runtime=self.runtime, threads=threads, plugins=self.plugins)
        # A worker may start days into a run.
        if _hash(self.path) != self.sha256:
            engine.close()
            raise ModelError(
                f"{self.path}: changed during the run. Put it back and run again, or give -o a new folder."
            )
        return engine

    def packed(self) -> dict[str, bytes]:
        files = {self.path.name: self.path}
        if (manifest := sidecar(self.path)).is_file():
            files[manifest.name] = manifest
        if self.plugins is not None:
            files[_PLUGINS] = self.plugins
        return {name: read_model_bytes(path) for name, path in files.items()}

    def unpacked(self, files: dict[str, bytes]) -> "Model":
        """The same model, in this machine's cache."""
        folder = cache_folder() / "models" / self.sha256[:32]
        for name, data in files.items():
            write_atomically(folder / name, data)
        return replace(self, path=folder / self.path.name, plugins=self.plugins and folder / _PLUGINS)


_PLUGINS = "libsoccer_plugins.so"


def _hash(path: Path) -> str:
    return hashlib.sha256(read_model_bytes(path)).hexdigest()
