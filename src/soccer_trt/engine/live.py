"""Several live cameras on one Engine."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Self

from soccer_trt.engine.detections import Detections
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.feed import Feed, LiveEvent, Queued
from soccer_trt.engine.frames import HostFrame
from soccer_trt.engine.thresholds import DEFAULT_CONFIDENCE, DEFAULT_IOU, Confidence, check_fraction, per_class

DEFAULT_TIMEOUT = 2.0
_SILENCE_CHECK_SECONDS = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class LiveResult:
    """`index` counts every frame that the feed was given, and `received` is the Unix time at which this one was.

    Since the feed's previous result, `dropped` frames were dropped, and `gap` seconds passed with the signal lost.
    """

    feed: str
    detections: Detections
    frame: HostFrame
    index: int
    received: float
    dropped: int
    gap: float


class _Running(NamedTuple):
    feed: str
    future: Future[Detections]
    queued: Queued


class Live:
    """Any thread puts frames into the feeds, and one thread iterates over their results and events.

    The feeds take turns, and each one's items come in order. Iteration stops once all have ended and are empty.

    >>> with Live(engine) as live:
    ...     card.on_frame = live.feed("left").put
    ...     for item in live:
    ...         print(item.kind if isinstance(item, LiveEvent) else item.detections.xyxy)
    """

    def __init__(self, engine: Engine, conf: Confidence = DEFAULT_CONFIDENCE, iou: float = DEFAULT_IOU) -> None:
        per_class(conf, engine.classes)
        self._engine, self._conf, self._iou = engine, conf, check_fraction("iou", iou)
        self._feeds: list[Feed] = []
        self._turn, self._closed = 0, False
        self._pending: deque[LiveEvent | _Running] = deque()
        self._changed = threading.Condition()

    def feed(self, name: str, *, depth: int = 2, timeout: float = DEFAULT_TIMEOUT) -> Feed:
        """Add a camera. At most `depth` of its frames wait, and `timeout` seconds with no frame is a loss of signal."""
        if not (depth >= 1 and timeout > 0):
            raise ValueError(f"depth must be at least 1 and timeout above 0, not {depth} and {timeout}.")
        with self._changed:
            if self._closed:
                raise ValueError("This Live is closed. Make a new one.")
            if any(feed.name == name for feed in self._feeds):
                raise ValueError(f"There is already a feed named {name!r}. Keep using it, or choose another name.")
            self._feeds.append(feed := Feed(name, depth, timeout, self._changed))
        return feed

    def close(self) -> None:
        """End every feed, from any thread or a signal handler. Iteration still gives the frames that were queued."""
        with self._changed:
            self._closed = True
            for feed in self._feeds:
                feed.end()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveResult | LiveEvent:
        while taken := self._wait_for_work():
            feed, item = taken
            if isinstance(item, LiveEvent):
                self._pending.append(item)
            else:
                future = self._engine.submit(item.frame, self._conf, self._iou)
                self._pending.append(_Running(feed.name, future, item))
                future.add_done_callback(self._wake)
        if not self._pending:
            raise StopIteration
        if isinstance(first := self._pending.popleft(), LiveEvent):
            return first
        return LiveResult(first.feed, first.future.result(), *first.queued)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_for_work(self) -> tuple[Feed, LiveEvent | Queued] | None:
        """None once there is nothing to start, and either the next item is ready or none will come."""
        with self._changed:
            while True:
                # Asked first, since a feed that has ended gets nothing new.
                ended = all(feed.ended for feed in self._feeds)
                if len(self._pending) < self._engine.max_in_flight and (taken := self._take_in_turn()):
                    return taken
                if self._next_is_ready() if self._pending else ended:
                    return None
                self._changed.wait(_SILENCE_CHECK_SECONDS)

    def _take_in_turn(self) -> tuple[Feed, LiveEvent | Queued] | None:
        for _ in self._feeds:
            feed, self._turn = self._feeds[self._turn], (self._turn + 1) % len(self._feeds)
            if item := feed._take():
                return feed, item
        return None

    def _next_is_ready(self) -> bool:
        return isinstance(first := self._pending[0], LiveEvent) or first.future.done()

    def _wake(self, _: Future[Detections]) -> None:
        with self._changed:
            self._changed.notify_all()
