"""The subfolder that holds the results of one video, or of one group of stills."""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soccer_trt.archive.formats import SUFFIXES
from soccer_trt.archive.source import Source
from soccer_trt.archive.state import read_state, write_state
from soccer_trt.files import write_atomically
from soccer_trt.media.frame_ranges import FrameRange

# Arrow and Spark pass over names that start with an underscore or a dot.
STATE, SUPERSEDED = "_sources.json", "_superseded"


@dataclass(eq=False)
class Entry:
    """A segment is finished if, and only if, its file exists."""

    folder: Path
    suffix: str
    sources: list[Source]
    ranges: list[FrameRange]  # Empty for stills, which make one segment.

    @classmethod
    def create(cls, root: Path, suffix: str, sources: Sequence[Source], ranges: Sequence[FrameRange]) -> "Entry":
        label = re.sub(r"[^\w-]+", "_", sources[0].path.stem)[:48].strip("_-") if ranges else "stills"
        digest = hashlib.sha256(os.fsencode("\0".join(source.name for source in sources))).hexdigest()
        entry = cls(root / f"{label or 'video'}-{digest[:12]}", suffix, list(sources), list(ranges))
        if entry.folder.exists():  # Whatever is there was made to another plan.
            entry.set_aside()
        entry.save()
        return entry

    @classmethod
    def load(cls, folder: Path, suffix: str) -> "Entry":
        def make(sources: list[dict[str, Any]], ranges: list[dict[str, Any]]) -> Entry:
            return cls(folder, suffix, [Source(**each) for each in sources], [FrameRange(**each) for each in ranges])

        return read_state(folder / STATE, make)

    def save(self) -> None:
        write_state(self.folder / STATE, {"sources": [*map(vars, self.sources)], "ranges": [*map(vars, self.ranges)]})

    def missing(self) -> list[FrameRange]:
        present = {file.name for file in self.folder.iterdir()}
        return [span for span in self.ranges or [FrameRange()] if self._file(span.start).name not in present]

    def publish(self, first: int, data: bytes) -> None:
        earlier = self._file(first, damaged=True)
        if earlier.exists():  # In two steps, so that the frames are always there, and never twice.
            write_atomically(earlier, data)
            earlier.replace(self._file(first))
        else:
            write_atomically(self._file(first), data)

    def publish_damaged(self, first: int, data: bytes) -> bool:
        """The frames before the damage. Each run tries again, since the fault may have been a disk's or a share's."""
        file = self._file(first, damaged=True)
        if got_further := len(data) > (file.stat().st_size if file.exists() else 0):
            write_atomically(file, data)
        return got_further

    def set_aside(self) -> Path | None:
        """Moves any results out of the way, under names that no reader takes for current ones, and says where."""
        for file in sorted(self.folder.iterdir()):
            if file.suffix in SUFFIXES:
                file.rename(file.with_name(f"{file.name}.old"))
        if all(file.name == STATE for file in self.folder.iterdir()):
            (self.folder / STATE).unlink(missing_ok=True)
            self.folder.rmdir()
            return None
        aside = self.folder.with_name(SUPERSEDED) / f"{self.folder.name}-{time.time_ns()}"
        aside.parent.mkdir(exist_ok=True)
        return self.folder.rename(aside)

    def _file(self, first: int, damaged: bool = False) -> Path:
        return self.folder / f"{first:09}{'-damaged' if damaged else ''}{self.suffix}"
