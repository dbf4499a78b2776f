"""A result folder: one run at a time, one set of settings, and an index of the sources that it has seen."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from soccer_trt.archive.entry import STATE, Entry
from soccer_trt.archive.formats import SUFFIXES
from soccer_trt.archive.settings import Settings
from soccer_trt.archive.source import Source
from soccer_trt.archive.state import read_state, write_state
from soccer_trt.errors import SoccerTrtError
from soccer_trt.media.frame_ranges import FrameRange

SETTINGS, LOCK = "_settings.json", ".lock"


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """The kernel lets go when the command dies. Workers never write here, so those left behind need no lock."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        file = (root / LOCK).open("ab")
    except OSError as error:
        raise SoccerTrtError(f"{root}: cannot be written as a folder ({error.strerror}). Give -o another.") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise SoccerTrtError(
                f"{root}: another batch is writing to it. Wait for that one, or give -o another folder."
            ) from error
        except OSError as error:
            raise SoccerTrtError(
                f"{root}: cannot be locked ({error.strerror}). Give -o a folder on a file system that has locks."
            ) from error
        yield


class ResultFolder:
    """Open it only while it is `locked`."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.root, self.settings, self._suffix = root, settings, f".{settings.format}"
        self._by_location: dict[str, tuple[Entry, int]] = {}
        self._by_name: dict[str, tuple[Entry, int]] = {}
        self._claim(settings)
        for state in sorted(root.glob(f"*/{STATE}")):
            for leftover in state.parent.glob(".*.part"):  # From a write that a kill cut short.
                leftover.unlink()
            entry = Entry.load(state.parent, self._suffix)
            if not entry.ranges and entry.missing():  # Stills are grouped afresh.
                entry.set_aside()
            else:
                self._index(entry)

    def at_location(self, source: Source) -> tuple[Entry, int] | None:
        """An entry, and the source's place in it."""
        return self._by_location.get(source.location)

    def with_name(self, source: Source) -> tuple[Entry, int] | None:
        return self._by_name.get(source.name)

    def named_apart(self, sources: Sequence[Source]) -> list[Source]:
        """Runs from two working folders can give one name to different files. The later file gets its full path."""
        taken, named = set(self._by_name), []
        for source in sources:
            named.append(replace(source, name=source.location) if source.name in taken else source)
            taken.add(named[-1].name)
        return named

    def add(self, sources: Sequence[Source], ranges: Sequence[FrameRange] = ()) -> Entry:
        entry = Entry.create(self.root, self._suffix, sources, ranges)
        self._index(entry)
        return entry

    def set_aside(self, entry: Entry) -> Path | None:
        for source in entry.sources:
            self._by_location.pop(source.location, None)
            self._by_name.pop(source.name, None)
        return entry.set_aside()

    def _index(self, entry: Entry) -> None:
        for place, source in enumerate(entry.sources):
            self._by_location[source.location] = self._by_name[source.name] = entry, place

    def _claim(self, settings: Settings) -> None:
        stored = read_state(self.root / SETTINGS, Settings) if (self.root / SETTINGS).exists() else None
        if stored == settings:
            return
        if result := next((file for file in self.root.rglob("*") if file.suffix in SUFFIXES), None):
            if stored is None:
                raise SoccerTrtError(
                    f"{self.root}: holds {result.relative_to(self.root)}, but no {SETTINGS} to say how that was made. "
                    "Give -o a new folder."
                )
            raise SoccerTrtError(
                f"{self.root}: its results were made with {stored.difference_from(settings)}. "
                "Run as before to go on with them, or give -o a new folder."
            )
        write_state(self.root / SETTINGS, asdict(settings))
