"""Has the workers make what a result folder lacks, and publishes it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from soccer_trt.archive.entry import Entry
from soccer_trt.archive.folder import ResultFolder
from soccer_trt.archive.jobs import Segment, detect_range, detect_stills, plan_video
from soccer_trt.archive.pool import ATTEMPTS, Pool
from soccer_trt.archive.source import Source
from soccer_trt.archive.stocktake import take_stock
from soccer_trt.archive.worker import Job, WorkerLost
from soccer_trt.media.frame_ranges import FrameRange
from soccer_trt.media.sources import is_image

# Enough that a slow segment does not idle the other workers, and few enough that a kill loses little.
_SEGMENTS_AHEAD_PER_WORKER = 3


class Run:
    def __init__(self, folder: ResultFolder, pool: Pool, segment_frames: int, report: Callable[[str], None]) -> None:
        self.frames = self.files_done_before = self.failures = 0
        self._folder, self._pool, self._length, self._report = folder, pool, segment_frames, report
        self._ahead = _SEGMENTS_AHEAD_PER_WORKER * pool.size

    def complete(self, files: Sequence[Path]) -> Iterator[None]:
        """Steps once for each segment."""
        stock = take_stock(files, self._folder, self._pool, self._report)
        for name, error in stock.unreadable:
            self._fail(name, error)
        begun = [entry for entry in stock.known if entry.missing()]
        self.files_done_before = sum(map(len, stock.known.values())) - len(begun)
        videos = [source for source in stock.new if not is_image(source.path)]
        yield from self._detect_videos(chain(begun, self._planned(videos)))
        yield from self._detect_stills([source for source in stock.new if is_image(source.path)])

    def _planned(self, videos: Sequence[Source]) -> Iterator[Entry]:
        jobs = ((video.name, partial(plan_video, video, self._length)) for video in videos)
        for name, plan in self._pool.in_order(jobs, self._pool.size):
            if isinstance(plan, Exception):
                self._fail(name, plan)
            else:
                yield self._folder.add([plan[0]], plan[1])

    def _detect_videos(self, entries: Iterator[Entry]) -> Iterator[None]:
        """Publishes in order, so that nothing from beyond a video's first damage appears, as with `detect`."""
        stopped = set[Entry]()

        def jobs() -> Iterator[tuple[tuple[Entry, FrameRange], Job[Segment]]]:
            for entry in entries:
                for span in entry.missing():
                    if entry not in stopped:
                        yield (entry, span), partial(detect_range, entry.sources[0], span, self._folder.settings)

        for (entry, span), segment in self._pool.in_order(jobs(), self._ahead):
            if entry in stopped:
                continue
            name = entry.sources[0].name
            if isinstance(segment, Exception):
                stopped.add(entry)
                self._fail(name, segment)
            elif segment.errors:
                stopped.add(entry)
                self._fail(name, *segment.errors)
                self.frames += segment.frames if entry.publish_damaged(span.start, segment.data) else 0
            else:
                entry.publish(span.start, segment.data)
                self.frames += segment.frames
                if span.stop is None:
                    self._report(f"{name}: {span.start + segment.frames} frames in {entry.folder}")
            yield

    def _detect_stills(self, stills: Sequence[Source]) -> Iterator[None]:
        """A still that cannot be read is left out of its group, so that the next run tries it alone."""
        length = max(min(self._length, -(-len(stills) // self._pool.size)), 1)
        groups = (stills[start : start + length] for start in range(0, len(stills), length))
        jobs = ((group, partial(detect_stills, group, self._folder.settings)) for group in groups)
        for group, outcome in self._pool.in_order(jobs, self._ahead):
            if isinstance(outcome, Exception):
                self._fail(f"{group[0].name} to {group[-1].name}", outcome)
                continue
            read, segment = outcome
            self._fail(group[0].name, *segment.errors)
            if read:
                self._folder.add(read).publish(0, segment.data)
                self.frames += segment.frames
            yield

    def _fail(self, name: str, *errors: Exception) -> None:
        for error in errors:
            self.failures += 1
            if isinstance(error, WorkerLost):
                self._report(
                    f"Error: {name}: {ATTEMPTS} workers in turn were lost on it ({error}). "
                    "Try it with `soccer-trt detect`, or give fewer --workers, then run again."
                )
            else:
                self._report(f"Error: {error}")
