"""What a killed run needs to go on."""

import pickle
from pathlib import Path
from typing import Any

import torch

from soccer_trt.errors import ModelError
from soccer_trt.files import atomic_path

FORMAT_VERSION = 1


def save_checkpoint(path: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    with atomic_path(path) as temporary:
        torch.save({"format_version": FORMAT_VERSION, "settings": settings, "state": state}, temporary)


def load_checkpoint(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The saved state, if it is from a run with these settings."""
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        if (version := saved["format_version"]) != FORMAT_VERSION:
            raise ModelError(f"{path}: has format {version}, and this release reads {FORMAT_VERSION}. Upgrade it.")
        before, state = dict(saved["settings"]), dict(saved["state"])
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError, OSError) as error:
        raise ModelError(f"{path}: is not a whole training checkpoint. Delete it to start again.") from error
    if changed := [f"{key} was {before.get(key)}" for key, value in settings.items() if before.get(key) != value]:
        raise ModelError(
            f"{path}: is from an unfinished run with other settings ({'; '.join(changed)}). "
            "Repeat that command to resume it, give another -o, or delete this file to start again."
        )
    return state
