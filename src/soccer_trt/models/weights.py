"""Our weights file: safetensors, with the class names and a format version in its metadata."""

import json
import os
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import nn

from soccer_trt.bundled import resolve_weights
from soccer_trt.errors import ModelError
from soccer_trt.files import write_atomically
from soccer_trt.models.blocks import Conv
from soccer_trt.models.detector import Detector
from soccer_trt.models.matching import list_some, restore_detector
from soccer_trt.models.torch_archive import LARGEST_CONTENT_BYTES
from soccer_trt.models.ultralytics_checkpoint import import_checkpoint

FORMAT_VERSION = 1
_METADATA_KEY = "soccer_trt"


def save_weights(model: Detector, path: str | os.PathLike[str], dtype: torch.dtype = torch.float32) -> None:
    """Write a file that `load_weights` and `soccer-trt export` read. `torch.float16` halves its size.

    >>> save_weights(Detector("football-yolo", ["ball"]), "football.safetensors")
    """
    state = {key: _narrowed(tensor.cpu(), dtype).contiguous() for key, tensor in model.state_dict().items()}
    if broken := [key for key, tensor in state.items() if not tensor.isfinite().all()]:
        raise ModelError(
            f"{path}: not written, since {list_some(broken)} would be NaN or infinite. "
            "Save from before training diverged."
        )
    description = {
        "format_version": FORMAT_VERSION,
        "architecture": model.architecture,
        "names": model.names,
        "unactivated": [
            name for name, block in model.named_modules() if isinstance(block, Conv) and type(block.act) is nn.Identity
        ],
    }
    write_atomically(Path(path), safetensors.torch.save(state, {_METADATA_KEY: json.dumps(description)}))


def _narrowed(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A trained batch norm's variance can pass FP16's range. Such a tensor stays as it is."""
    return tensor.to(dtype) if tensor.is_floating_point() and tensor.to(dtype).isfinite().all() else tensor


def load_weights(path: str | os.PathLike[str]) -> Detector:
    """Load our safetensors, an Ultralytics checkpoint or a bundled model by name, as an FP32 model in eval mode.

    >>> load_weights("best.pt").architecture
    'wcc-yolo'
    """
    path = resolve_weights(Path(path))
    if not path.is_file():
        raise ModelError(f"{path}: no such file. Give a .pt checkpoint or a .safetensors file.")
    if path.stat().st_size > LARGEST_CONTENT_BYTES:
        raise ModelError(f"{path}: is over {LARGEST_CONTENT_BYTES >> 20} MiB, far more than any supported network.")
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    if start.startswith(b"PK\x03\x04"):
        return import_checkpoint(path)
    if start[8:] == b"{":
        return _load_safetensors(path)
    raise ModelError(
        f"{path}: is neither a PyTorch checkpoint (1.6 or later) nor a safetensors file. "
        "Give the weights that training saved; an ONNX file goes straight to `soccer-trt build`."
    )


def _load_safetensors(path: Path) -> Detector:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, state = file.metadata() or {}, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if _METADATA_KEY not in metadata:
            raise ModelError(f"{path}: was not saved by soccer-trt. Write it with soccer_trt.models.save_weights.")
        description = json.loads(metadata[_METADATA_KEY])
        if description["format_version"] != FORMAT_VERSION:
            raise ModelError(
                f"{path}: has weights format {description['format_version']}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade soccer-trt."
            )
        names, unactivated = [str(name) for name in description["names"]], set(description["unactivated"])
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path}: is a damaged safetensors file ({error}). Copy or save it again.") from error
    return restore_detector(path, state, names, unactivated)
