"""What an artefact is, how to read its outputs, and what it was built from and for."""

import json
import re
import shlex
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from soccer_trt.errors import ArtefactError

FORMAT_VERSION = 1
CELL_LOGITS = "cell-logits"

# Tensor names of the cell-logits contract. docs/artefacts.md gives their shapes.
PIXELS, LOGITS, BOXES = "pixels", "logits", "boxes"


def features_name(level: int) -> str:
    return f"features.{level}"


def box_weight_names(level: int) -> list[tuple[str, str]]:
    return [(f"box_branch.{level}.{layer}.weight", f"box_branch.{level}.{layer}.bias") for layer in range(3)]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    contract: str = CELL_LOGITS
    classes: list[str]
    input_size: list[int]
    batch: int
    strides: list[int]
    bins: int
    nms_free: bool
    sparse_boxes: bool
    precision: str
    requested_precision: str
    source: str
    source_sha256: str
    build_arguments: list[str]
    runtime: str
    runtime_version: str
    targets: list[str]
    hardware: str
    choices: dict[str, Any]
    plugins_sha256: str = ""
    sha256: str = ""

    @property
    def is_cpu(self) -> bool:
        return self.targets == ["cpu"]

    @property
    def level_cells(self) -> list[int]:
        """How many cells each level has, in the order of `strides`."""
        height, width = self.input_size
        return [(height // stride) * (width // stride) for stride in self.strides]

    @property
    def cells(self) -> int:
        return sum(self.level_cells)

    def rebuild_command(self, artefact: Path, target: str | None = None) -> str:
        target = target or ",".join(self.targets)
        output = ["-o", str(artefact)]
        return shlex.join(["soccer-trt", "build", self.source, *self.build_arguments, "--target", target, *output])

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1)

    @classmethod
    def from_json(cls, text: bytes, path: Path) -> "Manifest":
        try:
            stored = json.loads(text)
            version, contract = stored["format_version"], stored["contract"]
            if (version, contract) != (FORMAT_VERSION, CELL_LOGITS):
                raise ArtefactError(
                    f"{path}: has format {version} ({contract}), but this soccer-trt reads format {FORMAT_VERSION} "
                    f"({CELL_LOGITS}). Upgrade soccer-trt, or rebuild with `soccer-trt build MODEL.onnx`."
                )
            if not re.fullmatch("([0-9a-f]{64})?", stored.setdefault("plugins_sha256", "")):
                raise ValueError("plugins_sha256 is not a hash")
            for field in fields(cls):
                if not _has_type(stored[field.name], field.type):
                    raise ValueError(f"{field.name} is {stored[field.name]!r}")
            return cls(**{field.name: stored[field.name] for field in fields(cls)})
        except (ValueError, KeyError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ArtefactError(
                f"{path}: the manifest is damaged ({cause}). Rebuild with `soccer-trt build MODEL.onnx`."
            ) from error


def _has_type(value: Any, annotation: Any) -> bool:
    if get_origin(annotation) is list:
        return isinstance(value, list) and bool(value) and all(type(item) is get_args(annotation)[0] for item in value)
    return type(value) is (get_origin(annotation) or annotation)
