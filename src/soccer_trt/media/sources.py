"""From what users type (files, folders, globs) to frames."""

import glob
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from soccer_trt.engine.frames import AnyFrame
from soccer_trt.errors import DataError
from soccer_trt.media.images import IMAGE_SUFFIXES, read_image
from soccer_trt.media.picture import Picture
from soccer_trt.media.read_ahead import map_ahead
from soccer_trt.media.urls import refuse_url
from soccer_trt.media.video import VIDEO_SUFFIXES, estimate_frames, read_video


@dataclass(frozen=True)
class SourceFrame:
    """`pixels` is what an Engine takes. The size is as displayed."""

    source: Path | str
    index: int
    time: float | None
    width: int
    height: int
    pixels: AnyFrame
    picture: Picture | None = None

    def bgr(self) -> NDArray[np.uint8]:
        return np.asarray(self.pixels) if self.picture is None else self.picture.bgr()


def video_frame(source: Path | str, index: int, picture: Picture) -> SourceFrame:
    return SourceFrame(source, index, picture.decoded.time, *picture.size, picture.for_engine(), picture)


def find_media(sources: Iterable[str]) -> list[Path]:
    """Folders are searched to any depth. Each file comes once, in the order given and then by name."""
    files: list[Path] = []
    for source in sources:
        refuse_url(source)
        if Path(source).is_file():
            files.append(Path(source))
            continue
        matches = [source] if Path(source).exists() else sorted(glob.glob(source, recursive=True))  # noqa: PTH207
        if not matches:
            raise DataError(f"{source}: no such file or folder, and no file matches it as a pattern. Check the path.")
        found = [file for match in matches for file in files_under(Path(match), IMAGE_SUFFIXES | VIDEO_SUFFIXES)]
        if not found:
            raise DataError(f"{source}: holds no images or videos. Name a file directly if it has an unusual suffix.")
        files += found
    return list(dict.fromkeys(files))


def files_under(path: Path, suffixes: frozenset[str]) -> list[Path]:
    """Skips hidden files and folders, such as the ._ files that macOS leaves beside images."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in suffixes else []
    try:
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    except OSError as error:
        raise DataError(f"{path}: cannot be listed ({error.strerror}). Check its permissions.") from error
    return [file for child in children if not _loops(child) for file in files_under(child, suffixes)]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def count_frames(files: Iterable[Path]) -> int:
    return sum(1 if is_image(file) else estimate_frames(file) for file in files)


def read_frames(file: Path) -> Iterator[SourceFrame]:
    if is_image(file):
        pixels = read_image(file)
        yield SourceFrame(file, 0, None, pixels.shape[1], pixels.shape[0], pixels)
    else:
        for index, picture in enumerate(read_video(file)):
            yield video_frame(file, index, picture)


def read_all(files: Iterable[Path], report: Callable[[DataError], object]) -> Iterator[SourceFrame]:
    """A bad file is reported, and the rest go on."""
    for stills, run in groupby(files, is_image):
        for frames in map_ahead(_read_still, run) if stills else map(read_frames, run):
            try:
                if isinstance(frames, DataError):
                    raise frames
                yield from frames
            except DataError as error:
                report(error)


def _read_still(file: Path) -> Iterable[SourceFrame] | DataError:
    try:
        return list(read_frames(file))
    except DataError as error:
        return error


def _loops(path: Path) -> bool:
    return path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
