"""soccer-trt detect, on stream URLs"""

import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from soccer_trt.cli.options import parse_conf
from soccer_trt.cli.terminal import say
from soccer_trt.engine.engine import Engine
from soccer_trt.engine.feed import LiveEvent
from soccer_trt.engine.frames import shown_size
from soccer_trt.engine.live import Live
from soccer_trt.files import refuse_overwriting

GiveUpOption = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="Stop reconnecting to a stream after this long. Default: never."),
]

_SECONDS_TO_HANG_UP = 0.5


def detect_live(
    sources: Sequence[str],
    output: Path | None,
    model: Path,
    open_engine: Callable[[], Engine],
    conf: str,
    give_up: float | None,
) -> None:
    from soccer_trt.media.results import frame_record, open_results
    from soccer_trt.media.sources import SourceFrame
    from soccer_trt.media.streams import StreamReader
    from soccer_trt.media.urls import parse_urls

    urls = parse_urls(sources)
    if output is not None:
        refuse_overwriting(output, [model])
    with (
        open_results(output, live=True) as write,
        open_engine() as engine,
        Live(engine, parse_conf(conf, engine)) as live,
    ):
        feeds = [live.feed(url.name) for url in urls]
        readers = [
            StreamReader(url, feed, lambda error: say(f"Error: {error}"), math.inf if give_up is None else give_up)
            for url, feed in zip(urls, feeds, strict=True)
        ]
        dropping = set()
        with _on_first_signal(live.close):
            for reader in readers:
                reader.start()
            for item in live:
                if isinstance(item, LiveEvent):
                    _note(item.time, item.feed, f"{item.kind.replace('_', ' ')} at frame {item.index}: {item.detail}")
                    continue
                if item.dropped and item.feed not in dropping:
                    dropping.add(item.feed)
                    _note(item.received, item.feed, 'frames are being dropped, and counted under "dropped"')
                frame = SourceFrame(
                    item.feed, item.index, item.detections.timestamp, *shown_size(item.frame), item.frame
                )
                extras = {"received": round(item.received, 3), "dropped": item.dropped, "gap": round(item.gap, 3)}
                write(frame_record(frame, item.detections) | extras)
    deadline = time.monotonic() + _SECONDS_TO_HANG_UP
    for reader, feed in zip(readers, feeds, strict=True):
        reader.join(deadline - time.monotonic())
        ending = " Incomplete." if reader.incomplete else ""
        say(f"{feed.name}: Frames: {feed.received - feed.dropped}. Dropped: {feed.dropped}.{ending}")
    if any(reader.incomplete for reader in readers) or not any(feed.received > feed.dropped for feed in feeds):
        raise typer.Exit(1)


def _note(when: float, name: str, message: str) -> None:
    say(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(when))} {name}: {message}")


@contextmanager
def _on_first_signal(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM are how a live run ends. A second one acts as it usually does."""

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop()

    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in earlier:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
