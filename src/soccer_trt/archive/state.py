"""The small JSON files in which a result folder remembers its runs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from soccer_trt.errors import SoccerTrtError
from soccer_trt.files import write_atomically

State = TypeVar("State")

FORMAT_VERSION = 1


def write_state(path: Path, fields: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format_version": FORMAT_VERSION} | fields, indent=1).encode())


def read_state(path: Path, make: Callable[..., State]) -> State:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            raise SoccerTrtError(
                f"{path}: has format {version!r}, but this soccer-trt reads format {FORMAT_VERSION}. "
                "Upgrade soccer-trt, or give -o a new folder."
            )
        return make(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SoccerTrtError(
            f"{path}: is damaged ({error}). Restore it, or move {path.parent} away to have its results made again."
        ) from error
