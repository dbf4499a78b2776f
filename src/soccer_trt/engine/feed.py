"""One live camera's queue: bounded, with counted drops, and signal loss as an event."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from soccer_trt.engine.frames import HostFrame, check_frame, is_on_host, shown_size

EventKind = Literal["signal_lost", "signal_restored", "size_changed"]

# Only a reader that has stopped, on a signal that keeps coming and going, gets near this.
_MOST_WAITING_EVENTS = 1000


@dataclass(frozen=True, slots=True)
class LiveEvent:
    """Comes in order among its feed's results. `index` is that of the next frame, and `time` is Unix time."""

    feed: str
    kind: EventKind
    detail: str
    index: int
    time: float


class Queued(NamedTuple):
    frame: HostFrame
    number: int
    received: float
    dropped: int
    gap: float


class Feed:
    """Made by `Live.feed`. Any thread may call it. `received` counts its frames, and `dropped` those not detected."""

    def __init__(self, name: str, depth: int, timeout: float, changed: threading.Condition) -> None:
        self.name, self.timeout, self.received, self.dropped, self.ended = name, timeout, 0, 0, False
        self._depth, self._changed = depth, changed
        self._frames: deque[Queued] = deque()
        self._events: deque[LiveEvent] = deque(maxlen=_MOST_WAITING_EVENTS)
        self._size: tuple[int, int] | None = None
        self._last_seen, self._lost = time.monotonic(), False
        self._skipped = self._waiting_for_room = 0

    def put(self, frame: HostFrame, *, wait: float = 0, copy: bool = True) -> None:
        """Queue a copy of a frame. If the queue is still full after `wait` seconds, its oldest frame is dropped.

        A file waits for `math.inf`. `copy=False` is for a frame that nothing will write to again. An ended feed
        ignores frames, so that a capture card's last callbacks are harmless.
        """
        if not is_on_host(check_frame(frame, runs_on_gpu=True)):
            raise TypeError("A Feed takes frames in host memory. Give a frame on a GPU to Engine.detect.")
        kept, received = frame.copy() if copy else frame, time.time()
        with self._changed:
            self._check_silence()
            self._wait_for_room(wait)
            if self.ended:
                return
            gap = self._note_arrival(shown_size(frame))
            self._frames.append(Queued(kept, self.received, received, self._skipped, gap))
            self.received, self._skipped = self.received + 1, 0
            if len(self._frames) > self._depth:
                oldest, heir = self._frames.popleft(), self._frames[0]
                self._frames[0] = heir._replace(dropped=heir.dropped + oldest.dropped + 1, gap=heir.gap + oldest.gap)
                self.dropped += 1
            self._changed.notify_all()

    def skip(self) -> None:
        """Count as dropped a frame that came damaged, or that the source itself lost."""
        with self._changed:
            if not self.ended:
                self.received, self.dropped, self._skipped = self.received + 1, self.dropped + 1, self._skipped + 1
                if not self._lost:
                    self._last_seen = time.monotonic()

    def signal_lost(self, detail: str = "the source has no signal") -> None:
        """Report a loss now, rather than after the timeout. The next frame restores the signal."""
        with self._changed:
            if not (self._lost or self.ended):
                self._lost = True
                self._report("signal_lost", detail)

    def end(self) -> None:
        """No more frames will come. Those that are queued are still detected."""
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def _take(self) -> LiveEvent | Queued | None:
        """For `Live`, which holds the lock."""
        self._check_silence()
        if self._events and not (self._frames and self._frames[0].number < self._events[0].index):
            return self._events.popleft()
        if not self._frames:
            return None
        self._changed.notify_all()
        return self._frames.popleft()

    def _wait_for_room(self, seconds: float) -> None:
        self._waiting_for_room += 1
        try:
            limit = None if seconds == math.inf else seconds
            self._changed.wait_for(lambda: len(self._frames) < self._depth or self.ended, limit)
        finally:
            self._waiting_for_room -= 1

    def _check_silence(self) -> None:
        if not self._waiting_for_room and time.monotonic() - self._last_seen > self.timeout:
            self.signal_lost(f"no frame for {self.timeout:g} s")

    def _note_arrival(self, size: tuple[int, int]) -> float:
        now = time.monotonic()
        gap = now - self._last_seen if self._lost else 0.0
        if self._lost:
            self._report("signal_restored", f"after {gap:.1f} s")
        if self._size is not None and size != self._size:
            self._report("size_changed", "from {}x{} to {}x{}".format(*self._size, *size))
        self._last_seen, self._lost, self._size = now, False, size
        return gap

    def _report(self, kind: EventKind, detail: str) -> None:
        self._events.append(LiveEvent(self.name, kind, detail, self.received, time.time()))
        self._changed.notify_all()
