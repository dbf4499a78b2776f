"""Where each source's rendering goes."""

import os
from collections.abc import Sequence
from pathlib import Path

from soccer_trt.errors import SoccerTrtError
from soccer_trt.files import check_writable
from soccer_trt.media.images import IMAGE_SUFFIXES
from soccer_trt.media.sources import is_image
from soccer_trt.media.video import VIDEO_SUFFIXES

IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
VIDEO_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}


def render_paths(files: Sequence[Path], path: Path, also_kept: Sequence[Path] = ()) -> dict[Path, Path]:
    """`path` is one file's rendering, or a folder that mirrors the sources' folders. No source is ever a target."""
    names_a_file = path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES and not path.is_dir()
    targets = _one_file(files, path) if names_a_file else _mirrored(files, path)
    kept = {_identity(file) for file in (*files, *also_kept) if file.exists()}
    for target in targets.values():
        if target.exists() and _identity(target) in kept:
            raise SoccerTrtError(
                f"{target}: is also an input, and would be overwritten. Give --render a path outside the sources."
            )
    check_writable(targets[files[0]])
    return targets


def _one_file(files: Sequence[Path], path: Path) -> dict[Path, Path]:
    if len(files) > 1:
        raise SoccerTrtError(f"--render {path}: names one file, but there are {len(files)} sources. Name a folder.")
    if path.suffix.lower() not in (formats := IMAGE_FORMATS if is_image(files[0]) else VIDEO_FORMATS):
        raise SoccerTrtError(f"--render {path}: for {files[0]}, the suffix must be one of {', '.join(formats)}.")
    return {files[0]: path}


def _mirrored(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    if folder.exists() and not folder.is_dir():
        raise SoccerTrtError(f"--render {folder}: is not a folder. Name a folder, an image or a video.")
    places = {file: file.parent.resolve() / file.name for file in files}
    root = os.path.commonpath([place.parent for place in places.values()])
    targets, taken = {}, set()
    # Files that can keep their names choose first. Some file systems ignore case.
    for file in sorted(files, key=lambda file: _suffix(file) != file.suffix):
        mirror = folder / places[file].relative_to(root)
        target = mirror.with_suffix(_suffix(file))
        while str(target).casefold() in taken:
            target = mirror = mirror.with_name(mirror.name + _suffix(file))
        taken.add(str(target).casefold())
        targets[file] = target
    return targets


def _suffix(file: Path) -> str:
    if not is_image(file):
        return ".mp4"
    return file.suffix if file.suffix.lower() in IMAGE_FORMATS else ".jpg"


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino
